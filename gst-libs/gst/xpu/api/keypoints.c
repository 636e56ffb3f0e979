#include "gstxpukeypoints.h"

#include "analytics/keypoints.h"

GstAnalyticsMtdType gst_xpu_keypoints_mtd_get_mtd_type(void)
{
  return xpu_keypoints_mtd_type();
}

gboolean gst_xpu_keypoints_mtd_get_point(const GstAnalyticsMtd *mtd, guint index, gfloat *x, gfloat *y,
                                         gfloat *confidence)
{
  g_return_val_if_fail(mtd != NULL && x != NULL && y != NULL && confidence != NULL, FALSE);
  guint count;
  const XpuKeypoint *points = xpu_keypoints_get(mtd, &count);
  if (index >= count)
    return FALSE;
  *x = points[index].x;
  *y = points[index].y;
  *confidence = points[index].confidence;
  return TRUE;
}
