/**
 * SECTION:element-xputrack
 *
 * Gives each detected object an id that it keeps from frame to frame, and predicts its box on frames that
 * inference skipped.
 */
#include "gstxpuelements.h"

#include "analytics/findings.h"
#include "analytics/metadata.h"
#include "analytics/objects.h"
#include "analytics/relations.h"
#include "analytics/settle.h"
#include "analytics/timeline.h"
#include "base/log.h"
#include "gate/stillness.h"
#include "tracking/tracker.h"

#include <gst/analytics/analytics.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_TRACK)
#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>
#include <math.h>

enum { PROP_MAX_AGE = 1, PROP_MIN_HITS, PROP_START_THRESHOLD, PROP_MAX_ABSENCE, PROP_MAX_DISTANCE };

G_DECLARE_FINAL_TYPE(GstXpuTrack, gst_xpu_track, GST, XPU_TRACK, GstBaseTransform)

struct _GstXpuTrack {
  GstBaseTransform parent;
  XpuTrackerSettings settings; /* under the object lock */
  XpuTracker *tracker;
  int width, height;
  XpuTimeline timeline;
};

G_DEFINE_TYPE(GstXpuTrack, gst_xpu_track, GST_TYPE_BASE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(xputrack, "xputrack", GST_RANK_NONE, gst_xpu_track_get_type());

static gboolean start(GstBaseTransform *base)
{
  GstXpuTrack *self = GST_XPU_TRACK(base);
  self->tracker = xpu_tracker_new();
  self->width = self->height = 0;
  self->timeline = (XpuTimeline){0};
  return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
  g_clear_pointer(&GST_XPU_TRACK(base)->tracker, xpu_tracker_free);
  return TRUE;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in, GstCaps *out)
{
  GstXpuTrack *self = GST_XPU_TRACK(base);
  const GstStructure *fields = gst_caps_get_structure(in, 0);
  int width = 0, height = 0, frames = 0, seconds = 1;
  gst_structure_get_int(fields, "width", &width);
  gst_structure_get_int(fields, "height", &height);
  gst_structure_get_fraction(fields, "framerate", &frames, &seconds);
  if (width <= 0 || height <= 0) {
    GST_ELEMENT_ERROR(self, STREAM, FORMAT, ("the video's caps have no width and height."), (NULL));
    return FALSE;
  }
  if (self->width)
    xpu_tracker_scale(self->tracker, (double)width / self->width, (double)height / self->height);
  self->width = width;
  self->height = height;
  xpu_timeline_set_rate(&self->timeline, frames, seconds);
  return TRUE;
}

static gboolean starts_another_stream(GstPad *sink, GstEvent *event)
{
  const char *id;
  if (GST_EVENT_TYPE(event) != GST_EVENT_STREAM_START)
    return FALSE;
  g_autofree char *current = gst_pad_get_stream_id(sink);
  gst_event_parse_stream_start(event, &id);
  return g_strcmp0(id, current) != 0;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
  GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_EOS || starts_another_stream(base->sinkpad, event))
    xpu_tracker_reset(GST_XPU_TRACK(base)->tracker);
  return GST_BASE_TRANSFORM_CLASS(gst_xpu_track_parent_class)->sink_event(base, event);
}

static int to_pixel(double at, int size)
{
  return (int)round(CLAMP(at, 0, size));
}

/* A track that is predicted has an object of its own, unless that has left the picture. */
static void predict_object(XpuFinding *finding, const XpuTrack *track, const GstVideoRectangle *visible)
{
  const XpuBox *box = &track->expected;
  int left = to_pixel(box->x, visible->w), right = to_pixel(box->x + box->width, visible->w);
  int top = to_pixel(box->y, visible->h), bottom = to_pixel(box->y + box->height, visible->h);
  finding->is_object = right > left && bottom > top;
  finding->label = track->label;
  finding->confidence = track->confidence;
  finding->box = (GstVideoRectangle){.x = left, .y = top, .w = right - left, .h = bottom - top};
  if (!finding->is_object || track->turned.angle == 0)
    return;
  /* An oriented box cannot be clipped. */
  double width = CLAMP(round(track->turned.width), 1, G_MAXINT16),
         height = CLAMP(round(track->turned.height), 1, G_MAXINT16);
  finding->angle = track->turned.angle;
  finding->box = (GstVideoRectangle){.x = (int)round(box->x + (box->width - width) / 2),
                                     .y = (int)round(box->y + (box->height - height) / 2),
                                     .w = (int)width,
                                     .h = (int)height};
}

