#include "overlay/annotate.h"

#include "overlay/captions.h"
#include "overlay/colours.h"
#include "overlay/masks.h"
#include "overlay/skeleton.h"
#include "overlay/zones.h"

#include <math.h>

typedef struct {
  XpuScene *scene;
  const XpuObjects *objects;
  gboolean draws_labels;
  int line_width;
  XpuCaptions captions;
} Annotation;

static gboolean is_a(const GstAnalyticsMtd *mtd, GstAnalyticsMtdType type)
{
  return gst_analytics_mtd_get_mtd_type((GstAnalyticsMtd *)mtd) == type; /* 1.24 takes no const */
}

gboolean xpu_annotate_finds_anything(GstBuffer *frame, const XpuLook *look)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsMtd mtd;
  for (gpointer state = NULL;
       meta && gst_analytics_relation_meta_iterate(meta, &state, GST_ANALYTICS_MTD_TYPE_ANY, &mtd);)
    if (is_a(&mtd, gst_analytics_od_mtd_get_mtd_type()) || xpu_entry_is_mask(&mtd) ||
        is_a(&mtd, xpu_keypoints_mtd_type()) ||
        (look->draws_labels &&
         (is_a(&mtd, gst_analytics_cls_mtd_get_mtd_type()) || is_a(&mtd, xpu_text_mtd_type()))))
      return TRUE;
  return look->draws_zones && xpu_zones_are_on(frame);
}

XpuBox xpu_object_bounds(const XpuObject *object)
{
  const GstVideoRectangle *box = &object->box;
  double along = fabsf(cosf(object->angle)), across = fabsf(sinf(object->angle));
  double width = box->w * along + box->h * across, height = box->w * across + box->h * along;
  if (box->w <= 0 || box->h <= 0)
    return (XpuBox){0};
  return (XpuBox){box->x + (box->w - width) / 2, box->y + (box->h - height) / 2, width, height};
}

/* An upright outline straddles the box's edge on whole pixels, and stays in the frame. @box grows with it. */
static void add_outline(const Annotation *self, const XpuObject *object, XpuRect *box, XpuColour colour)
{
  int width = self->line_width, outside = width / 2;
  xpu_scene_clip(self->scene, box->left - outside, box->top - outside, box->right + outside,
                 box->bottom + outside, box);
  if (object->angle == 0) {
    xpu_scene_add_box(self->scene, XPU_LAYER_LINES, *box, 1.5F * (float)width, width, colour);
    return;
  }
  double half_width = object->box.w / 2.0, half_height = object->box.h / 2.0;
  float x[4], y[4];
  for (int i = 0; i < 4; i++) {
    double dx = i == 1 || i == 2 ? half_width : -half_width, dy = i >= 2 ? half_height : -half_height;
    x[i] = (float)(object->box.x + half_width + dx * cosf(object->angle) - dy * sinf(object->angle));
    y[i] = (float)(object->box.y + half_height + dx * sinf(object->angle) + dy * cosf(object->angle));
  }
  for (int i = 0; i < 4; i++)
    xpu_scene_add_line(self->scene, x[i], y[i], x[(i + 1) % 4], y[(i + 1) % 4], (float)width, colour);
}

/* Merges the named @classes into @lines, which are best first and at most @room. Returns their new count. */
static guint keep_best(XpuCaption *lines, guint count, guint room, GstAnalyticsClsMtd *classes)
{
  for (gsize i = 0; i < gst_analytics_cls_mtd_get_length(classes); i++) {
    XpuCaption line = {gst_analytics_cls_mtd_get_quark(classes, i),
                       gst_analytics_cls_mtd_get_level(classes, i)};
    if (!line.label || !*g_quark_to_string(line.label))
      continue;
    guint at = count;
    for (; at > 0 && line.confidence > lines[at - 1].confidence; at--)
      if (at < room)
        lines[at] = lines[at - 1];
    if (at < room)
      lines[at] = line;
    count = MIN(count + 1, room);
  }
  return count;
}

/* Adds what was read in @object, or in the whole frame when that is NULL. Returns the new count of @lines. */
static guint add_readings(const Annotation *self, const XpuObject *object, XpuCaption *lines, guint count)
{
  GstAnalyticsMtd entry;
  for (guint index = 0; count < XPU_MAX_CAPTIONS &&
                        xpu_objects_next_part(self->objects, object, xpu_text_mtd_type(), &index, &entry);)
    lines[count++] = (XpuCaption){.confidence = -1, .text = xpu_text_mtd_get(&entry, &(float){0})};
  return count;
}

