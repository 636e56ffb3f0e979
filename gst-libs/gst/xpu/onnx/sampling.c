/* Operators that read a picture between its pixels. Each works out offsets and weights, and gathers. */
#include "onnx/geometry.h"

typedef enum { LINEAR, NEAREST, CUBIC } Filter;
typedef enum { ZEROS, BORDER, REFLECTION } Outside;

typedef struct {
  Filter filter;
  Outside outside;
  gboolean aligned; /* a reflection is about the centres of the outer pixels, and not about their edges */
} Mode;

/* The pixels along one axis that each sample reads. All are of the samples' shape, [N, ..., 1]. */
typedef struct {
  int count;
  XpuNode *index[4], *weight[4];
} Taps;

static XpuNode *number(XpuIr *ir, double value)
{
  return xpu_build_scalar(ir, XPU_TYPE_FLOAT32, value);
}

static XpuNode *as_float(XpuIr *ir, XpuNode *x)
{
  return xpu_build_cast(ir, x, XPU_TYPE_FLOAT32);
}

static XpuNode *reflect(XpuIr *ir, XpuNode *at, double size, gboolean aligned)
{
  double edge = aligned ? 0 : 0.5, period = 2 * (aligned ? size - 1 : size);
  if (period <= 0)
    return at;
  XpuNode *phase = xpu_build_with_number(
      ir, XPU_OP_REMAINDER, xpu_build_unary(ir, XPU_OP_ABS, xpu_build_with_number(ir, XPU_OP_ADD, at, edge)),
      period);
  phase =
      xpu_build_binary(ir, XPU_OP_MIN, phase, xpu_build_binary(ir, XPU_OP_SUB, number(ir, period), phase));
  return xpu_build_with_number(ir, XPU_OP_SUB, phase, edge);
}

/* Of the pixel @step after the one that a sample is @part of a pixel beyond. */
static XpuNode *weight_of(XpuIr *ir, Filter filter, int step, XpuNode *part)
{
  static const double near[] = {1.25, -2.25, 0, 1}, far[] = {-0.75, 3.75, -6, 3};
  if (filter != CUBIC)
    return filter == NEAREST ? number(ir, 1)
           : step            ? part
                             : xpu_build_binary(ir, XPU_OP_SUB, number(ir, 1), part);
  const double *terms = step == 0 || step == 1 ? near : far;
  XpuNode *distance = xpu_build_unary(ir, XPU_OP_ABS, xpu_build_with_number(ir, XPU_OP_SUB, part, step)),
          *weight = number(ir, terms[0]);
  for (int i = 1; i < 4; i++)
    weight =
        xpu_build_with_number(ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MUL, weight, distance), terms[i]);
  return weight;
}

/* @at is in pixels. */
static Taps find_taps(XpuIr *ir, const Mode *mode, XpuNode *at, gint64 size)
{
  static const int counts[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = 4};
  XpuNode *base = xpu_build_unary(ir, mode->filter == NEAREST ? XPU_OP_ROUND : XPU_OP_FLOOR, at),
          *part = xpu_build_binary(ir, XPU_OP_SUB, at, base);
  Taps taps = {counts[mode->filter]};
  for (int i = 0; i < taps.count; i++) {
    int step = i - (mode->filter == CUBIC);
    XpuNode *index = xpu_build_with_number(ir, XPU_OP_ADD, base, step);
    XpuNode *inside = xpu_build_clamp(
        ir, mode->outside == REFLECTION ? reflect(ir, index, (double)size, mode->aligned) : index, 0,
        (double)(size - 1));
    taps.index[i] = xpu_build_cast(ir, inside, XPU_TYPE_INT64);
    taps.weight[i] = weight_of(ir, mode->filter, step, part);
    if (mode->outside == ZEROS)
      taps.weight[i] = xpu_build_select(ir, xpu_build_binary(ir, XPU_OP_EQUAL, index, inside), taps.weight[i],
                                        number(ir, 0));
  }
  return taps;
}

/* Samples @x [N, C, ...] in the pictures that @image numbers, with @taps for each spatial axis. The weighted
 * pixels are combined by @op. The result has the samples' shape, with the channels last. */
