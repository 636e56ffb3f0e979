/* Every kind of kernel against the plain-C evaluator, on seeded random shapes and tilings.
 *
 *   kernels plain|matrix|portable|bytes|gpu [ROUNDS]
 *
 * "plain" and "matrix" test the kernels without and with cooperative matrices, and "gpu" all that a real GPU
 * has. "portable" is the part of "matrix" that needs no known layout, and "bytes" the part of "gpu" for int8.
 * ROUNDS, which may be a fraction, multiplies the number of cases. */
#include "graphs.h"

#include "ir/evaluate.h"
#include "model/compile.h"
#include "model/matrix-layout.h"
#include "model/trial.h"
#include "model/workspace.h"

#include <gst/check/gstcheck.h>
#include <math.h>

enum { EXIT_SKIPPED = 77, GUARD_BYTES = 256, ANY_TILE = -1 };

/* What a subject multiplies with. A device that has no known matrix layout emulates one. */
typedef enum { PLAIN, STORED_HALVES, HALVES, FLUSHED_HALVES, COOPERATIVE, KNOWN_LAYOUT } Matrices;

typedef struct {
  Recipe *make;
  const char *variant; /* that at least one case must come to run */
  int tile_kind;
  Matrices matrices;
  int n_cases;
  gboolean in_bytes; /* and so exactly */
} Subject;

