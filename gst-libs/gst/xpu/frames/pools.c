#include "frames/pools.h"

#include "base/error.h"
#include "base/numbers.h"

#include <drm_fourcc.h>

/* What displays, encoders and other GPUs ask of a linear frame, and drivers of a tiled plane. */
enum { STRIDE_ALIGNMENT = 256, TILED_PLANE_ALIGNMENT = 65536 };

/* Gives the memory that its caps name. */
G_DECLARE_FINAL_TYPE(XpuFramePool, xpu_frame_pool, XPU, FRAME_POOL, GstBufferPool)

struct _XpuFramePool {
  GstBufferPool parent;
  XpuDevice *device;
  GstAllocator *allocator; /* unless it gives dma-bufs */
  GstAllocationParams params;
  GstVideoInfo layout;
  GError *error; /* of the last failure, under the object lock */
};

G_DEFINE_TYPE(XpuFramePool, xpu_frame_pool, GST_TYPE_BUFFER_POOL)

static const char **get_options(GstBufferPool *pool)
{
  static const char *options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META, NULL};
  return options;
}

static gboolean lay_out(XpuFramePool *self, const XpuVideo *video, gboolean may_pad, GError **error)
{
  const GstVideoInfo *info = &video->info;
  gboolean as_images = xpu_modifier_needs_images(video->modifier);
  self->layout = *info;
  if (video->memory != XPU_MEMORY_DMA_BUF || (video->modifier == DRM_FORMAT_MOD_LINEAR && !may_pad))
    return TRUE;
  self->layout.size = 0;
  for (guint i = 0; i < info->finfo->n_planes; i++) {
    XpuGpuImage image = xpu_plane_image(info->finfo, i, info->width, info->height);
    image.written = TRUE;
    image.modifier = video->modifier;
    /* Some consumers work out the chroma's stride from the luma's, so the two are padded alike. */
    image.stride = xpu_plane_row_bytes(info->finfo, i, (int)xpu_round_up(info->width, STRIDE_ALIGNMENT));
    gint64 size =
        as_images ? xpu_gpu_image_measure(self->device->gpu, &image, error) : image.stride * image.height;
    if (!size)
      return FALSE;
    self->layout.offset[i] =
        xpu_round_up((gint64)self->layout.size, video->modifier ? TILED_PLANE_ALIGNMENT : 1);
    self->layout.stride[i] = (int)image.stride;
    self->layout.size = self->layout.offset[i] + size;
  }
  return TRUE;
}

static void note_failure(XpuFramePool *self, GError *error)
{
  GST_WARNING_OBJECT(self, "%s", error->message);
  XPU_LOCKED(GST_OBJECT_GET_LOCK(self));
  g_clear_error(&self->error);
  self->error = error;
}

static void report_failure(GstBufferPool *pool, GError **error)
{
  XPU_LOCKED(GST_OBJECT_GET_LOCK(pool));
  const GError *cause = XPU_FRAME_POOL(pool)->error;
  xpu_fail(error, cause ? cause->code : XPU_ERROR_DEVICE, "a frame cannot be allocated: %s",
           cause ? cause->message : "there is no memory");
}

static gboolean set_config(GstBufferPool *pool, GstStructure *config)
{
  XpuFramePool *self = XPU_FRAME_POOL(pool);
  GError *error = NULL;
  GstCaps *caps;
  guint least, most;
  XpuVideo video;
  if (!gst_buffer_pool_config_get_params(config, &caps, NULL, &least, &most) || !caps)
    return FALSE;
  if (!xpu_video_from_caps(&video, caps, &error) ||
      !lay_out(self, &video, gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META),
               &error)) {
    note_failure(self, error);
    return FALSE;
  }
  gst_buffer_pool_config_set_params(config, caps, self->layout.size, least, most);
  return GST_BUFFER_POOL_CLASS(xpu_frame_pool_parent_class)->set_config(pool, config);
}

static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  XpuFramePool *self = XPU_FRAME_POOL(pool);
  GstVideoInfo *layout = &self->layout;
  GError *error = NULL;
  GstMemory *memory = self->allocator
                          ? xpu_allocator_alloc(self->allocator, layout->size, &self->params, &error)
                          : xpu_dma_buf_alloc(self->device, layout->size, &error);
  if (!memory) {
    note_failure(self, error);
    return GST_FLOW_ERROR;
  }
  *buffer = gst_buffer_new();
  gst_buffer_append_memory(*buffer, memory);
  gst_buffer_add_video_meta_full(*buffer, GST_VIDEO_FRAME_FLAG_NONE, layout->finfo->format, layout->width,
                                 layout->height, layout->finfo->n_planes, layout->offset, layout->stride);
  return GST_FLOW_OK;
}

static void finalize(GObject *object)
{
  XpuFramePool *self = XPU_FRAME_POOL(object);
  gst_clear_object(&self->allocator);
  g_clear_error(&self->error);
  xpu_device_unref(self->device);
  G_OBJECT_CLASS(xpu_frame_pool_parent_class)->finalize(object);
}

static void xpu_frame_pool_class_init(XpuFramePoolClass *klass)
{
  G_OBJECT_CLASS(klass)->finalize = finalize;
  GST_BUFFER_POOL_CLASS(klass)->get_options = get_options;
  GST_BUFFER_POOL_CLASS(klass)->set_config = set_config;
  GST_BUFFER_POOL_CLASS(klass)->alloc_buffer = alloc_buffer;
}

static void xpu_frame_pool_init(XpuFramePool *self)
{
}

