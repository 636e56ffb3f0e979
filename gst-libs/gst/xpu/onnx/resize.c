/* Resize and Upsample. Each axis becomes a few gathers with constant weights, so that every coordinate mode
 * is worked out here, in the float arithmetic that ONNX Runtime uses, and none in a kernel. */
#include "onnx/operator.h"

#include <math.h>

typedef enum { NEAREST, LINEAR, CUBIC } Filter;
typedef enum {
  HALF_PIXEL,
  SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ALIGN_CORNERS,
  ASYMMETRIC,
  TF_HALF_PIXEL,
  CROP
} Coordinates;
typedef enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL } Rounding;

typedef struct {
  Filter filter;
  Coordinates coordinates;
  Rounding rounding;
  gboolean antialias, excludes_outside;
  float cubic_coefficient;
} Mode;

typedef struct {
  int axis;
  gint64 from, to;
  float scale;
  float start, end; /* of a crop, from 0 to 1 */
} Axis;

static Mode read_mode(XpuOnnxNode *self)
{
  Mode mode = {.filter =
                   xpu_onnx_node_choice(self, "mode", (const char *[]){"nearest", "linear", "cubic", NULL})};
  mode.coordinates = xpu_onnx_node_choice(
      self, "coordinate_transformation_mode",
      (const char *[]){"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                       "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL});
  mode.rounding = xpu_onnx_node_choice(
      self, "nearest_mode",
      (const char *[]){"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL});
  mode.antialias = xpu_onnx_node_int(self, "antialias", 0) != 0;
  mode.excludes_outside = xpu_onnx_node_int(self, "exclude_outside", 0) != 0;
  mode.cubic_coefficient = xpu_onnx_node_float(self, "cubic_coeff_a", -0.75F);
  if (self->opset < 11)
    mode.coordinates = ASYMMETRIC;
  return mode;
}

static float source_of(const Mode *mode, const Axis *axis, gint64 index)
{
  float x = (float)index, from = (float)axis->from, to = (float)axis->to;
  switch (mode->coordinates) {
  case SYMMETRIC: return from / 2 * (1 - to / (axis->scale * from)) + (x + 0.5F) / axis->scale - 0.5F;
  case PYTORCH_HALF_PIXEL: return to > 1 ? (x + 0.5F) / axis->scale - 0.5F : 0;
  case ALIGN_CORNERS: return to > 1 ? x * (from - 1) / (to - 1) : 0;
  case ASYMMETRIC: return x / axis->scale;
  case TF_HALF_PIXEL: return (x + 0.5F) / axis->scale;
  case CROP:
    return to > 1 ? axis->start * (from - 1) + x * (axis->end - axis->start) * (from - 1) / (to - 1)
                  : 0.5F * (axis->start + axis->end) * (from - 1);
  default: return (x + 0.5F) / axis->scale - 0.5F;
  }
}

static float round_as(Rounding rounding, float x)
{
  switch (rounding) {
  case PREFER_FLOOR: return ceilf(x - 0.5F);
  case PREFER_CEIL: return floorf(x + 0.5F);
  case FLOOR: return floorf(x);
  default: return ceilf(x);
  }
}

static XpuNode *resize_nearest(XpuOnnxNode *self, const Mode *mode, const Axis *axis, XpuNode *x)
{
  Rounding rounding = self->opset >= 11 ? mode->rounding : axis->scale < 1 ? CEIL : FLOOR;
  XpuTensor *indices = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(axis->to));
  if (!indices)
    return NULL;
  for (gint64 i = 0; i < axis->to; i++) {
    gint64 nearest = (gint64)round_as(rounding, source_of(mode, axis, i));
    indices->ints[i] = CLAMP(nearest, 0, axis->from - 1);
  }
  return xpu_build_pick(self->ir, x, indices, axis->axis);
}

/* The unnormalised weight of the element at @index, at the distance @d from the sample. */
static float weight_of(const Mode *mode, const Axis *axis, gint64 index, float d)
{
  float a = mode->cubic_coefficient;
  if (d >= 2 || ((index < 0 || index >= axis->from) && mode->excludes_outside))
    return 0;
  if (mode->filter == LINEAR)
    return fmaxf(1 - d, 0);
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((d - 5) * d + 8) * d * a - 4 * a;
}

/* Fills in [taps, samples]. Antialiasing makes the filter @width times as wide. */
static void list_taps(const Mode *mode, const Axis *axis, float width, XpuTensor *indices, XpuTensor *weights)
{
  gint64 n_taps = indices->shape.dims[0];
  for (gint64 i = 0; i < axis->to; i++) {
    float source = source_of(mode, axis, i), total = 0;
    gint64 first = (gint64)floorf(source) - (n_taps / 2 - 1);
    for (gint64 tap = 0; tap < n_taps; tap++) {
      indices->ints[tap * axis->to + i] = CLAMP(first + tap, 0, axis->from - 1);
      total += weights->floats[tap * axis->to + i] =
          weight_of(mode, axis, first + tap, fabsf((float)(first + tap) - source) / width);
    }
    for (gint64 tap = 0; tap < n_taps && total != 0; tap++)
      weights->floats[tap * axis->to + i] /= total;
  }
}

/* A few taps are summed as maps, which fuse with their neighbours. */
static XpuNode *add_taps(XpuOnnxNode *self, const Axis *axis, XpuNode *x, const XpuTensor *indices,
                         XpuTensor *weights)
{
  XpuIr *ir = self->ir;
  XpuNode *table = xpu_build_constant(ir, weights), *sum = NULL;
  for (gint64 tap = 0; tap < indices->shape.dims[0]; tap++) {
    XpuTensor *picks = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(axis->to));
    if (!picks)
      return NULL;
    xpu_tensor_read_raw(picks, indices->ints + tap * axis->to);
    XpuNode *term = xpu_build_binary(
        ir, XPU_OP_MUL, xpu_build_pick(ir, x, picks, axis->axis),
        xpu_build_along(ir, xpu_build_slice(ir, table, 0, tap, 1, 1), axis->axis, x->shape.rank));
    sum = tap ? xpu_build_binary(ir, XPU_OP_ADD, sum, term) : term;
  }
  return sum;
}

