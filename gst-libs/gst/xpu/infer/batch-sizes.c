#include "infer/batch-sizes.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_BATCH)

/* Beyond this, a larger batch is hardly faster for each frame, and every frame in it waits longer. */
enum { AUTOMATIC_LIMIT = 32 };
/* The crops of one frame do not wait for each other, so a crowd gets a size of its own: a multiple of GRAIN,
 * once so many frames in a row have needed it. All such sizes together have at most SPARE_PLACES. */
enum { GRAIN = 8, STEADY_FRAMES = 4, SPARE_PLACES = 2 * XPU_MAX_BATCH };

typedef struct {
  guint size;
  XpuBatch batches[XPU_BATCHES_IN_FLIGHT];
} Size;

struct XpuBatchSizes {
  XpuModelSpec *spec;

  GMutex lock;
  GPtrArray *ready; /* Size, with 1 first */
  guint limit;
  guint group;           /* the size that holds the requests of one frame, if that has many; or 0 */
  guint spare;           /* the places that there is memory for in such sizes */
  guint crowd, n_steady; /* the size that the last frames would need, and how many did in a row */
  guint compiling;       /* the size, or 0 */
  gboolean has_given_up;
  GThread *compiler;
};

static void size_free(gpointer data)
{
  Size *size = data;
  for (int i = 0; i < XPU_BATCHES_IN_FLIGHT; i++)
    xpu_batch_clear(&size->batches[i]);
  g_free(size);
}

static gboolean add_size(XpuBatchSizes *sizes, XpuNetwork *network, guint count, GError **error)
{
  if (count > 1 && xpu_batch_sizes_single(sizes)->workspace->model->n_inputs > 1)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the model has recurrent state");
  g_autoptr(XpuModel) model = xpu_model_cache_acquire(sizes->spec, network, count, error);
  Size *size = g_new0(Size, 1);
  size->size = count;
  for (int i = 0; i < XPU_BATCHES_IN_FLIGHT; i++)
    if (!model || !xpu_batch_init(&size->batches[i], model, error)) {
      size_free(size);
      return FALSE;
    }
  XPU_LOCKED(&sizes->lock);
  g_ptr_array_add(sizes->ready, size);
  return TRUE;
}

/* The streams go on with the sizes that there are, and the statistics say why. */
static void give_up(XpuBatchSizes *sizes, guint count, const GError *error)
{
  g_mutex_lock(&sizes->lock);
  sizes->has_given_up = TRUE;
  sizes->limit = 1;
  for (guint i = 0; i < sizes->ready->len; i++)
    sizes->limit = MAX(sizes->limit, ((Size *)sizes->ready->pdata[i])->size);
  g_mutex_unlock(&sizes->lock);
  XpuSharedModel *shared = sizes->spec->shared;
  XPU_LOCKED(&shared->device->runtime->lock);
  g_free(shared->unbatched_reason);
  shared->unbatched_reason = g_strdup_printf("a batch of %u cannot be made: %s", count, error->message);
  GST_WARNING("%s: %s", shared->member.name, shared->unbatched_reason);
}

static gpointer compile(gpointer data)
{
  XpuBatchSizes *sizes = data;
  g_autoptr(GError) error = NULL;
  if (!add_size(sizes, NULL, sizes->compiling, &error))
    give_up(sizes, sizes->compiling, error);
  XPU_LOCKED(&sizes->lock);
  sizes->compiling = 0;
  return NULL;
}

/* A batch whose tensors the device cannot bind runs as several smaller ones, and so gains nothing. */
static guint64 most_unsplit_frames(const XpuModel *single)
{
  gint64 largest = 1;
  for (guint i = 0; i < single->n_kernels; i++)
    for (guint j = 0; j < single->kernels[i].kernel->n_bindings; j++)
      if (single->kernels[i].bindings[j].view <= single->n_inputs + single->n_outputs) /* not the weights */
        largest = MAX(largest, single->kernels[i].bindings[j].size);
  return xpu_device_info(single->device)->limits.max_binding_bytes / largest;
}

/* A CPU is as busy with one frame as with many. All the sizes together take at most a quarter of the memory.
 */
static guint count_affordable(const XpuWorkspace *single)
{
  const XpuDevice *device = single->model->device;
  guint64 budget = xpu_runtime_settings(device->runtime).budget,
          memory = xpu_device_info(device)->memory_bytes;
  guint64 frames =
      MIN(budget ? budget : memory, memory) / 4 / 2 / XPU_BATCHES_IN_FLIGHT / single->buffer->size;
  frames = MIN(frames, most_unsplit_frames(single->model));
  gboolean has_state = single->model->n_inputs > 1;
  gboolean takes_turns = xpu_device_info(device)->limits.is_cpu || single->model->session;
  return takes_turns || has_state ? 1 : CLAMP(frames, 1, SPARE_PLACES);
}

