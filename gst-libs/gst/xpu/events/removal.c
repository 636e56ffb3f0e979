#include "events/removal.h"

#include "analytics/geometry.h"
#include "analytics/metadata.h"

#define OWNS (GST_ANALYTICS_REL_TYPE_RELATE_TO | GST_ANALYTICS_REL_TYPE_CONTAIN)
#define GONE G_MAXUINT

enum { BYTES_FOR_AN_ENTRY = 64 };

GstBuffer *xpu_objects_make_removable(GstBuffer *frame)
{
  GstMeta *meta = (GstMeta *)gst_buffer_get_analytics_relation_meta(frame);
  gboolean is_locked = meta && GST_META_FLAG_IS_SET(meta, GST_META_FLAG_LOCKED);
  G_GNUC_UNUSED g_autoptr(GstBuffer) sharer = is_locked ? gst_buffer_ref(frame) : NULL;
  return xpu_metadata_make_writable(frame);
}

void xpu_removal_add(XpuRemoval *removal, const XpuObject *object)
{
  GstAnalyticsRelationMeta *meta = object->entry.meta;
  g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
  GstAnalyticsMtd part;
  if (!removal->causes)
    removal->causes = g_new0(const XpuObject *, gst_analytics_relation_get_length(meta));
  removal->causes[object->entry.id] = object;
  g_array_append_val(open, object->entry.id);
  for (guint i = 0; i < open->len; i++) {
    guint owner = g_array_index(open, guint, i);
    for (gpointer state = NULL; gst_analytics_relation_meta_get_direct_related(
             meta, owner, OWNS, GST_ANALYTICS_MTD_TYPE_ANY, &state, &part);) {
      GstAnalyticsMtdType type = gst_analytics_mtd_get_mtd_type(&part);
      gboolean is_peer =
          type == gst_analytics_od_mtd_get_mtd_type() &&
          !(gst_analytics_relation_meta_get_relation(meta, owner, part.id) & GST_ANALYTICS_REL_TYPE_CONTAIN);
      if (removal->causes[part.id] || is_peer || type == gst_analytics_tracking_mtd_get_mtd_type())
        continue;
      removal->causes[part.id] = object;
      g_array_append_val(open, part.id);
    }
  }
}

/* As GStreamer copies one: its bytes, and then its own function, which takes references. */
static guint copy_entry(GstBuffer *frame, GstAnalyticsRelationMeta *to, GstAnalyticsMtd *entry,
                        GstBuffer *spare)
{
  const GstAnalyticsMtdImpl *kind = (const GstAnalyticsMtdImpl *)gst_analytics_mtd_get_mtd_type(entry);
  gsize size = gst_analytics_mtd_get_size(entry);
  GstAnalyticsMtd copy;
  memcpy(gst_analytics_relation_meta_add_mtd(to, kind, size, &copy),
         gst_analytics_relation_meta_get_mtd_data(entry->meta, entry->id), size);
  if (kind->mtd_meta_transform)
    kind->mtd_meta_transform(frame, &copy, spare, g_quark_from_static_string("gst-copy"),
                             &(GstMetaTransformCopy){FALSE, 0, -1});
  return copy.id;
}

static void replace_meta(GstBuffer *frame, GstAnalyticsRelationMeta *old, const XpuRemoval *removal)
{
  g_autoptr(GstBuffer) spare =
      gst_buffer_new(); /* An entry that is copied within a buffer takes no reference. */
  gsize length = gst_analytics_relation_get_length(old);
  GstAnalyticsRelationMeta *meta = (GstAnalyticsRelationMeta *)gst_buffer_add_meta(
      frame, GST_ANALYTICS_RELATION_META_INFO,
      &(GstAnalyticsRelationMetaInitParams){length, length * BYTES_FOR_AN_ENTRY});
  g_autofree guint *places = g_new0(guint, length); /* each entry's new id */
  GstAnalyticsMtd entry;
  GST_META_FLAG_UNSET((GstMeta *)meta, GST_META_FLAG_POOLED);
  for (gpointer state = NULL;
       gst_analytics_relation_meta_iterate(old, &state, GST_ANALYTICS_MTD_TYPE_ANY, &entry);)
    places[entry.id] = removal->causes[entry.id] ? GONE : copy_entry(frame, meta, &entry, spare);
  for (guint id = 0; id < length; id++)
    for (gpointer state = NULL; places[id] != GONE && gst_analytics_relation_meta_get_direct_related(
                                                          old, id, GST_ANALYTICS_REL_TYPE_ANY,
                                                          GST_ANALYTICS_MTD_TYPE_ANY, &state, &entry);)
      if (places[entry.id] != GONE)
        gst_analytics_relation_meta_set_relation(
            meta, gst_analytics_relation_meta_get_relation(old, id, entry.id), places[id], places[entry.id]);
  gst_buffer_remove_meta(frame, (GstMeta *)old);
}

/* The marks and the geometry count objects, and would take the change for a loss. */
static void recount(GstBuffer *frame, const XpuObjects *objects, const XpuRemoval *removal)
{
  guint count = objects->count;
  g_autofree guint *kept = g_new0(guint, count + 1); /* before each */
  XpuGeometry *geometry = xpu_geometry_get(frame);
  XpuMark mark;
  for (guint i = 0; i < count; i++)
    kept[i + 1] = kept[i] + !xpu_removal_cause(removal, &objects->items[i]);
  for (gpointer state = NULL; xpu_marks_next(frame, &state, &mark);) {
    guint first = kept[MIN(mark.first_object, count)];
    xpu_marks_set_objects(state, first,
                          kept[MIN((guint64)mark.first_object + mark.n_objects, count)] - first);
  }
  if (geometry)
    geometry->n_objects = kept[MIN(geometry->n_objects, count)];
}

void xpu_removal_apply(const XpuRemoval *removal, GstBuffer *frame, const XpuObjects *objects)
{
  replace_meta(frame, objects->meta, removal);
  recount(frame, objects, removal);
}
