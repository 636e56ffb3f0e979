#include "gstxputransform.h"

#include "gstxpuerror.h"
#include "gstxpuorientation.h"

#include "analytics/metadata.h"
#include "analytics/settle.h"
#include "base/error.h"
#include "base/maxima.h"
#include "frames/allocation.h"
#include "frames/negotiation.h"

#define GST_CAT_DEFAULT xpu_log_category_of(self)

typedef struct {
  XpuGraph *graph;
  XpuFrameAccess input, output;
  GstBuffer *buffer;
  XpuRun *run;
} Job;

typedef struct {
  XpuVideo input, output;
  GstCaps *input_caps, *output_caps;
  GstXpuOrientation tags;
  /* What the subclass was last set up for: */
  XpuSize picture; /* the caps' size, or that of a crop of another shape */
  XpuOrientation orientation;
  GstVideoInfo wish;
  gboolean takes_video_meta; /* downstream does */
  GstBufferPool *pool;
  int needs_reset; /* atomic */
  Job jobs[GST_XPU_MAX_JOBS];
  guint n_started;
} GstXpuTransformPrivate;

G_DEFINE_ABSTRACT_TYPE_WITH_PRIVATE(GstXpuTransform, gst_xpu_transform, GST_TYPE_XPU_ASYNC)

#define PRIVATE(self)                                                                                        \
  ((GstXpuTransformPrivate *)gst_xpu_transform_get_instance_private(GST_XPU_TRANSFORM(self)))

static GstCaps *query_caps(GstXpuAsync *self, GstPad *pad)
{
  gboolean writes = GST_PAD_IS_SRC(pad);
  g_autoptr(GstPad) other = gst_element_get_static_pad(GST_ELEMENT(self), writes ? "sink" : "src");
  g_autoptr(GstCaps) peer = gst_pad_peer_query_caps(other, NULL), own = gst_xpu_element_caps(self, writes);
  return xpu_negotiation_carry(own, peer, GST_XPU_TRANSFORM_GET_CLASS(self)->scales);
}

static void set_pool(GstXpuAsync *self, GstBufferPool *pool)
{
  g_autoptr(GstBufferPool) old = PRIVATE(self)->pool;
  PRIVATE(self)->pool = pool;
  if (old)
    gst_buffer_pool_set_active(old, FALSE);
}

static XpuVideo describe_picture(const GstXpuTransformPrivate *priv)
{
  XpuVideo video = priv->input;
  video.info.width = priv->picture.width;
  video.info.height = priv->picture.height;
  return video;
}

static gboolean compile(GstXpuAsync *self, GError **error)
{
  const GstXpuTransformPrivate *priv = PRIVATE(self);
  XpuVideo picture = describe_picture(priv);
  XpuFrameAccess input = {xpu_video_expected_frame(&picture, FALSE)};
  XpuFrame output = xpu_video_expected_frame(&priv->output, TRUE);
  return GST_XPU_TRANSFORM_GET_CLASS(self)->write(GST_XPU_TRANSFORM(self),
                                                  &(GstXpuTask){0, NULL, &input, &output}, error);
}

/* A crop keeps its own size if downstream takes that. Otherwise it is scaled, and the pixel aspect ratio
 * keeps its shape. */
static GstCaps *choose_caps(GstXpuAsync *self, GstCaps *peer)
{
  const GstXpuTransformPrivate *priv = PRIVATE(self);
  gboolean scales = GST_XPU_TRANSFORM_GET_CLASS(self)->scales;
  gboolean is_crop =
      priv->picture.width != priv->input.info.width || priv->picture.height != priv->input.info.height;
  g_autoptr(GstCaps) own = gst_xpu_element_caps(self, TRUE), input = gst_caps_copy(priv->input_caps);
  gst_caps_set_simple(input, "width", G_TYPE_INT, priv->picture.width, "height", G_TYPE_INT,
                      priv->picture.height, NULL);
  GstCaps *caps = xpu_negotiation_choose(own, peer, input, &priv->wish, scales);
  return caps || !is_crop ? caps : xpu_negotiation_choose(own, peer, input, &priv->wish, TRUE);
}