XpuBatchSizes *xpu_batch_sizes_new(const XpuModelSpec *spec, XpuNetwork *network, GError **error)
{
  guint wanted = xpu_runtime_settings(spec->shared->device->runtime).max_batch;
  g_autoptr(GError) fault = NULL;
  XpuBatchSizes *sizes = g_new0(XpuBatchSizes, 1);
  sizes->spec = xpu_model_spec_copy(spec);
  sizes->ready = g_ptr_array_new_with_free_func(size_free);
  g_mutex_init(&sizes->lock);
  if (add_size(sizes, network, 1, &fault)) {
    guint affordable = count_affordable(xpu_batch_sizes_single(sizes)->workspace);
    sizes->limit = wanted ? wanted : MIN(affordable, AUTOMATIC_LIMIT);
    sizes->spare = wanted ? 0 : affordable;
    GST_INFO("%s takes batches of up to %u, %s", spec->shared->member.name, sizes->limit,
             wanted ? "by max-batch-size" : "by the kind of device and its memory");
    if (wanted <= 1 || add_size(sizes, NULL, wanted, &fault))
      return sizes;
    if (fault->code == XPU_ERROR_UNSUPPORTED) {
      give_up(sizes, wanted, fault);
      return sizes;
    }
  }
  g_propagate_error(error, g_steal_pointer(&fault));
  xpu_batch_sizes_free(sizes);
  return NULL;
}

void xpu_batch_sizes_free(XpuBatchSizes *sizes)
{
  if (!sizes)
    return;
  g_clear_pointer(&sizes->compiler, g_thread_join);
  g_ptr_array_unref(sizes->ready);
  xpu_model_spec_free(sizes->spec);
  g_mutex_clear(&sizes->lock);
  g_free(sizes);
}

XpuBatch *xpu_batch_sizes_single(XpuBatchSizes *sizes)
{
  XPU_LOCKED(&sizes->lock);
  return ((Size *)sizes->ready->pdata[0])->batches;
}

guint xpu_batch_sizes_limit(XpuBatchSizes *sizes)
{
  XPU_LOCKED(&sizes->lock);
  return sizes->limit;
}

static gboolean is_ready(const XpuBatchSizes *sizes, guint count)
{
  for (guint i = 0; i < sizes->ready->len; i++)
    if (((Size *)sizes->ready->pdata[i])->size == count)
      return TRUE;
  return FALSE;
}

static void set_group(XpuBatchSizes *sizes, guint count)
{
  gboolean is_extra = count > sizes->limit && !is_ready(sizes, count);
  if (count == sizes->group || count > XPU_MAX_BATCH || (is_extra && count > sizes->spare))
    return;
  sizes->spare -= is_extra ? count : 0;
  sizes->group = count;
}

void xpu_batch_sizes_expect(XpuBatchSizes *sizes, guint count, gboolean is_fixed)
{
  XPU_LOCKED(&sizes->lock);
  guint crowd = xpu_round_up(count, GRAIN);
  if (is_fixed) {
    set_group(sizes, count);
  } else if (count > sizes->limit) {
    sizes->n_steady = crowd == sizes->crowd ? MIN(sizes->n_steady + 1, STEADY_FRAMES) : 1;
    sizes->crowd = crowd;
    if (sizes->n_steady == STEADY_FRAMES)
      set_group(sizes, crowd);
  }
}

/* An empty place costs as much as a full one, so a size suits only if it is three quarters full. */
static gboolean suits(guint size, guint waiting)
{
  return 3 * size <= 4 * waiting;
}

/* The smallest size that holds all that wait is the best, and failing that the largest. */
static gboolean is_better(guint size, guint other, guint waiting)
{
  return suits(size, waiting) && (other >= waiting ? size >= waiting && size < other : size > other);
}

XpuBatch *xpu_batch_sizes_choose(XpuBatchSizes *sizes, guint waiting)
{
  XPU_LOCKED(&sizes->lock);
  Size *best = sizes->ready->pdata[0];
  guint ideal = sizes->group && suits(sizes->group, waiting) ? sizes->group : 1;
  for (guint i = 1; i < sizes->ready->len; i++) {
    Size *size = sizes->ready->pdata[i];
    best = is_better(size->size, best->size, waiting) ? size : best;
  }
  while (2 * ideal <= sizes->limit && suits(2 * ideal, waiting))
    ideal *= 2;
  if (is_better(ideal, best->size, waiting) && !sizes->compiling && !sizes->has_given_up) {
    g_clear_pointer(&sizes->compiler, g_thread_join);
    GST_INFO("%s has %u frames waiting, so a batch of %u is compiled", sizes->spec->shared->member.name,
             waiting, ideal);
    sizes->compiling = ideal;
    sizes->compiler = g_thread_new("xpu-compile", compile, sizes);
  }
  return best->batches;
}
