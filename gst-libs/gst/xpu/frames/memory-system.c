/* System memory. A device can use it in place only if it comes from our own allocator. */
#include "base/log.h"
#include "base/numbers.h"
#include "frames/imports.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

G_DECLARE_FINAL_TYPE(XpuHostAllocator, xpu_host_allocator, XPU, HOST_ALLOCATOR, GstAllocator)

struct _XpuHostAllocator {
  GstAllocator parent;
  XpuDevice *device;
};

G_DEFINE_TYPE(XpuHostAllocator, xpu_host_allocator, GST_TYPE_ALLOCATOR)

/* The result is wrapped system memory, so every element can map, share and copy it. */
static GstMemory *allocate(XpuDevice *device, GstAllocator *allocator, gsize size,
                           const GstAllocationParams *params, GError **error)
{
  gsize slack = params->align < (gsize)xpu_pool_alignment(device->pool) ? 0 : params->align;
  gsize room = slack + params->prefix + size + params->padding;
  XpuBuffer *buffer = xpu_buffer_new(device, xpu_round_up((gint64)room, 64), XPU_PLACE_HOST, error);
  if (!buffer)
    return NULL;
  gsize start = (-(guintptr)buffer->data & slack) + params->prefix;
  memset(buffer->data, 0, start);
  memset((char *)buffer->data + start + size, 0, params->padding);
  GstMemory *memory = gst_memory_new_wrapped(params->flags, buffer->data, room, start, size, buffer,
                                             (GDestroyNotify)xpu_buffer_unref);
  xpu_imports_remember(memory, buffer);
  return memory;
}

static GstMemory *allocate_for_others(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
  g_autoptr(GError) error = NULL;
  GstMemory *memory = allocate(XPU_HOST_ALLOCATOR(allocator)->device, allocator, size, params, &error);
  if (memory)
    return memory;
  /* Plain memory still works, through a copy that is counted. */
  GST_WARNING_OBJECT(allocator, "this frame will be copied, since %s", error->message);
  return gst_allocator_alloc(NULL, size, params);
}

static void finalize(GObject *object)
{
  xpu_device_unref(XPU_HOST_ALLOCATOR(object)->device);
  G_OBJECT_CLASS(xpu_host_allocator_parent_class)->finalize(object);
}

static void xpu_host_allocator_class_init(XpuHostAllocatorClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ALLOCATOR_CLASS(klass)->alloc = allocate_for_others;
}

static void xpu_host_allocator_init(XpuHostAllocator *self)
{
  GST_ALLOCATOR(self)->mem_type = GST_ALLOCATOR_SYSMEM;
}

static GstAllocator *new_allocator(const XpuPoolOwner *owner)
{
  XpuHostAllocator *self = gst_object_ref_sink(g_object_new(xpu_host_allocator_get_type(), NULL));
  self->device = xpu_device_ref(owner->device);
  return GST_ALLOCATOR(self);
}

static void put_allocator_first(GstAllocator *allocator, GstQuery *query, GstAllocationParams *params)
{
  gst_allocation_params_init(params);
  if (gst_query_get_n_allocation_params(query) == 0) {
    gst_query_add_allocation_param(query, allocator, params);
    return;
  }
  gst_query_parse_nth_allocation_param(query, 0, NULL, params);
  gst_query_set_nth_allocation_param(query, 0, allocator, params);
}

/* The pool is GStreamer's own, which has the options that software decoders need. */
static GstBufferPool *offer(XpuDevice *device, GstQuery *query, GstCaps *caps, guint size)
{
  g_autoptr(GstAllocator) allocator = new_allocator(&(XpuPoolOwner){.device = device});
  GstBufferPool *pool = gst_video_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(pool);
  GstAllocationParams params;
  put_allocator_first(allocator, query, &params);
  gst_buffer_pool_config_set_params(config, caps, size, 0, 0);
  gst_buffer_pool_config_set_allocator(config, allocator, &params);
  gst_buffer_pool_set_config(pool, config);
  return pool;
}

/* A software decoder reads its reference frames back, and an encoder downstream reads them too. One copy
 * costs less than that. */
static const char *why_not_offered(XpuDevice *device)
{
  return xpu_device_info(device)->caches_host_memory ? NULL
                                                     : "the device shares only uncached memory with the CPU, "
                                                       "which a software decoder would read slowly";
}

static gboolean narrow_caps(XpuDevice *device, gboolean writes, GstStructure *fields)
{
  if (writes)
    xpu_formats_keep_written(fields);
  return TRUE;
}

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return TRUE;
}

const XpuMemoryType XPU_MEMORY_SYSTEM = {
    .path = "host-pool",
    .caps = "video/x-raw, format=(string)" XPU_READ_FORMATS ", " XPU_CAPS_SIZES,
    .narrow_caps = narrow_caps,
    .owns = owns,
    .unreachable = "the frame is in system memory that the device cannot reach",
    .new_allocator = new_allocator,
    .allocate = allocate,
    .offer = offer,
    .why_not_offered = why_not_offered,
};
