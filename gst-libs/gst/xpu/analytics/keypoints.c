#include "analytics/keypoints.h"

#include <gst/video/video.h>

typedef struct {
  guint count;
  XpuKeypoint points[];
} Keypoints;

#if GST_CHECK_VERSION(1, 28, 0)
/* Upstream's own function takes whole pixels. */
static void apply_matrix(const GstVideoMetaTransformMatrix *how, XpuKeypoint *point)
{
  float x = point->x - (float)how->in_rectangle.x, y = point->y - (float)how->in_rectangle.y, moved[3];
  for (int i = 0; i < 3; i++)
    moved[i] = how->matrix[i][0] * x + how->matrix[i][1] * y + how->matrix[i][2];
  point->x = moved[0] / moved[2] + (float)how->out_rectangle.x;
  point->y = moved[1] / moved[2] + (float)how->out_rectangle.y;
}
#endif

static gboolean transform(GstBuffer *to, GstAnalyticsMtd *mtd, GstBuffer *from, GQuark type, gpointer data)
{
  Keypoints *self = gst_analytics_relation_meta_get_mtd_data(mtd->meta, mtd->id);
  const GstVideoMetaTransform *scale = data;
  for (guint i = 0; GST_VIDEO_META_TRANSFORM_IS_SCALE(type) && i < self->count; i++) {
    self->points[i].x *= (float)scale->out_info->width / (float)scale->in_info->width;
    self->points[i].y *= (float)scale->out_info->height / (float)scale->in_info->height;
  }
#if GST_CHECK_VERSION(1, 28, 0)
  for (guint i = 0; GST_VIDEO_META_TRANSFORM_IS_MATRIX(type) && i < self->count; i++)
    apply_matrix(data, &self->points[i]);
#endif
  return TRUE;
}

static const GstAnalyticsMtdImpl IMPLEMENTATION = {"xpu-keypoints", transform};

GstAnalyticsMtdType xpu_keypoints_mtd_type(void)
{
  return (GstAnalyticsMtdType)&IMPLEMENTATION;
}

gboolean xpu_keypoints_add(GstAnalyticsRelationMeta *meta, const XpuKeypoint *points, guint count,
                           GstAnalyticsMtd *mtd)
{
  Keypoints *self =
      gst_analytics_relation_meta_add_mtd(meta, &IMPLEMENTATION, sizeof *self + count * sizeof *points, mtd);
  if (!self)
    return FALSE;
  self->count = count;
  for (guint i = 0; i < count; i++)
    self->points[i] = points[i];
  return TRUE;
}

const XpuKeypoint *xpu_keypoints_get(const GstAnalyticsMtd *mtd, guint *count)
{
  *count = 0;
  if (gst_analytics_mtd_get_mtd_type((GstAnalyticsMtd *)mtd) != xpu_keypoints_mtd_type())
    return NULL;
  const Keypoints *self = gst_analytics_relation_meta_get_mtd_data(mtd->meta, mtd->id);
  *count = self->count;
  return self->points;
}

void xpu_keypoints_move(const GstAnalyticsMtd *mtd, float dx, float dy)
{
  Keypoints *self = gst_analytics_relation_meta_get_mtd_data(mtd->meta, mtd->id);
  for (guint i = 0; i < self->count; i++) {
    self->points[i].x += dx;
    self->points[i].y += dy;
  }
}
