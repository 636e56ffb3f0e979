/* The tuner's verdicts. This program has its own copy of the tuner, which calls the stand-ins below, so that
 * the test decides which tiles are faster and which are wrong. */
#include "tuner.h"
#include "model/crosscheck.h"
#include "model/measure.h"
#include "model/trial.h"

#include <dlfcn.h>
#include <gst/check/gstcheck.h>

enum { N_LAYERS = 2, NO_LAYER = -1 };

static const struct {
  int wrong_layer;
  gboolean whole_is_slower;
  gboolean changes[N_LAYERS];
} CASES[] = {
    {NO_LAYER, FALSE, {TRUE, TRUE}},
    {0, FALSE, {FALSE, TRUE}},
    {1, FALSE, {TRUE, FALSE}},
    {NO_LAYER, TRUE, {FALSE, FALSE}},
};

static int current_case;
static XpuModel *usual;

static gboolean is_usual(const XpuModel *model, guint layer)
{
  return g_str_equal(model->kernels[layer].variant, usual->kernels[layer].variant);
}

double *xpu_measure_kernels(XpuModel *model, const XpuWorkspace *warm, GError **error)
{
  double *times = g_new(double, N_LAYERS);
  for (guint i = 0; i < N_LAYERS; i++)
    times[i] = is_usual(model, i) ? 2 : 1;
  return times;
}

gboolean xpu_measure_model(XpuModel *model, XpuTiming *timing, GError **error)
{
  double tuned_ms = CASES[current_case].whole_is_slower ? 5 : 3;
  *timing = (XpuTiming){is_usual(model, 0) && is_usual(model, 1) ? 4 : tuned_ms};
  return TRUE;
}

/* The real comparison, with a rival whose wrong layer writes nothing. */
__typeof__(xpu_crosscheck) real_crosscheck;

double *xpu_crosscheck(const XpuPlan *plan, const gboolean *compares, XpuModel *model, const XpuModel *rival,
                       GError **error)
{
  if (CASES[current_case].wrong_layer != NO_LAYER)
    rival->kernels[CASES[current_case].wrong_layer].grid[0] = 0;
  return real_crosscheck(plan, compares, model, rival, error);
}

static void ignore_progress(guint done, guint total)
{
}

GST_START_TEST(only_a_faster_tile_with_the_same_result_is_kept)
{
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuIr) ir = xpu_ir_new();
  XpuNode *x = xpu_build_input(ir, "x", XPU_TYPE_FLOAT32, &XPU_SHAPE(1, 16, 12, 12));
  x = xpu_build_random_conv(ir, random, x, 32, 1);
  xpu_ir_add_output(ir, "y", xpu_build_random_conv(ir, random, x, 24, 1));
  g_autoptr(XpuPlan) plan =
      xpu_model_plan(device, ir, &(XpuModelOptions){.precision = XPU_PRECISION_FP32}, NULL);
  fail_unless_equals_int(plan->steps->len, N_LAYERS);

  XpuTile tiles[N_LAYERS];
  for (guint i = 0; i < N_LAYERS; i++) {
    XpuGemm gemm;
    fail_unless(xpu_gemm_of(plan, plan->steps->pdata[i], &gemm));
    g_autoptr(GArray) best = xpu_tiles_worth_trying(&gemm, &plan->limits, 2);
    tiles[i] = g_array_index(best, XpuTile, 0);
  }
  g_autoptr(XpuModel) untuned = xpu_model_from_plan(device, plan, tiles, NULL);
  usual = untuned;
  current_case = __i__;

  XpuTuning tuning;
  fail_unless(xpu_tune(device, plan, &(XpuTunerOptions){2, ignore_progress}, &tuning, NULL));
  g_autoptr(GArray) layers = tuning.layers;
  g_autoptr(XpuModel) loaded = xpu_model_from_plan(device, plan, NULL, NULL);
  for (int i = 0; i < N_LAYERS; i++) {
    const XpuTunedLayer *layer = &g_array_index(layers, XpuTunedLayer, i);
    fail_unless_equals_int(layer->is_rejected, i == CASES[__i__].wrong_layer);
    fail_unless_equals_int(layer->is_changed, CASES[__i__].changes[i]);
    fail_unless_equals_int(!is_usual(loaded, i), CASES[__i__].changes[i]);
  }
}
GST_END_TEST;

static Suite *tuner_suite(void)
{
  Suite *suite = suite_create("tuner");
  TCase *cases = tcase_create("tuner");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, only_a_faster_tile_with_the_same_result_is_kept, 0, G_N_ELEMENTS(CASES));
  return suite;
}

GST_CHECK_MAIN(tuner)
