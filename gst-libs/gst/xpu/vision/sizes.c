#include "vision/sizes.h"

#include "base/error.h"

/* Beyond this, a larger batch is hardly faster for each frame, and every frame in it waits longer. */
enum { AUTOMATIC_LIMIT = 32 };

typedef struct {
  guint size;
  XpuBatch batches[XPU_BATCHES_IN_FLIGHT];
} Size;

struct XpuSizes {
  XpuSharedModel *shared;
  XpuPrecision precision;

  GMutex lock;
  GPtrArray *ready; /* Size, with 1 first */
  guint limit;
  guint compiling; /* the size, or 0 */
  gboolean has_given_up;
  GThread *compiler;
};

typedef struct {
  XpuSizes *sizes;
  XpuNetwork *network; /* NULL to read the file again */
  guint size;
} Load;

static gboolean has_overflowed(const XpuSharedModel *shared)
{
  XPU_LOCKED(&shared->device->runtime->lock);
  return shared->has_overflowed;
}

static XpuModel *load(gpointer data, GError **error)
{
  const Load *order = data;
  XpuSizes *sizes = order->sizes;
  XpuDevice *device = sizes->shared->device;
  XpuPrecision precision = has_overflowed(sizes->shared) ? XPU_PRECISION_FP32 : sizes->precision;
  if (order->network)
    return xpu_network_compile(order->network, device, precision, error);
  g_autoptr(XpuNetwork) network =
      xpu_network_reopen(xpu_sizes_single(sizes)->workspace->model->origin, error);
  return network && xpu_network_batch(network, order->size, error)
             ? xpu_network_compile(network, device, precision, error)
             : NULL;
}

static void size_free(gpointer data)
{
  Size *size = data;
  for (int i = 0; i < XPU_BATCHES_IN_FLIGHT; i++)
    xpu_batch_clear(&size->batches[i]);
  g_free(size);
}

static gboolean add_size(XpuSizes *sizes, XpuNetwork *network, guint count, GError **error)
{
  g_autoptr(XpuModel) model =
      xpu_shared_model_acquire(sizes->shared, count, load, &(Load){sizes, network, count}, error);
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
static void give_up(XpuSizes *sizes, guint count, const GError *error)
{
  g_mutex_lock(&sizes->lock);
  sizes->has_given_up = TRUE;
  sizes->limit = 1;
  for (guint i = 0; i < sizes->ready->len; i++)
    sizes->limit = MAX(sizes->limit, ((Size *)sizes->ready->pdata[i])->size);
  g_mutex_unlock(&sizes->lock);
  XPU_LOCKED(&sizes->shared->device->runtime->lock);
  g_free(sizes->shared->unbatched_reason);
  sizes->shared->unbatched_reason =
      g_strdup_printf("a batch of %u cannot be made: %s", count, error->message);
}

static gpointer compile(gpointer data)
{
  XpuSizes *sizes = data;
  g_autoptr(GError) error = NULL;
  if (!add_size(sizes, NULL, sizes->compiling, &error))
    give_up(sizes, sizes->compiling, error);
  XPU_LOCKED(&sizes->lock);
  sizes->compiling = 0;
  return NULL;
}

/* A CPU is as busy with one frame as with many. All the sizes together take at most a quarter of the memory.
 */
static guint automatic_limit(const XpuWorkspace *single)
{
  const XpuDevice *device = single->model->device;
  guint64 budget = xpu_runtime_settings(device->runtime).budget,
          memory = xpu_device_info(device)->memory_bytes;
  guint64 frames =
      MIN(budget ? budget : memory, memory) / 4 / 2 / XPU_BATCHES_IN_FLIGHT / single->buffer->size;
  return xpu_device_info(device)->limits.is_cpu ? 1 : CLAMP(frames, 1, AUTOMATIC_LIMIT);
}

XpuSizes *xpu_sizes_new(XpuSharedModel *shared, XpuNetwork *network, XpuPrecision precision, GError **error)
{
  guint wanted = xpu_runtime_settings(shared->device->runtime).max_batch;
  g_autoptr(GError) fault = NULL;
  XpuSizes *sizes = g_new0(XpuSizes, 1);
  sizes->shared = xpu_shared_model_ref(shared);
  sizes->precision = precision;
  sizes->ready = g_ptr_array_new_with_free_func(size_free);
  g_mutex_init(&sizes->lock);
  if (add_size(sizes, network, 1, &fault)) {
    sizes->limit = wanted ? wanted : automatic_limit(xpu_sizes_single(sizes)->workspace);
    if (wanted <= 1 || add_size(sizes, NULL, wanted, &fault))
      return sizes;
    if (fault->code == XPU_ERROR_UNSUPPORTED) {
      give_up(sizes, wanted, fault);
      return sizes;
    }
  }
  g_propagate_error(error, g_steal_pointer(&fault));
  xpu_sizes_free(sizes);
  return NULL;
}

void xpu_sizes_free(XpuSizes *sizes)
{
  if (!sizes)
    return;
  g_clear_pointer(&sizes->compiler, g_thread_join);
  g_ptr_array_unref(sizes->ready);
  xpu_shared_model_unref(sizes->shared);
  g_mutex_clear(&sizes->lock);
  g_free(sizes);
}

XpuBatch *xpu_sizes_single(XpuSizes *sizes)
{
  XPU_LOCKED(&sizes->lock);
  return ((Size *)sizes->ready->pdata[0])->batches;
}

guint xpu_sizes_limit(XpuSizes *sizes)
{
  XPU_LOCKED(&sizes->lock);
  return sizes->limit;
}

/* An empty place costs as much as a full one, so a size suits only if it is three quarters full. */
static gboolean suits(guint size, guint waiting)
{
  return 3 * size <= 4 * waiting;
}

XpuBatch *xpu_sizes_choose(XpuSizes *sizes, guint waiting)
{
  XPU_LOCKED(&sizes->lock);
  Size *best = sizes->ready->pdata[0];
  guint ideal = 1;
  for (guint i = 1; i < sizes->ready->len; i++) {
    Size *size = sizes->ready->pdata[i];
    best = suits(size->size, waiting) && size->size > best->size ? size : best;
  }
  while (2 * ideal <= sizes->limit && suits(2 * ideal, waiting))
    ideal *= 2;
  if (ideal > best->size && !sizes->compiling && !sizes->has_given_up) {
    g_clear_pointer(&sizes->compiler, g_thread_join);
    sizes->compiling = ideal;
    sizes->compiler = g_thread_new("xpu-compile", compile, sizes);
  }
  return best->batches;
}