static XpuNode *sample(XpuIr *ir, XpuNode *x, XpuNode *image, const Taps *taps, XpuOp op)
{
  if (!x)
    return NULL;
  XpuShape choices = {.rank = x->shape.rank - 2};
  XpuNode *pixels = xpu_build_to_rows(ir, x, 1), *total = NULL;
  gint64 choice[XPU_MAX_RANK] = {0};
  for (int i = 0; i < choices.rank; i++)
    choices.dims[i] = taps[i].count;
  do {
    XpuNode *offset = image, *weight = NULL;
    for (int i = 0; i < choices.rank; i++) {
      offset = xpu_build_multiply_add(ir, offset, (double)x->shape.dims[2 + i], taps[i].index[choice[i]]);
      weight =
          i ? xpu_build_binary(ir, XPU_OP_MUL, weight, taps[i].weight[choice[i]]) : taps[i].weight[choice[i]];
    }
    if (ir->error)
      return NULL;
    XpuShape shape = offset->shape;
    shape.dims[shape.rank - 1] = x->shape.dims[1];
    XpuNode *term =
        xpu_build_reshape(ir, xpu_build_gather(ir, pixels, xpu_build_flatten(ir, offset), 0), &shape);
    term = xpu_build_binary(ir, XPU_OP_MUL, term, xpu_build_cast(ir, weight, x->type));
    total = total ? xpu_build_binary(ir, op, total, term) : term;
  } while (xpu_shape_next(&choices, choice));
  return total;
}

static XpuNode *channels_first(XpuIr *ir, XpuNode *x)
{
  return x ? xpu_build_transpose(ir, x, (int[XPU_MAX_RANK]){0, x->shape.rank - 1, 1, 2, 3}) : NULL;
}

XpuNode *xpu_lower_grid_sample(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0], *grid = as_float(ir, self->inputs[1]);
  int n_axes = x->shape.rank - 2;
  if (n_axes < 1 || n_axes > XPU_SPATIAL_AXES)
    return xpu_onnx_node_refuse(self, "an input of %d dimensions", x->shape.rank);
  if (grid->shape.rank != x->shape.rank || grid->shape.dims[0] != x->shape.dims[0] ||
      grid->shape.dims[n_axes + 1] != n_axes)
    return xpu_onnx_node_invalid(self, "has a grid %s that does not fit its input",
                                 xpu_shape_text(&grid->shape).text);
  Mode mode = {
      xpu_onnx_node_choice(self, "mode",
                           (const char *[]){"linear", "nearest", "cubic", "bilinear", "", "bicubic", NULL}) %
          3,
      xpu_onnx_node_choice(self, "padding_mode", (const char *[]){"zeros", "border", "reflection", NULL}),
      xpu_onnx_node_int(self, "align_corners", 0) != 0};
  Taps taps[XPU_SPATIAL_AXES] = {0};
  for (int i = 0; i < n_axes; i++) {
    gint64 size = x->shape.dims[2 + i];
    XpuNode *at =
        xpu_build_with_number(ir, XPU_OP_ADD, xpu_build_slice(ir, grid, n_axes + 1, n_axes - 1 - i, 1, 1), 1);
    taps[i] = find_taps(ir, &mode,
                        xpu_build_multiply_add(ir, at, (double)(size - mode.aligned) / 2,
                                               number(ir, mode.aligned ? 0 : -0.5)),
                        size);
  }
  return channels_first(ir, sample(ir, x, xpu_build_positions(ir, &grid->shape, 0), taps, XPU_OP_ADD));
}

