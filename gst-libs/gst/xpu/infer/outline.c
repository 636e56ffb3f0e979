#include "infer/outline.h"

#include <math.h>

XpuOutline xpu_outline_of(const GstVideoRectangle *box, double angle)
{
  XpuOutline outline = {.count = 4};
  double c = cos(angle), s = sin(angle);
  for (int i = 0; i < 4; i++) {
    double dx = (i == 1 || i == 2 ? box->w : -box->w) / 2.0, dy = (i >= 2 ? box->h : -box->h) / 2.0;
    outline.points[i][0] = box->x + box->w / 2.0 + dx * c - dy * s;
    outline.points[i][1] = box->y + box->h / 2.0 + dx * s + dy * c;
  }
  return outline;
}

/* Positive on the inner side of the edge from @a to @b. */
static double side_of(const double *a, const double *b, const double *point)
{
  return (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0]);
}

/* Rounding can make a flat outline cross an edge more often than a convex one could. */
static void add_point(XpuOutline *outline, double x, double y)
{
  if (outline->count == G_N_ELEMENTS(outline->points))
    return;
  outline->points[outline->count][0] = x;
  outline->points[outline->count++][1] = y;
}

XpuOutline xpu_outline_cut(const XpuOutline *outline, const XpuOutline *other)
{
  XpuOutline left = other->count < 3 ? (XpuOutline){0} : *outline;
  for (guint edge = 0; edge < other->count; edge++) {
    const double *a = other->points[edge], *b = other->points[(edge + 1) % other->count];
    XpuOutline before = left;
    left.count = 0;
    for (guint i = 0; i < before.count; i++) {
      const double *p = before.points[i], *q = before.points[(i + 1) % before.count];
      double here = side_of(a, b, p), next = side_of(a, b, q);
      if (here >= 0)
        add_point(&left, p[0], p[1]);
      if (here * next < 0)
        add_point(&left, p[0] + (q[0] - p[0]) * here / (here - next),
                  p[1] + (q[1] - p[1]) * here / (here - next));
    }
  }
  return left;
}

double xpu_outline_area(const XpuOutline *outline)
{
  double twice = 0;
  for (guint i = 2; i < outline->count; i++)
    twice += side_of(outline->points[0], outline->points[i - 1], outline->points[i]);
  return twice / 2;
}

void xpu_outline_bound(const XpuOutline *outline, double angle, double bounds[4])
{
  double c = cos(angle), s = sin(angle);
  for (guint i = 0; i < outline->count; i++) {
    const double *point = outline->points[i];
    double turned[] = {point[0] * c + point[1] * s, point[1] * c - point[0] * s};
    for (int axis = 0; axis < 2; axis++) {
      bounds[axis] = fmin(bounds[axis], turned[axis]);
      bounds[axis + 2] = fmax(bounds[axis + 2], turned[axis]);
    }
  }
}
