#include "frames/cuda.h"

#include "base/error.h"
#include "frames/peers.h"

enum { ALLOC_MMAP = 2 }; /* of GstCudaMemoryAllocMethod: CUDA's virtual memory */
enum { NEEDS_SYNC = GST_MEMORY_FLAG_LAST << 2 };
enum { EVENT_BLOCKS = 1, EVENT_HAS_NO_TIME = 2 };

typedef struct {
  GstMemory memory;
  GstObject *context;
} CudaMemory;

static struct {
  gboolean (*load_library)(void);
  GstObject *(*context_new)(guint device);
  GstBufferPool *(*pool_new)(GstObject *context);
  void (*set_alloc_method)(GstStructure *config, int method);
  gboolean (*memory_export)(GstMemory *memory, void *fd);
  void (*memory_sync)(GstMemory *memory);
  void *(*memory_get_stream)(GstMemory *memory);
  void *(*stream_get_handle)(void *stream);
  gboolean (*context_push)(GstObject *context);
  gboolean (*context_pop)(void **context);
  /* The driver's own, which give 0 for success: */
  int (*init)(unsigned flags);
  int (*device_get)(int *device, int ordinal);
  int (*device_get_uuid)(guint8 uuid[16], int device);
  int (*event_create)(void **event, unsigned flags);
  int (*event_record)(void *event, void *stream);
  int (*event_synchronize)(void *event);
  int (*event_destroy)(void *event);
} cuda;

static gpointer load_once(gpointer unused)
{
  const XpuSymbol gstreamers[] = {
      {"gst_cuda_load_library", &cuda.load_library},
      {"gst_cuda_context_new", &cuda.context_new},
      {"gst_cuda_buffer_pool_new", &cuda.pool_new},
      {"gst_buffer_pool_config_set_cuda_alloc_method", &cuda.set_alloc_method},
      {"gst_cuda_memory_export", &cuda.memory_export},
      {"gst_cuda_memory_sync", &cuda.memory_sync},
      {"gst_cuda_memory_get_stream", &cuda.memory_get_stream},
      {"gst_cuda_stream_get_handle", &cuda.stream_get_handle},
      {"gst_cuda_context_push", &cuda.context_push},
      {"gst_cuda_context_pop", &cuda.context_pop},
      {0},
  };
  const XpuSymbol drivers[] = {
      {"cuInit", &cuda.init},
      {"cuDeviceGet", &cuda.device_get},
      {"cuDeviceGetUuid", &cuda.device_get_uuid},
      {"cuEventCreate", &cuda.event_create},
      {"cuEventRecord", &cuda.event_record},
      {"cuEventSynchronize", &cuda.event_synchronize},
      {"cuEventDestroy_v2", &cuda.event_destroy},
      {0},
  };
  GError *error = NULL;
  if (xpu_peers_load("libgstcuda-1.0.so.0", gstreamers, &error) &&
      xpu_peers_load("libcuda.so.1", drivers, &error) && (!cuda.load_library() || cuda.init(0)))
    xpu_fail(&error, XPU_ERROR_UNSUPPORTED, "CUDA's driver does not start");
  return error;
}

gboolean xpu_cuda_load(GError **error)
{
  static GOnce once = G_ONCE_INIT;
  const GError *failure = g_once(&once, load_once, NULL);
  return !failure || xpu_fail(error, failure->code, "%s", failure->message);
}

GstObject *xpu_cuda_find_context(GstElement *element, const char *pad)
{
  return xpu_peers_find_object(element, pad, XPU_CUDA_CONTEXT_TYPE, XPU_CUDA_CONTEXT_TYPE);
}

/* CUDA's number for the GPU, or -1. */
static int find_ordinal(const XpuGpuInfo *gpu)
{
  guint8 uuid[sizeof gpu->uuid];
  for (int ordinal = 0, device; cuda.device_get(&device, ordinal) == 0; ordinal++)
    if (cuda.device_get_uuid(uuid, device) == 0 && memcmp(uuid, gpu->uuid, sizeof uuid) == 0)
      return ordinal;
  return -1;
}

gboolean xpu_cuda_is_on(GstObject *context, const XpuGpuInfo *gpu)
{
  guint ordinal = 0;
  g_object_get(context, "cuda-device-id", &ordinal, NULL);
  return gpu->shares_with_cuda && xpu_cuda_load(NULL) && find_ordinal(gpu) == (int)ordinal;
}

GstObject *xpu_cuda_new_context(const XpuGpuInfo *gpu, GError **error)
{
  if (!xpu_cuda_load(error))
    return NULL;
  int ordinal = find_ordinal(gpu);
  GstObject *context = ordinal < 0 ? NULL : cuda.context_new(ordinal);
  if (!context)
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "CUDA cannot use %s. Is it left out of CUDA_VISIBLE_DEVICES?",
             gpu->name);
  return context;
}

GstBufferPool *xpu_cuda_new_pool(GstObject *context, GstCaps *caps, GError **error)
{
  gboolean has_virtual_memory = FALSE, has_fds = FALSE;
  if (!xpu_cuda_load(error))
    return NULL;
  g_object_get(context, "virtual-memory", &has_virtual_memory, "os-handle", &has_fds, NULL);
  g_autoptr(GstBufferPool) pool = cuda.pool_new(context);
  GstStructure *config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (has_virtual_memory && has_fds) /* Otherwise its frames are copied, and counted. */
    cuda.set_alloc_method(config, ALLOC_MMAP);
  if (gst_buffer_pool_set_config(pool, config))
    return g_steal_pointer(&pool);
  xpu_fail(error, XPU_ERROR_DEVICE, "CUDA cannot allocate a frame of %s",
           gst_structure_get_string(gst_caps_get_structure(caps, 0), "format"));
  return NULL;
}

GstObject *xpu_cuda_memory_context(GstMemory *memory)
{
  return ((CudaMemory *)memory)->context;
}

int xpu_cuda_memory_export(GstMemory *memory, GError **error)
{
  int fd = -1;
  if (!cuda.memory_export(memory, &fd))
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the CUDA memory is of a kind that cannot be exported");
  return fd;
}

/* Waiting for the stream itself would spin, for as long as Vulkan's work keeps CUDA's off the GPU. */
static gboolean sleep_until_done(GstMemory *memory, void *stream)
{
  void *event = NULL;
  if (!cuda.context_push(xpu_cuda_memory_context(memory)))
    return FALSE;
  gboolean is_done = cuda.event_create(&event, EVENT_BLOCKS | EVENT_HAS_NO_TIME) == 0 &&
                     cuda.event_record(event, cuda.stream_get_handle(stream)) == 0 &&
                     cuda.event_synchronize(event) == 0;
  if (event)
    cuda.event_destroy(event);
  cuda.context_pop(NULL);
  return is_done;
}

void xpu_cuda_memory_sync(GstMemory *memory)
{
  /* With no library, the frame is copied through a map, which waits too. */
  void *stream = GST_MEMORY_FLAG_IS_SET(memory, NEEDS_SYNC) && xpu_cuda_load(NULL)
                     ? cuda.memory_get_stream(memory)
                     : NULL;
  if (stream && !sleep_until_done(memory, stream))
    cuda.memory_sync(memory);
  if (stream) /* or the next element would wait for the decoder's next frame */
    GST_MEMORY_FLAG_UNSET(memory, NEEDS_SYNC);
}