/* Spelled in maps, since a product would round the coordinates to fp16. */
XpuNode *xpu_lower_affine_grid(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *theta = self->inputs[0];
  XpuShape size = xpu_onnx_node_shape(self, 1), grid = size, column = {size.rank, {size.dims[0], 1, 1, 1, 1}};
  int n_axes = size.rank - 2;
  gboolean aligned = xpu_onnx_node_int(self, "align_corners", 0) != 0;
  if (n_axes < 2 || n_axes > XPU_SPATIAL_AXES ||
      !xpu_shape_equal(&theta->shape, &XPU_SHAPE(size.dims[0], n_axes, n_axes + 1)))
    return xpu_onnx_node_invalid(self, "has a theta %s that does not fit the size %s",
                                 xpu_shape_text(&theta->shape).text, xpu_shape_text(&size).text);
  memcpy(grid.dims + 1, size.dims + 2, n_axes * sizeof(gint64));
  column.dims[n_axes + 1] = n_axes;
  XpuNode *sum = xpu_build_reshape(ir, xpu_build_slice(ir, theta, 2, n_axes, 1, 1), &column);
  for (int i = 0; i < n_axes; i++) {
    double step = 2 / MAX((double)grid.dims[n_axes - i] - aligned, 1);
    XpuNode *at = xpu_build_multiply_add(
        ir, xpu_build_cast(ir, xpu_build_positions(ir, &grid, n_axes - i), theta->type), step,
        xpu_build_scalar(ir, theta->type, aligned ? -1 : step / 2 - 1));
    sum = xpu_build_binary(
        ir, XPU_OP_ADD, sum,
        xpu_build_binary(ir, XPU_OP_MUL, at,
                         xpu_build_reshape(ir, xpu_build_slice(ir, theta, 2, i, 1, 1), &column)));
  }
  return sum;
}

/* Along axis @i of the picture, for samples of the @shape [regions, height, width, ratio, ratio, 1]. */
static Taps region_taps(XpuOnnxNode *self, const XpuShape *shape, int i)
{
  XpuIr *ir = self->ir;
  gboolean shifts =
      self->opset >= 16 && !xpu_onnx_node_choice(self, "coordinate_transformation_mode",
                                                 (const char *[]){"half_pixel", "output_half_pixel", NULL});
  gint64 size = self->inputs[0]->shape.dims[2 + i];
  XpuNode *regions =
      xpu_build_multiply_add(ir, as_float(ir, self->inputs[1]), xpu_onnx_node_float(self, "spatial_scale", 1),
                             number(ir, shifts ? -0.5 : 0));
  XpuNode *start = xpu_build_along(ir, xpu_build_slice(ir, regions, 1, 1 - i, 1, 1), 0, shape->rank);
  XpuNode *span = xpu_build_binary(
      ir, XPU_OP_SUB, xpu_build_along(ir, xpu_build_slice(ir, regions, 1, 3 - i, 1, 1), 0, shape->rank),
      start);
  XpuNode *bin =
      xpu_build_with_number(ir, XPU_OP_DIV, shifts ? span : xpu_build_with_number(ir, XPU_OP_MAX, span, 1),
                            (double)shape->dims[1 + i]);
  XpuNode *bins = xpu_build_multiply_add(
      ir, xpu_build_with_number(ir, XPU_OP_ADD, as_float(ir, xpu_build_positions(ir, shape, 3 + i)), 0.5),
      1 / (double)shape->dims[3 + i], as_float(ir, xpu_build_positions(ir, shape, 1 + i)));
  XpuNode *at = xpu_build_binary(ir, XPU_OP_ADD, start, xpu_build_binary(ir, XPU_OP_MUL, bins, bin));
  XpuNode *counts = xpu_build_binary(ir, XPU_OP_EQUAL, at, xpu_build_clamp(ir, at, -1, (double)size));
  Taps taps = find_taps(ir, &(Mode){LINEAR, BORDER}, xpu_build_clamp(ir, at, 0, (double)(size - 1)), size);
  for (int j = 0; j < taps.count; j++)
    taps.weight[j] = xpu_build_select(ir, counts, taps.weight[j], number(ir, 0));
  return taps;
}

