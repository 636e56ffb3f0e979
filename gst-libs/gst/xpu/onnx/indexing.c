/* Operators that read or write at listed places. Each works out row-major offsets, and gathers or scatters.
 */
#include "onnx/counted.h"

static void check_indices(XpuOnnxNode *self, XpuNode *indices, gint64 size)
{
  g_autoptr(XpuTensor) known = xpu_counted_axes(&self->counts[1]) ? NULL : xpu_fold(self->ir, indices, NULL);
  if (!known || !xpu_fold_spend(self->ir, 0, known->count))
    return;
  for (gint64 i = 0; i < known->count && !xpu_onnx_node_failed(self); i++)
    if (known->ints[i] < -size || known->ints[i] >= size)
      xpu_onnx_node_invalid(self, "names element %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT, known->ints[i],
                            size);
}

/* One that is out of range stays so, but not so far that an offset made from it could overflow. */
static XpuNode *limit_indices(XpuIr *ir, XpuNode *indices, double size)
{
  return xpu_build_clamp(ir, xpu_build_cast(ir, indices, XPU_TYPE_INT64), -2 * size - 1, size);
}

XpuNode *xpu_onnx_node_from_start(XpuOnnxNode *self, XpuNode *indices, int axis)
{
  XpuIr *ir = self->ir;
  if (!indices || xpu_type_is_float(indices->type))
    return xpu_onnx_node_invalid(self, "needs integer indices");
  check_indices(self, indices, self->inputs[0]->shape.dims[axis]);
  indices = limit_indices(ir, indices, (double)self->inputs[0]->shape.dims[axis]);
  return xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_LESS, indices, 0),
                          xpu_build_binary(ir, XPU_OP_ADD, indices, xpu_onnx_node_length(self, 0, axis)),
                          indices);
}

static XpuNode *refuse_indices(XpuOnnxNode *self)
{
  return xpu_onnx_node_invalid(self, "has indices %s that do not fit its input %s",
                               xpu_shape_text(&self->inputs[1]->shape).text,
                               xpu_shape_text(&self->inputs[0]->shape).text);
}

/* For indices that each replace one coordinate of their own position. */
static XpuNode *element_offsets(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  const XpuShape *data = &self->inputs[0]->shape, *shape = &self->inputs[1]->shape;
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), data->rank);
  gboolean fits = shape->rank == data->rank;
  for (int i = 0; i < shape->rank; i++)
    fits &= i == axis || shape->dims[i] <= data->dims[i];
  if (!fits || xpu_onnx_node_failed(self))
    return refuse_indices(self);
  XpuNode *offsets = xpu_build_integer(ir, 0);
  for (int i = 0; i < shape->rank; i++)
    offsets = xpu_build_multiply_add(ir, offsets, (double)data->dims[i],
                                     i == axis ? xpu_onnx_node_from_start(self, self->inputs[1], axis)
                                               : xpu_build_positions(ir, shape, i));
  return offsets;
}

/* For indices whose last axis lists coordinates. Sets the data as @rows, and the @shape of those that are
 * named. */
static XpuNode *row_offsets(XpuOnnxNode *self, XpuNode **rows, XpuShape *shape)
{
  XpuIr *ir = self->ir;
  XpuNode *indices = self->inputs[1];
  const XpuShape *data = &self->inputs[0]->shape;
  int last = indices->shape.rank - 1;
  gint64 batch = xpu_onnx_node_int(self, "batch_dims", 0);
  if (batch < 0 || batch > last || indices->shape.dims[last] < 1 ||
      batch + indices->shape.dims[last] > data->rank ||
      memcmp(data->dims, indices->shape.dims, batch * sizeof *data->dims) != 0)
    return refuse_indices(self);
  int end = (int)(batch + indices->shape.dims[last]);
  if (last + data->rank - end > XPU_MAX_RANK)
    return xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  *shape = indices->shape;
  shape->rank = last;
  for (int i = end; i < data->rank; i++)
    shape->dims[shape->rank++] = data->dims[i];
  *rows = xpu_build_reshape(
      ir, self->inputs[0],
      &XPU_SHAPE(xpu_shape_product(data, 0, end), xpu_shape_product(data, end, data->rank)));
  XpuNode *offsets = xpu_build_integer(ir, 0);
  for (int i = 0; i < end; i++)
    offsets = xpu_build_multiply_add(
        ir, offsets, (double)data->dims[i],
        i < batch ? xpu_build_positions(ir, &indices->shape, i)
                  : xpu_onnx_node_from_start(self, xpu_build_slice(ir, indices, last, i - batch, 1, 1), i));
  return offsets;
}

