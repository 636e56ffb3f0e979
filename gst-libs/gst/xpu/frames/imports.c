#include "frames/imports.h"

#include "base/error.h"
#include "base/log.h"

#include <errno.h>
#include <gst/allocators/allocators.h>
#include <poll.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

/* Producers reuse a memory with the same few layouts. One that does not must not grow the list for ever. */
enum { MAX_IMPORTS = 12, POLL_MS = 10 };

typedef struct {
  XpuDevice *device;
  XpuGpuImage image; /* all zero for a buffer */
  XpuBuffer *buffer;
  GError *error;
} Import;

G_LOCK_DEFINE_STATIC(imports);

static void import_clear(gpointer data)
{
  Import *import = data;
  xpu_buffer_unref(import->buffer);
  xpu_device_unref(import->device);
  g_clear_error(&import->error);
}

static GstMemory *root_of(GstMemory *memory)
{
  return memory->parent ? memory->parent : memory;
}

static GQuark imports_quark(void)
{
  return g_quark_from_static_string("gst-xpu-imports");
}

static void add(GstMemory *memory, const Import *import)
{
  XPU_LOCKED(&G_LOCK_NAME(imports));
  GArray *imports = gst_mini_object_get_qdata(GST_MINI_OBJECT(root_of(memory)), imports_quark());
  if (!imports) {
    imports = g_array_new(FALSE, FALSE, sizeof(Import));
    g_array_set_clear_func(imports, import_clear);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(root_of(memory)), imports_quark(), imports,
                              (GDestroyNotify)g_array_unref);
  }
  if (imports->len == MAX_IMPORTS)
    g_array_remove_index(imports, 1); /* The first may be the memory's own buffer. */
  g_array_append_vals(imports, import, 1);
}

void xpu_imports_remember(GstMemory *memory, XpuBuffer *buffer)
{
  add(memory, &(Import){.device = xpu_device_ref(buffer->device), .buffer = xpu_buffer_ref(buffer)});
}

static gboolean same_image(const XpuGpuImage *a, const XpuGpuImage *b)
{
  return a->texel_bytes == b->texel_bytes && a->sample_bytes == b->sample_bytes && a->width == b->width &&
         a->height == b->height && a->written == b->written && a->modifier == b->modifier &&
         a->offset == b->offset && a->stride == b->stride;
}

/* Gives @wanted references of its own. */
static gboolean look_up(GstMemory *memory, Import *wanted)
{
  XPU_LOCKED(&G_LOCK_NAME(imports));
  GArray *imports = gst_mini_object_get_qdata(GST_MINI_OBJECT(root_of(memory)), imports_quark());
  for (guint i = 0; imports && i < imports->len; i++) {
    const Import *import = &g_array_index(imports, Import, i);
    if (import->device == wanted->device && same_image(&import->image, &wanted->image)) {
      wanted->buffer = import->buffer ? xpu_buffer_ref(import->buffer) : NULL;
      wanted->error = import->error ? g_error_copy(import->error) : NULL;
      return TRUE;
    }
  }
  return FALSE;
}

XpuBuffer *xpu_imports_find(XpuDevice *device, GstMemory *memory, const XpuMemoryType *type,
                            const XpuGpuImage *image, GError **error)
{
  Import import = {.device = device, .image = image ? *image : (XpuGpuImage){0}};
  if (look_up(memory, &import)) {
    if (import.buffer && !import.buffer->block.page)
      xpu_runtime_count(device->runtime, XPU_COUNT_IMPORT_CACHE_HITS, 1);
  } else if (type->import) {
    import.buffer = type->import(device, memory, image, &import.error);
    GST_DEBUG("importing %p as %s into %s: %s", memory, image ? type->image_path : type->path,
              device->member.name, import.error ? import.error->message : "done");
    add(memory, &(Import){.device = xpu_device_ref(device),
                          .image = import.image,
                          .buffer = import.buffer ? xpu_buffer_ref(import.buffer) : NULL,
                          .error = import.error ? g_error_copy(import.error) : NULL});
  } else {
    xpu_fail(&import.error, XPU_ERROR_UNSUPPORTED, "%s", type->unreachable);
  }
  if (import.error)
    g_propagate_error(error, import.error);
  return import.buffer;
}

/* A dma-buf is ready when its fences have signalled, and any other file always is. */
gboolean xpu_imports_wait_for_fd(GstMemory *memory, gboolean writes, XpuGivesUp *gives_up, gpointer data)
{
  struct pollfd fence = {.fd = gst_fd_memory_get_fd(memory), .events = writes ? POLLOUT : POLLIN};
  for (int ready; (ready = poll(&fence, 1, POLL_MS)) == 0 || (ready < 0 && errno == EINTR);)
    if (gives_up(data))
      return FALSE;
  return TRUE;
}
