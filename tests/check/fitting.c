/* What is done about a driver that spills or refuses kernels. The stand-in below is such a driver. */
#include "model/fitting.h"
#include "h100.h"
#include "ir/evaluate.h"
#include "model/trial.h"
#include "model/tuning-cache.h"
#include "model/workspace.h"
#include "own-cache.h"
#include "passes/passes.h"
#include "tuner.h"

#include <gst/check/gstcheck.h>

enum { REFUSED = -1, N_LAYERS = 2, MOST_COMPILATIONS = 5 };

/* The spills of a kernel whose invocations hold so many @blocks of sums. */
typedef int Driver(int blocks);

static Driver *driver;
static int n_compiled;
static Driver *allot_registers;   /* if set, it stands for a GPU, whose kernels are not really compiled */
static gboolean refuses_matrices; /* but for those of the families' check */

static int read_define(const char *source, const char *name)
{
  g_autofree char *start = g_strdup_printf("#define %s ", name);
  const char *found = strstr(source, start);
  return found ? (int)g_ascii_strtoll(found + strlen(start), NULL, 10) : 0;
}

__typeof__(xpu_kernel_new) real_kernel_new __asm__("__real_xpu_kernel_new"), faulty_kernel_new
    __asm__("__wrap_xpu_kernel_new");

XpuKernel *faulty_kernel_new(XpuDevice *device, const char *name, const XpuGpuProgram *program, guint written,
                             GError **error)
{
  int blocks = read_define(program->source, "TM") * read_define(program->source, "TN");
  int spills = blocks ? driver(blocks) : 0;
  g_atomic_int_add(&n_compiled, blocks > 0);
  if (spills == REFUSED || (refuses_matrices && program->subgroup_size && !g_str_equal(name, "check"))) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "out of registers");
    return NULL;
  }
  XpuGpuProgram empty = {.source = "#version 460\nlayout(local_size_x = 1) in;\nvoid main() {}\n",
                         .n_bindings = program->n_bindings};
  XpuKernel *kernel = real_kernel_new(device, name, allot_registers ? &empty : program, written, error);
  XpuGpuPipelineInfo *info = (XpuGpuPipelineInfo *)xpu_gpu_pipeline_info(kernel->pipeline);
  info->spills = spills;
  info->registers = allot_registers ? allot_registers(blocks) : 0;
  return kernel;
}

static int never_spills(int blocks)
{
  return 0;
}

static int spills_when_heavy(int blocks)
{
  return 10 * (blocks - 1);
}

static int refuses_when_heavy(int blocks)
{
  return blocks > 1 ? REFUSED : 0;
}

static int always_spills(int blocks)
{
  return 10 * blocks;
}

static int spills_more_when_light(int blocks)
{
  return 100 - blocks;
}

static int always_refuses(int blocks)
{
  return REFUSED;
}

static char *folder;
static XpuDevice *device;
static XpuIr *ir;
static XpuPlan *plan;
static XpuTensor *input, *wanted;
static XpuTile cheapest;

/* Two layers with one kernel and different weights, between which nothing else differs. */
static void set_up(void)
{
  folder = make_own_cache();
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  device = xpu_device_open(NULL, NULL);
  ir = xpu_ir_new();
  input = xpu_tensor_new_random(XPU_TYPE_FLOAT32, &XPU_SHAPE(1, 16, 12, 12), random, -1, 1);
  XpuNode *x = xpu_build_input(ir, "x", input->type, &input->shape);
  for (int i = 0; i < N_LAYERS; i++)
    x = xpu_build_random_conv(ir, random, x, 16, 1);
  x = xpu_build_pool(ir, XPU_OP_MAX, x, &(XpuWindow){{2, 2}, {2, 2}, {1, 1}}, (gint64[]){6, 6});
  xpu_ir_add_output(ir, "y", x);
  wanted = xpu_ir_evaluate(ir, x, &input);
  plan = xpu_model_plan(device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, NULL);
  XpuGemm gemm;
  fail_unless(xpu_gemm_of(plan, plan->steps->pdata[0], &gemm));
  g_autoptr(GArray) tiles = xpu_tiles_list(&gemm, &plan->limits);
  cheapest = g_array_index(tiles, XpuTile, 0);
  fail_unless(cheapest.tm * cheapest.tn > 1);
}

static void tear_down(void)
{
  xpu_plan_free(plan);
  xpu_ir_free(ir);
  xpu_tensor_unref(input);
  xpu_tensor_unref(wanted);
  xpu_device_unref(device);
  remove_own_cache(folder);
}

static XpuModel *load(const XpuTile *tiles, GError **error)
{
  n_compiled = 0;
  return xpu_model_from_plan(device, plan, tiles, error);
}

