#include "base/affine.h"

#include <math.h>

XpuAffine xpu_affine_join(const XpuAffine *first, const XpuAffine *second)
{
  const XpuAffine *a = first, *b = second;
  return (XpuAffine){.xx = b->xx * a->xx + b->xy * a->yx,
                     .xy = b->xx * a->xy + b->xy * a->yy,
                     .x0 = b->xx * a->x0 + b->xy * a->y0 + b->x0,
                     .yx = b->yx * a->xx + b->yy * a->yx,
                     .yy = b->yx * a->xy + b->yy * a->yy,
                     .y0 = b->yx * a->x0 + b->yy * a->y0 + b->y0};
}

XpuAffine xpu_affine_invert(const XpuAffine *a)
{
  double determinant = a->xx * a->yy - a->xy * a->yx;
  XpuAffine back = {.xx = 1, .x0 = -a->x0, .yy = 1, .y0 = -a->y0};
  XpuAffine linear = {.xx = a->yy / determinant,
                      .xy = -a->xy / determinant,
                      .yx = -a->yx / determinant,
                      .yy = a->xx / determinant};
  return xpu_affine_join(&back, &linear);
}

void xpu_affine_apply(const XpuAffine *a, double point[2])
{
  double x = point[0], y = point[1];
  point[0] = a->xx * x + a->xy * y + a->x0;
  point[1] = a->yx * x + a->yy * y + a->y0;
}

void xpu_affine_bound(const XpuAffine *affine, double box[4])
{
  double corners[4][2] = {{box[0], box[1]}, {box[2], box[1]}, {box[0], box[3]}, {box[2], box[3]}};
  for (int i = 0; i < 4; i++) {
    xpu_affine_apply(affine, corners[i]);
    for (int axis = 0; axis < 2; axis++) {
      box[axis] = i ? fmin(box[axis], corners[i][axis]) : corners[i][axis];
      box[axis + 2] = i ? fmax(box[axis + 2], corners[i][axis]) : corners[i][axis];
    }
  }
}