/* Masks and keypoints, with their object's @colour or 0. It passes over anything else. */
static gboolean add_detail(const Annotation *self, const GstAnalyticsMtd *mtd, XpuColour colour,
                           GError **error)
{
  if (is_a(mtd, xpu_keypoints_mtd_type())) {
    guint count;
    const XpuKeypoint *points = xpu_keypoints_get(mtd, &count);
    xpu_skeleton_add(self->scene, points, count, (float)self->line_width,
                     colour ? colour : xpu_colour_of_number(0));
  }
  return !xpu_entry_is_mask(mtd) || xpu_mask_add(self->scene, mtd, colour, error);
}

static gboolean add_object(Annotation *self, const XpuObject *object, GError **error)
{
  XpuBox bounds = xpu_object_bounds(object);
  XpuRect box;
  GstAnalyticsMtd part;
  if (!xpu_scene_clip(self->scene, bounds.x, bounds.y, bounds.x + bounds.width, bounds.y + bounds.height,
                      &box))
    return TRUE;
  XpuCaption lines[XPU_MAX_CAPTIONS] = {
      {object->label, object->confidence, object->has_track, object->track}};
  lines->colour = lines->is_tracked ? xpu_colour_of_number(lines->track) : xpu_colour_of_label(lines->label);
  add_outline(self, object, &box, lines->colour);

  guint count = add_readings(self, object, lines, 1);
  if (count > 1 && lines->label == g_quark_from_static_string("text")) {
    /* On a page, a second plate for each line would hide the next, and that label says nothing more. */
    lines->text = lines[--count].text;
    lines->confidence = -1;
  }
  for (guint index = 0;
       xpu_objects_next_part(self->objects, object, GST_ANALYTICS_MTD_TYPE_ANY, &index, &part);) {
    /* Some detectors repeat the object's label as a class. */
    if (is_a(&part, gst_analytics_cls_mtd_get_mtd_type()) && count < XPU_MAX_CAPTIONS &&
        keep_best(lines + count, 0, 1, &part))
      count += lines[count].label != lines->label;
    if (!add_detail(self, &part, lines->colour, error))
      return FALSE;
  }
  if (self->draws_labels)
    xpu_captions_add(&self->captions, lines, count, &box);
  return TRUE;
}

/* What belongs to no object. */
static gboolean add_frame(Annotation *self, GError **error)
{
  XpuCaption lines[XPU_MAX_CAPTIONS];
  guint count = 0;
  GstAnalyticsMtd mtd;
  for (guint index = 0;
       xpu_objects_next_part(self->objects, NULL, GST_ANALYTICS_MTD_TYPE_ANY, &index, &mtd);) {
    if (is_a(&mtd, gst_analytics_cls_mtd_get_mtd_type()))
      count = keep_best(lines, count, XPU_MAX_CAPTIONS, &mtd);
    if (!add_detail(self, &mtd, 0, error))
      return FALSE;
  }
  count = add_readings(self, NULL, lines, count);
  if (self->draws_labels)
    xpu_captions_add(&self->captions, lines, count, NULL);
  return TRUE;
}

gboolean xpu_annotate(XpuScene *scene, XpuText *text, GstBuffer *frame, const XpuLook *look,
                      gboolean *lacks_text, GError **error)
{
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
  /* At 1080p, lines are 4 pixels wide and text is 24 high. */
  double scale = sqrt((double)scene->width * scene->height / (1920 * 1080));
  Annotation self = {.scene = scene,
                     .objects = &objects,
                     .draws_labels = look->draws_labels,
                     .line_width = look->line_width ? (int)look->line_width : (int)MAX(round(4 * scale), 2),
                     .captions = {scene, text, look->font, (int)MAX(round(24 * scale), 12)}};
  if (look->draws_zones)
    xpu_zones_draw(scene, frame, self.line_width, look->draws_labels ? &self.captions : NULL);
  gboolean done = add_frame(&self, error);
  for (guint i = 0; done && i < objects.count; i++)
    done = add_object(&self, &objects.items[i], error);
  *lacks_text = self.captions.lacks_text;
  return done;
}