/* With nothing under way, so the caps are in order without being queued. */
static GstFlowReturn negotiate(GstXpuAsync *self, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  GstPad *source = gst_xpu_async_source(self);
  gst_pad_check_reconfigure(source);
  g_autoptr(GstCaps) peer = gst_pad_peer_query_caps(source, NULL), caps = choose_caps(self, peer);
  GST_DEBUG_OBJECT(self, "downstream takes %" GST_PTR_FORMAT, peer);
  GST_INFO_OBJECT(self, "its output is %" GST_PTR_FORMAT, caps);
  if (caps && !xpu_video_from_caps(&priv->output, caps, error))
    return GST_FLOW_ERROR;
  if (!caps || !gst_pad_push_event(source, gst_event_new_caps(caps))) {
    gst_pad_mark_reconfigure(source);
    return GST_PAD_IS_FLUSHING(source) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
  }
  gst_caps_replace(&priv->output_caps, caps);
  set_pool(self, NULL);
  return compile(self, error) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

/* With nothing under way. */
static GstFlowReturn set_picture(GstXpuAsync *self, XpuSize size, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  GstXpuTransformClass *klass = GST_XPU_TRANSFORM_GET_CLASS(self);
  /* They may hold what the subclass is about to replace. */
  for (int i = 0; i < GST_XPU_MAX_JOBS; i++)
    g_clear_pointer(&priv->jobs[i].graph, xpu_graph_free);
  priv->picture = size;
  priv->orientation = gst_xpu_orientation_get(&priv->tags);
  XpuVideo picture = describe_picture(priv);
  priv->wish = picture.info;
  if (klass->set_input &&
      !klass->set_input(GST_XPU_TRANSFORM(self), &picture, priv->orientation, &priv->wish, error)) {
    priv->picture = (XpuSize){0}; /* so that no frame is taken as if that had worked */
    return GST_FLOW_ERROR;
  }
  return negotiate(self, error);
}

static gboolean set_caps(GstXpuAsync *self, GstCaps *caps, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  if (!gst_xpu_async_drain(self) || !xpu_video_from_caps(&priv->input, caps, error))
    return FALSE;
  gst_caps_replace(&priv->input_caps, caps);
  return set_picture(self, (XpuSize){priv->input.info.width, priv->input.info.height}, error) == GST_FLOW_OK;
}

static void see_event(GstXpuAsync *self, GstEvent *event)
{
  gst_xpu_orientation_see(&PRIVATE(self)->tags, self, event);
}

/* A crop of the caps' shape, to within rounding, is scaled to their size, so that a zoom changes no caps. */
static XpuSize measure_picture(const GstVideoInfo *info, GstBuffer *frame)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(frame);
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  XpuSize whole = {info->width, info->height};
  if (!crop)
    return whole;
  gint64 width = crop->width, height = crop->height;
  /* One that does not fit is refused when the frame is read. */
  gboolean fits = MIN(width, height) > 0 && MAX(width, height) <= XPU_MAX_FRAME_SIDE &&
                  crop->x + width <= (meta ? meta->width : (guint)whole.width) &&
                  crop->y + height <= (meta ? meta->height : (guint)whole.height);
  gboolean has_shape = ABS(width * whole.height - height * whole.width) < MAX(whole.width, whole.height);
  return fits && !has_shape ? (XpuSize){(int)width, (int)height} : whole;
}

/* Caps tell neither the orientation nor the crop, and both may change at any frame. */
static GstFlowReturn follow_picture(GstXpuAsync *self, GstBuffer *frame, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  XpuSize size = measure_picture(&priv->input.info, frame);
  XpuOrientation orientation = gst_xpu_orientation_get(&priv->tags);
  if (size.width == priv->picture.width && size.height == priv->picture.height &&
      orientation == priv->orientation)
    return GST_FLOW_OK;
  GST_DEBUG_OBJECT(self, "sets up again, for a picture of %dx%d that is %s", size.width, size.height,
                   xpu_orientation_name(orientation));
  return gst_xpu_async_drain(self) ? set_picture(self, size, error) : GST_FLOW_FLUSHING;
}