static XpuNode *reduce_taps(XpuIr *ir, const Axis *axis, XpuNode *x, XpuTensor *indices, XpuTensor *weights)
{
  XpuShape shape = x->shape;
  gint64 n_taps = indices->shape.dims[0];
  shape.dims[axis->axis] = axis->to;
  XpuNode *taps = xpu_build_gather(ir, x, xpu_build_flatten(ir, xpu_build_constant(ir, indices)), axis->axis);
  taps = xpu_build_reshape(ir, taps,
                           &XPU_SHAPE(xpu_shape_product(&shape, 0, axis->axis), n_taps, axis->to,
                                      xpu_shape_product(&shape, axis->axis + 1, shape.rank)));
  taps = xpu_build_binary(
      ir, XPU_OP_MUL, taps,
      xpu_build_reshape(ir, xpu_build_constant(ir, weights), &XPU_SHAPE(n_taps, axis->to, 1)));
  return xpu_build_reshape(ir, xpu_build_reduce(ir, XPU_OP_ADD, taps, 1U << 1), &shape);
}

static XpuNode *resize_filtered(XpuOnnxNode *self, const Mode *mode, const Axis *axis, XpuNode *x)
{
  float width = mode->antialias && axis->to ? fmaxf(1 / axis->scale, 1) : 1;
  const XpuShape shape = XPU_SHAPE(2 * (gint64)ceilf(mode->filter == CUBIC ? 2 * width : width), axis->to);
  XpuTensor *indices = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &shape),
            *weights = xpu_onnx_node_new_tensor(self, x->type, &shape);
  if (!indices || !weights)
    return NULL;
  list_taps(mode, axis, width, indices, weights);
  return shape.dims[0] <= 4 ? add_taps(self, axis, x, indices, weights)
                            : reduce_taps(self->ir, axis, x, indices, weights);
}

/* What a crop takes from outside the input has one given value. */
static XpuNode *extrapolate(XpuOnnxNode *self, const Mode *mode, const Axis *axis, XpuNode *y)
{
  XpuIr *ir = self->ir;
  if (!y || axis->scale == 1)
    return y;
  XpuTensor *outside = xpu_onnx_node_new_tensor(self, XPU_TYPE_BOOL, &XPU_SHAPE(axis->to));
  for (gint64 i = 0; outside && i < axis->to; i++)
    outside->ints[i] = source_of(mode, axis, i) < 0 || source_of(mode, axis, i) > (float)(axis->from - 1);
  return xpu_build_select(ir, xpu_build_along(ir, xpu_build_constant(ir, outside), axis->axis, y->shape.rank),
                          xpu_build_scalar(ir, y->type, xpu_onnx_node_float(self, "extrapolation_value", 0)),
                          y);
}

