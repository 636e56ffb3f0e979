#include "infer/tiling.h"

#include "base/error.h"

#include <math.h>

/* The part of a tile that its neighbour has too. An object smaller than that is whole in some tile. */
static const double OVERLAP = 0.2;

gboolean xpu_tiling_parse(const char *text, XpuSize *tiles, GError **error)
{
  gint64 columns = 1, rows = 1;
  if (text && *text && !xpu_size_parse(text, &columns, &rows))
    return xpu_fail(error, XPU_ERROR_INVALID, "tiles is \"%s\", but must be COLUMNSxROWS, as in 4x3", text);
  if (MAX(columns, rows) > XPU_MAX_TILES || columns * rows > XPU_MAX_TILES)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "tiles=%s is more than the limit of %d tiles. It counts columns and rows, and not pixels.", text,
        XPU_MAX_TILES);
  *tiles = columns * rows > 1 ? (XpuSize){(int)columns, (int)rows} : (XpuSize){0};
  return TRUE;
}

static void divide(int whole, int count, int index, int *start, int *length)
{
  *length = (int)ceil(whole / (count - (count - 1) * OVERLAP));
  *start = count > 1 ? (int)round((double)(whole - *length) * index / (count - 1)) : 0;
}

GstVideoRectangle xpu_tiling_box(XpuSize tiles, const XpuCanvas *canvas, guint index)
{
  XpuSize stored = xpu_orientation_turn_size(canvas->orientation, tiles.width, tiles.height);
  GstVideoRectangle box;
  divide(canvas->width, stored.width, (int)index % stored.width, &box.x, &box.w);
  divide(canvas->height, stored.height, (int)index / stored.width, &box.y, &box.h);
  return box;
}
