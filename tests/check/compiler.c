/* What the passes and the code generator decide. No device is needed. */
#include "graphs.h"

#include "codegen/codegen.h"
#include "passes/passes.h"

#include <gst/check/gstcheck.h>

static const XpuLimits GPU = {
    .fp16_storage = TRUE,
    .fragment_m = 16,
    .fragment_n = 16,
    .fragment_k = 16,
    .matrix_layout = {TRUE},
    .subgroup_size = 32,
    .matrix_subgroup_size = 32,
    .registers = 255,
    .compute_units = 64,
    .max_workgroup_size = 1024,
    .max_workgroups = 65535,
    .shared_memory_bytes = 49152,
    .max_bindings = 8,
    .max_binding_bytes = 1 << 27,
    .binding_alignment = 16,
};

static Maker maker;
static XpuPlan *plan;

static void set_up(void)
{
  maker = (Maker){xpu_ir_new(), g_rand_new_with_seed(1)};
}

static void tear_down(void)
{
  g_clear_pointer(&plan, xpu_plan_free);
  xpu_ir_free(maker.ir);
  g_rand_free(maker.random);
}

static void make_plan(XpuNode *output)
{
  g_autoptr(GError) error = NULL;
  g_assert_no_error(maker.ir->error);
  if (output)
    xpu_ir_add_output(maker.ir, "y", output);
  plan = xpu_passes_run(maker.ir, &GPU, &(XpuPlanOptions){.fp16 = TRUE}, &error);
  g_assert_no_error(error);
}

static const XpuStep *step_at(guint index)
{
  return plan->steps->pdata[index];
}

static XpuNode *layer(XpuNode *x, gint64 channels, gint64 size)
{
  return make_layer(&maker, x, channels, size);
}

GST_START_TEST(split_block_is_only_its_convolutions)
{
  XpuIr *ir = maker.ir;
  XpuNode *both = layer(make_input(&maker, XPU_SHAPE(1, 3, 20, 20)), 32, 1);
  XpuNode *low = xpu_build_slice(ir, both, 1, 0, 16, 1), *high = xpu_build_slice(ir, both, 1, 16, 16, 1);
  XpuNode *residual = xpu_build_binary(ir, XPU_OP_ADD, layer(layer(high, 16, 3), 16, 3), high);
  make_plan(layer(xpu_build_concat(ir, (XpuNode *[]){low, high, residual}, 3, 1), 32, 1));
  fail_unless_equals_int(plan->steps->len, 4);
  fail_unless(step_at(0)->allocation == step_at(2)->allocation, "the concat is not written in place");
  fail_unless(step_at(0)->layout.store == XPU_STORE_FLOAT16 && step_at(0)->layout.strides[3] == 48);
}
GST_END_TEST;

GST_START_TEST(branches_share_a_level)
{
  XpuNode *x = layer(make_input(&maker, XPU_SHAPE(1, 8, 9, 9)), 8, 1);
  make_plan(layer(xpu_build_concat(maker.ir, (XpuNode *[]){layer(x, 16, 1), layer(x, 16, 3)}, 2, 1), 8, 1));
  fail_unless_equals_int(plan->steps->len, 4);
  fail_unless_equals_int(plan->n_levels, 3);
}
GST_END_TEST;

GST_START_TEST(what_follows_the_last_convolution_stays_in_fp32)
{
  XpuNode *features = layer(make_input(&maker, XPU_SHAPE(1, 3, 9, 9)), 16, 3),
          *logits = make_same_conv(&maker, features, 24, 1);
  make_plan(xpu_build_unary(maker.ir, XPU_OP_EXP, xpu_build_slice(maker.ir, logits, 1, 0, 16, 1)));
  fail_unless(xpu_plan_value(plan, features)->layout.store == XPU_STORE_FLOAT16);
  fail_unless(xpu_plan_value(plan, logits)->stored &&
              xpu_plan_value(plan, logits)->layout.store == XPU_STORE_FLOAT32);
}
GST_END_TEST;

GST_START_TEST(constants_fold_and_broadcasts_stay_small)
{
  XpuIr *ir = maker.ir;
  XpuNode *scale = xpu_build_unary(ir, XPU_OP_EXP, make_constant(&maker, XPU_SHAPE(5), 1));
  make_plan(xpu_build_binary(ir, XPU_OP_MUL, make_input(&maker, XPU_SHAPE(100, 5)), scale));
  g_autofree char *text = xpu_ir_print(ir);
  fail_unless_equals_string(text, "%0 = input : float32[100, 5]  # x\n"
                                  "%1 = constant : float32[5]\n"
                                  "%2 = view %1 : float32[100, 5]\n"
                                  "%3 = mul %0 %2 : float32[100, 5]\n"
                                  "output y = %3\n");
}
GST_END_TEST;

