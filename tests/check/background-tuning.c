/* Tuning in the background, on a lavapipe that passes for a GPU. The kernels really run, but the stand-in
 * below says how long they took. */
#include "base/log.h"
#include "disable.h"
#include "model/cache.h"
#include "model/measure.h"
#include "model/trial.h"
#include "own-cache.h"

#include <gst/check/gstcheck.h>
#include <unistd.h>

enum { N_LAYERS = 2, MAX_TILES = 8, WHOLE_LAYER = 42 /* runs */ };
/* A layer's tiles, in the order that they are first timed. */
enum { UNTUNED, FASTEST_BUT_WRONG, FASTER };

static GMutex lock;
static GCond changed;
static char *tiles[N_LAYERS][MAX_TILES];
static guint n_measured, n_ended;
static gboolean has_close_times, stalls;

static guint place_of(const XpuModelKernel *kernel)
{
  XPU_LOCKED(&lock);
  char **known = tiles[g_str_equal(kernel->name, "mixed")];
  guint place = 0;
  while (known[place] && !g_str_equal(known[place], kernel->variant))
    place++;
  known[place] = known[place] ? known[place] : g_strdup(kernel->variant);
  n_measured++;
  g_cond_broadcast(&changed);
  return place;
}

__typeof__(xpu_measure_once) real_measure_once __asm__("__real_xpu_measure_once"), fake_measure_once
    __asm__("__wrap_xpu_measure_once");

gboolean fake_measure_once(XpuModel *model, const XpuWorkspace *workspace, gint64 *nanoseconds,
                           GError **error)
{
  static const gint64 TIMES[MAX_TILES] = {[UNTUNED] = 100, [FASTEST_BUT_WRONG] = 50, [FASTER] = 70};
  guint place = place_of(&model->kernels[0]);
  if (stalls) /* so that the test acts long before the first layer is done */
    g_usleep(G_USEC_PER_SEC / 4);
  if (place == FASTEST_BUT_WRONG && !has_close_times)
    model->kernels[0].grid[0] = 0;
  /* lavapipe compiles a kernel as it first runs, so the rivals are spared that until they are compared. */
  if (place == UNTUNED && !has_close_times)
    fail_unless(real_measure_once(model, workspace, nanoseconds, error));
  *nanoseconds = place != UNTUNED && (has_close_times || !TIMES[place]) ? 98 : TIMES[place];
  return TRUE;
}

static void watch_log(GstDebugCategory *category, GstDebugLevel level, const char *file, const char *function,
                      int line, GObject *object, GstDebugMessage *message, gpointer data)
{
  XPU_LOCKED(&lock);
  n_ended += g_str_has_prefix(gst_debug_message_get(message), "the background tuning of");
  g_cond_broadcast(&changed);
}

static char *folder;
static XpuDevice *device;
static XpuModelSpec *spec;
static XpuModel *model;

static void await(const guint *count)
{
  fail_unless(model->watcher != NULL);
  XPU_LOCKED(&lock);
  while (!*count)
    g_cond_wait(&changed, &lock);
}

static void unload(void)
{
  g_clear_pointer(&model, xpu_model_unref);
  g_clear_pointer(&spec, xpu_model_spec_free);
}

static void load(void)
{
  unload();
  g_autoptr(XpuNetwork) network = xpu_network_open(MODELS "/mixer.onnx", NULL);
  fail_unless(xpu_network_specialise_as_declared(network, 0, NULL, NULL));
  spec = xpu_model_spec_new(device, network, XPU_PRECISION_AUTO);
  model = xpu_model_cache_acquire(spec, network, 1, NULL);
  fail_unless(model != NULL);
}

static XpuTensor *infer(void)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autoptr(XpuTensor) input =
      xpu_tensor_new_random(XPU_TYPE_FLOAT32, &model->inputs[0].layout.shape, random, 0, 1);
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  g_autoptr(GPtrArray) outputs = xpu_workspace_infer(workspace, &input, NULL);
  return xpu_tensor_ref(outputs->pdata[0]);
}