static const Subject SUBJECTS[] = {
    {make_conv, "direct", XPU_TILE_DIRECT, PLAIN, 10},
    {make_conv, "shared", XPU_TILE_SHARED, PLAIN, 10},
    {make_grouped_conv, "direct", XPU_TILE_DIRECT, PLAIN, 4},
    {make_grouped_conv, "shared", XPU_TILE_SHARED, PLAIN, 4},
    {make_matmul, "direct", XPU_TILE_DIRECT, PLAIN, 4},
    {make_matmul, "shared", XPU_TILE_SHARED, PLAIN, 4},
    {make_window, "window", ANY_TILE, PLAIN, 12},
    {make_row, "row", ANY_TILE, PLAIN, 12},
    {make_scalar_ops, "map", ANY_TILE, PLAIN, 2},
    {make_tangle, "map x8", ANY_TILE, PLAIN, 20},
    {make_conv, "gather", XPU_TILE_GATHER, COOPERATIVE, 12},
    {make_conv, "patch", XPU_TILE_PATCH, COOPERATIVE, 16},
    {make_grouped_conv, "gather", XPU_TILE_GATHER, COOPERATIVE, 5},
    {make_matmul, "gather", XPU_TILE_GATHER, COOPERATIVE, 5},
    {make_matmul, "patch", XPU_TILE_PATCH, COOPERATIVE, 16},
    {make_tangle, "gather", ANY_TILE, COOPERATIVE, 8},
    {make_sort, "merge", ANY_TILE, PLAIN, 4},
    {make_scatter, "scatter", ANY_TILE, PLAIN, 3},
    {make_suppression, "suppress", ANY_TILE, PLAIN, 6},
    {make_conv, "packed", XPU_TILE_PACKED, HALVES, 8},
    {make_grouped_conv, "packed", XPU_TILE_PACKED, HALVES, 4},
    {make_matmul, "packed", XPU_TILE_PACKED, HALVES, 4},
    {make_extreme_conv, "packed", XPU_TILE_PACKED, HALVES, 6},
    {make_normalisation, "normalisation", ANY_TILE, PLAIN, 12},
    {make_siblings, "conv", ANY_TILE, HALVES, 6},
    {make_attention, "attention", ANY_TILE, KNOWN_LAYOUT, 10},
    {make_mobile_block, "after depthwise", ANY_TILE, KNOWN_LAYOUT, 6},
    {make_conv, "stream", XPU_TILE_REGISTER, KNOWN_LAYOUT, 8},
    {make_conv, "strips", XPU_TILE_ROWS, KNOWN_LAYOUT, 10},
    {make_grouped_conv, "stream", XPU_TILE_REGISTER, KNOWN_LAYOUT, 3},
    {make_grouped_conv, "strips", XPU_TILE_ROWS, KNOWN_LAYOUT, 8},
    {make_matmul, "stream", XPU_TILE_REGISTER, KNOWN_LAYOUT, 6},
    {make_tangle, "stream", ANY_TILE, KNOWN_LAYOUT, 4},
    {make_dense_conv, "winograd", XPU_TILE_WINOGRAD, HALVES, 4},
    {make_dense_conv, "winograd", XPU_TILE_WINOGRAD, STORED_HALVES, 2},
    {make_extreme_conv, "winograd", XPU_TILE_WINOGRAD, HALVES, 2},
    {make_attention, "shared attention", ANY_TILE, STORED_HALVES, 3},
    {make_attention, "staged attention", ANY_TILE, COOPERATIVE, 5},
    {make_mobile_block, "after depthwise", ANY_TILE, HALVES, 2},
    {make_mobile_block, "after depthwise", XPU_TILE_SHARED, STORED_HALVES, 2},
    {make_mobile_block, "after depthwise", ANY_TILE, COOPERATIVE, 3},
    {make_extreme_conv, "packed", XPU_TILE_PACKED, FLUSHED_HALVES, 2},
    {make_extreme_conv, "winograd", XPU_TILE_WINOGRAD, FLUSHED_HALVES, 2},
    {make_long_attention, "paired attention", ANY_TILE, KNOWN_LAYOUT, 2},
    {make_turned_layer, "direct", XPU_TILE_DIRECT, PLAIN, 4},
    {make_byte_conv, "dot", XPU_TILE_DOT, PLAIN, 3, .in_bytes = TRUE},
    {make_byte_matmul, "dot", XPU_TILE_DOT, PLAIN, 1, .in_bytes = TRUE},
    {make_quantised_network, "int8", XPU_TILE_DOT, PLAIN, 3, .in_bytes = TRUE},
    {make_byte_conv, "stream", XPU_TILE_REGISTER, KNOWN_LAYOUT, 4, .in_bytes = TRUE},
    {make_byte_matmul, "stream", XPU_TILE_REGISTER, KNOWN_LAYOUT, 2, .in_bytes = TRUE},
    {make_quantised_network, "int8", ANY_TILE, KNOWN_LAYOUT, 1, .in_bytes = TRUE},
    {make_byte_conv, "gather", XPU_TILE_GATHER, COOPERATIVE, 8, .in_bytes = TRUE},
    {make_byte_conv, "patch", XPU_TILE_PATCH, COOPERATIVE, 12, .in_bytes = TRUE},
    {make_byte_matmul, "patch", XPU_TILE_PATCH, COOPERATIVE, 4, .in_bytes = TRUE},
    {make_large_maps, "backwards", ANY_TILE, HALVES, 1},
    {make_batched_conv, "patch", XPU_TILE_PATCH, COOPERATIVE, 6},
    {make_mlp, "expand, project", ANY_TILE, KNOWN_LAYOUT, 3},
    {make_inverted_residual, "depthwise, project", ANY_TILE, KNOWN_LAYOUT, 4},
    {make_normalised_layer, "after normalisation", XPU_TILE_REGISTER, KNOWN_LAYOUT, 3},
    {make_narrow_conv, "widened", XPU_TILE_REGISTER, KNOWN_LAYOUT, 2},
    {make_narrow_conv, "widened", XPU_TILE_ROWS, KNOWN_LAYOUT, 2},
    {make_pixel_shuffle, "lines", ANY_TILE, HALVES, 2},
    {make_shortcut, "conv", ANY_TILE, HALVES, 2},
    {make_wide_depthwise, "window", ANY_TILE, HALVES, 4},
    {make_large_normalisation, "normalisation x4", ANY_TILE, HALVES, 2},
    {make_tangled_blocks, "expand", ANY_TILE, KNOWN_LAYOUT, 3},
    {make_row, "row", ANY_TILE, KNOWN_LAYOUT, 8},
    {make_short_normalisation, "shuffled", ANY_TILE, KNOWN_LAYOUT, 3},
    {make_wide_conv, "transposed", XPU_TILE_REGISTER, KNOWN_LAYOUT, 3},
    {make_wide_conv, "transposed", XPU_TILE_ROWS, KNOWN_LAYOUT, 2},
    {make_wide_conv, "x4x", XPU_TILE_PATCH, COOPERATIVE, 4}, /* Those subgroups store together. */
    {make_byte_stem, "widened", XPU_TILE_REGISTER, KNOWN_LAYOUT, 2, .in_bytes = TRUE},
    {make_cropped_blocks, "stream", ANY_TILE, KNOWN_LAYOUT, 3},
};

static double n_rounds = 1;

typedef struct {
  const Subject *subject;
  guint32 seed;
} Case;