/* lavapipe divides exactly anyway, so no result would show this. */
GST_START_TEST(only_a_quotient_that_is_rounded_is_exact)
{
  XpuIr *ir = maker.ir;
  XpuNode *rounded = xpu_build_with_number(ir, XPU_OP_DIV, make_input(&maker, XPU_SHAPE(9)), 80);
  XpuNode *plain = xpu_build_with_number(ir, XPU_OP_DIV, xpu_build_unary(ir, XPU_OP_FLOOR, rounded), 3);
  make_plan(plain);
  fail_unless(rounded->op == XPU_OP_EXACT_DIV && plain->op == XPU_OP_DIV);
}
GST_END_TEST;

GST_START_TEST(squeeze_and_excitation_stays_in_fp16)
{
  XpuIr *ir = maker.ir;
  XpuNode *features = layer(make_input(&maker, XPU_SHAPE(1, 3, 9, 9)), 16, 3);
  XpuNode *gate = layer(xpu_build_mean(ir, features, 3U << 2), 16, 1);
  make_plan(layer(xpu_build_binary(ir, XPU_OP_MUL, features, gate), 8, 1));
  fail_unless(xpu_plan_value(plan, features)->layout.store == XPU_STORE_FLOAT16);
}
GST_END_TEST;

static XpuNode *layer_norm(XpuNode *x)
{
  XpuIr *ir = maker.ir;
  guint axes = 1U << (x->shape.rank - 1);
  XpuNode *centred = xpu_build_binary(ir, XPU_OP_SUB, x, xpu_build_mean(ir, x, axes));
  XpuNode *deviation =
      xpu_build_unary(ir, XPU_OP_SQRT, xpu_build_mean(ir, xpu_build_square(ir, centred), axes));
  return xpu_build_binary(ir, XPU_OP_DIV, centred, deviation);
}

static XpuNode *project(XpuNode *x)
{
  XpuNode *sums = xpu_build_matmul(maker.ir, x, make_constant(&maker, XPU_SHAPE(64, 64), 1));
  return xpu_build_binary(maker.ir, XPU_OP_ADD, sums, make_constant(&maker, XPU_SHAPE(64), 1));
}

static XpuNode *heads_of(XpuNode *x)
{
  return xpu_build_swap_axes(maker.ir, xpu_build_reshape(maker.ir, project(x), &XPU_SHAPE(50, 2, 32)), 0, 1);
}

/* With @n_masks more inputs, which are added to the scores. */
static XpuNode *attend(XpuNode *x, int n_masks)
{
  XpuIr *ir = maker.ir;
  XpuNode *queries = xpu_build_with_number(ir, XPU_OP_MUL, heads_of(x), 0.1);
  XpuNode *scores = xpu_build_matmul(ir, queries, xpu_build_swap_axes(ir, heads_of(x), 1, 2));
  for (int i = 0; i < n_masks; i++)
    scores = xpu_build_binary(ir, XPU_OP_ADD, scores, make_input(&maker, scores->shape));
  XpuNode *mixed = xpu_build_matmul(ir, xpu_build_softmax(ir, scores, 1U << 2), heads_of(x));
  return project(xpu_build_reshape(ir, xpu_build_swap_axes(ir, mixed, 0, 1), &x->shape));
}

GST_START_TEST(attention_block_is_three_kernels)
{
  make_plan(attend(layer_norm(make_input(&maker, XPU_SHAPE(50, 64))), 1));
  fail_unless_equals_int(plan->steps->len, 3);
  fail_unless(step_at(0)->kind == XPU_STEP_GEMM && xpu_step_count_totals(step_at(0)) == 2);
  fail_unless_equals_string(xpu_shape_text(&step_at(0)->root->shape).text, "[50, 192]");
  fail_unless(step_at(1)->kind == XPU_STEP_ATTENTION);
}
GST_END_TEST;

