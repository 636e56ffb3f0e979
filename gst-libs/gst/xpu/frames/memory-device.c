/* Frames that stay on the device between our own elements. Mapping one, which is only for reading, downloads
 * it. */
#include "base/log.h"
#include "base/numbers.h"
#include "frames/imports.h"
#include "runtime/graph.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

#define MEMORY_TYPE "XpuMemory"

G_DECLARE_FINAL_TYPE(XpuDeviceAllocator, xpu_device_allocator, XPU, DEVICE_ALLOCATOR, GstAllocator)

struct _XpuDeviceAllocator {
  GstAllocator parent;
  XpuDevice *device;
  GWeakRef owner;
  XpuDownloadCheck *check;
};

G_DEFINE_TYPE(XpuDeviceAllocator, xpu_device_allocator, GST_TYPE_ALLOCATOR)

typedef struct {
  GstMemory parent;
  XpuBuffer *buffer;
  GMutex lock;
  XpuBuffer *copy; /* on the host, and up to date while it is mapped */
  guint n_maps;
} DeviceMemory;

static GstMemory *wrap(GstAllocator *allocator, GstMemory *parent, XpuBuffer *buffer, gsize offset,
                       gsize size)
{
  DeviceMemory *memory = g_new0(DeviceMemory, 1);
  gst_memory_init(&memory->parent, parent ? GST_MEMORY_FLAG_READONLY : 0, allocator, parent, buffer->size, 0,
                  offset, size);
  memory->buffer = xpu_buffer_ref(buffer);
  g_mutex_init(&memory->lock);
  return &memory->parent;
}

static GstMemory *allocate(XpuDevice *device, GstAllocator *allocator, gsize size,
                           const XpuConsumer *consumer, GError **error)
{
  g_autoptr(XpuBuffer) buffer =
      xpu_buffer_new(device, xpu_round_up((gint64)size, 4), XPU_PLACE_DEVICE, error);
  GstMemory *memory = buffer ? wrap(allocator, NULL, buffer, 0, size) : NULL;
  if (memory)
    xpu_imports_remember(memory, buffer);
  return memory;
}

static GstMemory *allocate_for_others(GstAllocator *allocator, gsize size, GstAllocationParams *params)
{
  g_autoptr(GError) error = NULL;
  GstMemory *memory = allocate(XPU_DEVICE_ALLOCATOR(allocator)->device, allocator, size, NULL, &error);
  if (memory)
    return memory;
  /* Plain memory still works, through a copy that is counted. */
  GST_WARNING_OBJECT(allocator, "this frame will be copied, since %s", error->message);
  return gst_allocator_alloc(NULL, size, params);
}

static void free_memory(GstAllocator *allocator, GstMemory *base)
{
  DeviceMemory *memory = (DeviceMemory *)base;
  xpu_buffer_unref(memory->buffer);
  xpu_buffer_unref(memory->copy);
  g_mutex_clear(&memory->lock);
  g_free(memory);
}

static gboolean download(XpuDeviceAllocator *self, DeviceMemory *memory)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(self->device);
  if (xpu_buffer_reserve(&memory->copy, self->device, memory->buffer->size, XPU_PLACE_HOST, &error))
    xpu_graph_add_copy(graph, xpu_buffer_view(memory->copy), xpu_buffer_view(memory->buffer));
  if (error || !xpu_graph_run(graph, &error))
    GST_ERROR_OBJECT(self, "a frame cannot be downloaded: %s", error->message);
  return !error;
}

static gpointer map(GstMemory *base, gsize size, GstMapFlags flags)
{
  XpuDeviceAllocator *self = XPU_DEVICE_ALLOCATOR(base->allocator);
  DeviceMemory *memory = (DeviceMemory *)base;
  g_autoptr(GstElement) owner = g_weak_ref_get(&self->owner);
  XpuTransfer transfer = {.path = XPU_MEMORY_DEVICE.path,
                          .reason = "an element downstream reads the frame with the CPU",
                          .advice = "Ask for video/x-raw in front of that element.",
                          .downloaded = (gint64)base->size};
  if (flags & GST_MAP_WRITE ||
      (!g_atomic_int_get(&memory->n_maps) && owner && !self->check(owner, &transfer)))
    return NULL;
  XPU_LOCKED(&memory->lock);
  if (!memory->n_maps && !download(self, memory))
    return NULL;
  g_atomic_int_inc(&memory->n_maps);
  return memory->copy->data;
}

static void unmap(GstMemory *base)
{
  DeviceMemory *memory = (DeviceMemory *)base;
  XPU_LOCKED(&memory->lock);
  g_atomic_int_add(&memory->n_maps, -1);
}

static GstMemory *share(GstMemory *base, gssize offset, gssize size)
{
  return wrap(base->allocator, base->parent ? base->parent : base, ((DeviceMemory *)base)->buffer,
              base->offset + offset, size < 0 ? base->size - offset : (gsize)size);
}

static void finalize(GObject *object)
{
  xpu_device_unref(XPU_DEVICE_ALLOCATOR(object)->device);
  g_weak_ref_clear(&XPU_DEVICE_ALLOCATOR(object)->owner);
  G_OBJECT_CLASS(xpu_device_allocator_parent_class)->finalize(object);
}

static void xpu_device_allocator_class_init(XpuDeviceAllocatorClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_ALLOCATOR_CLASS(klass)->alloc = allocate_for_others;
  GST_ALLOCATOR_CLASS(klass)->free = free_memory;
}

static void xpu_device_allocator_init(XpuDeviceAllocator *self)
{
  GstAllocator *allocator = GST_ALLOCATOR(self);
  allocator->mem_type = MEMORY_TYPE;
  allocator->mem_map = map;
  allocator->mem_unmap = unmap;
  allocator->mem_share = share;
  /* So that a copy of it, which is made to be written, is system memory. */
  GST_OBJECT_FLAG_SET(allocator, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC);
  g_weak_ref_init(&self->owner, NULL);
}

static GstAllocator *new_allocator(const XpuPoolOwner *owner)
{
  XpuDeviceAllocator *self = gst_object_ref_sink(g_object_new(xpu_device_allocator_get_type(), NULL));
  self->device = xpu_device_ref(owner->device);
  self->check = owner->check;
  g_weak_ref_set(&self->owner, owner->element);
  return GST_ALLOCATOR(self);
}

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return gst_memory_is_type(memory, MEMORY_TYPE);
}

const XpuMemoryType XPU_MEMORY_DEVICE = {
    .path = "device-memory",
    .feature = "memory:" MEMORY_TYPE,
    .caps = "video/x-raw(memory:" MEMORY_TYPE "), format=(string)" XPU_FRAME_FORMATS ", " XPU_CAPS_SIZES,
    .owns = owns,
    .unreachable = "the frame is on another device, or in another runtime",
    .new_allocator = new_allocator,
    .allocate = allocate,
};
