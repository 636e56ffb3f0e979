/* Operators that only move elements. */
#include "base/numbers.h"
#include "onnx/counted.h"

XpuNode *xpu_lower_identity(XpuOnnxNode *self)
{
  return self->inputs[0];
}

XpuNode *xpu_lower_dropout(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  const XpuTensor *training = xpu_onnx_node_constant(self, 2);
  if (training && training->count && xpu_tensor_get(training, 0) != 0)
    return xpu_onnx_node_refuse(self, "training_mode=1");
  XpuNode *keep = xpu_build_scalar(self->ir, self->opset < 10 ? x->type : XPU_TYPE_BOOL, 1);
  self->outputs[1] = xpu_build_broadcast(self->ir, keep, &x->shape);
  return x;
}

XpuNode *xpu_lower_reshape(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuShape shape = xpu_onnx_node_shape(self, 1);
  int open_axis = -1;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] == 0 && !xpu_onnx_node_int(self, "allowzero", 0) && i < x->shape.rank)
      shape.dims[i] = x->shape.dims[i];
    if (shape.dims[i] == -1 && open_axis < 0) {
      open_axis = i;
      shape.dims[i] = 1;
    }
  }
  if (open_axis >= 0 && xpu_shape_is_valid(&shape) && xpu_shape_count(&shape))
    shape.dims[open_axis] = xpu_shape_count(&x->shape) / xpu_shape_count(&shape);
  return xpu_build_reshape(self->ir, x, &shape);
}

XpuNode *xpu_lower_flatten(XpuOnnxNode *self)
{
  const XpuShape *shape = &self->inputs[0]->shape;
  gint64 given = xpu_onnx_node_int(self, "axis", 1);
  int axis = given == shape->rank ? shape->rank : xpu_onnx_node_axis(self, given, shape->rank);
  return xpu_build_reshape(
      self->ir, self->inputs[0],
      &XPU_SHAPE(xpu_shape_product(shape, 0, axis), xpu_shape_product(shape, axis, shape->rank)));
}

XpuNode *xpu_lower_squeeze(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 1);
  guint mask = xpu_onnx_node_axes_mask(self, &axes, x->shape.rank);
  XpuShape shape = {0};
  for (int i = 0; i < x->shape.rank; i++)
    if (axes.length ? !(mask >> i & 1) : x->shape.dims[i] != 1)
      shape.dims[shape.rank++] = x->shape.dims[i];
  return xpu_build_reshape(self->ir, x, &shape);
}

XpuNode *xpu_lower_unsqueeze(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 1);
  XpuShape shape = {.rank = x->shape.rank + axes.length};
  if (shape.rank > XPU_MAX_RANK)
    return xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  guint mask = xpu_onnx_node_axes_mask(self, &axes, shape.rank);
  for (int i = 0, next = 0; i < shape.rank; i++)
    shape.dims[i] = mask >> i & 1 ? 1 : x->shape.dims[next++];
  return xpu_build_reshape(self->ir, x, &shape);
}

XpuNode *xpu_lower_transpose(XpuOnnxNode *self)
{
  int rank = self->inputs[0]->shape.rank, order[XPU_MAX_RANK] = {0};
  XpuInts perm = xpu_onnx_node_ints(self, "perm", -1);
  if (perm.present && xpu_onnx_node_axes_mask(self, &perm, rank) != (1U << rank) - 1)
    return xpu_onnx_node_invalid(self, "needs each of %d axes once in perm", rank);
  for (int i = 0; i < rank; i++)
    order[i] = perm.present ? xpu_onnx_node_axis(self, perm.at[i], rank) : rank - 1 - i;
  return xpu_onnx_node_failed(self) ? NULL : xpu_build_transpose(self->ir, self->inputs[0], order);
}

static XpuNode *slice_axis(XpuIr *ir, XpuNode *x, int axis, gint64 start, gint64 end, gint64 step)
{
  gint64 size = x->shape.dims[axis], last = step > 0 ? size : size - 1;
  step = CLAMP(step, -size - 1, size + 1);
  start = CLAMP(start < 0 ? start + size : start, 0, last);
  end = CLAMP(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  gint64 span = step > 0 ? end - start : start - end;
  return xpu_build_slice(ir, x, axis, start, size && span > 0 ? xpu_div_up(span, MAX(ABS(step), 1)) : 0,
                         step);
}

XpuNode *xpu_lower_slice(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuInts starts = xpu_onnx_node_ints(self, "starts", 1), ends = xpu_onnx_node_ints(self, "ends", 2);
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 3), steps = xpu_onnx_node_ints(self, NULL, 4);
  if (ends.length != starts.length || (axes.present && axes.length != starts.length) ||
      (steps.present && steps.length != starts.length))
    return xpu_onnx_node_invalid(self, "has starts, ends, axes and steps of different lengths");
  for (int i = 0; x && i < starts.length; i++) {
    int axis = xpu_onnx_node_axis(self, axes.present ? axes.at[i] : i, x->shape.rank);
    if (xpu_onnx_node_failed(self) || (steps.present && steps.at[i] == 0))
      return xpu_onnx_node_invalid(self, "has a step of 0");
    x = slice_axis(self->ir, x, axis, starts.at[i], ends.at[i], steps.present ? steps.at[i] : 1);
  }
  return x;
}