/* Of XpuStillPicture. */
static GArray *find_still_pictures(GstBuffer *buffer)
{
  GArray *pictures = g_array_new(FALSE, FALSE, sizeof(XpuStillPicture));
  XpuDetectors bit = 1;
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(buffer, &state, &mark);) {
    bit <<= mark.detects != FALSE;
    XpuStillPicture picture = {.detector = bit, .duration = xpu_stillness_get(buffer, mark.element)};
    if (mark.detects && mark.coverage != XPU_COVERAGE_LOST && GST_CLOCK_TIME_IS_VALID(picture.duration))
      g_array_append_val(pictures, picture);
  }
  return pictures;
}

/* Finding whose they are takes long in a crowd. */
static gboolean has_embeddings(GstBuffer *buffer)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
  return meta && gst_analytics_relation_meta_iterate(meta, &(gpointer){NULL}, xpu_embedding_mtd_type(),
                                                     &(GstAnalyticsMtd){0});
}

static void track_objects(GstXpuTrack *self, GstBuffer *buffer, const GstVideoRectangle *visible)
{
  g_auto(XpuObjects) objects =
      xpu_objects_read(buffer, has_embeddings(buffer) ? XPU_READ_PARTS : XPU_READ_BOXES);
  g_autofree XpuDetection *detections = g_new(XpuDetection, objects.count + 1);
  for (guint i = 0; i < objects.count; i++) {
    const XpuObject *object = &objects.items[i];
    GstVideoRectangle bounds = xpu_oriented_bounds(&object->box, object->angle);
    detections[i] = (XpuDetection){.box = {bounds.x, bounds.y, bounds.w, bounds.h},
                                   .label = object->label,
                                   .confidence = object->confidence,
                                   .detector = object->detector,
                                   .turned = {object->box.w, object->box.h, object->angle},
                                   .embedding = xpu_embedding_of(object->embedding, object->embedding_size)};
  }
  GST_OBJECT_LOCK(self);
  XpuTrackerSettings settings = self->settings;
  GST_OBJECT_UNLOCK(self);
  g_autoptr(GArray) still = find_still_pictures(buffer);
  XpuTrackerFrame frame = {.time = xpu_timeline_advance(&self->timeline, &self->parent.segment, buffer),
                           .detections = detections,
                           .n_detections = objects.count,
                           .skipped = xpu_marks_absent_detectors(buffer),
                           .still = (XpuStillPicture *)still->data,
                           .n_still = still->len};
  const GArray *tracks = xpu_tracker_step(self->tracker, &settings, &frame);
  g_autoptr(GArray) findings = xpu_findings_new();
  for (guint i = 0; i < tracks->len; i++) {
    const XpuTrack *track = &g_array_index(tracks, XpuTrack, i);
    gboolean is_detected = track->state == XPU_TRACK_DETECTED;
    XpuFinding *finding =
        xpu_findings_add(findings, is_detected ? objects.items[track->detection].entry.id : XPU_NO_ENTRY);
    finding->has_track = TRUE;
    finding->track = (XpuTrackInfo){.id = track->id,
                                    .first_seen = track->first_seen,
                                    .last_seen = track->last_seen,
                                    .has_ended = track->state == XPU_TRACK_ENDED};
    if (is_detected && objects.items[track->detection].label != track->label)
      xpu_relations_relabel(&objects.items[track->detection].entry, track->label);
    if (track->state == XPU_TRACK_PREDICTED)
      predict_object(finding, track, visible);
    if (track->state == XPU_TRACK_ENDED)
      GST_DEBUG_OBJECT(self, "track %" G_GUINT64_FORMAT " has ended", track->id);
  }
  GST_LOG_OBJECT(self, "%u objects and %u tracks%s", objects.count, tracks->len,
                 frame.skipped ? ", on a frame that a detector skipped" : "");
  xpu_findings_attach(findings, buffer);
}

