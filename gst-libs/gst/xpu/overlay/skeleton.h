/* Keypoints as dots, joined by limbs when they are COCO's 17. */
#pragma once

#include "analytics/keypoints.h"
#include "overlay/scene.h"

void xpu_skeleton_add(XpuScene *scene, const XpuKeypoint *points, gsize count, float line_width,
                      XpuColour colour);