static void set_up(void)
{
  folder = make_own_cache();
  gst_debug_remove_log_function(gst_debug_log_default);
  gst_debug_add_log_function(watch_log, NULL, NULL);
  gst_debug_set_active(TRUE);
  gst_debug_category_set_threshold(xpu_log_category(XPU_LOG_MODEL), GST_LEVEL_INFO);
  device = xpu_device_open(NULL, NULL);
  fail_if(xpu_device_info(device)->limits.is_cpu, "as-gpu.c is not preloaded");
}

static void tear_down(void)
{
  unload();
  xpu_device_unref(device);
  remove_own_cache(folder);
}

static GBytes *copy_counters(void)
{
  XPU_LOCKED(&device->runtime->lock);
  return g_bytes_new(device->runtime->counters, sizeof device->runtime->counters);
}

GST_START_TEST(the_next_load_has_the_fastest_tile_that_is_right)
{
  has_close_times = __i__;
  load();
  g_autoptr(XpuTensor) before = infer();
  g_autoptr(GBytes) counters = copy_counters();
  await(&n_ended);
  g_autoptr(GBytes) counters_after = copy_counters();
  fail_unless(g_bytes_equal(counters, counters_after));
  g_autoptr(XpuTensor) after = infer();
  fail_unless(xpu_tensor_difference(before, after) == 0);

  load();
  fail_if(model->watcher, "the layers would be tried again");
  fail_unless_equals_int(model->stats.n_tuned, N_LAYERS);
  for (guint i = 0, layer = 0; i < model->n_kernels; i++)
    if (model->kernels[i].is_gemm)
      fail_unless(g_str_equal(model->kernels[i].variant, tiles[layer++][has_close_times ? UNTUNED : FASTER]));
  g_autoptr(XpuTensor) tuned = infer();
  fail_unless(xpu_tensor_difference(before, tuned) < 4e-3);
}
GST_END_TEST;

static void begin_and_stall(void)
{
  stalls = has_close_times = TRUE;
  load();
  xpu_tensor_unref(infer());
  await(&n_measured);
}

GST_START_TEST(it_stops_with_the_model_and_leaves_the_layer_for_later)
{
  begin_and_stall();
  unload();
  fail_unless(n_ended == 1 && n_measured < WHOLE_LAYER);
  load();
  fail_unless(model->watcher && model->stats.n_tuned == 0);
}
GST_END_TEST;

/* It is registered first, so it runs after the library's. */
static void exit_with_verdict(void)
{
  remove_own_cache(folder);
  _exit(n_ended == 1 && n_measured < WHOLE_LAYER ? 0 : 1);
}

GST_START_TEST(it_stops_when_the_process_exits)
{
  fail_if(atexit(exit_with_verdict));
  begin_and_stall();
  exit(2);
}
GST_END_TEST;

GST_START_TEST(nothing_is_timed_for_a_cache_that_cannot_be_written)
{
  g_setenv("GST_XPU_CACHE_DIR", MODELS "/mixer.onnx/cache", TRUE);
  load();
  xpu_tensor_unref(infer());
  await(&n_ended);
  fail_unless_equals_int(n_measured, 0);
}
GST_END_TEST;

GST_START_TEST(a_budget_or_the_switch_keeps_it_away)
{
  device->runtime->settings.budget = 1 << 30;
  load();
  fail_if(model->watcher);
  device->runtime->settings.budget = 0;
  load();
  fail_unless(model->watcher != NULL);
  unload();
  fail_if(n_ended, "it began before the first run");
  disable("tuning");
  load();
  fail_if(model->watcher);
}
GST_END_TEST;

static Suite *background_tuning_suite(void)
{
  Suite *suite = suite_create("background tuning");
  TCase *cases = tcase_create("background tuning");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, set_up, tear_down);
  tcase_add_loop_test(cases, the_next_load_has_the_fastest_tile_that_is_right, 0, 2);
  tcase_add_test(cases, it_stops_with_the_model_and_leaves_the_layer_for_later);
  tcase_add_exit_test(cases, it_stops_when_the_process_exits, 0);
  tcase_add_test(cases, nothing_is_timed_for_a_cache_that_cannot_be_written);
  tcase_add_test(cases, a_budget_or_the_switch_keeps_it_away);
  return suite;
}

GST_CHECK_MAIN(background_tuning)