XpuNode *xpu_lower_gather_elements(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *offsets = xpu_build_flatten(ir, element_offsets(self));
  return xpu_build_reshape(ir, xpu_build_gather(ir, xpu_build_flatten(ir, self->inputs[0]), offsets, 0),
                           &self->inputs[1]->shape);
}

XpuNode *xpu_lower_gather_nd(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuShape shape = {0};
  XpuNode *rows = NULL, *offsets = xpu_build_flatten(ir, row_offsets(self, &rows, &shape));
  return xpu_build_reshape(ir, xpu_build_gather(ir, rows, offsets, 0), &shape);
}

static XpuNode *scatter(XpuOnnxNode *self, XpuNode *rows, XpuNode *offsets, const XpuShape *updates_shape)
{
  static const XpuOp ops[] = {XPU_OP_SELECT, XPU_OP_ADD, XPU_OP_MUL, XPU_OP_MIN, XPU_OP_MAX};
  XpuIr *ir = self->ir;
  XpuOp op = ops[xpu_onnx_node_choice(self, "reduction",
                                      (const char *[]){"none", "add", "mul", "min", "max", NULL})];
  XpuNode *updates = self->inputs[2];
  offsets = xpu_build_flatten(ir, xpu_counted_fill(ir, offsets, &self->counts[1], XPU_ALL_AXES, -1));
  if (!offsets || !rows || !xpu_shape_equal(&updates->shape, updates_shape))
    return xpu_onnx_node_invalid(self, "has updates %s where it needs %s",
                                 xpu_shape_text(&updates->shape).text, xpu_shape_text(updates_shape).text);
  if (rows->type == XPU_TYPE_BOOL && op == XPU_OP_ADD)
    op = XPU_OP_MAX;
  updates = xpu_build_reshape(ir, updates, &XPU_SHAPE(offsets->shape.dims[0], rows->shape.dims[1]));
  return xpu_build_reshape(ir, xpu_build_scatter(ir, op, rows, offsets, updates), &self->inputs[0]->shape);
}

XpuNode *xpu_lower_scatter_elements(XpuOnnxNode *self)
{
  XpuNode *rows = xpu_build_along(self->ir, self->inputs[0], 0, 2);
  return scatter(self, rows, element_offsets(self), &self->inputs[1]->shape);
}

XpuNode *xpu_lower_scatter_nd(XpuOnnxNode *self)
{
  XpuShape shape = {0};
  XpuNode *rows = NULL, *offsets = row_offsets(self, &rows, &shape);
  return scatter(self, rows, offsets, &shape);
}

XpuNode *xpu_lower_one_hot(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *indices = xpu_build_cast(ir, self->inputs[0], XPU_TYPE_INT64),
          *values = xpu_build_flatten(ir, self->inputs[2]);
  const XpuTensor *given = xpu_onnx_node_constant(self, 1);
  XpuShape shape = {.rank = indices->shape.rank + 1};
  if (shape.rank > XPU_MAX_RANK)
    return xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", -1), shape.rank);
  double depth = given && given->count == 1 ? xpu_tensor_get(given, 0) : 0;
  if (!(depth >= 1 && depth <= (double)XPU_MAX_ELEMENTS) || values->shape.dims[0] != 2)
    return xpu_onnx_node_invalid(self, "needs a positive depth, and two values");
  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = i == axis ? 1 : indices->shape.dims[i - (i > axis)];
  indices = xpu_build_reshape(ir, limit_indices(ir, indices, depth), &shape);
  shape.dims[axis] = (gint64)depth;
  indices = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_LESS, indices, 0),
                             xpu_build_with_number(ir, XPU_OP_ADD, indices, depth), indices);
  return xpu_build_select(ir,
                          xpu_build_binary(ir, XPU_OP_EQUAL, indices, xpu_build_positions(ir, &shape, axis)),
                          xpu_build_slice(ir, values, 0, 1, 1, 1), xpu_build_slice(ir, values, 0, 0, 1, 1));
}

XpuNode *xpu_lower_trilu(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  if (x->shape.rank < 2)
    return xpu_onnx_node_invalid(self, "needs an input of at least 2 dimensions");
  XpuNode *column = xpu_build_positions(ir, &x->shape, x->shape.rank - 1),
          *diagonal = xpu_build_positions(ir, &x->shape, x->shape.rank - 2);
  if (self->inputs[1])
    diagonal = xpu_build_binary(ir, XPU_OP_ADD, diagonal, xpu_build_as_scalar(ir, self->inputs[1]));
  XpuNode *keeps = xpu_onnx_node_int(self, "upper", 1)
                       ? xpu_build_binary(ir, XPU_OP_LESS_EQUAL, diagonal, column)
                       : xpu_build_binary(ir, XPU_OP_LESS_EQUAL, column, diagonal);
  return xpu_build_select(ir, keeps, x, xpu_build_scalar(ir, x->type, 0));
}