static gboolean is_of_subject(const XpuPlan *plan, const XpuGemm *gemm, const XpuTile *tile,
                              const Subject *subject)
{
  return (int)tile->kind == subject->tile_kind && (!g_str_equal(subject->variant, "transposed") ||
                                                   xpu_tile_shape(gemm, tile, &plan->limits).is_transposed);
}

static XpuTile choose_tile(const XpuPlan *plan, const XpuGemm *gemm, const Case *test)
{
  g_autoptr(GArray) tiles = xpu_tiles_list(gemm, &plan->limits);
  g_autoptr(GRand) random = g_rand_new_with_seed(test->seed);
  guint chosen = 0;
  for (guint i = 0, seen = 0; i < tiles->len; i++)
    if (is_of_subject(plan, gemm, &g_array_index(tiles, XpuTile, i), test->subject) &&
        g_rand_int_range(random, 0, (int)++seen) == 0)
      chosen = i;
  return g_array_index(tiles, XpuTile, chosen);
}

static XpuModel *compile(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, const Case *test,
                         GError **error)
{
  g_autoptr(XpuPlan) plan = xpu_model_plan(device, ir, options, error);
  if (!plan)
    return NULL;
  g_autofree XpuTile *tiles = g_new0(XpuTile, plan->steps->len + 1);
  XpuGemm gemm;
  for (guint i = 0; i < plan->steps->len; i++)
    if (xpu_gemm_of(plan, plan->steps->pdata[i], &gemm))
      tiles[i] = choose_tile(plan, &gemm, test);
  return xpu_model_from_plan(device, plan, tiles, error);
}

/* One case in three gets the least that Vulkan promises, and one in three a GPU's choices even on a CPU. */
static XpuLimits vary_limits(XpuDevice *device, const Case *test)
{
  XpuLimits limits;
  fail_unless(xpu_matrix_layout_limits(device, &limits, NULL));
  if (test->subject->matrices < COOPERATIVE)
    limits.fragment_m = limits.fragment_n = limits.fragment_k = limits.byte_fragment_k = 0;
  if (test->subject->matrices == COOPERATIVE &&
      test->seed % 2) /* A patch tile makes use of a known layout. */
    limits.avoided_families = 1U << XPU_FAMILY_REGISTER | 1U << XPU_FAMILY_REGISTER_ATTENTION;
  else if (test->subject->matrices != KNOWN_LAYOUT)
    limits.matrix_layout = limits.byte_layout = (XpuMatrixLayout){0};
  else if (!limits.matrix_layout.known)
    limits.matrix_layout =
        (XpuMatrixLayout){TRUE, .exchanged[XPU_FRAGMENT_ACCUMULATOR] = test->seed % 2 != 0, .emulated = TRUE};
  if (limits.matrix_layout.emulated) {
    limits.byte_layout = limits.matrix_layout;
    limits.byte_fragment_k = 2 * XPU_BLOCK_ROWS;
  }
  limits.fast_dot4 |= test->subject->in_bytes;
  if (test->seed % 3 == 1) {
    limits.max_workgroup_size = 128;
    limits.shared_memory_bytes = 16384;
    limits.max_bindings = 8;
    limits.max_workgroups = 7; /* so that small grids too are spread over two axes */
  }
  limits.fp16_arithmetic &= test->subject->matrices != STORED_HALVES;
  if (test->subject->matrices == FLUSHED_HALVES)
    limits.subnormals = XPU_SUBNORMALS_FLUSHED_IN_CODE;
  if (test->seed % 5 < 2) /* Loops then stay rolled, and fewer tiles load ahead. */
  {
    limits.registers = MIN(limits.registers, 128);
    limits.unrolled_products = 0;
  }
  if (test->subject->matrices != COOPERATIVE) /* whose large tiles compile for minutes on a CPU */
    limits.is_cpu &= test->seed % 3 != 2 && test->subject->matrices == PLAIN;
  else if (test->subject->make == make_mobile_block) /* which a CPU does not fuse */
    limits.is_cpu = FALSE;
  if (!limits.is_cpu && test->seed % 2) /* Small tensors then get the tilings of large ones. */
    limits.compute_units = 1;
  return limits;
}

static void run_graph(XpuGraph *graph)
{
  g_autoptr(GError) error = NULL;
  xpu_graph_run(graph, &error);
  g_assert_no_error(error);
}

/* Memory starts as NaN in every type, which shows in a result, or as huge numbers, which would raise an
 * alarm. */