GST_START_TEST(attention_with_too_many_operands_is_split)
{
  make_plan(attend(make_input(&maker, XPU_SHAPE(50, 64)), 2 + __i__));
  for (guint i = 0; i < plan->steps->len; i++) {
    g_autoptr(XpuShader) shader = xpu_codegen(plan, step_at(i), NULL, NULL);
    fail_unless((int)shader->n_bindings <= GPU.max_bindings);
    fail_unless(step_at(i)->n_stages <= 1 || (step_at(i)->kind == XPU_STEP_ATTENTION && 2 + __i__ <= 5));
  }
}
GST_END_TEST;

/* As a block of ConvNeXt ends. */
GST_START_TEST(shortcut_beyond_a_transpose_joins_the_layer)
{
  XpuIr *ir = maker.ir;
  XpuNode *x = make_input(&maker, XPU_SHAPE(2, 16, 9, 7));
  for (int i = 0; i < 2; i++) {
    XpuNode *y = xpu_build_matmul(ir, xpu_build_transpose(ir, x, (int[]){0, 2, 3, 1}),
                                  make_constant(&maker, XPU_SHAPE(16, 16), 1));
    y = xpu_build_with_number(ir, XPU_OP_MUL, xpu_build_transpose(ir, y, (int[]){0, 3, 1, 2}), 0.5);
    x = xpu_build_binary(ir, XPU_OP_ADD, y, x);
  }
  make_plan(layer(x, 8, 1));
  fail_unless_equals_int(plan->steps->len, 3);
}
GST_END_TEST;

/* A depthwise layer, and one with a gate, each before a pointwise layer. */
GST_START_TEST(only_small_layers_move_into_a_product_s_loads)
{
  XpuIr *ir = maker.ir;
  gboolean is_small = __i__ == 0;
  XpuNode *x = make_input(&maker, XPU_SHAPE(is_small ? 1 : 64, 32, 14, 14));
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1}, .groups = 32};
  XpuNode *depthwise =
      xpu_build_conv(ir, x, make_constant(&maker, XPU_SHAPE(32, 1, 3, 3), 1), &window, x->shape.dims + 2);
  x = layer(make_silu(&maker, depthwise), 32, 1);
  make_plan(layer(xpu_build_binary(ir, XPU_OP_MUL, x, layer(xpu_build_mean(ir, x, 3U << 2), 32, 1)), 8, 1));
  fail_unless_equals_int(plan->steps->len, is_small ? 4 : 6);
}
GST_END_TEST;

static XpuNode *depthwise(XpuNode *x)
{
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1}, .groups = x->shape.dims[1]};
  XpuNode *weights = make_constant(&maker, XPU_SHAPE(window.groups, 1, 3, 3), 1);
  return make_silu(&maker, xpu_build_conv(maker.ir, x, weights, &window, x->shape.dims + 2));
}

/* Only a block with many rows can share them out, and so project too. */
GST_START_TEST(inverted_residual_keeps_its_middle)
{
  gboolean is_large = __i__ == 1;
  XpuNode *x = make_input(&maker, XPU_SHAPE(is_large ? 32 : 1, 16, 28, 28));
  make_plan(xpu_build_binary(maker.ir, XPU_OP_ADD, layer(depthwise(layer(x, 64, 1)), 16, 1), x));
  fail_unless_equals_int(plan->steps->len, is_large ? 1 : 2);
  fail_unless(step_at(0)->kind == XPU_STEP_CHAIN && step_at(0)->n_stages == 2U + is_large);
}
GST_END_TEST;

GST_START_TEST(middle_that_is_needed_elsewhere_is_stored)
{
  XpuNode *middle = layer(make_input(&maker, XPU_SHAPE(32, 16, 28, 28)), 64, 1);
  xpu_ir_add_output(maker.ir, "middle", middle);
  make_plan(layer(depthwise(middle), 16, 1));
  for (guint i = 0; i < plan->steps->len; i++)
    fail_unless_equals_int(step_at(i)->n_stages, 1);
}
GST_END_TEST;

/* Each of its three layers adds so many more inputs. */
GST_START_TEST(chain_with_too_many_operands_is_split)
{
  XpuNode *x = make_input(&maker, XPU_SHAPE(32, 16, 28, 28));
  for (int i = 0, counts = __i__; i < 3; i++, counts /= 4) {
    x = i == 1 ? depthwise(x) : layer(x, i ? 16 : 64, 1);
    for (int j = 0; j < counts % 4 * 2; j++)
      x = xpu_build_binary(maker.ir, XPU_OP_ADD, x, make_input(&maker, x->shape));
  }
  make_plan(x);
  for (guint i = 0; i < plan->steps->len; i++) {
    fail_if(step_at(i)->kind == XPU_STEP_CHAIN && xpu_node_is_depthwise(step_at(i)->stages[0]));
    g_autoptr(XpuShader) shader = xpu_codegen(plan, step_at(i), NULL, NULL);
    fail_unless((int)shader->n_bindings <= GPU.max_bindings);
  }
}
GST_END_TEST;

