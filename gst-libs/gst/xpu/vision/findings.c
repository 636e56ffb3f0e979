#include "vision/findings.h"

#include "analytics/keypoints.h"
#include "analytics/metadata.h"
#include "base/numbers.h"
#include "vision/labels.h"

#include <math.h>

static void relate(GstAnalyticsRelationMeta *meta, guint from, guint to)
{
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, from, to);
}

/* From the input's pixels to the region's. */
static double to_region(const XpuFindings *self, double input, gboolean is_vertical)
{
  const XpuPlacement *placement = self->placement;
  return is_vertical ? (input - placement->y) / placement->height * self->region->h
                     : (input - placement->x) / placement->width * self->region->w;
}

/* FALSE when nothing is left of it, as when it is all in a letterbox bar. */
static gboolean to_frame(const XpuFindings *self, const float corners[4], GstVideoRectangle *box)
{
  const GstVideoRectangle *region = self->region;
  int at[4];
  for (int i = 0; i < 4; i++) {
    double exact = round(to_region(self, corners[i], i % 2));
    at[i] = (int)CLAMP(exact, 0, i % 2 ? region->h : region->w);
  }
  *box = (GstVideoRectangle){region->x + at[0], region->y + at[1], at[2] - at[0], at[3] - at[1]};
  return box->w > 0 && box->h > 0;
}

static void add_keypoints(const XpuFindings *self, const XpuKeypoint *found, const GstAnalyticsODMtd *object)
{
  guint count = self->description->head.n_keypoints;
  g_autofree XpuKeypoint *points = g_new(XpuKeypoint, count);
  GstAnalyticsMtd keypoints;
  for (guint i = 0; i < count; i++) {
    points[i] =
        (XpuKeypoint){(float)(self->region->x + to_region(self, found[i].x, FALSE)),
                      (float)(self->region->y + to_region(self, found[i].y, TRUE)), found[i].confidence};
    if (!isfinite(points[i].x + points[i].y + points[i].confidence))
      points[i] = (XpuKeypoint){0};
  }
  if (xpu_keypoints_add(object->meta, points, count, &keypoints))
    relate(object->meta, object->id, keypoints.id);
}

#if XPU_HAS_TENSOR_META
/* Takes @pixels, whose rows are whole words. */
static GstBuffer *wrap_mask(guint8 *pixels, guint width, guint height)
{
  GstBuffer *mask = gst_buffer_new_wrapped(pixels, xpu_round_up(width, 4) * height);
  gst_buffer_add_video_meta(mask, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_GRAY8, width, height);
  return mask;
}

static void add_mask(const XpuFindings *self, const XpuMaskBits *found, const float corners[4],
                     const GstAnalyticsODMtd *object)
{
  const XpuDescription *description = self->description;
  guint side = description->head.mask_side, width = MIN(found->width, side),
        height = MIN(found->height, side);
  float picture[4], covered[4];
  GstVideoRectangle box;
  GstAnalyticsSegmentationMtd mask;
  xpu_placement_picture(self->placement, description->setup.width, description->setup.height, picture);
  for (int i = 0; i < 4; i++)
    covered[i] = CLAMP(corners[i], picture[i % 2], picture[i % 2 + 2]);
  if (!to_frame(self, covered, &box))
    return;
  gint64 stride = xpu_round_up(width, 4);
  guint8 *pixels = g_malloc0(stride * height);
  for (guint y = 0; y < height; y++)
    for (guint x = 0; x < width; x++)
      pixels[y * stride + x] = found->bits[(y * side + x) / 32] >> x % 32 & 1;
  if (gst_analytics_relation_meta_add_segmentation_mtd(object->meta, wrap_mask(pixels, width, height),
                                                       GST_SEGMENTATION_TYPE_INSTANCE, 2, (guint[]){0, 1},
                                                       box.x, box.y, box.w, box.h, &mask))
    relate(object->meta, object->id, mask.id);
}