/* Only at a frame: a sink answers once it has its caps, and it may have been linked since. */
static GstFlowReturn find_pool(GstXpuAsync *self, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  GstPad *source = gst_xpu_async_source(self);
  if (priv->pool && !gst_pad_needs_reconfigure(source))
    return GST_FLOW_OK;
  if (!gst_xpu_async_drain(self))
    return GST_FLOW_FLUSHING;
  GstFlowReturn flow = gst_pad_needs_reconfigure(source) ? negotiate(self, error) : GST_FLOW_OK;
  if (flow != GST_FLOW_OK)
    return flow;
  g_autoptr(GstQuery) query = gst_query_new_allocation(priv->output_caps, FALSE);
  if (!gst_pad_peer_query(source, query) && GST_PAD_IS_FLUSHING(source))
    return GST_FLOW_FLUSHING;
  priv->takes_video_meta = gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
  XpuPoolOwner owner = {.device = gst_xpu_element_device(self),
                        .element = GST_ELEMENT(self),
                        .check = gst_xpu_element_check_download};
  set_pool(self, xpu_allocation_decide(&owner, query, error));
  return priv->pool ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static gboolean can_pass(GstXpuAsync *self, GstBuffer *frame)
{
  const GstXpuTransformPrivate *priv = PRIVATE(self);
  const GstVideoInfo *info = &priv->input.info;
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  gboolean is_usual = !meta || (!memcmp(meta->offset, info->offset, meta->n_planes * sizeof *meta->offset) &&
                                !memcmp(meta->stride, info->stride, meta->n_planes * sizeof *meta->stride));
  return priv->input.memory == priv->output.memory && priv->input.modifier == priv->output.modifier &&
         gst_video_info_is_equal(info, &priv->output.info) && (is_usual || priv->takes_video_meta) &&
         !gst_buffer_get_video_crop_meta(frame) &&
         GST_XPU_TRANSFORM_GET_CLASS(self)->leaves_alone(GST_XPU_TRANSFORM(self), frame);
}

static void end_job(Job *job)
{
  if (job->graph)
    xpu_graph_reset(job->graph);
  xpu_frame_access_end(&job->input);
  xpu_frame_access_end(&job->output);
  g_clear_pointer(&job->run, xpu_run_unref);
  gst_clear_buffer(&job->buffer);
}

static gboolean submit(GstXpuAsync *self, guint index, GstBuffer *frame, gint64 arrived, GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  XpuDevice *device = gst_xpu_element_device(self);
  XpuStream *stream = gst_xpu_element_stream(self);
  Job *job = &priv->jobs[index];
  job->graph = job->graph ? job->graph : xpu_graph_new(device);
  gst_buffer_copy_into(job->buffer, frame, GST_BUFFER_COPY_FLAGS, 0, -1); /* which tell of its fields */
  if (!xpu_frame_access_begin(&job->input, device, &priv->input, frame, FALSE, error) ||
      !xpu_frame_access_begin(&job->output, device, &priv->output, job->buffer, TRUE, error) ||
      !xpu_stream_count_transfer(stream, &job->input.transfer, FALSE, error) ||
      !xpu_stream_count_transfer(stream, &job->output.transfer, TRUE, error) ||
      !GST_XPU_TRANSFORM_GET_CLASS(self)->write(
          GST_XPU_TRANSFORM(self), &(GstXpuTask){index, frame, &job->input, &job->output.frame, job->graph},
          error))
    return FALSE;
  xpu_frame_access_add_output(&job->output, job->graph);
  job->run = xpu_graph_submit(job->graph, &(XpuSubmission){.takes_notice = TRUE, .arrived = arrived}, error);
  return job->run != NULL;
}

static gboolean skips(GstXpuAsync *self, GstBuffer **frame, XpuSkip *reason)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  GstXpuTransformClass *klass = GST_XPU_TRANSFORM_GET_CLASS(self);
  XpuGeometry geometry = xpu_results_settle(frame, priv->input.info.width, priv->input.info.height);
  if (g_atomic_int_compare_and_exchange(&priv->needs_reset, TRUE, FALSE) && klass->reset)
    klass->reset(GST_XPU_TRANSFORM(self));
  if (klass->see_frame)
    klass->see_frame(GST_XPU_TRANSFORM(self), *frame, &geometry);
  *reason = XPU_SKIP_LATE;
  return gst_xpu_async_is_late(self, *frame);
}

