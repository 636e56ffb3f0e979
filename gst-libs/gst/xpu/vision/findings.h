/* What a selector found, as analytics metadata in the frame's pixels. */
#pragma once

#include "analytics/objects.h"
#include "vision/description.h"

typedef struct {
  const XpuDescription *description;
  const void *results;
  const XpuPlacement *placement;
  const GstVideoRectangle *region; /* of the frame, which went to the placement; results are clipped to it */
  const guint *parent;             /* the id of the object that they are related to, or NULL */
  guint dropped_region;            /* see xpu_selector_new() */
} XpuFindings;

/* The most that attaching them adds to the meta. */
gsize xpu_findings_count_entries(const XpuFindings *findings);
XpuCoverage xpu_findings_coverage(const XpuFindings *findings);
void xpu_findings_attach(const XpuFindings *findings, GstAnalyticsRelationMeta *meta);
