#include "analytics/relations.h"

#include "analytics/entries.h"
#include "analytics/keypoints.h"
#include "analytics/metadata.h"

/* A meta grows by as much as it started with. Adding FEW entries to any meta costs less than rebuilding it.
 */
enum { FEW = 32, BYTES_FOR_AN_ENTRY = 64 };

static GstAnalyticsRelationMeta *add_meta(GstBuffer *buffer, gsize count)
{
  gsize room = MAX(count, FEW);
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta_full(
      buffer, &(GstAnalyticsRelationMetaInitParams){room, room * BYTES_FOR_AN_ENTRY});
  /* A pool would otherwise keep a crowd's table for ever, and clear it for every frame. */
  if (room > FEW)
    GST_META_FLAG_UNSET((GstMeta *)meta, GST_META_FLAG_POOLED);
  return meta;
}

static void copy_meta(GstBuffer *to, GstBuffer *from)
{
  GstMeta *meta = (GstMeta *)gst_buffer_get_analytics_relation_meta(from);
  meta->info->transform_func(to, meta, from, g_quark_from_static_string("gst-copy"),
                             &(GstMetaTransformCopy){FALSE, 0, -1});
}

GstAnalyticsRelationMeta *xpu_relations_reserve(GstBuffer *buffer, gsize count)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
  if (!meta)
    return add_meta(buffer, count);
  gsize length = gst_analytics_relation_get_length(meta);
  if (count <= FEW || GST_META_FLAG_IS_SET((GstMeta *)meta, GST_META_FLAG_LOCKED))
    return meta;
  g_autoptr(GstBuffer) spare = gst_buffer_new();
  if (length)
    copy_meta(spare, buffer);
  gst_buffer_remove_meta(buffer, (GstMeta *)meta);
  meta = add_meta(buffer, length + count);
  if (length)
    copy_meta(buffer, spare);
  return meta;
}

/* Entries have no setters, and their layout is private. So the moved one is made beside it, and its bytes
 * taken. */
static void overwrite(const GstAnalyticsMtd *entry, const GstAnalyticsMtd *moved)
{
  memcpy(gst_analytics_relation_meta_get_mtd_data(entry->meta, entry->id),
         gst_analytics_relation_meta_get_mtd_data(moved->meta, moved->id),
         gst_analytics_mtd_get_size((GstAnalyticsMtd *)moved));
}

static void rewrite_object(GstAnalyticsODMtd *object, GQuark label, int dx, int dy)
{
  g_autoptr(GstBuffer) spare = gst_buffer_new();
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(spare);
  GstAnalyticsODMtd moved;
  int x, y, width, height;
  float confidence;
#if GST_CHECK_VERSION(1, 26, 0)
  float angle;
  gst_analytics_od_mtd_get_oriented_location(object, &x, &y, &width, &height, &angle, &confidence);
  gst_analytics_relation_meta_add_oriented_od_mtd(meta, label, x + dx, y + dy, width, height, angle,
                                                  confidence, &moved);
#else
  gst_analytics_od_mtd_get_location(object, &x, &y, &width, &height, &confidence);
  gst_analytics_relation_meta_add_od_mtd(meta, label, x + dx, y + dy, width, height, confidence, &moved);
#endif
  overwrite(object, &moved);
}

void xpu_relations_relabel(GstAnalyticsODMtd *object, GQuark label)
{
  rewrite_object(object, label, 0, 0);
}

#if XPU_HAS_TENSOR_META
/* Both entries name the same pixels, and each has a reference of its own. GStreamer has no way to read
 * whether a mask is semantic, so nobody can miss that. */
static void move_mask(const GstAnalyticsSegmentationMtd *mask, int dx, int dy)
{
  g_autoptr(GstBuffer) spare = gst_buffer_new();
  gsize count = gst_analytics_segmentation_mtd_get_region_count(mask);
  g_autofree guint *ids = g_new(guint, count + 1);
  GstAnalyticsSegmentationMtd moved;
  int x, y;
  guint width, height;
  for (gsize i = 0; i < count; i++)
    ids[i] = gst_analytics_segmentation_mtd_get_region_id(mask, i);
  GstBuffer *pixels = gst_analytics_segmentation_mtd_get_mask(mask, &x, &y, &width, &height);
  if (gst_analytics_relation_meta_add_segmentation_mtd(gst_buffer_add_analytics_relation_meta(spare), pixels,
                                                       GST_SEGMENTATION_TYPE_INSTANCE, count, ids, x + dx,
                                                       y + dy, width, height, &moved))
    overwrite(mask, &moved);
}
#endif

void xpu_relations_move(GstBuffer *buffer, int dx, int dy)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(buffer);
  GstAnalyticsMtd entry;
  for (gpointer state = NULL;
       meta && gst_analytics_relation_meta_iterate(meta, &state, GST_ANALYTICS_MTD_TYPE_ANY, &entry);) {
    GstAnalyticsMtdType type = gst_analytics_mtd_get_mtd_type(&entry);
    if (type == gst_analytics_od_mtd_get_mtd_type())
      rewrite_object(&entry, gst_analytics_od_mtd_get_obj_type(&entry), dx, dy);
    else if (type == xpu_keypoints_mtd_type())
      xpu_keypoints_move(&entry, (float)dx, (float)dy);
    else if (type == xpu_depth_mtd_type())
      xpu_depth_move(&entry, dx, dy);
#if XPU_HAS_TENSOR_META
    else if (type == gst_analytics_segmentation_mtd_get_mtd_type())
      move_mask(&entry, dx, dy);
#endif
  }
}
