#include "model/background-tuning.h"

#include "base/error.h"
#include "base/log.h"
#include "base/maxima.h"
#include "base/switches.h"
#include "model/candidates.h"
#include "model/layer-race.h"
#include "model/tuning-cache.h"

#include <stdlib.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

enum { MAX_LAYERS = 8, N_CANDIDATES = 6 };
/* For each moment on the device the thread rests for so many. That moment includes the wait for the device,
 * so it yields more to busier streams. A moment that would earn more than the longest rest was mostly
 * waiting. */
enum { REST_RATIO = 9 };
static const gint64 LONGEST_REST = XPU_SECOND / 2;
static const double LEAST_SHARE = 0.02; /* of the model's arithmetic */
/* A pipeline that sees one picture should not have to wait for this to stop. */
static const gint64 DELAY = XPU_SECOND;
/* For one model in one process. No layer is begun after it, and the next start goes on from there. */
static const gint64 TIME_BUDGET = 60 * XPU_SECOND;
static const gint64 MOST_BYTES = 128 * XPU_MIB, EXIT_PATIENCE = 30 * XPU_SECOND;

typedef struct {
  guint index;  /* of the first step that has its kernel */
  double flops; /* of all that have */
} Layer;

typedef struct {
  XpuModelWatcher watcher;
  const XpuModel *model; /* which frees the job before anything else */
  GArray *layers;        /* Layer, the heaviest first */
  gint64 due;
  gboolean is_cancelled;
} Job;

/* The lock guards all of these, and what may change in a job. No other is taken while it is held. */
static GMutex lock;
static GCond changed;
static GQueue waiting;
static Job *current;
static gboolean has_thread, is_exiting;
static pid_t process; /* that has the exit handler */

static gboolean rest_until(Job *job, gint64 deadline, GError **error)
{
  XPU_LOCKED(&lock);
  while (!job->is_cancelled && !is_exiting && xpu_now() < deadline)
    xpu_cond_wait_until(&changed, &lock, deadline);
  return !(job->is_cancelled || is_exiting) ||
         xpu_fail(error, XPU_ERROR_CANCELLED, "the model is no longer used");
}

static gboolean rest(gint64 device_ns, gpointer job, GError **error)
{
  return rest_until(job, xpu_now() + MIN(REST_RATIO * device_ns, LONGEST_REST), error);
}

static gboolean tune_layer(Job *job, XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                           GError **error)
{
  XpuGemm gemm;
  XpuTile known;
  if (!xpu_gemm_of(plan, step, &gemm))
    return TRUE;
  g_autoptr(XpuShader) usual = xpu_codegen(plan, step, NULL, error);
  if (!usual)
    return FALSE;
  g_autofree char *key = xpu_tuning_cache_key(device, usual);
  if (xpu_tuning_cache_load(key, &gemm, &plan->limits, &known)) /* by now, from another model or process */
    return TRUE;
  g_autoptr(GArray) tiles = xpu_candidates_list(device, plan, step, N_CANDIDATES, error);
  /* It counts as tried from now, so a candidate that crashes the driver cannot do so at every start. */
  if (!tiles || !xpu_tuning_cache_store(key, &g_array_index(tiles, XpuTile, 0), error))
    return FALSE;
  GST_DEBUG("\"%s\" has %u tiles to time", gemm.node->name, tiles->len);
  XpuLayerRace race = {
      .device = device, .plan = plan, .step = step, .tiles = tiles, .pause = rest, .data = job};
  guint winner;
  if (xpu_layer_race(&race, &winner, error))
    return xpu_tuning_cache_store(key, &g_array_index(tiles, XpuTile, winner), error);
  if (!rest(0, job, NULL))
    xpu_tuning_cache_forget(key);
  return FALSE;
}

static gboolean tune_model(Job *job, GError **error)
{
  const XpuModel *model = job->model;
  if (!rest_until(job, job->due, error) || !xpu_tuning_cache_is_writable(error))
    return FALSE;
  GST_INFO("tuning %u layers of %s in the background", job->layers->len, model->source->path);
  gint64 deadline = xpu_now() + TIME_BUDGET;
  g_autoptr(XpuNetwork) network = xpu_network_reopen((const XpuNetworkOrigin *)model->source, error);
  if (!network || !rest(0, job, error))
    return FALSE;
  g_autoptr(XpuDevice) device = xpu_device_open(xpu_device_info(model->device)->name, error);
  XpuPrecision precision = model->asked_for_fp16 ? XPU_PRECISION_FP16 : XPU_PRECISION_FP32;
  g_autoptr(XpuPlan) plan = device ? xpu_network_plan(network, device, precision, error) : NULL;
  if (!plan)
    return FALSE;
  if (plan->steps->len != model->n_kernels)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "its next load will have other kernels");
  for (guint i = 0; i < job->layers->len; i++) {
    if (xpu_now() > deadline)
      return xpu_fail(error, XPU_ERROR_TIMED_OUT, "the other layers are left for the next load");
    const XpuStep *step = plan->steps->pdata[g_array_index(job->layers, Layer, i).index];
    if (!rest(0, job, error) || !tune_layer(job, device, plan, step, error))
      return FALSE;
  }
  return TRUE;
}

