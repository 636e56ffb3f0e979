/* The outlines of boxes, oriented or not, and what they have in common. */
#pragma once

#include "analytics/findings.h"

/* A convex polygon, clockwise. Cutting one adds at most a corner for each edge of the other. */
typedef struct {
  guint count;
  double points[24][2];
} XpuOutline;

XpuOutline xpu_outline_of(const GstVideoRectangle *box, double angle);
/* The part of @outline that is inside @other. */
XpuOutline xpu_outline_cut(const XpuOutline *outline, const XpuOutline *other);
double xpu_outline_area(const XpuOutline *outline);
/* Grows @bounds, which are left, top, right and bottom along axes that are turned by @angle, to hold it. */
void xpu_outline_bound(const XpuOutline *outline, double angle, double bounds[4]);
