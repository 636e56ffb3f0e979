/* CUDA's memory, from NVIDIA's decoders and for its encoders. Both ways, the frames are in a pool of
 * GStreamer's own that is set to CUDA's virtual memory, since only that has fds which Vulkan can import. */
#include "base/error.h"
#include "frames/cuda.h"
#include "frames/memory-type.h"

#define FEATURE "memory:CUDAMemory"

/* CUDA is not started here: that takes time and memory, and whoever names these caps has done it. */
static gboolean narrow_caps(XpuDevice *device, gboolean writes, GstStructure *fields)
{
  return xpu_device_info(device)->shares_with_cuda && xpu_device_info(device)->imports_opaque_fds;
}

static gboolean owns(GstMemory *memory, gboolean is_named)
{
  return gst_memory_is_type(memory, XPU_CUDA_MEMORY_TYPE);
}

/* A decoder pushes a frame while its copy into it is still queued. The map uploads what the CPU has written,
 * and one for writing makes the next map by the CPU download again. */
static gboolean wait(GstMemory *memory, gboolean writes, XpuGivesUp *gives_up, gpointer data)
{
  GstMapInfo map;
  if (gst_memory_map(memory, &map, (writes ? GST_MAP_WRITE : GST_MAP_READ) | XPU_MAP_CUDA))
    gst_memory_unmap(memory, &map);
  xpu_cuda_memory_sync(memory);
  return TRUE;
}

static XpuBuffer *import(XpuDevice *device, GstMemory *memory, const XpuGpuImage *image, GError **error)
{
  if (!xpu_cuda_load(error))
    return NULL;
  if (!xpu_cuda_is_on(xpu_cuda_memory_context(memory), xpu_device_info(device))) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the CUDA memory is on another GPU than %s", device->member.name);
    return NULL;
  }
  int fd = xpu_cuda_memory_export(memory, error);
  if (fd < 0)
    return NULL;
  return xpu_buffer_adopt(device, xpu_gpu_import_opaque(device->gpu, fd, (gint64)memory->maxsize, error),
                          TRUE);
}

static GstObject *find_context_on_device(const XpuPoolOwner *owner, const char *pad)
{
  g_autoptr(GstObject) context = xpu_cuda_find_context(owner->element, pad);
  return context && xpu_cuda_is_on(context, xpu_device_info(owner->device)) ? g_steal_pointer(&context)
                                                                            : NULL;
}

/* An encoder copies through the CPU what is not in its own context. */
static GstBufferPool *new_pool(const XpuPoolOwner *owner, GstCaps *caps, GError **error)
{
  g_autoptr(GstObject) context = find_context_on_device(owner, "src");
  context = context ? context : find_context_on_device(owner, "sink");
  context = context ? context : xpu_cuda_new_context(xpu_device_info(owner->device), error);
  return context ? xpu_cuda_new_pool(context, caps, error) : NULL;
}

/* The pool names no stream of CUDA's, so each decoder keeps its own, and a wait is for that one alone. */
static GstBufferPool *offer(const XpuPoolOwner *owner, const XpuConsumer *consumer, GstQuery *query,
                            GstCaps *caps, guint size)
{
  g_autoptr(GstObject) context = find_context_on_device(owner, "sink");
  return context ? xpu_cuda_new_pool(context, caps, NULL) : NULL;
}

const XpuMemoryType XPU_MEMORY_CUDA = {
    .path = "cuda",
    .feature = FEATURE,
    .caps = "video/x-raw(" FEATURE "), format=(string)" XPU_FRAME_FORMATS ", " XPU_CAPS_SIZES,
    .narrow_caps = narrow_caps,
    .owns = owns,
    .wait = wait,
    .import = import,
    .advice =
        "Let the decoder use the pool that it is offered: leave its num-output-surfaces at 1, and put no tee "
        "between the two.",
    .is_on_device = TRUE,
    .new_pool = new_pool,
    .offer = offer,
    .needs_video_meta = TRUE,
};
