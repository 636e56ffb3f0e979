#include "analytics/findings.h"

#include "analytics/metadata.h"
#include "analytics/relations.h"
#include "base/numbers.h"

void xpu_finding_clear(XpuFinding *finding)
{
  g_free(finding->keypoints);
  g_free(finding->mask.pixels);
  g_free(finding->mask.regions);
  g_free(finding->classes);
  g_free(finding->scores);
  g_free(finding->embedding);
  g_free(finding->text);
  g_free(finding->depth.values);
#if XPU_HAS_TENSOR_META
  if (finding->tensors)
    g_ptr_array_set_free_func(finding->tensors, (GDestroyNotify)gst_tensor_free);
#endif
  g_clear_pointer(&finding->tensors, g_ptr_array_unref);
  *finding = (XpuFinding){0};
}

GArray *xpu_findings_new(void)
{
  GArray *findings = g_array_new(FALSE, FALSE, sizeof(XpuFinding));
  g_array_set_clear_func(findings, (GDestroyNotify)xpu_finding_clear);
  return findings;
}

XpuFinding *xpu_findings_add(GArray *findings, guint parent)
{
  g_array_append_vals(findings, &(XpuFinding){.parent = parent}, 1);
  return &g_array_index(findings, XpuFinding, findings->len - 1);
}

static gsize count_entries(const XpuFinding *finding)
{
  return (gsize)finding->is_object + (finding->n_keypoints > 0) + (finding->mask.pixels != NULL) +
         (finding->n_classes > 0) + finding->has_track + (finding->embedding != NULL) +
         (finding->text != NULL) + (finding->depth.values != NULL) +
         (finding->tensors ? finding->tensors->len : 0);
}

static void relate(GstAnalyticsRelationMeta *meta, guint owner, guint part)
{
  if (owner != XPU_NO_ENTRY)
    gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, owner, part);
}

/* These two return the new entry's id, or XPU_NO_ENTRY. */
static guint add_object(GstAnalyticsRelationMeta *meta, const XpuFinding *finding)
{
  const GstVideoRectangle *box = &finding->box;
  GstAnalyticsODMtd object;
#if XPU_HAS_ORIENTED_BOXES
  gboolean is_added = gst_analytics_relation_meta_add_oriented_od_mtd(
      meta, finding->label, box->x, box->y, box->w, box->h, finding->angle, finding->confidence, &object);
#else
  gboolean is_added = gst_analytics_relation_meta_add_od_mtd(meta, finding->label, box->x, box->y, box->w,
                                                             box->h, finding->confidence, &object);
#endif
  if (!is_added)
    return XPU_NO_ENTRY;
  if (finding->parent != XPU_NO_ENTRY) {
    gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_CONTAIN, finding->parent,
                                             object.id);
    gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_IS_PART_OF, object.id,
                                             finding->parent);
  }
  return object.id;
}

static guint add_mask(GstAnalyticsRelationMeta *meta, XpuFinding *finding)
{
#if XPU_HAS_TENSOR_META
  XpuMask *mask = &finding->mask;
  GstAnalyticsSegmentationMtd added;
  GstBuffer *pixels =
      gst_buffer_new_wrapped(g_steal_pointer(&mask->pixels), xpu_round_up(mask->width, 4) * mask->height);
  gst_buffer_add_video_meta(pixels, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, mask->width,
                            mask->height);
  gboolean is_added = gst_analytics_relation_meta_add_segmentation_mtd(
      meta, pixels, mask->regions ? GST_SEGMENTATION_TYPE_SEMANTIC : GST_SEGMENTATION_TYPE_INSTANCE,
      mask->regions ? finding->n_classes : 2, mask->regions ? mask->regions : (guint[]){0, 1}, mask->box.x,
      mask->box.y, mask->box.w, mask->box.h, &added);
  return is_added ? added.id : XPU_NO_ENTRY;
#else
  g_assert_not_reached(); /* A decoder that gives masks is refused when it is chosen. */
#endif
}

static void add_track(GstAnalyticsRelationMeta *meta, const XpuTrackInfo *track, guint owner)
{
  GstAnalyticsTrackingMtd added;
  if (!gst_analytics_relation_meta_add_tracking_mtd(meta, track->id, track->first_seen, &added))
    return;
  gst_analytics_tracking_mtd_update_last_seen(&added, track->last_seen);
  if (track->has_ended)
    gst_analytics_tracking_mtd_set_lost(&added);
  relate(meta, owner, added.id);
}

static void add_object_tensors(GstAnalyticsRelationMeta *meta, const GPtrArray *tensors, guint owner)
{
#if XPU_HAS_TENSOR_META
  for (guint i = 0; i < tensors->len; i++) {
    const GstTensor *tensor = tensors->pdata[i];
    GstAnalyticsMtd added;
    GstMapInfo map;
    if (!gst_buffer_map(tensor->data, &map, GST_MAP_READ))
      continue;
    XpuTensorEntry entry = xpu_tensor_entry_of(tensor, &map);
    if (xpu_tensor_mtd_add(meta, &entry, &added))
      relate(meta, owner, added.id);
    gst_buffer_unmap(tensor->data, &map);
  }
#endif
}

static void add_entries(GstAnalyticsRelationMeta *meta, XpuFinding *finding)
{
  guint owner = finding->is_object ? add_object(meta, finding) : finding->parent;
  GstAnalyticsMtd part;
  if (finding->is_object && owner == XPU_NO_ENTRY)
    return;
  if (finding->n_keypoints && xpu_keypoints_add(meta, finding->keypoints, finding->n_keypoints, &part))
    relate(meta, owner, part.id);
  guint mask = finding->mask.pixels ? add_mask(meta, finding) : XPU_NO_ENTRY;
  if (mask != XPU_NO_ENTRY)
    relate(meta, owner, mask);
  if (finding->n_classes && gst_analytics_relation_meta_add_cls_mtd(meta, finding->n_classes, finding->scores,
                                                                    finding->classes, &part))
    relate(meta, finding->mask.regions ? mask : owner, part.id);
  if (finding->has_track)
    add_track(meta, &finding->track, owner);
  if (finding->embedding && xpu_embedding_add(meta, finding->embedding, finding->embedding_size, &part))
    relate(meta, owner, part.id);
  if (finding->text && xpu_text_mtd_add(meta, finding->text, finding->text_confidence, &part))
    relate(meta, owner, part.id);
  if (finding->depth.values && xpu_depth_add(meta, &finding->depth, &part))
    relate(meta, owner, part.id);
  if (finding->tensors)
    add_object_tensors(meta, finding->tensors, owner);
}

static void add_tensors(GstBuffer *frame, GPtrArray *tensors)
{
#if XPU_HAS_TENSOR_META
  gsize count;
  GstTensor **taken = (GstTensor **)g_ptr_array_steal(tensors, &count);
  xpu_metadata_add_tensors(frame, count, taken);
#endif
}

void xpu_findings_attach(GArray *findings, GstBuffer *frame)
{
  XpuFinding *items = (XpuFinding *)findings->data;
  gsize n_entries = 0;
  for (guint i = 0; i < findings->len; i++) {
    if (items[i].tensors && items[i].parent == XPU_NO_ENTRY)
      add_tensors(frame, items[i].tensors);
    n_entries += count_entries(&items[i]);
  }
  if (findings->len && !n_entries)
    return;
  GstAnalyticsRelationMeta *meta = xpu_relations_reserve(frame, n_entries);
  for (guint i = 0; i < findings->len; i++)
    add_entries(meta, &items[i]);
}
