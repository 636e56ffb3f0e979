#include "decoders/maps.h"

#include "base/numbers.h"

gboolean xpu_map_find_size(const XpuNetworkOutput *output, XpuSize *size)
{
  const XpuShape *shape = &output->shape;
  if (!xpu_type_is_float(output->type) || output->shape_output || shape->rank < 3 || shape->rank > 4)
    return FALSE;
  int rows = shape->rank == 4 && shape->dims[1] == 1 ? 2 : 1;
  *size = (XpuSize){(int)shape->dims[rows + 1], (int)shape->dims[rows]};
  return MIN(size->width, size->height) > 1 && (gint64)size->width * size->height == xpu_shape_count(shape);
}

gboolean xpu_map_has_shape_of_input(const XpuModelView *model, XpuSize size)
{
  return ABS(size.height * model->width - size.width * model->height) <= MAX(model->width, model->height);
}

XpuMapSampling xpu_map_sampling(const XpuResultOrigin *origin, const float corners[4], XpuSize map,
                                const GstVideoRectangle *box)
{
  const GstVideoRectangle *whole = &origin->box;
  XpuAffine box_to_whole =
      xpu_affine_rectangle((double)(box->x - whole->x) / whole->w, (double)(box->y - whole->y) / whole->h,
                           (double)box->w / whole->w, (double)box->h / whole->h);
  XpuAffine map_to_input =
      xpu_affine_rectangle(corners[0], corners[1], (double)(corners[2] - corners[0]) / map.width,
                           (double)(corners[3] - corners[1]) / map.height);
  XpuAffine input_to_map = xpu_affine_invert(&map_to_input);
  XpuAffine box_to_input = xpu_affine_join(&box_to_whole, &origin->placement);
  XpuAffine box_to_map = xpu_affine_join(&box_to_input, &input_to_map);
  /* The bounds of a thin crop that is turned would take a grid many times as large as the map. */
  double most = map.width + map.height;
  XpuSize size = {(int)CLAMP(round(hypot(box_to_map.xx, box_to_map.yx)), 1, most),
                  (int)CLAMP(round(hypot(box_to_map.xy, box_to_map.yy)), 1, most)};
  XpuAffine grid_to_box = {.xx = 1.0 / size.width, .yy = 1.0 / size.height};
  return (XpuMapSampling){.size = size, .map = map, .to_map = xpu_affine_join(&grid_to_box, &box_to_map)};
}

/* What the model did not see is region 0. */
static void resample_mask(const XpuResultOrigin *origin, const float corners[4], XpuMask *mask)
{
  XpuMapSampling sampling =
      xpu_map_sampling(origin, corners, (XpuSize){(int)mask->width, (int)mask->height}, &mask->box);
  gint64 stride = xpu_round_up(sampling.size.width, 4), upright_stride = xpu_round_up(mask->width, 4);
  g_autofree guint8 *upright = mask->pixels;
  mask->width = sampling.size.width;
  mask->height = sampling.size.height;
  mask->pixels = g_malloc0(stride * mask->height);
  for (guint y = 0; y < mask->height; y++)
    for (guint x = 0; x < mask->width; x++) {
      gint64 cell = xpu_map_sample(&sampling, x, y, upright_stride);
      mask->pixels[y * stride + x] = cell < 0 ? 0 : upright[cell];
    }
}

void xpu_result_origin_mask(const XpuResultOrigin *origin, const float corners[4], XpuMask *mask)
{
  if (!xpu_placement_follows_axes(&origin->placement)) {
    resample_mask(origin, corners, mask);
    return;
  }
  XpuAffine back = xpu_affine_invert(&origin->placement);
  XpuOrientation orientation = xpu_orientation_of(&back);
  if (orientation == XPU_UPRIGHT)
    return;
  XpuSize size = xpu_orientation_turn_size(orientation, (int)mask->width, (int)mask->height);
  XpuAffine turn = xpu_orientation_to_upright(orientation, size.width - 1, size.height - 1);
  gint64 stride = xpu_round_up(size.width, 4), upright_stride = xpu_round_up(mask->width, 4);
  gint64 first = (gint64)turn.y0 * upright_stride + (gint64)turn.x0;
  gint64 across = (gint64)turn.yx * upright_stride + (gint64)turn.xx;
  gint64 down = (gint64)turn.yy * upright_stride + (gint64)turn.xy;
  g_autofree guint8 *upright = mask->pixels;
  mask->pixels = g_malloc0(stride * size.height);
  mask->width = size.width;
  mask->height = size.height;
  for (int y = 0; y < size.height; y++)
    for (int x = 0; x < size.width; x++)
      mask->pixels[y * stride + x] = upright[first + y * down + x * across];
}
