#include "api/private.h"
#include "base/error.h"
#include "runtime/queue.h"

enum { NODES_TO_FLUSH = 32, MAX_FLUSHED = 8 };

typedef struct {
  XpuGraph *graph;
  XpuRun *run;
  gboolean is_profiled;
} Flushed;

struct _GstXpuChannel {
  XpuDevice *device;

  GMutex lock;
  XpuGraph *open;
  GQueue flushed;                   /* Flushed, the oldest first */
  GQueue spare;                     /* XpuGraph */
  GError *error;                    /* the first since the last sync */
  gint64 profile_start, profile_ns; /* the start is 0 unless it is profiling */
};

G_DEFINE_BOXED_TYPE(GstXpuChannel, gst_xpu_channel, gst_xpu_channel_ref, gst_xpu_channel_unref)

GstXpuChannel *gst_xpu_channel_new(GstXpuDevice *device)
{
  g_return_val_if_fail(device != NULL, NULL);
  GstXpuChannel *self = g_atomic_rc_box_new0(GstXpuChannel);
  self->device = xpu_device_of(device); /* which its graphs hold */
  self->open = xpu_graph_new(self->device);
  g_mutex_init(&self->lock);
  return self;
}

/* Takes back the graphs that have ended, and waits until at most @left have not. */
static void reclaim(GstXpuChannel *self, guint left)
{
  for (Flushed *oldest; (oldest = g_queue_peek_head(&self->flushed));) {
    if (!xpu_run_wait_until(oldest->run, self->flushed.length > left ? XPU_FOREVER : 0, 0))
      return;
    xpu_run_check(oldest->run, self->error ? NULL : &self->error);
    self->profile_ns += oldest->is_profiled ? MAX(xpu_run_device_time(oldest->run), 0) : 0;
    xpu_graph_reset(oldest->graph);
    g_queue_push_head(&self->spare, oldest->graph);
    xpu_run_unref(oldest->run);
    g_free(g_queue_pop_head(&self->flushed));
  }
}

static gboolean flush(GstXpuChannel *self, GError **error)
{
  if (!xpu_graph_count_nodes(self->open))
    return TRUE;
  reclaim(self, MAX_FLUSHED - 1);
  XpuRun *run = xpu_graph_submit(self->open, NULL, error);
  if (!run) /* The work stays, so that nothing after it can run without it. */
    return FALSE;
  g_queue_push_tail(&self->flushed,
                    g_memdup2(&(Flushed){self->open, run, self->profile_start != 0}, sizeof(Flushed)));
  self->open = self->spare.length ? g_queue_pop_head(&self->spare) : xpu_graph_new(self->device);
  return TRUE;
}

/* Before adding work, so that a failure leaves that undone. */
static gboolean make_room(GstXpuChannel *self, GError **error)
{
  return xpu_graph_count_nodes(self->open) < NODES_TO_FLUSH || flush(self, error);
}

/* Waits for all the work so far, with the lock released meanwhile. With @checks, it fails if the last of that
 * does. */
static gboolean finish(GstXpuChannel *self, gboolean checks, GError **error)
{
  if (!flush(self, error))
    return FALSE;
  g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_run_unref);
  for (GList *link = self->flushed.head; link; link = link->next)
    g_ptr_array_add(runs, xpu_run_ref(((Flushed *)link->data)->run));
  g_mutex_unlock(&self->lock);
  for (guint i = 0; i < runs->len; i++)
    xpu_run_wait_until(runs->pdata[i], XPU_FOREVER, XPU_SPIN_NS);
  g_mutex_lock(&self->lock);
  reclaim(self, G_MAXUINT);
  return !checks || xpu_run_check(runs->pdata[runs->len - 1], error);
}

static gboolean sync_locked(GstXpuChannel *self, GError **error)
{
  if (!finish(self, FALSE, error))
    return FALSE;
  if (!self->error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->error));
  return FALSE;
}

GstXpuChannel *gst_xpu_channel_ref(GstXpuChannel *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void channel_clear(gpointer data)
{
  GstXpuChannel *self = data;
  flush(self, NULL);
  reclaim(self, 0);
  g_queue_clear_full(&self->spare, (GDestroyNotify)xpu_graph_free);
  xpu_graph_free(self->open);
  g_clear_error(&self->error);
  g_mutex_clear(&self->lock);
}

void gst_xpu_channel_unref(GstXpuChannel *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, channel_clear);
}

