#include "analytics/objects.h"

#include "analytics/metadata.h"

#include <math.h>

#define OWNS (GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_CONTAIN)

static GstAnalyticsMtdType type_of(const GstAnalyticsMtd *entry)
{
  return gst_analytics_mtd_get_mtd_type((GstAnalyticsMtd *)entry); /* 1.24 takes no const */
}

gboolean xpu_entry_is_mask(const GstAnalyticsMtd *entry)
{
#if XPU_HAS_TENSOR_META
  return type_of(entry) == gst_analytics_segmentation_mtd_get_mtd_type();
#else
  return FALSE;
#endif
}

gboolean xpu_mask_find_names(const GstAnalyticsMtd *mask, GstAnalyticsClsMtd *names)
{
  return gst_analytics_relation_meta_get_direct_related(mask->meta, mask->id, GST_ANALYTICS_REL_TYPE_ANY,
                                                        gst_analytics_cls_mtd_get_mtd_type(), NULL, names);
}

gboolean xpu_track_read_id(const GstAnalyticsTrackingMtd *track, guint64 *id)
{
  GstClockTime first_seen, last_seen;
  gboolean is_lost;
  return gst_analytics_tracking_mtd_get_info((GstAnalyticsTrackingMtd *)track, id, &first_seen, &last_seen,
                                             &is_lost) &&
         !is_lost;
}

guint xpu_objects_count(GstBuffer *frame)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsODMtd entry;
  guint count = 0;
  for (gpointer state = NULL; meta && gst_analytics_relation_meta_iterate(
                                          meta, &state, gst_analytics_od_mtd_get_mtd_type(), &entry);)
    count++;
  return count;
}

GstVideoRectangle xpu_oriented_bounds(const GstVideoRectangle *box, float angle)
{
  static const double FAR = G_MAXINT / 2.0; /* Another element's box may be anywhere. */
  if (angle == 0 || box->w <= 0 || box->h <= 0)
    return *box;
  double along = fabsf(cosf(angle)), across = fabsf(sinf(angle));
  double width = box->w * along + box->h * across, height = box->w * across + box->h * along;
  double x = box->x + (box->w - width) / 2, y = box->y + (box->h - height) / 2;
  int left = (int)round(CLAMP(x, -FAR + 1, FAR - 1)), top = (int)round(CLAMP(y, -FAR + 1, FAR - 1));
  return (GstVideoRectangle){.x = left,
                             .y = top,
                             .w = (int)round(CLAMP(x + width, -FAR + 1, FAR - 1)) - left,
                             .h = (int)round(CLAMP(y + height, -FAR + 1, FAR - 1)) - top};
}

static XpuObject read_object(GstAnalyticsODMtd *entry)
{
  XpuObject object = {.entry = *entry, .label = gst_analytics_od_mtd_get_obj_type(entry), .detector = 1};
  GstVideoRectangle *box = &object.box;
#if GST_CHECK_VERSION(1, 26, 0)
  gst_analytics_od_mtd_get_oriented_location(entry, &box->x, &box->y, &box->w, &box->h, &object.angle,
                                             &object.confidence);
  object.angle = isfinite(object.angle) ? object.angle : 0;
#else
  gst_analytics_od_mtd_get_location(entry, &box->x, &box->y, &box->w, &box->h, &object.confidence);
#endif
  return object;
}

static void read_detectors(XpuObjects *objects, GstBuffer *frame)
{
  XpuDetectors bit = 1;
  XpuMark mark;
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark);) {
    bit <<= mark.detects != FALSE;
    if (!mark.detects || mark.coverage == XPU_COVERAGE_LOST || !bit)
      continue;
    for (guint i = mark.first_object; i < objects->count && i - mark.first_object < mark.n_objects; i++)
      objects->items[i].detector = bit;
  }
}