static Job *take_next(void)
{
  XPU_LOCKED(&lock);
  current = is_exiting ? NULL : g_queue_pop_head(&waiting);
  has_thread = current != NULL;
  g_cond_broadcast(&changed);
  return current;
}

/* Nobody asked for this work, so no failure of it is more than a line in the log. */
static gpointer work(gpointer data)
{
  for (Job *job; (job = take_next());) {
    g_autoptr(GError) error = NULL;
    gboolean is_done = tune_model(job, &error);
    GST_INFO("the background tuning of %s has ended: %s", job->model->source->path,
             is_done ? "all its layers were tried" : error->message);
  }
  return NULL;
}

/* It was registered after the handler of vulkan/exit.c, so it runs while the driver still works. */
static void stop_for_exit(void)
{
  if (getpid() != process) /* A child of fork() has no thread. */
    return;
  gint64 deadline = xpu_now() + EXIT_PATIENCE;
  XPU_LOCKED(&lock);
  is_exiting = TRUE;
  g_cond_broadcast(&changed);
  while (has_thread && xpu_now() < deadline)
    xpu_cond_wait_until(&changed, &lock, deadline);
}

static void begin(XpuModelWatcher *watcher)
{
  Job *job = (Job *)watcher;
  XPU_LOCKED(&lock);
  if (is_exiting)
    return;
  if (process != getpid() && atexit(stop_for_exit) == 0)
    process = getpid();
  job->due = xpu_now() + DELAY;
  g_queue_push_tail(&waiting, job);
  GThread *thread = has_thread ? NULL : g_thread_try_new("xpu-tune", work, NULL, NULL);
  if (thread) {
    has_thread = TRUE;
    g_thread_unref(thread);
  }
}

static void cancel(Job *job)
{
  XPU_LOCKED(&lock);
  job->is_cancelled = TRUE;
  g_queue_remove(&waiting, job);
  g_cond_broadcast(&changed);
  while (current == job)
    g_cond_wait(&changed, &lock);
}

static void job_free(XpuModelWatcher *watcher)
{
  Job *job = (Job *)watcher;
  cancel(job);
  g_array_unref(job->layers);
  g_free(job);
}

static int heaviest_first(gconstpointer a, gconstpointer b)
{
  double x = ((const Layer *)a)->flops, y = ((const Layer *)b)->flops;
  return (x < y) - (x > y);
}

/* Of Layer: the GEMMs, of which those that share a kernel are one. */
static GArray *list_layers(const XpuModel *model)
{
  GArray *layers = g_array_new(FALSE, FALSE, sizeof(Layer));
  g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL); /* counting from 1 */
  for (guint i = 0; i < model->n_kernels; i++) {
    const XpuModelKernel *kernel = &model->kernels[i];
    if (!kernel->is_gemm)
      continue;
    if (!g_hash_table_contains(places, kernel->kernel)) {
      g_array_append_vals(layers, &(Layer){.index = i}, 1);
      g_hash_table_insert(places, kernel->kernel, GUINT_TO_POINTER(layers->len));
    }
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, kernel->kernel));
    g_array_index(layers, Layer, place - 1).flops += kernel->flops;
  }
  g_array_sort(layers, heaviest_first);
  return layers;
}

/* The candidates share its tensors, and each has the weights in an order of its own. */
static gint64 count_race_bytes(const XpuModel *model, const XpuModelKernel *kernel)
{
  guint weights = model->n_inputs + model->n_outputs + 1;
  gint64 bytes = 0;
  for (guint i = 0; i < kernel->kernel->n_bindings; i++)
    bytes += kernel->bindings[i].size * (kernel->bindings[i].view == weights ? N_CANDIDATES : 1);
  return bytes;
}

/* The heaviest are the same at every start, so once they have all been tried there are none. */
static GArray *choose_layers(const XpuModel *model)
{
  gint64 room = MIN(MOST_BYTES, xpu_device_info(model->device)->memory_bytes / 16);
  g_autoptr(GArray) all = list_layers(model);
  GArray *chosen = g_array_new(FALSE, FALSE, sizeof(Layer));
  for (guint i = 0; i < MIN(all->len, MAX_LAYERS); i++) {
    const Layer *layer = &g_array_index(all, Layer, i);
    const XpuModelKernel *kernel = &model->kernels[layer->index];
    if (!kernel->is_tuned && layer->flops >= LEAST_SHARE * model->stats.flops &&
        count_race_bytes(model, kernel) <= room)
      g_array_append_vals(chosen, layer, 1);
  }
  return chosen;
}

void xpu_background_tuning_attach(XpuModel *model)
{
  const XpuGpuInfo *info = xpu_device_info(model->device);
  /* A budget is a promise about all of the device's memory that gst-xpu takes. */
  if (info->limits.has_cost_model || info->limits.is_cpu || !info->has_timestamps ||
      xpu_switched_off(XPU_SWITCH_TUNING) || xpu_runtime_settings(model->device->runtime).budget)
    return;
  g_autoptr(GArray) layers = choose_layers(model);
  GST_INFO("%s has %u layers left to tune in the background", model->source->path, layers->len);
  if (!layers->len)
    return;
  Job job = {
      .watcher = {.has_run = begin, .free = job_free}, .model = model, .layers = g_steal_pointer(&layers)};
  model->watcher = g_memdup2(&job, sizeof job);
}