static XpuFramePool *frame_pool_new(XpuDevice *device)
{
  XpuFramePool *self = gst_object_ref_sink(g_object_new(xpu_frame_pool_get_type(), NULL));
  self->device = xpu_device_ref(device);
  return self;
}

static gboolean configure(XpuFramePool *self, GstCaps *caps, gboolean may_pad)
{
  GstStructure *config = gst_buffer_pool_get_config(GST_BUFFER_POOL(self));
  gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
  if (may_pad)
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  return gst_buffer_pool_set_config(GST_BUFFER_POOL(self), config);
}

/* V4L2 devices say that they take video metadata, but v4l2sink keeps to the layout that the caps imply. They
 * are the consumers with a fixed ring of buffers. */
static gboolean takes_padding(GstQuery *query)
{
  guint most = 0;
  if (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, NULL, NULL, NULL, &most);
  return !most && gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
}

GstBufferPool *xpu_pools_decide(XpuDevice *device, GstQuery *query, GstElement *owner,
                                XpuDownloadCheck *check, GError **error)
{
  g_autoptr(XpuFramePool) self = frame_pool_new(device);
  GstCaps *caps;
  gst_query_parse_allocation(query, &caps, NULL);
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, NULL, &self->params);
  if (xpu_caps_memory(caps, 0) != XPU_MEMORY_DMA_BUF)
    self->allocator = xpu_caps_memory(caps, 0) == XPU_MEMORY_DEVICE
                          ? xpu_device_allocator_new(device, owner, check)
                          : xpu_host_allocator_new(device);
  if (configure(self, caps, takes_padding(query)) && gst_buffer_pool_set_active(GST_BUFFER_POOL(self), TRUE))
    return GST_BUFFER_POOL(g_steal_pointer(&self));
  report_failure(GST_BUFFER_POOL(self), error);
  return NULL;
}

GstFlowReturn xpu_pools_acquire(GstBufferPool *pool, GstBuffer **buffer, GError **error)
{
  GstFlowReturn flow = gst_buffer_pool_acquire_buffer(pool, buffer, NULL);
  if (flow == GST_FLOW_ERROR)
    report_failure(pool, error);
  return flow;
}

/* Whether downstream asked for memory of its own, as a display sink does. That wish goes first. */
static gboolean has_special_memory(GstQuery *query, GstBufferPool *pool)
{
  g_autoptr(GstAllocator) allocator = NULL;
  if (gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
  return (pool && G_OBJECT_TYPE(pool) != GST_TYPE_VIDEO_BUFFER_POOL &&
          G_OBJECT_TYPE(pool) != GST_TYPE_BUFFER_POOL) ||
         (allocator && g_strcmp0(allocator->mem_type, GST_ALLOCATOR_SYSMEM) != 0);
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

/* GStreamer's own, which has the options that software decoders need. */
static GstBufferPool *make_plain_pool(GstAllocator *allocator, const GstAllocationParams *params,
                                      GstCaps *caps, guint size)
{
  GstBufferPool *pool = gst_video_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, caps, size, 0, 0);
  gst_buffer_pool_config_set_allocator(config, allocator, params);
  gst_buffer_pool_set_config(pool, config);
  return pool;
}

/* NULL when there is nothing better to offer than what the query has. */
static GstBufferPool *make_offer(XpuDevice *device, GstQuery *query, GstCaps *caps, const XpuVideo *video,
                                 guint size)
{
  if (video->memory == XPU_MEMORY_SYSTEM) {
    g_autoptr(GstAllocator) allocator = xpu_host_allocator_new(device);
    GstAllocationParams params;
    put_allocator_first(allocator, query, &params);
    return make_plain_pool(allocator, &params, caps, size);
  }
  g_autoptr(GstCaps) writable =
      video->memory == XPU_MEMORY_DMA_BUF ? xpu_caps_for_device(device, TRUE) : NULL;
  if (!writable || !gst_caps_can_intersect(caps, writable))
    return NULL;
  g_autoptr(XpuFramePool) pool = frame_pool_new(device);
  return configure(pool, caps, FALSE) ? GST_BUFFER_POOL(g_steal_pointer(&pool)) : NULL;
}

guint xpu_pools_propose(XpuDevice *device, GstQuery *query, guint held)
{
  g_autoptr(GstBufferPool) pool = NULL;
  GstCaps *caps;
  XpuVideo video;
  gboolean needs_pool, answered = gst_query_get_n_allocation_pools(query) > 0;
  guint size = 0, least = 0, most = 0;
  gst_query_parse_allocation(query, &caps, &needs_pool);
  if (!caps || !xpu_video_from_caps(&video, caps, NULL))
    return held;
  if (answered)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, &size, &least, &most);
  size = MAX(size, video.info.size);
  g_autoptr(GstBufferPool) offer =
      has_special_memory(query, pool) ? NULL : make_offer(device, query, caps, &video, size);
  if (offer) {
    gst_object_replace((GstObject **)&pool, needs_pool ? GST_OBJECT(offer) : NULL);
    most = 0;
  }
  held = most ? MIN(held, most - MIN(least, most)) : held;
  least += held;
  if (answered)
    gst_query_set_nth_allocation_pool(query, 0, pool, size, least, most);
  else
    gst_query_add_allocation_pool(query, pool, size, least, most);
  /* Without it, decoders refuse to give dma-bufs, and cameras copy them. */
  if (video.memory == XPU_MEMORY_DMA_BUF &&
      !gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL))
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  return held;
}
