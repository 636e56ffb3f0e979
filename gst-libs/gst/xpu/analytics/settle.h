/* Brings a frame's results up to date with what other elements have done to it since they were made. */
#pragma once

#include "analytics/geometry.h"

/* Every element calls this before it reads or adds results. The caps have this size. After it, positions
 * count from the corner of what is visible now, and a mark whose results were lost on the way says so.
 * *@frame may be replaced by a writable copy. It returns the frame's geometry, also if no xpuinfer has seen
 * it. */
XpuGeometry xpu_results_settle(GstBuffer **frame, int width, int height);
