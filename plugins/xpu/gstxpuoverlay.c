/* xpuoverlay: draws analytics metadata on a new frame, or hides the objects. */
#include "gstxpudetectors.h"
#include "gstxpuelements.h"
#include "gstxpuerror.h"
#include "gstxputransform.h"

#include "analytics/timeline.h"
#include "gate/stillness.h"
#include "overlay/annotate.h"
#include "overlay/hider.h"
#include "overlay/painter.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_OVERLAY)
#define DEFAULT_FONT "Sans Bold"

typedef enum { STYLE_BOXES, STYLE_BLUR } Style;

#define GST_TYPE_XPU_OVERLAY (gst_xpu_overlay_get_type())
G_DECLARE_FINAL_TYPE(GstXpuOverlay, gst_xpu_overlay, GST, XPU_OVERLAY, GstXpuTransform)

struct _GstXpuOverlay {
  GstXpuTransform parent;

  /* The properties, under the object lock: */
  Style wanted_style;
  XpuLook look; /* but for its font */
  char *font;
  XpuHiding hiding;

  XpuScene *scene;
  XpuText *text;
  XpuPainter *painter;
  XpuHider *hider;
  XpuTimeline timeline;
  XpuOrientation orientation;
  Style style; /* for the frame at hand */
  XpuHidden hidden;
  gboolean has_frame, has_warned, has_warned_of_loss;
};

G_DEFINE_TYPE(GstXpuOverlay, gst_xpu_overlay, GST_TYPE_XPU_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(xpuoverlay, "xpuoverlay", GST_RANK_NONE, GST_TYPE_XPU_OVERLAY)

gboolean gst_xpu_element_hides_objects(GstElement *element)
{
  if (!GST_IS_XPU_OVERLAY(element))
    return FALSE;
  GST_XPU_OBJECT_LOCKED(element);
  return GST_XPU_OVERLAY(element)->wanted_style == STYLE_BLUR;
}

/* The look borrows *@font, which the caller frees. */
static XpuLook read_look(GstXpuTransform *base, char **font)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(base);
  GST_XPU_OBJECT_LOCKED(self);
  XpuLook look = self->look;
  *font = g_strdup(self->font);
  look.font = *font && **font ? *font : DEFAULT_FONT;
  return look;
}

static gboolean set_input(GstXpuTransform *base, const XpuVideo *input, XpuOrientation orientation,
                          GstVideoInfo *wish, GError **error)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(base);
  xpu_timeline_set_rate(&self->timeline, input->info.fps_n, input->info.fps_d);
  self->orientation = orientation;
  GST_XPU_OBJECT_LOCKED(self);
  if (!self->has_frame) /* Otherwise the frame at hand has been looked at for the style that it has. */
    self->style = self->wanted_style;
  return TRUE;
}

static void reset(GstXpuTransform *self)
{
  xpu_hider_reset(GST_XPU_OVERLAY(self)->hider);
}

/* Of the first xpuinfer alone, so that the serials are all one element's. */
static XpuHiderRest find_rest(GstBuffer *buffer)
{
  XpuMark mark;
  if (!xpu_marks_next(buffer, &(gpointer){NULL}, &mark))
    return (XpuHiderRest){0};
  GstClockTime duration = xpu_stillness_get(buffer, mark.element);
  return (XpuHiderRest){.serial = mark.serial,
                        .duration = GST_CLOCK_TIME_IS_VALID(duration) ? duration : 0,
                        .change = xpu_stillness_get_change(buffer, mark.element)};
}

static void see_frame(GstXpuTransform *base, GstBuffer *buffer, const XpuGeometry *geometry)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(base);
  Style before = self->style;
  GstClockTime time =
      xpu_timeline_advance(&self->timeline, gst_xpu_async_segment(GST_XPU_ASYNC(self)), buffer);
  GST_OBJECT_LOCK(self);
  XpuHiding settings = self->hiding;
  self->style = self->wanted_style;
  GST_OBJECT_UNLOCK(self);
  self->has_frame = TRUE;
  if (self->style != before)
    xpu_hider_reset(self->hider);
  if (self->style != STYLE_BLUR)
    return;
  gboolean has_mark = FALSE;
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(buffer, &state, &mark);)
    has_mark |= mark.detects;
  XpuHiderFrame frame = {.buffer = buffer,
                         .geometry = *geometry,
                         .time = time,
                         .rest = find_rest(buffer),
                         .lacks_mark =
                             !has_mark && gst_xpu_detectors_exist(gst_xpu_async_sink(GST_XPU_ASYNC(self)))};
  self->hidden = xpu_hider_look(self->hider, &settings, &frame);
  if (self->hidden >= XPU_HIDES_ALL)
    GST_DEBUG_OBJECT(self, "hides all of the frame at %" GST_TIME_FORMAT ", since %s",
                     GST_TIME_ARGS(GST_BUFFER_PTS(buffer)),
                     self->hidden == XPU_HIDES_ALL ? "no detector has seen all of it"
                                                   : "its results were lost on the way");
  if (self->hidden == XPU_HIDES_ALL_FOR_LOSS && !self->has_warned_of_loss)
    gst_xpu_post_warning(
        self,
        "whole frames are hidden, since an element between xpuinfer and xpuoverlay drops their "
        "objects, as videoflip, videobox and videocrop may. Put it before xpuinfer, or after xpuoverlay.");
  self->has_warned_of_loss |= self->hidden == XPU_HIDES_ALL_FOR_LOSS;
}