static void read_parts_of(XpuObjects *objects, XpuObject *object)
{
  GstAnalyticsMtd part;
  object->first_part = objects->parts->len;
  for (gpointer state = NULL; gst_analytics_relation_meta_get_direct_related(
           objects->meta, object->entry.id, OWNS, GST_ANALYTICS_MTD_TYPE_ANY, &state, &part);) {
    g_array_append_val(objects->parts, part.id);
    objects->is_owned[part.id] = TRUE;
    object->n_parts++;
    if (!object->embedding)
      object->embedding = xpu_embedding_get(&part, &object->embedding_size);
    if (!object->has_track && type_of(&part) == gst_analytics_tracking_mtd_get_mtd_type()) {
      object->has_track = TRUE;
      object->has_track_ended = !xpu_track_read_id(&part, &object->track);
    }
  }
}

static void read_parts(XpuObjects *objects)
{
  gsize length = gst_analytics_relation_get_length(objects->meta);
  GstAnalyticsMtd entry, names;
  objects->parts = g_array_new(FALSE, FALSE, sizeof(guint));
  objects->is_owned = g_malloc0(length + 1);
  if (length == objects->count) /* Nothing asks for the objects within an object. */
    return;
  for (guint i = 0; i < objects->count; i++)
    read_parts_of(objects, &objects->items[i]);
  for (gpointer state = NULL;
       gst_analytics_relation_meta_iterate(objects->meta, &state, GST_ANALYTICS_MTD_TYPE_ANY, &entry);)
    if (xpu_entry_is_mask(&entry) && xpu_mask_find_names(&entry, &names))
      objects->is_owned[names.id] = TRUE;
}

XpuObjects xpu_objects_read(GstBuffer *frame, XpuReading reading)
{
  XpuObjects objects = {.meta = gst_buffer_get_analytics_relation_meta(frame)};
  GstAnalyticsODMtd entry;
  if (!objects.meta)
    return objects;
  objects.items = g_new(XpuObject, gst_analytics_relation_get_length(objects.meta));
  for (gpointer state = NULL; gst_analytics_relation_meta_iterate(
           objects.meta, &state, gst_analytics_od_mtd_get_mtd_type(), &entry);)
    objects.items[objects.count++] = read_object(&entry);
  read_detectors(&objects, frame);
  if (reading == XPU_READ_PARTS)
    read_parts(&objects);
  return objects;
}

void xpu_objects_clear(XpuObjects *objects)
{
  g_free(objects->items);
  g_free(objects->is_owned);
  g_clear_pointer(&objects->parts, g_array_unref);
  *objects = (XpuObjects){0};
}

gboolean xpu_objects_next_part(const XpuObjects *objects, const XpuObject *object, GstAnalyticsMtdType type,
                               guint *index, GstAnalyticsMtd *part)
{
  if (!objects->meta)
    return FALSE;
  while (*index < (object ? object->n_parts : gst_analytics_relation_get_length(objects->meta))) {
    guint id = object ? g_array_index(objects->parts, guint, object->first_part + *index) : *index;
    ++*index;
    if ((object || !objects->is_owned[id]) &&
        gst_analytics_relation_meta_get_mtd(objects->meta, id, type, part))
      return TRUE;
  }
  return FALSE;
}

gboolean xpu_object_clip(const XpuObject *object, int width, int height, GstVideoRectangle *box)
{
  *box = object->box;
  GstVideoRectangle bounds = xpu_oriented_bounds(box, object->angle);
  gint64 left = MAX(bounds.x, 0), right = MIN((gint64)bounds.x + bounds.w, width);
  gint64 top = MAX(bounds.y, 0), bottom = MIN((gint64)bounds.y + bounds.h, height);
  if (object->angle == 0)
    *box = (GstVideoRectangle){(int)left, (int)top, (int)(right - left), (int)(bottom - top)};
  return right > left && bottom > top;
}

XpuFrameStatus xpu_frame_status(GstBuffer *frame)
{
  XpuFrameStatus status = {.is_inferred = gst_buffer_get_analytics_relation_meta(frame) != NULL};
  XpuMark mark;
  gboolean is_first = TRUE;
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark); is_first = FALSE) {
    status.stream = is_first ? mark.stream : status.stream;
    if (is_first || mark.detects)
      status.is_inferred = (is_first || status.is_inferred) && xpu_mark_is_inferred(&mark);
    status.is_truncated |= mark.coverage == XPU_COVERAGE_TRUNCATED;
  }
  return status;
}
