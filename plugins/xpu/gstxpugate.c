#include "gstxpugate.h"

#include "analytics/findings.h"
#include "analytics/geometry.h"
#include "analytics/objects.h"
#include "analytics/timeline.h"
#include "gate/stillness.h"
#include "gate/thumbnail.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_INFER)

struct GstXpuGate {
  GstXpuAsync *element;
  const float *property;
  guint id; /* of the element's marks */

  /* For the streaming thread: */
  XpuTimeline timeline;
  GstClockTime time; /* of the frame at hand */
  float threshold;   /* the same */
  XpuThumbnailer *thumbnailer;
  XpuGate gate;
  GError *failure;

  GArray *boxes; /* XpuFinding that own nothing, for the source pad's task */
};

GstXpuGate *gst_xpu_gate_new(GstXpuAsync *element, const float *threshold, const XpuMark *mark)
{
  GstXpuGate *self = g_new0(GstXpuGate, 1);
  self->element = element;
  self->property = threshold;
  self->id = mark->element;
  self->boxes = xpu_findings_new();
  return self;
}

void gst_xpu_gate_free(GstXpuGate *self)
{
  if (!self)
    return;
  xpu_thumbnailer_free(self->thumbnailer);
  g_clear_error(&self->failure);
  g_array_unref(self->boxes);
  g_free(self);
}

void gst_xpu_gate_reset(GstXpuGate *self)
{
  xpu_gate_reset(&self->gate);
  g_clear_error(&self->failure);
}

static void mark_as_still(const GstXpuGate *self, GstBuffer *frame, GstClockTime since, double change)
{
  xpu_stillness_add(frame, self->id, self->time - MIN(since, self->time), change);
}

/* As xpu_stillness_add() wants it. Something smaller than a few of the thumbnail's pixels may move unseen. */
static double measure_change(const GstXpuGate *self, GstBuffer *frame)
{
  enum { UNSEEN_PIXELS = 2 };
  const XpuGeometry *geometry = xpu_geometry_get(frame);
  const XpuAffine *map = &geometry->from_original;
  double part = self->gate.change + (double)UNSEEN_PIXELS / self->gate.reference.count;
  return part * geometry->visible.w * geometry->visible.h / fabs(map->xx * map->yy - map->xy * map->yx);
}

void gst_xpu_gate_see(GstXpuGate *self, const XpuVideo *video, GstBuffer *frame, gboolean is_between)
{
  GST_OBJECT_LOCK(self->element);
  self->threshold = *self->property;
  GST_OBJECT_UNLOCK(self->element);
  xpu_timeline_set_rate(&self->timeline, video->info.fps_n, video->info.fps_d);
  self->time = xpu_timeline_advance(&self->timeline, gst_xpu_async_segment(self->element), frame);
  if (self->threshold == 0)
    xpu_gate_reset(&self->gate);
  if (is_between && self->gate.is_closed)
    mark_as_still(self, frame, self->gate.time, INFINITY);
}

gboolean gst_xpu_gate_skips(GstXpuGate *self, const XpuVideo *video, GstBuffer *frame)
{
  if (self->threshold == 0 || self->failure || xpu_gate_is_open(&self->gate, self->time) ||
      !gst_xpu_async_wait_for_fences(self->element, frame, FALSE))
    return FALSE;
  if (!self->thumbnailer)
    self->thumbnailer = xpu_thumbnailer_new(gst_xpu_element_device(self->element));
  const XpuThumbnail *picture = xpu_thumbnailer_run(self->thumbnailer, video, frame,
                                                    gst_xpu_element_stream(self->element), &self->failure);
  if (!picture)
    return FALSE;
  GstClockTime since = self->gate.time;
  XpuGateVerdict verdict = xpu_gate_judge(&self->gate, self->time, picture, self->threshold);
  GST_LOG_OBJECT(self->element, "%.4f of the picture has changed at %" GST_TIME_FORMAT, self->gate.change,
                 GST_TIME_ARGS(GST_BUFFER_PTS(frame)));
  if (verdict != XPU_GATE_CHANGED)
    mark_as_still(self, frame, since, verdict == XPU_GATE_STILL ? measure_change(self, frame) : INFINITY);
  return verdict == XPU_GATE_STILL;
}

gboolean gst_xpu_gate_check(GstXpuGate *self, GError **error)
{
  if (!self->failure)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&self->failure));
  return FALSE;
}

/* Boxes that lie within another element's objects would have no parent on a later frame. */
static gboolean keeps_boxes(const GstXpuGate *self, GstBuffer *frame, const XpuMark *mark)
{
  return !mark->is_nested && GST_CLOCK_TIME_IS_VALID(xpu_stillness_get(frame, self->id));
}

void gst_xpu_gate_remember_boxes(GstXpuGate *self, GstBuffer *frame, const XpuMark *mark)
{
  g_array_set_size(self->boxes, 0);
  if (!keeps_boxes(self, frame, mark))
    return;
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_BOXES);
  for (guint i = mark->first_object; i < objects.count; i++) {
    const XpuObject *object = &objects.items[i];
    XpuFinding *finding = xpu_findings_add(self->boxes, XPU_NO_ENTRY);
    finding->is_object = TRUE;
    finding->label = object->label;
    finding->confidence = object->confidence;
    finding->box = object->box;
    finding->angle = object->angle;
  }
}

void gst_xpu_gate_repeat_boxes(GstXpuGate *self, GstBuffer *frame, XpuMark *mark)
{
  if (!self->boxes->len || !keeps_boxes(self, frame, mark))
    return;
  g_autoptr(GArray) findings = g_array_append_vals(xpu_findings_new(), self->boxes->data, self->boxes->len);
  mark->first_object = xpu_objects_count(frame);
  mark->n_objects = findings->len;
  xpu_findings_attach(findings, frame);
  xpu_geometry_get(frame)->n_objects = mark->first_object + mark->n_objects;
}
