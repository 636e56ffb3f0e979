/* The patches of a map whose cells touch, and the smallest rectangle round each. */
#pragma once

#include <glib.h>

typedef struct {
  double centre[2];
  double width, height;
  double angle; /* of the width, clockwise */
  double mean;  /* of its cells */
} XpuBlob;

/* Of XpuBlob. The map has a byte for each cell, which is 0 between the blobs. Cells that share a corner
 * touch. Only those from @corners' left and top up to its right and bottom count. A cell's size is @pitch. */
GArray *xpu_blobs_find(const guint8 *map, gint64 stride, const int corners[4], const double pitch[2]);