static gboolean has_cheapest_tile(const XpuModel *model, guint layer)
{
  g_autofree char *name = xpu_tile_describe(&cheapest);
  return g_str_has_suffix(model->kernels[layer].variant, name);
}

static void check_result(XpuModel *model)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  g_autoptr(GPtrArray) outputs = xpu_workspace_infer(workspace, &input, NULL);
  fail_unless(xpu_tensor_difference(wanted, outputs->pdata[0]) < 1e-5);
}

static const struct {
  Driver *driver;
  gboolean keeps_cheapest;
} CASES[] = {
    {never_spills, TRUE},   {spills_when_heavy, FALSE},     {refuses_when_heavy, FALSE},
    {always_spills, FALSE}, {spills_more_when_light, TRUE},
};

GST_START_TEST(the_tile_that_spills_least_is_taken_and_remembered)
{
  driver = CASES[__i__].driver;
  g_autoptr(XpuModel) cold = load(NULL, NULL);
  fail_unless(cold && n_compiled <= (driver == never_spills ? 1 : MOST_COMPILATIONS));
  check_result(cold);
  g_autoptr(XpuModel) warm = load(NULL, NULL);
  fail_unless_equals_int(n_compiled, 1);
  for (guint i = 0; i < N_LAYERS; i++) {
    fail_unless_equals_int(has_cheapest_tile(cold, i), CASES[__i__].keeps_cheapest);
    fail_unless_equals_int(xpu_gpu_pipeline_info(cold->kernels[i].kernel->pipeline)->spills,
                           driver(CASES[__i__].keeps_cheapest ? cheapest.tm * cheapest.tn : 1));
    fail_unless_equals_string(warm->kernels[i].variant, cold->kernels[i].variant);
    fail_if(warm->kernels[i].is_tuned);
  }
}
GST_END_TEST;

static int tells_nothing(int blocks)
{
  return 0;
}

static int most_registers_at_first(int blocks)
{
  return n_compiled == 1 ? 255 : 64;
}

/* Its first choice counts on several workgroups in each unit. */
GST_START_TEST(a_large_layer_follows_the_drivers_count_of_registers)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) wide = xpu_ir_new();
  XpuNode *x = xpu_build_input(wide, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(32, 128, 28, 28));
  xpu_ir_add_output(wide, "y", xpu_build_random_conv(wide, random, x, 512, 1));
  g_autoptr(XpuPlan) large = xpu_passes_run(wide, &H100, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  const XpuStep *step = large->steps->pdata[0];
  XpuGemm gemm;
  fail_unless(xpu_gemm_of(large, step, &gemm) && gemm.is_large);
  g_autoptr(XpuShader) usual = xpu_codegen(large, step, NULL, NULL);

  gboolean tells = __i__ == 1;
  driver = never_spills;
  allot_registers = tells ? most_registers_at_first : tells_nothing;
  n_compiled = 0;
  g_auto(XpuFit) fit = {0};
  fail_unless(xpu_fit_tile(device, large, step, usual, &fit, NULL));
  allot_registers = NULL;
  fail_unless(tells ? n_compiled > 1 && n_compiled <= MOST_COMPILATIONS : n_compiled == 1);
  fail_unless_equals_int(fit.shader != NULL, tells);
  fail_unless_equals_int(xpu_gpu_pipeline_info(fit.kernel->pipeline)->registers, tells ? 64 : 0);

  XpuTile recalled;
  g_autofree char *key = xpu_tuning_cache_key(device, usual);
  fail_unless_equals_int(xpu_fit_recall(key, &gemm, &H100, &recalled), tells);
  g_autofree char *name = tells ? xpu_tile_describe(&recalled) : NULL;
  fail_unless(!tells || g_str_has_prefix(fit.shader->variant, name));
}
GST_END_TEST;

