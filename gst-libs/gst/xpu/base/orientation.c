#include "base/orientation.h"

#include <math.h>

/* A name says what a player does: it mirrors left and right, and then turns clockwise. */
static const char *const NAMES[XPU_N_ORIENTATIONS] = {
    [XPU_UPRIGHT] = "rotate-0",
    [XPU_SIDEWAYS | XPU_REVERSES_Y] = "rotate-90",
    [XPU_REVERSES_X | XPU_REVERSES_Y] = "rotate-180",
    [XPU_SIDEWAYS | XPU_REVERSES_X] = "rotate-270",
    [XPU_REVERSES_X] = "flip-rotate-0",
    [XPU_SIDEWAYS | XPU_REVERSES_X | XPU_REVERSES_Y] = "flip-rotate-90",
    [XPU_REVERSES_Y] = "flip-rotate-180",
    [XPU_SIDEWAYS] = "flip-rotate-270",
};

const char *xpu_orientation_name(XpuOrientation orientation)
{
  return NAMES[orientation];
}

gboolean xpu_orientation_parse(const char *name, XpuOrientation *orientation)
{
  for (XpuOrientation i = 0; i < XPU_N_ORIENTATIONS; i++)
    if (g_str_equal(name, NAMES[i])) {
      *orientation = i;
      return TRUE;
    }
  return FALSE;
}

XpuAffine xpu_orientation_to_stored(XpuOrientation orientation, double width, double height)
{
  XpuAffine swap = orientation & XPU_SIDEWAYS ? (XpuAffine){.xy = 1, .yx = 1} : (XpuAffine){.xx = 1, .yy = 1};
  gboolean x = (orientation & XPU_REVERSES_X) != 0, y = (orientation & XPU_REVERSES_Y) != 0;
  XpuAffine reverse = xpu_affine_rectangle(x ? width : 0, y ? height : 0, x ? -1 : 1, y ? -1 : 1);
  return xpu_affine_join(&swap, &reverse);
}

XpuAffine xpu_orientation_to_upright(XpuOrientation orientation, double width, double height)
{
  XpuAffine to_stored = xpu_orientation_to_stored(orientation, width, height);
  return xpu_affine_invert(&to_stored);
}

XpuOrientation xpu_orientation_of(const XpuAffine *to_stored)
{
  const XpuAffine *a = to_stored;
  gboolean is_sideways = fabs(a->xy * a->yx) > fabs(a->xx * a->yy);
  double across = is_sideways ? a->xy : a->xx, down = is_sideways ? a->yx : a->yy;
  return (is_sideways ? XPU_SIDEWAYS : 0) | (across < 0 ? XPU_REVERSES_X : 0) |
         (down < 0 ? XPU_REVERSES_Y : 0);
}