XpuNode *xpu_lower_split(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), x->shape.rank);
  const XpuTensor *lengths = xpu_onnx_node_list(self, "split", 1);
  gint64 size = x->shape.dims[axis], parts = (gint64)self->node->n_outputs, start = 0;
  if (xpu_onnx_node_failed(self) ||
      (lengths && (lengths->count != parts || xpu_type_is_float(lengths->type))))
    return xpu_onnx_node_invalid(self, "needs one length for each output");
  for (gint64 i = 0; i < parts; i++) {
    gint64 length = lengths ? lengths->ints[i] : MIN(xpu_div_up(size, parts), size - start);
    if (length < 0 || length > size - start || (i == parts - 1 && start + length != size))
      return xpu_onnx_node_invalid(self, "has lengths that do not add up to %" G_GINT64_FORMAT, size);
    self->outputs[i] = xpu_build_slice(self->ir, x, axis, start, length, 1);
    start += length;
  }
  return self->outputs[0];
}

XpuNode *xpu_lower_concat(XpuOnnxNode *self)
{
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 1), self->inputs[0]->shape.rank);
  return xpu_onnx_node_failed(self) ? NULL : xpu_build_concat(self->ir, self->inputs, self->n_inputs, axis);
}

XpuNode *xpu_lower_expand(XpuOnnxNode *self)
{
  XpuShape shape = xpu_onnx_node_shape(self, 1);
  xpu_shape_broadcast(&self->inputs[0]->shape, &shape, &shape); /* the builder reports a misfit */
  return xpu_build_broadcast(self->ir, self->inputs[0], &shape);
}

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;

/* Reads @length elements along @axis from @start, which may lie outside: @mode says what is found there. */
static XpuNode *extend(XpuOnnxNode *self, XpuNode *x, int axis, gint64 start, gint64 length, PadMode mode)
{
  gint64 size = x->shape.dims[axis], period = mode == PAD_WRAP ? size : MAX(2 * size - 2, 1);
  XpuTensor *indices = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(length));
  if (!indices || (size == 0 && length > 0))
    return xpu_onnx_node_invalid(self, "cannot extend an empty axis");
  for (gint64 i = 0; i < length; i++) {
    gint64 at = start + i, phase = at - xpu_div_down(at, period) * period;
    indices->ints[i] = mode == PAD_EDGE ? CLAMP(at, 0, size - 1) : phase < size ? phase : period - phase;
  }
  return xpu_build_pick(self->ir, x, indices, axis);
}

XpuNode *xpu_lower_tile(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuShape repeats = xpu_onnx_node_shape(self, 1);
  if (repeats.rank != x->shape.rank || !xpu_shape_is_valid(&repeats))
    return xpu_onnx_node_invalid(self, "needs a count for each of %d axes", x->shape.rank);
  for (int i = 0; x && i < repeats.rank; i++)
    x = extend(self, x, i, 0, x->shape.dims[i] * repeats.dims[i], PAD_WRAP);
  return x;
}

XpuNode *xpu_lower_pad(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  PadMode mode =
      xpu_onnx_node_choice(self, "mode", (const char *[]){"constant", "reflect", "edge", "wrap", NULL});
  XpuInts pads = xpu_onnx_node_ints(self, "pads", 1), axes = xpu_onnx_node_ints(self, NULL, 3);
  int n_axes = axes.present ? axes.length : x->shape.rank;
  XpuNode *value = self->inputs[2] ? xpu_build_reshape(ir, self->inputs[2], &(XpuShape){0})
                                   : xpu_build_scalar(ir, x->type, xpu_onnx_node_float(self, "value", 0));
  if (pads.length != 2 * n_axes)
    return xpu_onnx_node_invalid(self, "needs two pads for each of %d axes", n_axes);
  for (int i = 0; x && i < n_axes; i++) {
    int axis = xpu_onnx_node_axis(self, axes.present ? axes.at[i] : i, x->shape.rank);
    gint64 before = pads.at[i], after = pads.at[n_axes + i];
    if (xpu_onnx_node_failed(self) || MAX(before, after) > XPU_MAX_ELEMENTS ||
        MIN(before, after) < -XPU_MAX_ELEMENTS)
      return xpu_onnx_node_invalid(self, "has oversized pads");
    if (mode == PAD_CONSTANT)
      x = xpu_build_pad(ir, x, axis, before, after, value);
    else
      x = extend(self, x, axis, -before, x->shape.dims[axis] + before + after, mode);
  }
  return x;
}