static void add_regions(const XpuFindings *self, GstAnalyticsRelationMeta *meta)
{
  enum { N_REGIONS = G_MAXUINT8 + 1 };
  const XpuInferenceSetup *setup = &self->description->setup;
  float picture[4], confidences[N_REGIONS];
  gboolean is_present[N_REGIONS] = {0};
  guint ids[N_REGIONS], count = 0;
  GQuark labels[N_REGIONS];
  GstVideoRectangle box;
  GstAnalyticsMtd regions, classes;
  xpu_placement_picture(self->placement, setup->width, setup->height, picture);
  if (!to_frame(self, picture, &box))
    return;
  guint width = (guint)(picture[2] - picture[0]), height = (guint)(picture[3] - picture[1]);
  gint64 stride = xpu_round_up(width, 4), found_stride = xpu_round_up(setup->width, 4);
  const guint8 *found = (const guint8 *)((const XpuCandidates *)self->results)->items +
                        (gint64)picture[1] * found_stride + (gint64)picture[0];
  guint8 *pixels = g_malloc0(stride * height);
  for (guint y = 0; y < height; y++) {
    const guint8 *row = memcpy(pixels + y * stride, found + y * found_stride, width);
    for (guint x = 0; x < width; x++)
      is_present[row[x]] = TRUE;
  }
  for (guint id = 0; id < N_REGIONS; id++) {
    if (!is_present[id])
      continue;
    labels[count] =
        id == self->dropped_region ? xpu_labels_background() : xpu_labels_get(self->description->labels, id);
    confidences[count] = -1; /* upstream's "undefined" */
    ids[count++] = id;
  }
  if (!gst_analytics_relation_meta_add_segmentation_mtd(meta, wrap_mask(pixels, width, height),
                                                        GST_SEGMENTATION_TYPE_SEMANTIC, count, ids, box.x,
                                                        box.y, box.w, box.h, &regions))
    return;
  if (gst_analytics_relation_meta_add_cls_mtd(meta, count, confidences, labels, &classes))
    relate(meta, regions.id, classes.id);
  if (self->parent)
    relate(meta, *self->parent, regions.id);
}
#endif

static void add_objects(const XpuFindings *self, GstAnalyticsRelationMeta *meta)
{
  const XpuCandidates *found = self->results;
  const XpuHead *head = &self->description->head;
  for (guint i = 0; i < found->count; i++) {
    const XpuCandidate *item = &found->items[i];
    GstVideoRectangle box;
    GstAnalyticsODMtd object;
    if (!to_frame(self, item->box, &box) ||
        !gst_analytics_relation_meta_add_od_mtd(meta,
                                                xpu_labels_get(self->description->labels, item->class_index),
                                                box.x, box.y, box.w, box.h, item->score, &object))
      continue;
    if (self->parent) {
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_CONTAIN, *self->parent,
                                               object.id);
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_IS_PART_OF, object.id,
                                               *self->parent);
    }
    if (head->n_keypoints)
      add_keypoints(self, xpu_candidates_details(found, head, i), &object);
#if XPU_HAS_TENSOR_META
    if (head->mask_side)
      add_mask(self, xpu_candidates_details(found, head, i), item->box, &object);
#endif
  }
}

static void add_classes(const XpuFindings *self, GstAnalyticsRelationMeta *meta)
{
  const XpuCandidates *found = self->results;
  g_autofree float *scores = g_new0(float, found->count);
  g_autofree GQuark *names = g_new0(GQuark, found->count);
  GstAnalyticsClsMtd classes;
  for (guint i = 0; i < found->count; i++) {
    scores[i] = found->items[i].score;
    names[i] = xpu_labels_get(self->description->labels, found->items[i].class_index);
  }
  if (found->count && gst_analytics_relation_meta_add_cls_mtd(meta, found->count, scores, names, &classes) &&
      self->parent)
    relate(meta, *self->parent, classes.id);
}

gsize xpu_findings_count_entries(const XpuFindings *self)
{
  const XpuHead *head = &self->description->head;
  if (self->description->setup.decoder->finds != XPU_FINDS_OBJECTS)
    return 2;
  return (gsize)((const XpuCandidates *)self->results)->count *
         (1 + (head->n_keypoints > 0) + (head->mask_side > 0));
}

XpuCoverage xpu_findings_coverage(const XpuFindings *self)
{
  /* A model that lists its best objects has a limit of its own. A short list is full by design, as that of a
   * model which always finds one object is. */
  enum { SHORT_LIST = 50 };
  const XpuCandidates *found = self->results;
  const XpuHead *head = &self->description->head;
  gboolean is_full =
      !head->suppresses && head->n_candidates > SHORT_LIST && found->n_confident == head->n_candidates;
  if (found->is_not_finite)
    return XPU_COVERAGE_NOT_FINITE;
  return self->description->setup.decoder->finds == XPU_FINDS_OBJECTS && (found->has_more || is_full)
             ? XPU_COVERAGE_TRUNCATED
             : XPU_COVERAGE_FULL;
}

void xpu_findings_attach(const XpuFindings *self, GstAnalyticsRelationMeta *meta)
{
  /* Masks are refused when they are chosen, where GStreamer has none. */
  static void (*const ADDERS[])(const XpuFindings *, GstAnalyticsRelationMeta *) = {
      [XPU_FINDS_CLASSES] = add_classes,
      [XPU_FINDS_OBJECTS] = add_objects,
#if XPU_HAS_TENSOR_META
      [XPU_FINDS_REGIONS] = add_regions,
#endif
  };
  ADDERS[self->description->setup.decoder->finds](self, meta);
}