static guint8 poison_of(const Case *test)
{
  return test->seed % 3 ? 0xff : 0x7b;
}

/* Nothing may be written but the arena's allocations and the outputs' elements. */
static void check_guards(const XpuWorkspace *workspace, const Case *test)
{
  const XpuModel *model = workspace->model;
  g_autoptr(XpuBuffer) copy = xpu_buffer_new(model->device, workspace->buffer->size, XPU_PLACE_HOST, NULL);
  g_autoptr(XpuGraph) graph = xpu_graph_new(model->device);
  xpu_graph_add_copy(graph, xpu_buffer_view(copy), xpu_buffer_view(workspace->buffer));
  run_graph(graph);
  guint8 *bytes = copy->data;
  guint arena = model->n_inputs + model->n_outputs;
  for (guint i = 0; i < arena; i++)
    memset(bytes + workspace->views[i].offset, poison_of(test),
           i < model->n_inputs ? workspace->views[i].size
                               : xpu_layout_content_bytes(&model->inputs[i].layout));
  for (guint i = 0; i < model->n_kernels; i++) {
    const XpuModelBinding *result = &model->kernels[i].bindings[0];
    if (result->view == arena)
      memset(bytes + workspace->views[arena].offset + result->offset, poison_of(test), result->size);
  }
  gint64 clean = 0;
  while (clean < copy->size && bytes[clean] == poison_of(test))
    clean++;
  fail_unless(clean == copy->size, "seed %u: byte %d of a guard was written", test->seed, (int)clean);
}

static void check_output(const XpuTensor *got, const XpuTensor *wanted, double tolerance, const char *name,
                         const Case *test)
{
  double largest = 0;
  fail_unless(xpu_shape_equal(&got->shape, &wanted->shape));
  for (gint64 i = 0; i < wanted->count; i++)
    largest = isfinite(xpu_tensor_get(wanted, i)) ? MAX(largest, fabs(xpu_tensor_get(wanted, i))) : largest;
  for (gint64 i = 0; i < wanted->count; i++) {
    double a = xpu_tensor_get(got, i), b = xpu_tensor_get(wanted, i);
    /* A scalar operation has no sum whose terms could cancel, so each element is judged by its own size. */
    double scale = test->subject->make == make_scalar_ops ? 10 * fabs(b) + 1 : MAX(largest, 0.1);
    if (a != b && !(xpu_type_is_float(got->type) && fabs(a - b) <= tolerance * scale))
      ck_abort_msg("seed %u: element %d of \"%s\" is %.9g, not %.9g", test->seed, (int)i, name, a, b);
  }
}

/* Returns whether the subject's variant ran. */
static gboolean run_case(XpuDevice *device, Case *test)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GRand) random = g_rand_new_with_seed(test->seed);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  g_autoptr(GPtrArray) wanted = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  test->subject->make(&(Maker){ir, random});
  g_assert_no_error(ir->error);
  for (guint i = 0; i < ir->inputs->len; i++)
    g_ptr_array_add(inputs, xpu_tensor_new_random(XPU_TYPE_FLOAT32, &((XpuNode *)ir->inputs->pdata[i])->shape,
                                                  random, -1, 1));
  for (guint i = 0; i < ir->outputs->len; i++)
    g_ptr_array_add(wanted, xpu_ir_evaluate(ir, xpu_ir_output(ir, i)->node, (XpuTensor **)inputs->pdata));

  XpuLimits limits = vary_limits(device, test);
  gboolean fp16 = test->subject->matrices != PLAIN || (test->seed % 2 && limits.fp16_storage);
  /* Guards keep every allocation apart, so some cases go without, to try the reuse of memory. */
  XpuModelOptions options = {.precision = fp16 ? XPU_PRECISION_FP16 : XPU_PRECISION_FP32,
                             .limits = &limits,
                             .guard_bytes = test->seed % 4 < 2 ? GUARD_BYTES : 0};
  g_autoptr(XpuModel) model = compile(device, ir, &options, test, &error);
  fail_unless(model, "seed %u: %s", test->seed, error ? error->message : "");
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  g_autoptr(XpuGraph) poison = xpu_graph_new(device);
  xpu_graph_add_fill(poison, xpu_buffer_view(workspace->buffer), poison_of(test) * 0x01010101U);
  run_graph(poison);
  g_autoptr(GPtrArray) got = xpu_workspace_infer(workspace, (XpuTensor **)inputs->pdata, &error);
  g_assert_no_error(error);

  gboolean rounds = fp16 && test->subject->make != make_scalar_ops, ran = FALSE;
  double tolerance = rounds ? 5e-3 : 1e-5;
  for (guint i = 0; i < got->len; i++)
    check_output(got->pdata[i], wanted->pdata[i], test->subject->in_bytes ? 0 : tolerance,
                 model->outputs[i].name, test);
  check_guards(workspace, test);
  for (guint i = 0; i < model->n_kernels; i++)
    ran |= strstr(model->kernels[i].variant, test->subject->variant) != NULL;
  return ran;
}