/* In place of transform_ip, before which the base class would copy a shared frame without its tensors. */
static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **output)
{
  GstXpuTrack *self = GST_XPU_TRACK(base);
  *output = g_steal_pointer(&base->queued_buf);
  if (*output) {
    *output = xpu_metadata_make_writable(*output);
    XpuGeometry geometry = xpu_results_settle(output, self->width, self->height);
    track_objects(self, *output, &geometry.visible);
  }
  return GST_FLOW_OK;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  XpuTrackerSettings *settings = &GST_XPU_TRACK(object)->settings;
  GST_OBJECT_LOCK(object);
  if (id == PROP_MAX_AGE)
    settings->max_age = g_value_get_uint64(value);
  else if (id == PROP_MIN_HITS)
    settings->min_hits = g_value_get_uint(value);
  else if (id == PROP_MAX_ABSENCE)
    settings->max_absence = g_value_get_uint64(value);
  else if (id == PROP_MAX_DISTANCE)
    settings->max_distance = g_value_get_float(value);
  else
    settings->start_threshold = g_value_get_float(value);
  GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
  const XpuTrackerSettings *settings = &GST_XPU_TRACK(object)->settings;
  GST_OBJECT_LOCK(object);
  if (id == PROP_MAX_AGE)
    g_value_set_uint64(value, settings->max_age);
  else if (id == PROP_MIN_HITS)
    g_value_set_uint(value, settings->min_hits);
  else if (id == PROP_MAX_ABSENCE)
    g_value_set_uint64(value, settings->max_absence);
  else if (id == PROP_MAX_DISTANCE)
    g_value_set_float(value, settings->max_distance);
  else
    g_value_set_float(value, settings->start_threshold);
  GST_OBJECT_UNLOCK(object);
}

static void gst_xpu_track_class_init(GstXpuTrackClass *klass)
{
  static GstStaticPadTemplate sink =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  static GstStaticPadTemplate source =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("video/x-raw(ANY)"));
  const GParamFlags flags =
      G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  GObjectClass *object = G_OBJECT_CLASS(klass);
  GstElementClass *element = GST_ELEMENT_CLASS(klass);
  GstBaseTransformClass *transform = GST_BASE_TRANSFORM_CLASS(klass);

  object->set_property = set_property;
  object->get_property = get_property;
  g_object_class_install_property(
      object, PROP_MAX_AGE,
      g_param_spec_uint64("max-age", "Maximum age",
                          "Nanoseconds after its last detection for which a lost track is kept", 0,
                          G_MAXUINT64, GST_SECOND, flags));
  g_object_class_install_property(object, PROP_MIN_HITS,
                                  g_param_spec_uint("min-hits", "Minimum hits",
                                                    "Detections in a row before an object gets an id", 1,
                                                    G_MAXUINT, 2, flags));
  g_object_class_install_property(
      object, PROP_START_THRESHOLD,
      g_param_spec_float("start-threshold", "Start threshold",
                         "The least confidence that starts a track; weaker detections only continue one", 0,
                         1, 0.4F, flags));
  g_object_class_install_property(
      object, PROP_MAX_ABSENCE,
      g_param_spec_uint64(
          "max-absence", "Maximum absence",
          "Nanoseconds for which a lost track is kept, when its object has embeddings to know it by", 0,
          G_MAXUINT64, 10 * GST_SECOND, flags));
  g_object_class_install_property(
      object, PROP_MAX_DISTANCE,
      g_param_spec_float(
          "max-distance", "Maximum distance",
          "The greatest cosine distance between embeddings of one object (0 learns it from the stream)", 0, 2,
          0, flags));

  gst_element_class_add_static_pad_template(element, &sink);
  gst_element_class_add_static_pad_template(element, &source);
  gst_element_class_set_static_metadata(element, "Object tracker", "Filter/Analyzer/Video",
                                        "Gives detected objects ids that last from frame to frame",
                                        "The gst-xpu project");
  transform->start = start;
  transform->stop = stop;
  transform->set_caps = set_caps;
  transform->sink_event = sink_event;
  transform->generate_output = generate_output;
}

static void gst_xpu_track_init(GstXpuTrack *self)
{
  /* So that upstream and downstream agree on memory between themselves. */
  gst_base_transform_set_passthrough(GST_BASE_TRANSFORM(self), TRUE);
}