XpuNode *xpu_lower_roi_align(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  gint64 ratio = xpu_onnx_node_int(self, "sampling_ratio", 0),
         regions = xpu_shape_count(&self->inputs[2]->shape);
  gboolean takes_max = xpu_onnx_node_choice(self, "mode", (const char *[]){"avg", "max", NULL});
  XpuShape shape = XPU_SHAPE(regions, xpu_onnx_node_int(self, "output_height", 1),
                             xpu_onnx_node_int(self, "output_width", 1), ratio, ratio, 1);
  if (ratio < 1)
    return xpu_onnx_node_refuse(self, "no fixed sampling_ratio");
  if (x->shape.rank != 4 || !xpu_shape_equal(&self->inputs[1]->shape, &XPU_SHAPE(regions, 4)) ||
      !xpu_shape_is_valid(&shape))
    return xpu_onnx_node_invalid(
        self, "needs a picture, regions of four numbers, an index for each, and a valid output size");
  Taps taps[XPU_SPATIAL_AXES] = {region_taps(self, &shape, 0), region_taps(self, &shape, 1)};
  XpuNode *image = xpu_build_cast(ir, self->inputs[2], XPU_TYPE_INT64);
  image = xpu_build_along(ir, xpu_build_clamp(ir, image, 0, (double)x->shape.dims[0] - 1), 0, shape.rank);
  XpuNode *y = sample(ir, x, image, taps, takes_max ? XPU_OP_MAX : XPU_OP_ADD);
  y = takes_max ? xpu_build_reduce(ir, XPU_OP_MAX, y, 3U << 3) : xpu_build_mean(ir, y, 3U << 3);
  return channels_first(
      ir, xpu_build_reshape(ir, y, &XPU_SHAPE(regions, shape.dims[1], shape.dims[2], x->shape.dims[1])));
}

/* Samples each tap as channels of its own, for a pointwise convolution. */
XpuNode *xpu_lower_deform_conv(XpuOnnxNode *self)
{
  enum { X, WEIGHTS, SHIFTS, BIAS, MASK };
  XpuIr *ir = self->ir;
  XpuNode **in = self->inputs;
  const gint64 *dims = in[X]->shape.dims, *given = in[WEIGHTS]->shape.dims,
               groups = xpu_onnx_node_int(self, "offset_group", 1);
  XpuGeometry geometry;
  if (in[X]->shape.rank != 4 || in[WEIGHTS]->shape.rank != 4 || groups < 1 || groups > dims[1])
    return xpu_onnx_node_invalid(
        self, "needs a picture and weights of 4 dimensions, and a channel for each offset group");
  if (!xpu_geometry_read(self, &in[X]->shape, given + 2, &geometry))
    return NULL;
  const gint64 *output = geometry.output + XPU_HEIGHT, n_taps = given[2] * given[3];
  const XpuShape shape = XPU_SHAPE(dims[0] * groups, n_taps, output[0] * output[1], 1);
  XpuNode *shifts =
      xpu_build_reshape(ir, as_float(ir, in[SHIFTS]), &XPU_SHAPE(shape.dims[0], n_taps, 2, shape.dims[2]));
  Taps taps[XPU_SPATIAL_AXES] = {0};
  for (int i = 0; i < 2; i++) {
    XpuNode *at = xpu_build_binary(ir, XPU_OP_ADD,
                                   xpu_build_slice(ir, xpu_build_swap_axes(ir, shifts, 1, 2), 1, i, 1, 1),
                                   as_float(ir, xpu_geometry_sources(ir, &geometry, XPU_HEIGHT + i)));
    taps[i] = find_taps(ir, &(Mode){LINEAR, ZEROS}, xpu_build_reshape(ir, at, &shape), dims[2 + i]);
  }
  XpuNode *y =
      sample(ir, xpu_build_reshape(ir, in[X], &XPU_SHAPE(shape.dims[0], dims[1] / groups, dims[2], dims[3])),
             xpu_build_positions(ir, &shape, 0), taps, XPU_OP_ADD);
  if (in[MASK])
    y = xpu_build_binary(ir, XPU_OP_MUL, y, xpu_build_reshape(ir, in[MASK], &shape));
  y = xpu_build_conv(
      ir,
      xpu_build_reshape(ir, channels_first(ir, y),
                        &XPU_SHAPE(dims[0], dims[1] * n_taps, output[0], output[1])),
      xpu_build_reshape(ir, in[WEIGHTS], &XPU_SHAPE(given[0], given[1] * n_taps, 1, 1)),
      &(XpuWindow){.stride = {1, 1}, .dilation = {1, 1}, .groups = xpu_onnx_node_int(self, "group", 1)},
      output);
  return in[BIAS] ? xpu_build_binary(ir, XPU_OP_ADD, y, xpu_onnx_node_per_channel(self, in[BIAS], y)) : y;
}
