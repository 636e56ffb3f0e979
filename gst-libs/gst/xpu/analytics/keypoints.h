/* An object's keypoints as analytics metadata, for which GStreamer has no type up to 1.28. The object is
 * related to them by GST_ANALYTICS_REL_TYPE_RELATE_TO. */
#pragma once

#include <gst/analytics/analytics.h>

/* In the frame's pixels. It may lie outside the frame. */
typedef struct {
  float x, y, confidence;
} XpuKeypoint;

GstAnalyticsMtdType xpu_keypoints_mtd_type(void);
gboolean xpu_keypoints_add(GstAnalyticsRelationMeta *meta, const XpuKeypoint *points, guint count,
                           GstAnalyticsMtd *mtd);
/* Valid until more is added to the meta. NULL, with a @count of 0, when @mtd is of another type. */
const XpuKeypoint *xpu_keypoints_get(const GstAnalyticsMtd *mtd, guint *count);
void xpu_keypoints_move(const GstAnalyticsMtd *mtd, float dx, float dy);
