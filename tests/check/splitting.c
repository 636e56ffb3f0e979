/* Tensors that are larger than a device can bind are computed in pieces, with the same results. */
#include "graphs.h"
#include "ir/evaluate.h"
#include "model/compile.h"
#include "model/trial.h"
#include "model/workspace.h"
#include "passes/passes.h"

#include <gst/check/gstcheck.h>

enum { SEEDS = 12 };

static const XpuLimits ADRENO = {.fp16_storage = TRUE,
                                 .subgroup_size = 128,
                                 .registers = 128,
                                 .max_workgroup_size = 1024,
                                 .max_workgroups = 65535,
                                 .shared_memory_bytes = 32768,
                                 .max_bindings = 16,
                                 .max_binding_bytes = 128 * XPU_MIB,
                                 .binding_alignment = 64};

static XpuNode *make_upscaler(Maker *maker, XpuNode *x, gint64 channels)
{
  const gint64 *dims = x->shape.dims;
  x = make_layer(maker, x, channels, 1);
  x = make_same_conv(maker, xpu_build_binary(maker->ir, XPU_OP_ADD, make_layer(maker, x, channels, 3), x), 9,
                     3);
  return xpu_build_shuffle(maker->ir, x, &XPU_SHAPE(dims[0], 1, 3, 3, dims[2], dims[3]),
                           (int[]){0, 1, 4, 2, 5, 3}, &XPU_SHAPE(dims[0], 1, 3 * dims[2], 3 * dims[3]));
}

static void make_bands(Maker *maker)
{
  xpu_ir_add_output(maker->ir, "y", make_upscaler(maker, make_input(maker, XPU_SHAPE(1, 1, 21, 12)), 16));
}

static void make_batch(Maker *maker)
{
  xpu_ir_add_output(maker->ir, "y", make_upscaler(maker, make_input(maker, XPU_SHAPE(7, 1, 7, 9)), 8));
}

/* Neither the input nor the output fits, and nor does one frame of them. */
static void make_large_ports(Maker *maker)
{
  xpu_ir_add_output(maker->ir, "y", make_layer(maker, make_input(maker, XPU_SHAPE(2, 7, 19, 15)), 7, 3));
}

/* Every band needs a statistic of all of them. */
static void make_centring(Maker *maker)
{
  XpuIr *ir = maker->ir;
  XpuNode *x = make_same_conv(maker, make_input(maker, XPU_SHAPE(1, 3, 20, 14)), 12, 1);
  x = xpu_build_binary(ir, XPU_OP_SUB, x, xpu_build_reduce(ir, XPU_OP_MAX, x, 0xe));
  xpu_ir_add_output(
      ir, "y",
      xpu_build_pool(ir, XPU_OP_MAX, x, &(XpuWindow){{3, 3}, {2, 2}, {1, 1}, {1, 1}}, (gint64[]){10, 7}));
}

static void make_large_weights(Maker *maker)
{
  xpu_ir_add_output(maker->ir, "y",
                    xpu_build_matmul(maker->ir, make_input(maker, XPU_SHAPE(2, 32)),
                                     make_constant(maker, XPU_SHAPE(32, 128), 0.2)));
}

/* As a resize does. */
static void make_picked_rows(Maker *maker)
{
  g_autoptr(XpuTensor) rows = xpu_tensor_new(XPU_TYPE_INT32, &XPU_SHAPE(50));
  for (gint64 i = 0; i < rows->count; i++)
    rows->ints[i] = i * 30 / rows->count - (i % 7 ? 0 : 30);
  XpuNode *x = make_silu(maker, make_input(maker, XPU_SHAPE(1, 1, 30, 24)));
  xpu_ir_add_output(maker->ir, "y", xpu_build_gather(maker->ir, x, xpu_build_constant(maker->ir, rows), 2));
}

static GPtrArray *make_inputs(const XpuIr *ir)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  GPtrArray *inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < ir->inputs->len; i++) {
    const XpuNode *input = ir->inputs->pdata[i];
    g_ptr_array_add(inputs, xpu_tensor_new_random(input->type, &input->shape, random, -1, 1));
  }
  return inputs;
}

static gint64 largest_binding(const XpuPlan *plan)
{
  gint64 largest = 0;
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    largest = MAX(largest, step->allocation->bytes);
    for (guint j = 0; j < step->reads->len; j++)
      largest = MAX(largest, ((XpuAllocation *)step->reads->pdata[j])->bytes);
  }
  return largest;
}

static Recipe *const RANDOM[] = {make_conv,     make_grouped_conv, make_matmul,       make_window,
                                 make_row,      make_tangle,       make_sort,         make_normalisation,
                                 make_siblings, make_attention,    make_mobile_block, make_picked_rows};

