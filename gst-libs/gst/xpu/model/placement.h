/* Where a picture, which is a frame or a part of one, lies in a model's input. */
#pragma once

#include "base/affine.h"
#include "model/network.h"
#include "model/preprocessing.h"

/* From the unit square, which stands for the picture at any resolution, to the input's pixels. The picture
 * may overhang the input, or leave bars round it. */
typedef XpuAffine XpuPlacement;

/* Upright, as @resize says, for a picture whose width over its height is @aspect. */
XpuPlacement xpu_placement_fit(XpuResize resize, const XpuShape *input, double aspect);
/* From the input's pixels back to those of a picture of this size. */
XpuAffine xpu_placement_to_pixels(const XpuPlacement *placement, double width, double height);
/* Whether the picture's sides are parallel to the input's. */
gboolean xpu_placement_follows_axes(const XpuPlacement *placement);
/* The part of an input of this size that the picture covers, as left, top, right and bottom. */
void xpu_placement_picture(const XpuPlacement *placement, gint64 width, gint64 height, float corners[4]);
