#include "model/placement.h"

#include <math.h>

/* Letterboxes take whole pixels, as the OpenCV code that models are trained with gives. */
XpuPlacement xpu_placement_fit(XpuResize resize, const XpuShape *input, double aspect)
{
  XpuPictureAxes axes;
  xpu_picture_axes(input, &axes);
  double room_x = (double)input->dims[axes.width], room_y = (double)input->dims[axes.height];
  double width = room_x, height = room_y;
  gboolean is_wider = aspect > room_x / room_y, fills_height = is_wider == (resize == XPU_RESIZE_CROP);
  if (resize != XPU_RESIZE_STRETCH && fills_height)
    width = MAX(round(height * aspect), 1);
  else if (resize != XPU_RESIZE_STRETCH)
    height = MAX(round(width / aspect), 1);
  if (resize == XPU_RESIZE_LETTERBOX_TOP_LEFT)
    return xpu_affine_rectangle(0, 0, width, height);
  return xpu_affine_rectangle(trunc((room_x - width) / 2), trunc((room_y - height) / 2), width, height);
}

XpuAffine xpu_placement_to_pixels(const XpuPlacement *placement, double width, double height)
{
  XpuAffine to_unit = xpu_affine_invert(placement), to_pixels = xpu_affine_rectangle(0, 0, width, height);
  return xpu_affine_join(&to_unit, &to_pixels);
}

gboolean xpu_placement_follows_axes(const XpuPlacement *placement)
{
  return (placement->xy == 0 && placement->yx == 0) || (placement->xx == 0 && placement->yy == 0);
}

void xpu_placement_picture(const XpuPlacement *placement, gint64 width, gint64 height, float corners[4])
{
  double box[] = {0, 0, 1, 1};
  xpu_affine_bound(placement, box);
  for (int i = 0; i < 4; i++)
    corners[i] = (float)CLAMP(box[i], 0, (double)(i % 2 ? height : width));
}