static GstFlowReturn start_job(GstXpuAsync *self, GstBuffer *frame, gint64 arrived, gpointer *started,
                               GError **error)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  guint index = priv->n_started % GST_XPU_MAX_JOBS;
  Job *job = &priv->jobs[index];
  GstFlowReturn flow = follow_picture(self, frame, error);
  if (flow == GST_FLOW_OK)
    flow = find_pool(self, error);
  if (flow != GST_FLOW_OK || can_pass(self, frame))
    return flow;
  flow = xpu_frame_pool_acquire(priv->pool, &job->buffer, error);
  if (flow == GST_FLOW_OK && !gst_xpu_async_wait_for_fences(self, job->buffer, TRUE))
    flow = GST_FLOW_FLUSHING;
  if (flow == GST_FLOW_OK && !submit(self, index, frame, arrived, error))
    flow = GST_FLOW_ERROR;
  if (flow != GST_FLOW_OK) {
    end_job(job);
    return flow;
  }
  GstVideoInfo visible = priv->input.info;
  visible.width = job->input.frame.visible.w;
  visible.height = job->input.frame.visible.h;
  xpu_metadata_carry(job->buffer, &priv->output.info, frame, &visible);
  priv->n_started++;
  *started = job;
  return GST_FLOW_OK;
}

static gboolean finish_job(GstXpuAsync *self, gpointer data, GstBuffer **frame, GError **error)
{
  Job *job = data;
  gboolean done =
      xpu_run_wait(job->run, error) &&
      (!frame || xpu_frame_access_deliver(&job->output, &PRIVATE(self)->output, job->buffer, error));
  g_autofree char *notice = xpu_run_take_notice(job->run);
  if (notice)
    gst_xpu_post_warning(self, "%s", notice);
  gst_xpu_async_note_cost(self, xpu_run_device_time(job->run));
  if (done && frame)
    gst_buffer_replace(frame, job->buffer);
  end_job(job);
  return done;
}

static void set_flushing(GstXpuAsync *self, gboolean flushing)
{
  g_atomic_int_set(&PRIVATE(self)->needs_reset, TRUE);
}

static void stop(GstXpuElement *self)
{
  GstXpuTransformPrivate *priv = PRIVATE(self);
  for (int i = 0; i < GST_XPU_MAX_JOBS; i++) {
    g_clear_pointer(&priv->jobs[i].graph, xpu_graph_free);
    xpu_frame_access_clear(&priv->jobs[i].input);
    xpu_frame_access_clear(&priv->jobs[i].output);
  }
  set_pool(GST_XPU_ASYNC(self), NULL);
  gst_xpu_orientation_clear(&priv->tags);
  gst_clear_caps(&priv->input_caps);
  gst_clear_caps(&priv->output_caps);
}

static void gst_xpu_transform_class_init(GstXpuTransformClass *klass)
{
  GstXpuAsyncClass *async = GST_XPU_ASYNC_CLASS(klass);
  GST_XPU_ELEMENT_CLASS(klass)->stop = stop;
  async->changes_frames = TRUE;
  async->query_caps = query_caps;
  async->set_flushing = set_flushing;
  async->set_caps = set_caps;
  async->see_event = see_event;
  async->skips = skips;
  async->start_job = start_job;
  async->finish_job = finish_job;
}

static void gst_xpu_transform_init(GstXpuTransform *self)
{
}
