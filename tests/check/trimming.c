/* Computing only the parts of tensors that the outputs need. No device is needed. */
#include "graphs.h"

#include "ir/evaluate.h"
#include "model/trial.h"
#include "passes/passes.h"

#include <gst/check/gstcheck.h>
#include <math.h>

static double count_flops(const XpuIr *ir)
{
  double flops = 0;
  for (guint i = 0; i < ir->nodes->len; i++)
    flops += xpu_node_flops(xpu_ir_node(ir, i));
  return flops;
}

static GPtrArray *evaluate(XpuIr *ir, GPtrArray *inputs)
{
  GPtrArray *outputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < ir->outputs->len; i++)
    g_ptr_array_add(outputs, xpu_ir_evaluate(ir, xpu_ir_output(ir, i)->node, (XpuTensor **)inputs->pdata));
  return outputs;
}

/* Fails unless the results stay just the same. Returns whether the graph was changed. */
static gboolean trim(XpuIr *ir, guint seed)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  g_assert_no_error(ir->error);
  xpu_ir_sort(ir);
  fail_unless(xpu_pass_simplify(ir));
  for (guint i = 0; i < ir->inputs->len; i++)
    g_ptr_array_add(inputs, xpu_tensor_new_random(XPU_TYPE_FLOAT32, &((XpuNode *)ir->inputs->pdata[i])->shape,
                                                  random, -1, 1));
  g_autoptr(GPtrArray) before = evaluate(ir, inputs);
  gboolean has_changed = xpu_pass_trim(ir);
  g_assert_no_error(ir->error);
  xpu_ir_sort(ir);
  xpu_ir_verify(ir, &error);
  g_assert_no_error(error);
  g_autoptr(GPtrArray) after = evaluate(ir, inputs);
  for (guint i = 0; i < before->len; i++) {
    const XpuTensor *wanted = before->pdata[i], *got = after->pdata[i];
    fail_unless(xpu_shape_equal(&got->shape, &wanted->shape), "seed %u: output %u has another shape", seed,
                i);
    for (gint64 j = 0; j < wanted->count; j++) {
      double a = xpu_tensor_get(got, j), b = xpu_tensor_get(wanted, j);
      if (a != b && !(isnan(a) && isnan(b)))
        ck_abort_msg("seed %u: element %d of output %u is %g, not %g", seed, (int)j, i, a, b);
    }
  }
  return has_changed;
}

static Recipe *const RECIPES[] = {
    make_conv,         make_grouped_conv,     make_matmul,    make_tangle,
    make_siblings,     make_attention,        make_mlp,       make_turned_layer,
    make_mobile_block, make_normalised_layer, make_byte_conv, make_tangled_blocks};

GST_START_TEST(any_part_of_a_network_keeps_its_values)
{
  enum { N_SEEDS = 16 };
  int n_trimmed = 0;
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr(XpuIr) ir = make_graph(RECIPES[__i__], seed);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    crop_outputs(&(Maker){ir, random});
    n_trimmed += trim(ir, seed);
  }
  fail_unless(n_trimmed > 0);
}
GST_END_TEST;

enum { BATCH = 2, TOKENS = 20, WIDTH = 8 };

static Maker maker;

static void set_up(void)
{
  maker = (Maker){xpu_ir_new(), g_rand_new_with_seed(1)};
}

static void tear_down(void)
{
  xpu_ir_free(maker.ir);
  g_rand_free(maker.random);
}

static XpuNode *project(XpuNode *x)
{
  return xpu_build_matmul(maker.ir, x, make_constant(&maker, XPU_SHAPE(WIDTH, WIDTH), 1));
}

GST_START_TEST(only_keys_and_values_are_made_for_tokens_that_are_not_read)
{
  XpuIr *ir = maker.ir;
  XpuNode *x = make_input(&maker, XPU_SHAPE(BATCH, TOKENS, WIDTH));
  XpuNode *keys = xpu_build_swap_axes(ir, project(x), 1, 2);
  XpuNode *weights = xpu_build_softmax(ir, xpu_build_matmul(ir, project(x), keys), 1U << 2);
  XpuNode *y = xpu_build_binary(ir, XPU_OP_ADD, x, xpu_build_matmul(ir, weights, project(x)));
  xpu_ir_add_output(ir, "y", xpu_build_slice(ir, project(y), 1, 3, 1, 1));
  fail_unless(trim(ir, 1));
  fail_unless_equals_int(count_flops(ir), 2 * BATCH * WIDTH * ((2 * TOKENS + 2) * WIDTH + 2 * TOKENS));
}
GST_END_TEST;

GST_START_TEST(layer_that_is_mostly_read_stays_whole)
{
  XpuIr *ir = maker.ir;
  XpuNode *y = project(make_input(&maker, XPU_SHAPE(TOKENS, WIDTH)));
  xpu_ir_add_output(ir, "y", xpu_build_slice(ir, y, 0, 1, TOKENS - 1, 1));
  fail_if(trim(ir, 1));
}
GST_END_TEST;

GST_START_TEST(operand_with_no_elements_is_kept)
{
  XpuIr *ir = maker.ir;
  XpuNode *y = project(make_input(&maker, XPU_SHAPE(TOKENS, WIDTH)));
  XpuNode *targets = xpu_build_cast(ir, make_constant(&maker, XPU_SHAPE(0), 1), XPU_TYPE_INT32);
  y = xpu_build_sorted_scatter(ir, XPU_OP_ADD, y, targets, make_constant(&maker, XPU_SHAPE(0, WIDTH), 1));
  xpu_ir_add_output(ir, "y", xpu_build_slice(ir, y, 1, 1, 2, 1));
  fail_unless(trim(ir, 1));
}
GST_END_TEST;

GST_START_TEST(layer_that_reads_only_a_constant_piece_stays_on_the_device)
{
  XpuIr *ir = maker.ir;
  XpuNode *pieces[] = {make_constant(&maker, XPU_SHAPE(TOKENS, WIDTH), 1), NULL};
  pieces[1] = make_input(&maker, XPU_SHAPE(TOKENS, WIDTH));
  xpu_ir_add_output(ir, "y", xpu_build_slice(ir, project(xpu_build_concat(ir, pieces, 2, 0)), 0, 0, 2, 1));
  fail_unless(trim(ir, 1) && xpu_pass_simplify(ir));
  fail_unless_equals_int(count_flops(ir), 2 * 2 * WIDTH * WIDTH);
}
GST_END_TEST;

static Suite *trimming_suite(void)
{
  Suite *suite = suite_create("trimming");
  TCase *cases = tcase_create("trimming");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_loop_test(cases, any_part_of_a_network_keeps_its_values, 0, G_N_ELEMENTS(RECIPES));
  tcase_add_test(cases, only_keys_and_values_are_made_for_tokens_that_are_not_read);
  tcase_add_test(cases, layer_that_is_mostly_read_stays_whole);
  tcase_add_test(cases, operand_with_no_elements_is_kept);
  tcase_add_test(cases, layer_that_reads_only_a_constant_piece_stays_on_the_device);
  return suite;
}

GST_CHECK_MAIN(trimming)
