/* Small objects: a frame is also looked at in tiles, which overlap, and what they all find is merged. */
#pragma once

#include "infer/crops.h"

/* With the whole frame, that is a batch of 241 at the most. */
enum { XPU_MAX_TILES = 240 };

/* The columns and rows, from the property "tiles". With none, or 1x1, they are 0. */
gboolean xpu_tiling_parse(const char *text, XpuSize *tiles, GError **error);
/* Tile @index, of @tiles that count along the upright picture. */
GstVideoRectangle xpu_tiling_box(XpuSize tiles, const XpuCanvas *canvas, guint index);

/* One look at the frame, and where its objects end among all the findings. */
typedef struct {
  GstVideoRectangle box;
  double shown_area; /* that the box has in the model's input, in its pixels */
  guint end;
} XpuTileResults;

/* Leaves one of the @findings for each object, best first. The first of the @views is the whole frame. Lines
 * of text are all joined where they overlap, since a tile may part them elsewhere than its neighbour. */
void xpu_tiling_merge(GArray *findings, const XpuTileResults *views, guint n_views, gboolean are_lines);