/* Under a third of what the graph would bind. Some cannot be split that far, such as one long sort. */
GST_START_TEST(every_kind_of_node_keeps_its_meaning)
{
  guint n_split = 0;
  for (guint seed = 0; seed < SEEDS; seed++) {
    g_autoptr(XpuIr) whole = make_graph(RANDOM[__i__], seed), split = make_graph(RANDOM[__i__], seed);
    g_autoptr(GError) error = NULL;
    g_autoptr(XpuPlan) first = xpu_passes_run(whole, &ADRENO, &(XpuPlanOptions){0}, NULL);
    XpuLimits limits = ADRENO;
    limits.max_binding_bytes = MAX(largest_binding(first) / 3, 1024);
    g_autoptr(XpuPlan) plan = xpu_passes_run(split, &limits, &(XpuPlanOptions){0}, &error);
    fail_unless(plan ? largest_binding(plan) <= limits.max_binding_bytes
                     : strstr(error->message, "cannot be split") != NULL);
    n_split += plan && largest_binding(first) > limits.max_binding_bytes;
    g_autoptr(GPtrArray) inputs = make_inputs(whole);
    for (guint i = 0; i < whole->outputs->len; i++) {
      g_autoptr(XpuTensor) wanted = xpu_ir_evaluate(whole, xpu_ir_output(whole, i)->node,
                                                    (XpuTensor **)inputs->pdata),
                           got = xpu_ir_evaluate(split, xpu_ir_output(split, i)->node,
                                                 (XpuTensor **)inputs->pdata);
      fail_unless(xpu_tensor_difference(wanted, got) < 1e-5, "seed %u, output %u", seed, i);
    }
  }
  fail_unless(n_split >= SEEDS / 4, "only %u were split", n_split);
}
GST_END_TEST;

static const struct {
  Recipe *make;
  gint64 limit;
  XpuPrecision precision;
} NETWORKS[] = {
    {make_bands, 14000, XPU_PRECISION_FP32},         {make_batch, 12000, XPU_PRECISION_FP16},
    {make_large_ports, 7000, XPU_PRECISION_FP32},    {make_centring, 8000, XPU_PRECISION_FP16},
    {make_large_weights, 10000, XPU_PRECISION_FP32},
};

static XpuTensor *infer(XpuDevice *device, int network, const XpuLimits *limits, guint *n_kernels)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuIr) ir = make_graph(NETWORKS[network].make, 0);
  g_autoptr(GPtrArray) inputs = make_inputs(ir);
  g_autoptr(XpuModel) model = xpu_model_new(
      device, ir, &(XpuModelOptions){.precision = NETWORKS[network].precision, .limits = limits}, &error);
  g_assert_no_error(error);
  for (guint i = 0; i < model->n_kernels; i++)
    for (guint j = 0; j < model->kernels[i].kernel->n_bindings; j++)
      fail_unless(model->kernels[i].bindings[j].size <= limits->max_binding_bytes);
  *n_kernels = model->n_kernels;
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  /* Memory is reused, so without this an element that no piece wrote could still hold the right value. */
  g_autoptr(XpuGraph) poison = xpu_graph_new(device);
  xpu_graph_add_fill(poison, xpu_buffer_view(workspace->buffer), G_MAXUINT32);
  fail_unless(xpu_graph_run(poison, NULL));
  g_autoptr(GPtrArray) outputs = xpu_workspace_infer(workspace, (XpuTensor **)inputs->pdata, &error);
  g_assert_no_error(error);
  return xpu_tensor_ref(outputs->pdata[0]);
}

GST_START_TEST(the_device_gives_the_unsplit_result)
{
  g_setenv("LP_NATIVE_VECTOR_WIDTH", "128", TRUE); /* for which lavapipe compiles several times as fast */
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  XpuLimits limits = xpu_device_info(device)->limits;
  guint n_whole, n_split;
  g_autoptr(XpuTensor) wanted = infer(device, __i__, &limits, &n_whole);
  limits.max_binding_bytes = NETWORKS[__i__].limit;
  g_autoptr(XpuTensor) got = infer(device, __i__, &limits, &n_split);
  fail_unless(n_split > n_whole);
  double difference = xpu_tensor_difference(wanted, got);
  fail_unless(difference < (NETWORKS[__i__].precision == XPU_PRECISION_FP16 ? 2e-3 : 1e-5), "%g", difference);
}
GST_END_TEST;

static double count_flops(const XpuIr *ir)
{
  double flops = 0;
  for (guint i = 0; i < ir->nodes->len; i++)
    flops += xpu_node_flops(xpu_ir_node(ir, i));
  return flops;
}

/* Every kernel but a layer's is a copy, and those must be only of halos. A second plan changes nothing. */
GST_START_TEST(full_sizes_are_neither_computed_twice_nor_copied)
{
  const XpuShape shapes[] = {XPU_SHAPE(32, 1, 224, 224), XPU_SHAPE(1, 1, 1080, 1920)};
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  Maker maker = {ir, random};
  xpu_ir_add_output(ir, "y", make_upscaler(&maker, make_input(&maker, shapes[__i__]), 64));
  double flops = count_flops(ir);
  g_autoptr(XpuPlan) plan = xpu_passes_run(ir, &ADRENO, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  fail_unless(plan && count_flops(ir) == flops);
  gint64 computed = 0, copied = 0;
  for (guint i = 0; i < plan->steps->len; i++) {
    const XpuStep *step = plan->steps->pdata[i];
    if (step->allocation->kind == XPU_ALLOCATION_ARENA)
      *(step->anchor ? &computed : &copied) += xpu_layout_content_bytes(&step->layout);
  }
  fail_unless(copied < computed / 50, "%g of it is copied", (double)copied / (double)computed);
  g_autoptr(XpuPlan) again = xpu_passes_run(ir, &ADRENO, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  fail_unless(again && again->steps->len == plan->steps->len);
}
GST_END_TEST;

static Suite *splitting_suite(void)
{
  Suite *suite = suite_create("splitting");
  TCase *cases = tcase_create("splitting");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, every_kind_of_node_keeps_its_meaning, 0, G_N_ELEMENTS(RANDOM));
  tcase_add_loop_test(cases, the_device_gives_the_unsplit_result, 0, G_N_ELEMENTS(NETWORKS));
  tcase_add_loop_test(cases, full_sizes_are_neither_computed_twice_nor_copied, 0, 2);
  return suite;
}

GST_CHECK_MAIN(splitting)