/* Ended work may still hold buffers, which count against the budget. */
static GstXpuBuffer *allocate(GstXpuChannel *self, gsize size, XpuPlace place, GError **error)
{
  g_autoptr(GError) fault = NULL;
  GstXpuBuffer *buffer = xpu_buffer_allocate(self->device, size, place, &fault);
  if (buffer)
    return buffer;
  g_mutex_lock(&self->lock);
  finish(self, FALSE, NULL);
  g_mutex_unlock(&self->lock);
  return xpu_buffer_allocate(self->device, size, place, error);
}

GstXpuBuffer *gst_xpu_channel_empty(GstXpuChannel *self, gsize size, GError **error)
{
  g_return_val_if_fail(self != NULL, NULL);
  return allocate(self, size, XPU_PLACE_EXPORTED, error);
}

GstXpuBuffer *gst_xpu_channel_create(GstXpuChannel *self, gconstpointer data, gsize size, GError **error)
{
  g_return_val_if_fail(self != NULL && (data != NULL || !size), NULL);
  g_autoptr(GstXpuBuffer) buffer = allocate(self, size, XPU_PLACE_EXPORTED, error);
  g_autoptr(GstXpuBuffer) staging = buffer ? allocate(self, size, XPU_PLACE_HOST, error) : NULL;
  if (!staging)
    return NULL;
  memcpy(staging->view.buffer->data, data, size);
  XPU_LOCKED(&self->lock);
  if (!make_room(self, error))
    return NULL;
  xpu_graph_add_copy(self->open, buffer->view, staging->view);
  return g_steal_pointer(&buffer);
}

static gboolean check_device(const GstXpuChannel *self, const GstXpuBuffer *buffer, GError **error)
{
  return buffer->view.buffer->device == self->device ||
         xpu_fail(error, XPU_ERROR_INVALID, "the buffer belongs to another device");
}

GBytes *gst_xpu_channel_read(GstXpuChannel *self, GstXpuBuffer *buffer, GError **error)
{
  g_return_val_if_fail(self != NULL && buffer != NULL, NULL);
  g_autoptr(GstXpuBuffer) staging =
      check_device(self, buffer, error) ? allocate(self, buffer->view.size, XPU_PLACE_HOST, error) : NULL;
  if (!staging)
    return NULL;
  g_mutex_lock(&self->lock);
  xpu_graph_add_copy(self->open, staging->view, buffer->view);
  gboolean done = finish(self, TRUE, error);
  g_mutex_unlock(&self->lock);
  return done ? g_bytes_new(staging->view.buffer->data, staging->view.size) : NULL;
}

gboolean gst_xpu_channel_get_resource(GstXpuChannel *self, GstXpuBuffer *buffer, GstXpuResource *resource,
                                      GError **error)
{
  g_return_val_if_fail(self != NULL && buffer != NULL && resource != NULL, FALSE);
  XpuBuffer *whole = buffer->view.buffer;
  XpuGpuRange range = xpu_view_range(&buffer->view);
  XpuAccess access = {whole, buffer->view.offset, buffer->view.size, TRUE, TRUE};
  *resource = (GstXpuResource){GST_XPU_RESOURCE_HOST, -1, .size = range.size};
  if (!check_device(self, buffer, error) || !gst_xpu_channel_flush(self, error) ||
      !xpu_queue_claim_for_host(self->device->queue, &access, error))
    return FALSE;
  if (whole->data) {
    resource->data = (char *)whole->data + buffer->view.offset;
    return TRUE;
  }
  XpuFdKind kind = xpu_gpu_export_kind(self->device->gpu);
  if (kind == XPU_FD_NONE)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "%s cannot share its memory. Make the buffer with GST_XPU_ENGINE_HOST.",
                    self->device->member.name);
  *resource = (GstXpuResource){kind == XPU_FD_DMA_BUF ? GST_XPU_RESOURCE_DMA_BUF : GST_XPU_RESOURCE_OPAQUE_FD,
                               xpu_buffer_export(whole, error),
                               NULL,
                               range.offset,
                               range.size,
                               xpu_gpu_memory_size(range.memory)};
  return resource->fd >= 0;
}

static gboolean pass_arguments(const GstXpuChannel *self, XpuKernelCall *call, GstXpuBuffer *const *arguments,
                               GError **error)
{
  const XpuUserKernel *kernel = call->kernel;
  guint count = 0;
  while (arguments[count])
    count++;
  if (kernel->device != self->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it belongs to another device", kernel->name);
  if (count != kernel->arguments->len)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it has %u arguments, and was given %u", kernel->name,
                    kernel->arguments->len, count);
  for (guint i = 0; i < count; i++)
    call->actuals[i].view = arguments[i]->view;
  return xpu_kernel_call_check(call, error);
}