GST_START_TEST(kernel_matches_evaluator)
{
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  const Subject *subject = &SUBJECTS[__i__];
  /* Each subgroup size sees other cases. */
  guint32 first = (xpu_device_info(device)->limits.subgroup_size * 100 + __i__) * 10000;
  gboolean ran = FALSE;
  for (int i = 0; i < subject->n_cases * n_rounds || (!ran && i < MAX(subject->n_cases, 12)); i++)
    ran |= run_case(device, &(Case){subject, first + i});
  fail_unless(ran, "no case ran a \"%s\" kernel", subject->variant);
}
GST_END_TEST;

GST_START_TEST(each_element_of_a_matrix_is_found_in_one_lane)
{
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  const XpuLimits *limits = &xpu_device_info(device)->limits;
  XpuFragmentMap map;
  fail_unless(xpu_matrix_layout_probe(device, FALSE, &map, NULL));
  int found[XPU_FRAGMENT_ELEMENTS] = {0}, count = limits->fragment_m * limits->fragment_n;
  for (int i = 0; i < count; i++)
    found[map.numbers[XPU_FRAGMENT_ACCUMULATOR][i] % XPU_FRAGMENT_ELEMENTS]++;
  for (int i = 0; i < count; i++)
    fail_unless_equals_int(found[i], 1);
}
GST_END_TEST;

static gboolean is_wanted(const Subject *subject, const XpuLimits *limits, const char *mode)
{
  /* lavapipe's matrices of bytes are too shallow for the kernels. */
  if (subject->in_bytes && subject->matrices == COOPERATIVE && !limits->byte_fragment_k)
    return FALSE;
  if (g_str_equal(mode, "bytes"))
    return subject->in_bytes;
  if (g_str_equal(mode, "portable"))
    return subject->matrices == COOPERATIVE;
  if (subject->matrices >= COOPERATIVE)
    return limits->fragment_m && !g_str_equal(mode, "plain");
  return (subject->matrices < HALVES || limits->fp16_arithmetic) && !g_str_equal(mode, "matrix");
}

int main(int argc, char **argv)
{
  g_autoptr(GError) error = NULL;
  g_setenv("CK_FORK", "no", TRUE); /* A driver that was started here would not survive a fork. */
  gst_check_init(&argc, &argv);
  const char *mode = argc > 1 ? argv[1] : "plain";
  n_rounds = argc > 2 ? g_ascii_strtod(argv[2], NULL) : 1;
  /* While it is open, the shader compiler keeps its tables, which take as long to build as a case does. */
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, &error);
  g_assert_no_error(error);
  XpuLimits limits = xpu_device_info(device)->limits;
  g_print("%s, with subgroups of %d\n", xpu_device_info(device)->description, limits.subgroup_size);
  if (g_str_equal(mode, "gpu") ? limits.is_cpu : g_str_equal(mode, "matrix") && !limits.fragment_m) {
    g_print("Skipped: %s\n",
            g_str_equal(mode, "gpu") ? "there is no real GPU" : "the device has no cooperative matrices");
    return EXIT_SKIPPED;
  }
  Suite *suite = suite_create("kernels");
  TCase *cases = tcase_create("kernels");
  suite_add_tcase(suite, cases);
  for (int i = 0; i < (int)G_N_ELEMENTS(SUBJECTS); i++)
    if (is_wanted(&SUBJECTS[i], &limits, mode))
      tcase_add_loop_test(cases, kernel_matches_evaluator, i, i + 1);
  if (limits.fragment_m && !g_str_equal(mode, "plain") && !g_str_equal(mode, "portable"))
    tcase_add_test(cases, each_element_of_a_matrix_is_found_in_one_lane);
  return gst_check_run_suite(suite, "kernels", __FILE__);
}
