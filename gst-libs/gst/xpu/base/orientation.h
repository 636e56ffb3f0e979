/* The eight ways in which a picture can be stored, other than or as it is shown. */
#pragma once

#include "base/affine.h"

#include <glib.h>

/* Bits that lead from a place in the upright picture to its place in the stored frame: first x and y change
 * places, and then each counts from the frame's far side. */
typedef enum {
  XPU_UPRIGHT = 0,
  XPU_REVERSES_X = 1,
  XPU_REVERSES_Y = 2,
  XPU_SIDEWAYS = 4,
  XPU_N_ORIENTATIONS = 8
} XpuOrientationBits;
typedef guint XpuOrientation;

/* These two use the values of the tag image-orientation, such as "rotate-90". */
const char *xpu_orientation_name(XpuOrientation orientation);
gboolean xpu_orientation_parse(const char *name, XpuOrientation *orientation);

/* From the upright picture to the stored frame, which has this size. */
XpuAffine xpu_orientation_to_stored(XpuOrientation orientation, double width, double height);
/* The way back. */
XpuAffine xpu_orientation_to_upright(XpuOrientation orientation, double width, double height);
/* The one that is nearest to a map from an upright picture to a stored frame, of any scale. */
XpuOrientation xpu_orientation_of(const XpuAffine *to_stored);

typedef struct {
  int width, height;
} XpuSize;

/* The upright size for a stored one, and the other way round. */
static inline XpuSize xpu_orientation_turn_size(XpuOrientation orientation, int width, int height)
{
  return orientation & XPU_SIDEWAYS ? (XpuSize){height, width} : (XpuSize){width, height};
}