/* As in L2 pooling. In fp16 they would overflow, or else lose their bits with no alarm. */
GST_START_TEST(squares_reach_a_depthwise_layer_in_fp32)
{
  XpuNode *squares =
      xpu_build_square(maker.ir, make_same_conv(&maker, make_input(&maker, XPU_SHAPE(1, 8, 12, 12)), 16, 1));
  make_plan(depthwise(squares));
  fail_unless(xpu_plan_value(plan, squares)->stored &&
              xpu_plan_value(plan, squares)->layout.store == XPU_STORE_FLOAT32);
}
GST_END_TEST;

GST_START_TEST(tiny_piece_of_a_concat_keeps_a_model_in_fp32)
{
  XpuNode *pieces[2];
  for (int i = 0; i < 2; i++)
    pieces[i] = xpu_build_with_number(maker.ir, XPU_OP_MUL, make_input(&maker, XPU_SHAPE(1, 8, 4, 4)),
                                      i == __i__ ? 2e-7 : 0.5);
  make_plan(layer(xpu_build_concat(maker.ir, pieces, 2, 1), 8, 1));
  fail_unless_equals_int(plan->options.fp16, __i__ == 2);
}
GST_END_TEST;

GST_START_TEST(any_tangle_of_blocks_has_kernels)
{
  for (guint seed = 0; seed < 150; seed++) {
    XpuLimits limits = GPU;
    limits.compute_units = seed % 2 ? 1 : GPU.compute_units;
    g_autoptr(XpuIr) ir = make_graph(make_tangled_blocks, seed);
    g_autoptr(XpuPlan) own = xpu_passes_run(ir, &limits, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
    for (guint i = 0; i < own->steps->len; i++) {
      g_autoptr(XpuShader) shader = xpu_codegen(own, own->steps->pdata[i], NULL, NULL);
      fail_unless(shader && (int)shader->n_bindings <= GPU.max_bindings && !strstr(shader->source, "(null)"),
                  "seed %u", seed);
    }
  }
}
GST_END_TEST;

GST_START_TEST(only_a_large_shortcut_joins_its_block)
{
  XpuLimits limits = GPU;
  limits.compute_units = __i__ % 2 ? 1 : GPU.compute_units;
  g_autoptr(XpuIr) ir = make_graph(make_shortcut, __i__);
  plan = xpu_passes_run(ir, &limits, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  fail_unless_equals_int(plan->steps->len, __i__ % 2 ? 3 : 4);
}
GST_END_TEST;

GST_START_TEST(value_beyond_fp16_is_scaled_before_it_is_stored)
{
  XpuIr *ir = maker.ir;
  XpuNode *pixels = xpu_build_input(ir, "x", XPU_TYPE_UINT16, &XPU_SHAPE(1, 8, 6, 6));
  XpuNode *scaled =
      xpu_build_with_number(ir, XPU_OP_MUL, xpu_build_cast(ir, pixels, XPU_TYPE_FLOAT32), 1.0 / 65535);
  make_plan(layer(scaled, 8, 1));
  fail_unless(step_at(0)->root == scaled);
}
GST_END_TEST;

GST_START_TEST(attention_s_result_keeps_its_own_axes)
{
  XpuIr *ir = maker.ir;
  XpuNode *queries = make_input(&maker, XPU_SHAPE(1, 2, 5, 8));
  XpuNode *scores = xpu_build_reshape(
      ir, xpu_build_matmul(ir, queries, make_input(&maker, XPU_SHAPE(1, 2, 8, 20))), &XPU_SHAPE(2, 5, 20));
  make_plan(project(xpu_build_matmul(ir, xpu_build_softmax(ir, scores, 1U << 2),
                                     make_input(&maker, XPU_SHAPE(2, 20, 64)))));
  fail_unless(step_at(0)->kind == XPU_STEP_ATTENTION && step_at(0)->layout.inner_axis == 2 &&
              step_at(0)->layout.strides[1] == 64);
}
GST_END_TEST;

GST_START_TEST(passes_can_run_again)
{
  g_autoptr(GError) error = NULL;
  XpuNode *x = make_input(&maker, XPU_SHAPE(1, 8, 4, 4));
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .groups = 1};
  XpuNode *y = xpu_build_conv(maker.ir, x, make_constant(&maker, XPU_SHAPE(8, 8, 1, 1), 1e6), &window,
                              x->shape.dims + 2);
  make_plan(xpu_build_order(maker.ir, XPU_OP_MAX, xpu_build_to_rows(maker.ir, y, 1), 3));
  g_autofree char *before = xpu_ir_print(maker.ir);
  g_autoptr(XpuPlan) unfused = xpu_passes_run(maker.ir, &GPU, &(XpuPlanOptions){.no_fusion = TRUE}, &error);
  g_autofree char *after = xpu_ir_print(maker.ir);
  g_assert_no_error(error);
  fail_unless_equals_string(before, after);
  fail_unless(unfused->steps->len > plan->steps->len);
}
GST_END_TEST;

GST_START_TEST(feature_maps_move_as_whole_vectors)
{
  make_plan(layer(layer(make_input(&maker, XPU_SHAPE(2, 64, 28, 28)), 64, 1), 8, 1));
  g_autoptr(XpuShader) shader = xpu_codegen(plan, step_at(0), NULL, NULL);
  const char *load = strstr(shader->source, "uvec4 load_a("), *store = strstr(shader->source, "void store(");
  g_autofree char *body = g_strndup(load, strchr(load, '}') - load);
  fail_unless(shader->subgroup_size == 32, "no cooperative matrices were used");
  fail_unless(strstr(body, "source1_uvec4[m * 8u + slice * 4u + place]") && !strpbrk(body, "/%?"),
              "the address was not simplified:\n%s", body);
  fail_unless(strstr(store, "result_uvec4[m * 8u + n8] ="));
}
GST_END_TEST;

GST_START_TEST(wide_and_long_expressions_are_split)
{
  XpuNode *sum = make_input(&maker, XPU_SHAPE(4, 4));
  for (int i = 0; i < 20; i++)
    sum = xpu_build_binary(maker.ir, XPU_OP_ADD, sum, make_input(&maker, XPU_SHAPE(4, 4)));
  for (int i = 0; i < 20000; i++) /* each doubles the paths to the first */
    sum = xpu_build_binary(maker.ir, XPU_OP_MAX, sum, xpu_build_swap_axes(maker.ir, sum, 0, 1));
  make_plan(sum);
  for (guint i = 0; i < 20; i++) {
    g_autoptr(XpuShader) shader = xpu_codegen(plan, step_at(i), NULL, NULL);
    fail_unless((int)shader->n_bindings <= GPU.max_bindings && strlen(shader->source) < 50000);
  }
}
GST_END_TEST;

GST_START_TEST(oversized_tensor_that_cannot_be_split_is_refused)
{
  g_autoptr(GError) error = NULL;
  xpu_ir_add_output(maker.ir, "y",
                    xpu_build_softmax(maker.ir, make_input(&maker, XPU_SHAPE(64, 1024, 1024)), 7));
  fail_if(xpu_passes_run(maker.ir, &GPU, &(XpuPlanOptions){0}, &error));
  fail_unless(strstr(error->message, "of shape [64, 1024, 1024] needs 256 MiB and cannot be split"), "%s",
              error->message);
}
GST_END_TEST;

static gboolean overlap(const XpuAllocation *a, const XpuAllocation *b)
{
  return a == b || (a->kind == XPU_ALLOCATION_ARENA && b->kind == XPU_ALLOCATION_ARENA &&
                    a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes);
}

/* Whether @writer spoils what @reader reads in @allocation, by coming too late or by writing something else
 * there. */
static gboolean spoils(const XpuStep *writer, const XpuStep *reader, const XpuAllocation *allocation)
{
  if (writer->allocation == allocation)
    return writer->level == reader->level && writer != reader;
  return overlap(writer->allocation, allocation) && writer->level >= allocation->first_level &&
         writer->level <= reader->level;
}

/* lavapipe runs dispatches one after another, so it would hide these faults. */
GST_START_TEST(no_step_spoils_what_another_reads)
{
  for (guint32 seed = 0; seed < 2000; seed++) {
    tear_down();
    maker = (Maker){xpu_ir_new(), g_rand_new_with_seed(seed)};
    make_tangle(&maker);
    make_plan(NULL);
    for (guint i = 0; i < plan->steps->len; i++)
      for (guint j = 0; j < step_at(i)->reads->len; j++) {
        const XpuAllocation *allocation = step_at(i)->reads->pdata[j];
        gboolean sound =
            allocation->kind == XPU_ALLOCATION_INPUT || allocation->first_level < step_at(i)->level;
        for (guint k = 0; k < plan->steps->len; k++)
          sound &= !spoils(step_at(k), step_at(i), allocation);
        if (!sound)
          ck_abort_msg("seed %u: step %u reads memory that is not ready, or is overwritten", seed, i);
      }
  }
}
GST_END_TEST;

GST_START_TEST(chain_reuses_two_allocations)
{
  XpuNode *x = make_input(&maker, XPU_SHAPE(1, 16, 32, 32));
  for (int i = 0; i < 10; i++)
    x = layer(x, 16, 3);
  make_plan(x);
  fail_unless_equals_int(plan->arena_bytes, 2 * 16 * 32 * 32 * 2);
}
GST_END_TEST;

GST_START_TEST(maps_of_one_size_take_no_more_places_than_are_alive)
{
  enum { LAYERS = 16, BYTES = 16 * 8 * 8 * 2 };
  g_rand_set_seed(maker.random, __i__);
  XpuNode *maps[LAYERS] = {make_input(&maker, XPU_SHAPE(1, 16, 8, 8))};
  for (int i = 1; i < LAYERS; i++)
    maps[i] = xpu_build_binary(maker.ir, XPU_OP_ADD, layer(maps[i - 1], 16, 3),
                               maps[pick(&maker, MAX(i - 5, 0), i - 1)]);
  make_plan(layer(maps[LAYERS - 1], 16, 3));
  int most = 0;
  for (int level = 0; level < plan->n_levels; level++) {
    int alive = 0;
    for (guint i = 0; i < plan->allocations->len; i++) {
      const XpuAllocation *allocation = plan->allocations->pdata[i];
      alive += allocation->kind == XPU_ALLOCATION_ARENA && allocation->first_level <= level &&
               level <= allocation->last_level;
    }
    most = MAX(most, alive);
  }
  fail_unless_equals_int(plan->arena_bytes, most * BYTES);
}
GST_END_TEST;

static Suite *compiler_suite(void)
{
  Suite *suite = suite_create("compiler");
  TCase *cases = tcase_create("compiler");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_test(cases, split_block_is_only_its_convolutions);
  tcase_add_test(cases, branches_share_a_level);
  tcase_add_test(cases, what_follows_the_last_convolution_stays_in_fp32);
  tcase_add_test(cases, constants_fold_and_broadcasts_stay_small);
  tcase_add_test(cases, only_a_quotient_that_is_rounded_is_exact);
  tcase_add_test(cases, squeeze_and_excitation_stays_in_fp16);
  tcase_add_test(cases, attention_block_is_three_kernels);
  tcase_add_test(cases, shortcut_beyond_a_transpose_joins_the_layer);
  tcase_add_loop_test(cases, attention_with_too_many_operands_is_split, 0, 12);
  tcase_add_loop_test(cases, only_small_layers_move_into_a_product_s_loads, 0, 2);
  tcase_add_loop_test(cases, inverted_residual_keeps_its_middle, 0, 2);
  tcase_add_test(cases, middle_that_is_needed_elsewhere_is_stored);
  tcase_add_loop_test(cases, chain_with_too_many_operands_is_split, 0, 64);
  tcase_add_test(cases, squares_reach_a_depthwise_layer_in_fp32);
  tcase_add_loop_test(cases, tiny_piece_of_a_concat_keeps_a_model_in_fp32, 0, 3);
  tcase_add_test(cases, any_tangle_of_blocks_has_kernels);
  tcase_add_loop_test(cases, only_a_large_shortcut_joins_its_block, 0, 6);
  tcase_add_test(cases, value_beyond_fp16_is_scaled_before_it_is_stored);
  tcase_add_test(cases, attention_s_result_keeps_its_own_axes);
  tcase_add_test(cases, passes_can_run_again);
  tcase_add_test(cases, feature_maps_move_as_whole_vectors);
  tcase_add_test(cases, wide_and_long_expressions_are_split);
  tcase_add_test(cases, oversized_tensor_that_cannot_be_split_is_refused);
  tcase_add_test(cases, no_step_spoils_what_another_reads);
  tcase_add_test(cases, chain_reuses_two_allocations);
  tcase_add_loop_test(cases, maps_of_one_size_take_no_more_places_than_are_alive, 0, 12);
  return suite;
}

GST_CHECK_MAIN(compiler)