static gboolean leaves_alone(GstXpuTransform *self, GstBuffer *frame)
{
  if (GST_XPU_OVERLAY(self)->style == STYLE_BLUR)
    return GST_XPU_OVERLAY(self)->hidden == XPU_HIDES_NOTHING;
  g_autofree char *font = NULL;
  XpuLook look = read_look(self, &font);
  return !xpu_annotate_finds_anything(frame, &look);
}

static gboolean write_frame(GstXpuTransform *transform, const GstXpuTask *task, GError **error)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(transform);
  const XpuFrame *input = &task->input->frame;
  g_autofree char *font = NULL;
  XpuLook look = read_look(transform, &font);
  gboolean lacks_text = FALSE;
  if (!task->graph)
    return xpu_painter_prepare(self->painter, input, task->output, self->style == STYLE_BLUR, error);
  xpu_scene_reset(self->scene, input->visible.w, input->visible.h, self->orientation);
  if (self->style == STYLE_BLUR) {
    xpu_hider_add_figures(self->hider, self->scene);
    if (self->hidden >= XPU_HIDES_ALL)
      xpu_stream_count_doubt(gst_xpu_element_stream(self), XPU_DOUBT_HIDDEN);
  } else if (!xpu_annotate(self->scene, self->text, task->buffer, &look, &lacks_text, error)) {
    return FALSE;
  }
  if (lacks_text && !self->has_warned)
    GST_ELEMENT_WARNING(self, CORE, DISABLED,
                        ("labels are not drawn, since gst-xpu was built without Pango. Build it with "
                         "-Dtext=enabled, or set draw-labels=false"),
                        (NULL));
  self->has_warned |= lacks_text;
  return xpu_painter_add(self->painter, task->index, self->scene, task->input, task->output, task->graph,
                         error);
}

static gboolean start(GstXpuElement *element, GError **error)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(element);
  if (!gst_xpu_element_open(element, error))
    return FALSE;
  self->scene = xpu_scene_new();
  self->text = xpu_text_new();
  self->painter = xpu_painter_new(gst_xpu_element_device(self), GST_XPU_MAX_JOBS);
  self->hider = xpu_hider_new();
  self->timeline = (XpuTimeline){0};
  self->has_frame = self->has_warned = self->has_warned_of_loss = FALSE;
  return TRUE;
}

static void stop(GstXpuElement *element)
{
  GstXpuOverlay *self = GST_XPU_OVERLAY(element);
  GST_XPU_ELEMENT_CLASS(gst_xpu_overlay_parent_class)->stop(element);
  g_clear_pointer(&self->painter, xpu_painter_free);
  g_clear_pointer(&self->hider, xpu_hider_free);
  g_clear_pointer(&self->text, xpu_text_free);
  g_clear_pointer(&self->scene, xpu_scene_free);
}

static void gst_xpu_overlay_class_init(GstXpuOverlayClass *klass)
{
  static const GEnumValue STYLES[] = {
      {STYLE_BOXES, "Draw boxes, labels, keypoints and masks", "boxes"},
      {STYLE_BLUR, "Hide the objects, and draw nothing", "blur"},
      {0},
  };
  GST_XPU_ELEMENT_CLASS(klass)->start = start;
  GST_XPU_ELEMENT_CLASS(klass)->stop = stop;
  GST_XPU_TRANSFORM_CLASS(klass)->set_input = set_input;
  GST_XPU_TRANSFORM_CLASS(klass)->reset = reset;
  GST_XPU_TRANSFORM_CLASS(klass)->see_frame = see_frame;
  GST_XPU_TRANSFORM_CLASS(klass)->leaves_alone = leaves_alone;
  GST_XPU_TRANSFORM_CLASS(klass)->write = write_frame;
  gst_xpu_element_class_add_pads(klass);
  gst_xpu_properties_install(
      klass, 0,
      (GstXpuProperty[]){
          {offsetof(GstXpuOverlay, wanted_style),
           g_param_spec_enum("style", "Style", "What is done with the objects",
                             g_enum_register_static("GstXpuOverlayStyle", STYLES), STYLE_BOXES,
                             GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, look.draws_labels),
           g_param_spec_boolean("draw-labels", "Draw labels", "Write labels, track ids and classes", TRUE,
                                GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, look.draws_zones),
           g_param_spec_boolean("draw-zones", "Draw zones", "Draw the zones, lines and counts of xpuevents",
                                TRUE, GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, font),
           g_param_spec_string("font-desc", "Font description",
                               "A Pango font, such as \"Serif 20px\". With no size, that follows the frame's",
                               DEFAULT_FONT, GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, look.line_width),
           g_param_spec_uint("line-width", "Line width", "In pixels; 0 follows the frame's size", 0, 256, 0,
                             GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, hiding.margin),
           g_param_spec_double("margin", "Margin",
                               "With blur: what is added to each side of a box, as a part of its size", 0, 10,
                               0.2, GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, hiding.hold_time),
           g_param_spec_uint64(
               "hold-time", "Hold time",
               "With blur: nanoseconds for which an object that the detector misses stays hidden", 0,
               G_MAXUINT64, GST_SECOND, GST_XPU_PLAYING)},
          {offsetof(GstXpuOverlay, hiding.fails_closed),
           g_param_spec_boolean("fail-closed", "Fail closed",
                                "With blur: hide all of a frame whose objects are not all known", TRUE,
                                GST_XPU_PLAYING)},
          {0}});
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Analytics overlay", "Filter/Editor/Video",
                                        "Draws analytics metadata, or hides the objects, on a GPU",
                                        "The gst-xpu project");
}

static void gst_xpu_overlay_init(GstXpuOverlay *self)
{
}