/* With a policy, the sizes are limits, and all the axes take the same scale. */
static gboolean keep_aspect_ratio(XpuOnnxNode *self, Axis *axes, int n_axes)
{
  enum { STRETCH, NOT_LARGER, NOT_SMALLER };
  int policy = xpu_onnx_node_choice(self, "keep_aspect_ratio_policy",
                                    (const char *[]){"stretch", "not_larger", "not_smaller", NULL});
  for (int i = 0; policy != STRETCH && i < n_axes; i++)
    for (int j = 0; j < n_axes; j++)
      axes[i].scale = (policy == NOT_LARGER ? fminf : fmaxf)(axes[i].scale, axes[j].scale);
  return policy != STRETCH;
}

static void read_crop(XpuOnnxNode *self, Axis *axes, int n_axes)
{
  const XpuTensor *crop = xpu_onnx_node_constant(self, 1);
  if (!crop || crop->count != 2 * (gint64)n_axes)
    xpu_onnx_node_invalid(self, "needs a start and an end for each of %d axes", n_axes);
  for (int i = 0; crop && i < n_axes && !xpu_onnx_node_failed(self); i++) {
    axes[i].start = (float)xpu_tensor_get(crop, i);
    axes[i].end = (float)xpu_tensor_get(crop, n_axes + i);
    if (!(fabsf(axes[i].start) + fabsf(axes[i].end) < (float)G_MAXINT16))
      xpu_onnx_node_invalid(self, "has an impossible crop for axis %d", axes[i].axis);
  }
}

/* Returns how many there are. */
static int read_axes(XpuOnnxNode *self, const Mode *mode, Axis *axes)
{
  const XpuShape *shape = &self->inputs[0]->shape;
  XpuInts named = xpu_onnx_node_ints(self, "axes", -1), sizes = xpu_onnx_node_ints(self, NULL, 3);
  const XpuTensor *scales =
      sizes.length ? NULL : xpu_onnx_node_list(self, "scales", self->opset < 11 ? 1 : 2);
  int n_axes = named.present ? named.length : shape->rank;
  xpu_onnx_node_axes_mask(self, &named, shape->rank);
  if ((scales ? scales->count : sizes.length) != n_axes)
    xpu_onnx_node_invalid(self, "needs a scale or a size for each of %d axes", n_axes);
  if (xpu_onnx_node_failed(self))
    return 0;
  for (int i = 0; i < n_axes; i++) {
    axes[i].axis = xpu_onnx_node_axis(self, named.present ? named.at[i] : i, shape->rank);
    axes[i].from = shape->dims[axes[i].axis];
    axes[i].scale = scales ? (float)xpu_tensor_get(scales, i) : (float)sizes.at[i] / (float)axes[i].from;
  }
  gboolean keeps_ratio = !scales && keep_aspect_ratio(self, axes, n_axes);
  for (int i = 0; i < n_axes; i++) {
    float length = axes[i].scale * (float)axes[i].from;
    if (axes[i].scale > 0 && axes[i].from > 0 && length < (float)XPU_MAX_ELEMENTS)
      axes[i].to = scales ? (gint64)length : keeps_ratio ? (gint64)roundf(length) : sizes.at[i];
    else
      xpu_onnx_node_invalid(self, "has an impossible scale or size for axis %d", axes[i].axis);
  }
  if (mode->coordinates == CROP)
    read_crop(self, axes, n_axes);
  return xpu_onnx_node_failed(self) ? 0 : n_axes;
}

XpuNode *xpu_lower_resize(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  Mode mode = read_mode(self);
  Axis axes[XPU_MAX_RANK] = {0};
  int n_axes = read_axes(self, &mode, axes);
  if (mode.filter != NEAREST && !xpu_type_is_float(x->type))
    return xpu_onnx_node_refuse(self, "an integer input to interpolate");
  for (int i = 0; x && i < n_axes; i++)
    if (axes[i].scale != 1)
      x = (mode.filter == NEAREST ? resize_nearest : resize_filtered)(self, &mode, &axes[i], x);
  for (int i = 0; mode.coordinates == CROP && i < n_axes; i++)
    x = extrapolate(self, &mode, &axes[i], x);
  return x;
}
