#include "frames/frame-pool.h"

#include "base/error.h"
#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

G_DECLARE_FINAL_TYPE(XpuFramePool, xpu_frame_pool, XPU, FRAME_POOL, GstBufferPool)

struct _XpuFramePool {
  GstBufferPool parent;
  XpuDevice *device;
  const XpuMemoryType *type;
  GstAllocator *allocator;
  XpuConsumer consumer;
  gboolean is_padded; /* as the consumer asked */
  GstVideoInfo layout;
  GError *error; /* of the last failure, under the object lock */
};

G_DEFINE_TYPE(XpuFramePool, xpu_frame_pool, GST_TYPE_BUFFER_POOL)

static const char **get_options(GstBufferPool *pool)
{
  static const char *options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META, NULL};
  return options;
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
  const GError *cause = XPU_IS_FRAME_POOL(pool) ? XPU_FRAME_POOL(pool)->error : NULL;
  xpu_fail(error, cause ? cause->code : XPU_ERROR_DEVICE, "a frame cannot be allocated: %s",
           cause ? cause->message : "there is no memory");
}

static gboolean lay_out(XpuFramePool *self, const GstCaps *caps, gboolean may_pad, GError **error)
{
  XpuVideo video;
  if (!xpu_video_parse(&video, self->type, caps, error))
    return FALSE;
  self->layout = video.info;
  GstVideoAlignment padding = self->consumer.padding;
  self->is_padded =
      self->consumer.has_ring && !video.modifier &&
      (padding.padding_right || padding.padding_bottom || padding.padding_left || padding.padding_top);
  if (self->is_padded && !gst_video_info_align(&self->layout, &padding))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "downstream asks for more padding than a frame can have");
  if (self->type->lay_out &&
      !self->type->lay_out(self->device, &video, may_pad && !self->consumer.has_ring, &self->layout, error))
    return FALSE;
  self->layout.size = MAX(self->layout.size, self->consumer.least_size);
  return TRUE;
}

static gboolean set_config(GstBufferPool *pool, GstStructure *config)
{
  XpuFramePool *self = XPU_FRAME_POOL(pool);
  GError *error = NULL;
  GstCaps *caps;
  guint least, most;
  if (!gst_buffer_pool_config_get_params(config, &caps, NULL, &least, &most) || !caps)
    return FALSE;
  gboolean may_pad = gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (!lay_out(self, caps, may_pad, &error)) {
    note_failure(self, error);
    return FALSE;
  }
  GST_DEBUG_OBJECT(self, "gives %s frames of %" G_GSIZE_FORMAT " bytes, with a stride of %d",
                   self->type->path, self->layout.size, self->layout.stride[0]);
  gst_buffer_pool_config_set_params(config, caps, self->layout.size, least, most);
  return GST_BUFFER_POOL_CLASS(xpu_frame_pool_parent_class)->set_config(pool, config);
}

static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer, GstBufferPoolAcquireParams *params)
{
  XpuFramePool *self = XPU_FRAME_POOL(pool);
  GstVideoInfo *layout = &self->layout;
  GError *error = NULL;
  GstMemory *memory =
      self->type->allocate(self->device, self->allocator, layout->size, &self->consumer, &error);
  if (!memory) {
    note_failure(self, error);
    return GST_FLOW_ERROR;
  }
  *buffer = gst_buffer_new();
  gst_buffer_append_memory(*buffer, memory);
  GstVideoMeta *meta =
      gst_buffer_add_video_meta_full(*buffer, GST_VIDEO_FRAME_FLAG_NONE, layout->finfo->format, layout->width,
                                     layout->height, layout->finfo->n_planes, layout->offset, layout->stride);
  if (self->is_padded)
    gst_video_meta_set_alignment(meta, self->consumer.padding);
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

GstBufferPool *xpu_frame_pool_new(const XpuMemoryType *type, const XpuPoolOwner *owner, GstCaps *caps,
                                  const XpuConsumer *consumer, GError **error)
{
  g_autoptr(XpuFramePool) self = gst_object_ref_sink(g_object_new(xpu_frame_pool_get_type(), NULL));
  GstBufferPool *pool = GST_BUFFER_POOL(self);
  self->type = type;
  self->device = xpu_device_ref(owner->device);
  self->allocator = type->new_allocator(owner);
  self->consumer = *consumer;
  GstStructure *config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(config, caps, 0, 0, 0);
  if (consumer->takes_video_meta)
    gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (gst_buffer_pool_set_config(pool, config))
    return GST_BUFFER_POOL(g_steal_pointer(&self));
  report_failure(pool, error);
  return NULL;
}

GstFlowReturn xpu_frame_pool_acquire(GstBufferPool *pool, GstBuffer **buffer, GError **error)
{
  GstFlowReturn flow = gst_buffer_pool_acquire_buffer(pool, buffer, NULL);
  if (flow == GST_FLOW_ERROR)
    report_failure(pool, error);
  return flow;
}
