/* Affine maps of the plane, as 2x3 matrices. */
#pragma once

/* Takes (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0). */
typedef struct {
  double xx, xy, x0, yx, yy, y0;
} XpuAffine;

/* @second after @first. */
XpuAffine xpu_affine_join(const XpuAffine *first, const XpuAffine *second);
XpuAffine xpu_affine_invert(const XpuAffine *affine);
/* Moves the point that is (x, y). */
void xpu_affine_apply(const XpuAffine *affine, double point[2]);
/* Replaces a @box, as left, top, right and bottom, with the smallest upright one round its image. */
void xpu_affine_bound(const XpuAffine *affine, double box[4]);

/* Takes the unit square to this rectangle. */
static inline XpuAffine xpu_affine_rectangle(double x, double y, double width, double height)
{
  return (XpuAffine){.xx = width, .x0 = x, .yy = height, .y0 = y};
}