/* Whatever its shape, it has a tile, and the tuner has time for all that it has. */
GST_START_TEST(a_large_product_has_few_tiles)
{
  enum { USUAL_CANDIDATES = 16 };
  g_autoptr(GRand) random = g_rand_new_with_seed(__i__);
  gint64 rows = g_rand_int_range(random, 20000, 60000), terms = g_rand_int_range(random, 400, 900);
  g_autoptr(XpuIr) wide = xpu_ir_new();
  g_autoptr(XpuTensor) weights = xpu_tensor_new_random(
      XPU_TYPE_FLOAT32, &XPU_SHAPE(terms, g_rand_int_range(random, 90, 500)), random, -1, 1);
  XpuNode *x = xpu_build_input(wide, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(rows, terms));
  xpu_ir_add_output(wide, "y", xpu_build_matmul(wide, x, xpu_build_constant(wide, weights)));
  g_autoptr(XpuPlan) large = xpu_passes_run(wide, &H100, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  XpuGemm gemm;
  fail_unless(xpu_gemm_of(large, large->steps->pdata[0], &gemm) && gemm.is_large);
  g_autoptr(GArray) tiles = xpu_tiles_list(&gemm, &H100);
  fail_unless(tiles->len > 0 && tiles->len <= USUAL_CANDIDATES);
}
GST_END_TEST;

GST_START_TEST(a_large_layer_of_bytes_has_few_tiles)
{
  enum { MOST_TILES = 20 };
  g_autoptr(GRand) random = g_rand_new_with_seed(__i__);
  gint64 side = __i__ % 2 ? 3 : 1, depth = g_rand_int_range(random, 100, 400);
  g_autoptr(XpuIr) wide = xpu_ir_new();
  g_autoptr(XpuTensor) zeros =
      xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(g_rand_int_range(random, 200, 500), depth, side, side));
  XpuNode *x = xpu_build_input(wide, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(32, depth, 40, 40));
  XpuWindow window = {.stride = {1, 1}, .dilation = {1, 1}, .pad = {side / 2, side / 2}, .groups = 1};
  xpu_ir_add_output(wide, "y",
                    xpu_build_conv(wide, xpu_build_unary(wide, XPU_OP_TO_BYTE, x),
                                   xpu_build_constant(wide, zeros), &window, x->shape.dims + 2));
  g_autoptr(XpuPlan) large = xpu_passes_run(wide, &H100, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
  XpuGemm gemm;
  fail_unless(xpu_gemm_of(large, large->steps->pdata[1], &gemm) && gemm.is_large && gemm.in_bytes);
  g_autoptr(GArray) tiles = xpu_tiles_list(&gemm, &H100);
  fail_unless(tiles->len > 0 && tiles->len <= MOST_TILES);
}
GST_END_TEST;

GST_START_TEST(a_layer_that_is_always_refused_is_an_error)
{
  g_autoptr(GError) error = NULL;
  driver = always_refuses;
  fail_if(load(NULL, &error));
  fail_unless(strstr(error->message, "out of registers") && n_compiled <= MOST_COMPILATIONS);
}
GST_END_TEST;

GST_START_TEST(a_given_tile_stays)
{
  XpuTile tiles[N_LAYERS + 1] = {cheapest, cheapest};
  driver = spills_when_heavy;
  g_autoptr(XpuModel) model = load(tiles, NULL);
  fail_unless(has_cheapest_tile(model, 0) && n_compiled == 1);
  driver = refuses_when_heavy;
  fail_if(load(tiles, NULL));
}
GST_END_TEST;

GST_START_TEST(a_model_does_without_a_family_that_is_refused_for_it)
{
  driver = never_spills;
  refuses_matrices = TRUE;
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) grouped = xpu_ir_new(); /* which only one family takes */
  XpuNode *x = xpu_build_input(grouped, "x", input->type, &input->shape);
  xpu_ir_add_output(grouped, "y", xpu_build_random_conv(grouped, random, x, 16, 2));
  g_autoptr(XpuModel) model =
      xpu_model_new(device, grouped, &(XpuModelOptions){.precision = XPU_PRECISION_FP16}, NULL);
  refuses_matrices = FALSE;
  fail_unless(model && !model->stats.n_cooperative && !xpu_device_take_warning(device));
}
GST_END_TEST;

static void ignore_progress(guint done, guint total)
{
}

GST_START_TEST(the_tuner_drops_what_is_refused)
{
  XpuTuning tuning;
  driver = refuses_when_heavy;
  fail_unless(xpu_tune(device, plan, &(XpuTunerOptions){3, ignore_progress}, &tuning, NULL));
  g_array_unref(tuning.layers);
  g_autoptr(XpuModel) model = load(NULL, NULL);
  fail_unless(model && model->kernels[0].is_tuned);
  check_result(model);
}
GST_END_TEST;

static Suite *fitting_suite(void)
{
  Suite *suite = suite_create("fitting");
  TCase *cases = tcase_create("fitting");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_loop_test(cases, the_tile_that_spills_least_is_taken_and_remembered, 0, G_N_ELEMENTS(CASES));
  tcase_add_loop_test(cases, a_large_layer_follows_the_drivers_count_of_registers, 0, 2);
  tcase_add_loop_test(cases, a_large_product_has_few_tiles, 0, 3);
  tcase_add_loop_test(cases, a_large_layer_of_bytes_has_few_tiles, 0, 6);
  tcase_add_test(cases, a_layer_that_is_always_refused_is_an_error);
  tcase_add_test(cases, a_model_does_without_a_family_that_is_refused_for_it);
  tcase_add_test(cases, a_given_tile_stays);
  tcase_add_test(cases, the_tuner_drops_what_is_refused);
  return suite;
}

GST_CHECK_MAIN(fitting)