XpuNode *xpu_lower_center_crop_pad(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0];
  XpuShape sizes = xpu_onnx_node_shape(self, 1);
  XpuInts axes = xpu_onnx_node_ints(self, "axes", -1);
  if (sizes.rank != (axes.present ? axes.length : x->shape.rank) || !xpu_shape_is_valid(&sizes))
    return xpu_onnx_node_invalid(self, "needs a size for each of its axes");
  for (int i = 0; x && i < sizes.rank; i++) {
    int axis = xpu_onnx_node_axis(self, axes.present ? axes.at[i] : i, x->shape.rank);
    gint64 growth = sizes.dims[i] - x->shape.dims[axis];
    x = xpu_onnx_node_failed(self) ? NULL
                                   : xpu_build_pad(self->ir, x, axis, growth / 2, growth - growth / 2, NULL);
  }
  return x;
}

XpuNode *xpu_lower_gather(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0], *indices = self->inputs[1];
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), x->shape.rank);
  if (xpu_onnx_node_failed(self) || xpu_type_is_float(indices->type))
    return xpu_onnx_node_invalid(self, "needs integer indices");
  if (x->shape.rank - 1 + indices->shape.rank > XPU_MAX_RANK)
    return xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  XpuShape shape = {0}, flat = XPU_SHAPE(xpu_shape_count(&indices->shape));
  for (int i = 0; i < x->shape.rank; i++)
    for (int j = 0; j < (i == axis ? indices->shape.rank : 1); j++)
      shape.dims[shape.rank++] = i == axis ? indices->shape.dims[j] : x->shape.dims[i];
  if (!indices->is_constant || xpu_counted_axes(&self->counts[1]))
    return xpu_build_reshape(ir, xpu_build_gather(ir, x, xpu_build_reshape(ir, indices, &flat), axis),
                             &shape);

  const XpuTensor *given = xpu_onnx_node_constant(self, 1);
  XpuTensor *picks = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &flat);
  gint64 size = x->shape.dims[axis];
  if (!given || !picks)
    return NULL;
  for (gint64 i = 0; i < picks->count; i++) {
    if (given->ints[i] < -size || given->ints[i] >= size)
      return xpu_onnx_node_invalid(self, "reads element %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT,
                                   given->ints[i], size);
    picks->ints[i] = given->ints[i] + (given->ints[i] < 0 ? size : 0);
  }
  return xpu_build_reshape(ir, xpu_build_pick(ir, x, picks, axis), &shape);
}

static gint64 block_size(XpuOnnxNode *self)
{
  gint64 block = xpu_onnx_node_int(self, "blocksize", 0);
  if (block > 0 && block <= G_MAXINT16 && self->inputs[0]->shape.rank == 4)
    return block;
  xpu_onnx_node_invalid(self, "needs a positive blocksize and an input of 4 dimensions");
  return 1;
}

XpuNode *xpu_lower_depth_to_space(XpuOnnxNode *self)
{
  const gint64 *dims = self->inputs[0]->shape.dims;
  gint64 block = block_size(self), depth = dims[1] / (block * block);
  XpuShape merged = XPU_SHAPE(dims[0], depth, dims[2] * block, dims[3] * block);
  if (xpu_onnx_node_choice(self, "mode", (const char *[]){"DCR", "CRD", NULL}))
    return xpu_build_shuffle(self->ir, self->inputs[0],
                             &XPU_SHAPE(dims[0], depth, block, block, dims[2], dims[3]),
                             (int[]){0, 1, 4, 2, 5, 3}, &merged);
  return xpu_build_shuffle(self->ir, self->inputs[0],
                           &XPU_SHAPE(dims[0], block, block, depth, dims[2], dims[3]),
                           (int[]){0, 3, 4, 1, 5, 2}, &merged);
}

XpuNode *xpu_lower_space_to_depth(XpuOnnxNode *self)
{
  const gint64 *dims = self->inputs[0]->shape.dims;
  gint64 block = block_size(self), height = dims[2] / block, width = dims[3] / block;
  return xpu_build_shuffle(
      self->ir, self->inputs[0], &XPU_SHAPE(dims[0], dims[1], height, block, width, block),
      (int[]){0, 3, 5, 1, 2, 4}, &XPU_SHAPE(dims[0], dims[1] * block * block, height, width));
}
