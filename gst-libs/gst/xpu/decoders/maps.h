/* Maps, which are grids of cells that lie over a model's input, and how to lay one over the frame. */
#pragma once

#include "decoders/decoding.h"

/* FALSE unless the output is floats as [1, 1, H, W], [1, H, W, 1] or [1, H, W]. */
gboolean xpu_map_find_size(const XpuNetworkOutput *output, XpuSize *size);
/* To within a cell. */
gboolean xpu_map_has_shape_of_input(const XpuModelView *model, XpuSize size);

/* From a new grid, which lies as the frame is stored, to the cells of a map. */
typedef struct {
  XpuSize size; /* of the grid */
  XpuSize map;
  XpuAffine to_map;
} XpuMapSampling;

/* For a @map that covers these @corners of the input, and a grid over @box that is just as fine. */
XpuMapSampling xpu_map_sampling(const XpuResultOrigin *origin, const float corners[4], XpuSize map,
                                const GstVideoRectangle *box);

/* Where the nearest cell is, in a map whose rows are @stride apart; or -1 outside it. */
static inline gint64 xpu_map_sample(const XpuMapSampling *self, guint x, guint y, gint64 stride)
{
  const XpuAffine *a = &self->to_map;
  double column = a->xx * (x + 0.5) + a->xy * (y + 0.5) + a->x0;
  double row = a->yx * (x + 0.5) + a->yy * (y + 0.5) + a->y0;
  /* The box is rounded to whole pixels, so its last cell may lie just beyond. */
  if (column <= -1 || row <= -1 || column >= self->map.width + 1 || row >= self->map.height + 1)
    return -1;
  return MIN((gint64)row, self->map.height - 1) * stride + MIN((gint64)column, self->map.width - 1);
}

/* Turns a @mask that covers these @corners of the model's input to lie as the frame is stored. */
void xpu_result_origin_mask(const XpuResultOrigin *origin, const float corners[4], XpuMask *mask);