static gboolean execute(GstXpuChannel *self, XpuKernelCall *call, GstXpuBuffer *const *arguments,
                        const GstStructure *values, GError **error)
{
  g_autoptr(GArray) parameters = g_array_copy(call->kernel->parameters);
  call->parameters = parameters;
  if (!pass_arguments(self, call, arguments, error) || !xpu_parameters_set(&parameters, 1, values, error))
    return FALSE;
  XPU_LOCKED(&self->lock);
  return make_room(self, error) && xpu_kernel_calls_add(call, 1, self->open, error);
}

gboolean gst_xpu_channel_execute(GstXpuChannel *self, GstXpuKernel *kernel, GstXpuBuffer *const *arguments,
                                 const GstStructure *parameters, const guint *counts, GstXpuMode mode,
                                 GError **error)
{
  g_return_val_if_fail(self != NULL && kernel != NULL && arguments != NULL, FALSE);
  XpuKernelCall call = {xpu_kernel_of(kernel), .is_unchecked = mode == GST_XPU_MODE_UNCHECKED};
  return xpu_grid_from_counts(call.grid, counts, error) && execute(self, &call, arguments, parameters, error);
}

gboolean gst_xpu_channel_execute_indirect(GstXpuChannel *self, GstXpuKernel *kernel,
                                          GstXpuBuffer *const *arguments, const GstStructure *parameters,
                                          GstXpuBuffer *counts, GstXpuMode mode, GError **error)
{
  g_return_val_if_fail(self != NULL && kernel != NULL && arguments != NULL && counts != NULL, FALSE);
  XpuKernelCall call = {xpu_kernel_of(kernel), .is_unchecked = mode == GST_XPU_MODE_UNCHECKED,
                        .counts = counts->view};
  return execute(self, &call, arguments, parameters, error);
}

gboolean gst_xpu_channel_flush(GstXpuChannel *self, GError **error)
{
  g_return_val_if_fail(self != NULL, FALSE);
  XPU_LOCKED(&self->lock);
  return flush(self, error);
}

gboolean gst_xpu_channel_sync(GstXpuChannel *self, GError **error)
{
  g_return_val_if_fail(self != NULL, FALSE);
  XPU_LOCKED(&self->lock);
  return sync_locked(self, error);
}

void gst_xpu_channel_memory_usage(GstXpuChannel *self, GstXpuMemoryUsage *usage)
{
  g_return_if_fail(self != NULL && usage != NULL);
  XPU_LOCKED(&self->lock);
  reclaim(self, G_MAXUINT);
  XpuPoolUsage pool = xpu_pool_usage(self->device->pool);
  *usage = (GstXpuMemoryUsage){pool.allocations, pool.bytes_in_use, pool.bytes_padding, pool.bytes_reserved};
}

void gst_xpu_channel_memory_cleanup(GstXpuChannel *self)
{
  g_return_if_fail(self != NULL);
  XPU_LOCKED(&self->lock);
  reclaim(self, G_MAXUINT);
  g_queue_clear_full(&self->spare, (GDestroyNotify)xpu_graph_free);
  xpu_pool_trim(self->device->pool);
}

gboolean gst_xpu_channel_start_profile(GstXpuChannel *self, GError **error)
{
  g_return_val_if_fail(self != NULL, FALSE);
  XPU_LOCKED(&self->lock);
  if (self->profile_start)
    return xpu_fail(error, XPU_ERROR_BUSY, "the channel is being profiled already");
  if (!flush(self, error))
    return FALSE;
  reclaim(self, 0);
  self->profile_start = xpu_now();
  self->profile_ns = 0;
  return TRUE;
}

gboolean gst_xpu_channel_end_profile(GstXpuChannel *self, GstClockTime *duration, GstXpuClock *clock,
                                     GError **error)
{
  g_return_val_if_fail(self != NULL && duration != NULL && clock != NULL, FALSE);
  XPU_LOCKED(&self->lock);
  gint64 start = self->profile_start;
  if (!start)
    return xpu_fail(error, XPU_ERROR_INVALID, "the channel is not being profiled");
  gboolean done = sync_locked(self, error);
  *clock = xpu_device_info(self->device)->has_timestamps ? GST_XPU_CLOCK_DEVICE : GST_XPU_CLOCK_HOST;
  *duration = *clock == GST_XPU_CLOCK_DEVICE ? self->profile_ns : xpu_now() - start;
  self->profile_start = 0;
  return done;
}
