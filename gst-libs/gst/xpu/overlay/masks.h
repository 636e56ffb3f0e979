/* Segmentation masks as tinted areas. */
#pragma once

#include "analytics/objects.h"
#include "overlay/scene.h"

/* Tints all but region 0: with @colour, or if that is 0 each region with its own. */
gboolean xpu_mask_add(XpuScene *scene, const GstAnalyticsMtd *mask, XpuColour colour, GError **error);
