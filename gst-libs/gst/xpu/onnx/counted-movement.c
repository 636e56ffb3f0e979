/* The operators that make or change shapes, for dimensions that depend on the data. Each works out its
 * result's lengths on the device, takes its capacities from their bounds, and gathers. */
#include "ir/bounds.h"
#include "onnx/counted.h"

typedef struct {
  XpuShape shape;
  XpuCounts counts;
} Extents;

static Extents extents_of(const XpuOnnxNode *self)
{
  return (Extents){self->inputs[0]->shape, self->counts[0]};
}

static XpuExtent extent_at(const Extents *extents, int axis)
{
  return (XpuExtent){extents->shape.dims[axis], extents->counts.along[axis]};
}

static void put(Extents *extents, int axis, XpuExtent extent)
{
  extents->shape.dims[axis] = extent.capacity;
  extents->counts.along[axis] = extent.count;
}

static XpuNode *length_at(XpuIr *ir, const Extents *extents, int axis)
{
  XpuExtent extent = extent_at(extents, axis);
  return extent.count ? extent.count : xpu_build_integer(ir, extent.capacity);
}

/* Of the lengths of @axes. A count that is multiplied by nothing else stays the same node. */
static XpuNode *product(XpuIr *ir, const Extents *extents, guint axes)
{
  XpuNode *counted = NULL;
  double fixed = 1;
  for (int i = 0; i < extents->shape.rank; i++) {
    XpuNode *count = extents->counts.along[i];
    if (axes >> i & 1 && count)
      counted = counted ? xpu_build_binary(ir, XPU_OP_MUL, counted, count) : count;
    else if (axes >> i & 1)
      fixed *= (double)extents->shape.dims[i];
  }
  return counted ? xpu_build_with_number(ir, XPU_OP_MUL, counted, fixed)
                 : xpu_build_scalar(ir, XPU_TYPE_INT64, fixed);
}

/* Whether each counted axis of @a is in @b too, at the same stride and with the same room. */
static gboolean keeps_counted_axes(const Extents *a, const Extents *b)
{
  for (int i = 0; i < a->shape.rank; i++) {
    gboolean found = !a->counts.along[i];
    for (int j = 0; j < b->shape.rank; j++)
      found |=
          b->counts.along[j] == a->counts.along[i] && b->shape.dims[j] == a->shape.dims[i] &&
          xpu_shape_product(&b->shape, j, b->shape.rank) == xpu_shape_product(&a->shape, i, a->shape.rank);
    if (!found)
      return FALSE;
  }
  return xpu_shape_count(&a->shape) == xpu_shape_count(&b->shape);
}

static XpuNode *reshape(XpuOnnxNode *self, const Extents *to)
{
  XpuIr *ir = self->ir;
  const Extents from = extents_of(self);
  if (xpu_onnx_node_failed(self) || !xpu_shape_is_valid(&to->shape))
    return xpu_onnx_node_invalid(self, "would need room for %s, which is invalid or too large",
                                 xpu_shape_text(&to->shape).text);
  self->output_counts[0] = to->counts;
  if (keeps_counted_axes(&from, to) && keeps_counted_axes(to, &from))
    return xpu_build_reshape(ir, self->inputs[0], &to->shape);
  XpuNode *offset = xpu_build_integer(ir, 0), *source = offset;
  for (int i = 0; i < to->shape.rank; i++)
    offset = xpu_build_binary(ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MUL, offset, length_at(ir, to, i)),
                              xpu_build_positions(ir, &to->shape, i));
  for (int i = from.shape.rank - 1; i >= 0; i--) {
    XpuNode *length = length_at(ir, &from, i);
    source = xpu_build_multiply_add(ir, xpu_build_binary(ir, XPU_OP_REMAINDER, offset, length),
                                    (double)xpu_shape_product(&from.shape, i + 1, from.shape.rank), source);
    offset = xpu_build_binary(ir, XPU_OP_DIV, offset, length);
  }
  XpuNode *list =
      xpu_counted_refit(ir, xpu_build_flatten(ir, self->inputs[0]), 0, MAX(xpu_shape_count(&from.shape), 1));
  return xpu_build_reshape(
      ir, xpu_build_gather(ir, list, xpu_build_flatten(ir, xpu_build_broadcast(ir, source, &to->shape)), 0),
      &to->shape);
}

/* The length that a reshape's -1 stands for. Counts on both sides cancel, which keeps it fixed if it can be.
 */
static XpuNode *open_length(XpuIr *ir, const Extents *from, const Extents *to)
{
  guint from_axes = XPU_ALL_AXES, to_axes = XPU_ALL_AXES;
  for (int i = 0; i < from->shape.rank; i++)
    for (int j = 0; j < to->shape.rank; j++)
      if (from_axes >> i & to_axes >> j & 1 && from->counts.along[i] == to->counts.along[j] &&
          (from->counts.along[i] || from->shape.dims[i] == to->shape.dims[j])) {
        from_axes &= ~(1U << i);
        to_axes &= ~(1U << j);
      }
  XpuNode *all = product(ir, from, from_axes), *rest = product(ir, to, to_axes);
  if (rest && rest->value && rest->value->ints[0] == 1)
    return all;
  return xpu_build_binary(ir, XPU_OP_DIV, all, xpu_build_with_number(ir, XPU_OP_MAX, rest, 1));
}

static int listed_rank(XpuOnnxNode *self, guint input)
{
  gint64 rank = xpu_shape_count(&self->inputs[input]->shape);
  if (rank > XPU_MAX_RANK)
    xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
  return (int)MIN(rank, XPU_MAX_RANK);
}

XpuNode *xpu_counted_reshape(XpuOnnxNode *self)
{
  Extents from = extents_of(self), to = {{listed_rank(self, 1)}};
  int open_axis = -1;
  for (int i = 0; i < to.shape.rank; i++) {
    XpuNode *length = xpu_onnx_node_element(self, 1, i);
    gint64 given = length && length->value ? length->value->ints[0] : 1;
    if (given == 0 && !xpu_onnx_node_int(self, "allowzero", 0) && i < from.shape.rank) {
      put(&to, i, extent_at(&from, i));
    } else if (given == -1 && open_axis < 0) {
      open_axis = i;
      put(&to, i, (XpuExtent){1});
    } else {
      put(&to, i, given < 0 ? (XpuExtent){given} : xpu_onnx_node_extent(self, length));
    }
  }
  if (open_axis >= 0)
    put(&to, open_axis, xpu_onnx_node_extent(self, open_length(self->ir, &from, &to)));
  return reshape(self, &to);
}

XpuNode *xpu_counted_flatten(XpuOnnxNode *self)
{
  Extents from = extents_of(self), to = {{2}};
  gint64 given = xpu_onnx_node_int(self, "axis", 1);
  guint tail =
      XPU_ALL_AXES << (given == from.shape.rank ? given : xpu_onnx_node_axis(self, given, from.shape.rank));
  put(&to, 0, xpu_onnx_node_extent(self, product(self->ir, &from, ~tail)));
  put(&to, 1, xpu_onnx_node_extent(self, product(self->ir, &from, tail)));
  return reshape(self, &to);
}

XpuNode *xpu_counted_squeeze(XpuOnnxNode *self)
{
  Extents from = extents_of(self), to = {0};
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 1);
  guint mask = xpu_onnx_node_axes_mask(self, &axes, from.shape.rank);
  if (!axes.length) /* Even the rank would depend on the data. */
    xpu_onnx_node_require_fixed(self, 0, XPU_ALL_AXES);
  for (int i = 0; i < from.shape.rank; i++)
    if (!(mask >> i & 1))
      put(&to, to.shape.rank++, extent_at(&from, i));
  return reshape(self, &to);
}

XpuNode *xpu_counted_unsqueeze(XpuOnnxNode *self)
{
  XpuNode *y = xpu_lower_unsqueeze(self);
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 1);
  guint mask = y ? xpu_onnx_node_axes_mask(self, &axes, y->shape.rank) : 0;
  for (int i = 0, next = 0; y && i < y->shape.rank; i++)
    self->output_counts[0].along[i] = mask >> i & 1 ? NULL : self->counts[0].along[next++];
  return y;
}

/* Gives @axis of the output this @length, and returns its positions. */
static XpuNode *set_length(XpuOnnxNode *self, int axis, XpuNode *length)
{
  XpuExtent extent = xpu_onnx_node_extent(self, length);
  self->output_counts[0].along[axis] = extent.count;
  return xpu_build_count_up(self->ir, extent.capacity);
}

static XpuNode *slice_bound(XpuIr *ir, XpuNode *given, XpuNode *size, double least, gboolean backwards)
{
  XpuNode *at = xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_LESS, given, 0),
                                 xpu_build_binary(ir, XPU_OP_ADD, given, size), given);
  at = xpu_build_binary(ir, XPU_OP_MIN, at, xpu_build_with_number(ir, XPU_OP_SUB, size, backwards));
  return xpu_build_with_number(ir, XPU_OP_MAX, at, least);
}

static XpuNode *slice_axis(XpuOnnxNode *self, XpuNode *x, int axis, XpuNode *start, XpuNode *end, gint64 step)
{
  XpuIr *ir = self->ir;
  gint64 room = x->shape.dims[axis];
  XpuNode *size = xpu_build_with_number(
      ir, XPU_OP_MIN, xpu_counted_length(ir, x, &self->output_counts[0], axis), (double)room);
  step = CLAMP(step, -room - 1, room + 1);
  start = slice_bound(ir, start, size, 0, step < 0);
  end = slice_bound(ir, end, size, step < 0 ? -1 : 0, step < 0);
  XpuNode *span =
      step > 0 ? xpu_build_binary(ir, XPU_OP_SUB, end, start) : xpu_build_binary(ir, XPU_OP_SUB, start, end);
  span = xpu_build_with_number(ir, XPU_OP_ADD, xpu_build_binary(ir, XPU_OP_MIN, span, size),
                               (double)(ABS(step) - 1));
  XpuNode *positions = set_length(self, axis, xpu_build_with_number(ir, XPU_OP_DIV, span, (double)ABS(step)));
  if (xpu_onnx_node_failed(self))
    return NULL;
  XpuBounds first = xpu_ir_bounds(ir, start, 0);
  if (first.low == first.high)
    return xpu_build_slice(ir, x, axis, (gint64)first.low, positions->shape.dims[0], step);
  return xpu_build_gather(ir, x, xpu_build_multiply_add(ir, positions, (double)step, start), axis);
}

XpuNode *xpu_counted_slice(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuInts axes = xpu_onnx_node_ints(self, "axes", 3), steps = xpu_onnx_node_ints(self, NULL, 4);
  XpuInts old[] = {xpu_onnx_node_ints(self, "starts", -1), xpu_onnx_node_ints(self, "ends", -1)};
  gint64 count = self->inputs[1] ? xpu_shape_count(&self->inputs[1]->shape) : old[0].length;
  if (count > XPU_MAX_RANK || (axes.present && axes.length != count) ||
      (steps.present && steps.length != count))
    return xpu_onnx_node_invalid(self, "has starts, ends, axes and steps of different lengths");
  self->output_counts[0] = self->counts[0];
  for (int i = 0; x && i < count; i++) {
    int axis = xpu_onnx_node_axis(self, axes.present ? axes.at[i] : i, x->shape.rank);
    XpuNode *bounds[2];
    for (int j = 0; j < 2; j++)
      bounds[j] = i < old[j].length
                      ? xpu_build_integer(ir, CLAMP(old[j].at[i], -XPU_MAX_ELEMENTS - 1, XPU_MAX_ELEMENTS))
                      : xpu_onnx_node_element(self, 1 + j, i);
    if (xpu_onnx_node_failed(self) || (steps.present && steps.at[i] == 0))
      return xpu_onnx_node_invalid(self, "has a step of 0");
    x = slice_axis(self, x, axis, bounds[0], bounds[1], steps.present ? steps.at[i] : 1);
  }
  return x;
}

XpuNode *xpu_counted_split(XpuOnnxNode *self)
{
  XpuNode *x = self->inputs[0], *start = xpu_build_integer(self->ir, 0);
  int axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 0), x->shape.rank);
  if (!self->inputs[1] && self->node->n_outputs > 1)
    xpu_onnx_node_require_fixed(self, 0, 1U << axis);
  for (guint i = 0; i < self->node->n_outputs && !xpu_onnx_node_failed(self); i++) {
    XpuOnnxNode piece = *self;
    XpuNode *length =
        self->inputs[1] ? xpu_onnx_node_element(self, 1, i) : xpu_onnx_node_length(self, 0, axis);
    XpuNode *end = xpu_build_binary(self->ir, XPU_OP_ADD, start, length);
    piece.output_counts += i;
    *piece.output_counts = self->counts[0];
    self->outputs[i] = slice_axis(&piece, x, axis, start, end, 1);
    start = end;
  }
  return self->outputs[0];
}

/* The pieces are equally long across the concat, so the least room does for all. */
static void match_pieces(XpuOnnxNode *self, int axis)
{
  XpuExtent least = {G_MAXINT64, self->counts[0].along[axis]};
  for (guint i = 0; i < self->n_inputs && least.count; i++)
    least = self->counts[i].along[axis]
                ? (XpuExtent){MIN(least.capacity, self->inputs[i]->shape.dims[axis]), least.count}
                : (XpuExtent){self->inputs[i]->shape.dims[axis]};
  if (least.capacity == G_MAXINT64)
    least.capacity = self->inputs[0]->shape.dims[axis];
  self->output_counts[0].along[axis] = least.count;
  for (guint i = 0; i < self->n_inputs; i++)
    if (self->counts[i].along[axis])
      self->inputs[i] = xpu_counted_refit(self->ir, self->inputs[i], axis, least.capacity);
}

XpuNode *xpu_counted_concat(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  int rank = self->inputs[0]->shape.rank,
      axis = xpu_onnx_node_axis(self, xpu_onnx_node_int(self, "axis", 1), rank);
  for (guint i = 0; i < self->n_inputs; i++)
    if (!self->inputs[i] || self->inputs[i]->shape.rank != rank)
      return xpu_onnx_node_invalid(self, "has pieces of different ranks");
  for (int i = 0; i < rank && !xpu_onnx_node_failed(self); i++)
    if (i != axis)
      match_pieces(self, i);
  XpuNode *whole = xpu_onnx_node_failed(self) ? NULL : xpu_lower_concat(self);
  if (!whole)
    return NULL;
  /* Each position skips the unused room of the pieces that end before it. */
  XpuNode *zero = xpu_build_integer(ir, 0), *end = zero,
          *positions = xpu_build_count_up(ir, whole->shape.dims[axis]), *picks = positions;
  for (guint i = 0; i < self->n_inputs; i++) {
    XpuNode *count = self->counts[i].along[axis];
    end = xpu_build_binary(ir, XPU_OP_ADD, end, xpu_onnx_node_length(self, i, axis));
    if (!count || i == self->n_inputs - 1)
      continue;
    XpuNode *unused =
        xpu_build_binary(ir, XPU_OP_SUB, xpu_build_integer(ir, self->inputs[i]->shape.dims[axis]), count);
    picks = xpu_build_binary(
        ir, XPU_OP_ADD, picks,
        xpu_build_select(ir, xpu_build_binary(ir, XPU_OP_LESS, positions, end), zero, unused));
  }
  self->output_counts[0].along[axis] = xpu_onnx_node_extent(self, end).count;
  return picks == positions ? whole : xpu_build_gather(ir, whole, picks, axis);
}

static XpuNode *pad_axis(XpuOnnxNode *self, XpuNode *x, int axis, XpuNode *before, XpuNode *after,
                         XpuNode *value)
{
  XpuIr *ir = self->ir;
  if (!self->output_counts[0].along[axis] && before->value && after->value)
    return xpu_build_pad(ir, x, axis, before->value->ints[0], after->value->ints[0], value);
  XpuNode *size = xpu_counted_length(ir, x, &self->output_counts[0], axis);
  XpuNode *picks = set_length(
      self, axis, xpu_build_binary(ir, XPU_OP_ADD, size, xpu_build_binary(ir, XPU_OP_ADD, before, after)));
  picks = xpu_build_binary(ir, XPU_OP_SUB, picks, before);
  XpuNode *inside = xpu_build_binary(ir, XPU_OP_MIN,
                                     xpu_build_binary(ir, XPU_OP_LESS_EQUAL, xpu_build_integer(ir, 0), picks),
                                     xpu_build_binary(ir, XPU_OP_LESS, picks, size));
  XpuNode *y = xpu_build_gather(ir, xpu_counted_refit(ir, x, axis, MAX(x->shape.dims[axis], 1)), picks, axis);
  return xpu_build_select(ir, xpu_build_along(ir, inside, axis, x->shape.rank), y, value);
}

XpuNode *xpu_counted_pad(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  XpuInts axes = xpu_onnx_node_ints(self, NULL, 3);
  int n_axes = axes.present ? axes.length : x->shape.rank;
  XpuNode *value =
      self->inputs[2] ? xpu_build_as_scalar(ir, self->inputs[2]) : xpu_build_scalar(ir, x->type, 0);
  if (!self->inputs[1] ||
      xpu_onnx_node_choice(self, "mode", (const char *[]){"constant", "reflect", "edge", "wrap", NULL}))
    return xpu_onnx_node_refuse(
        self, "a shape that depends on the data, and a mode other than constant or an opset before 11");
  if (xpu_shape_count(&self->inputs[1]->shape) != 2 * (gint64)n_axes)
    return xpu_onnx_node_invalid(self, "needs two pads for each of %d axes", n_axes);
  self->output_counts[0] = self->counts[0];
  for (int i = 0; x && i < n_axes; i++) {
    int axis = xpu_onnx_node_axis(self, axes.present ? axes.at[i] : i, x->shape.rank);
    XpuNode *before = xpu_onnx_node_element(self, 1, i), *after = xpu_onnx_node_element(self, 1, n_axes + i);
    x = xpu_onnx_node_failed(self) ? NULL : pad_axis(self, x, axis, before, after, value);
  }
  return x;
}

XpuNode *xpu_counted_tile(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  XpuNode *x = self->inputs[0];
  if (listed_rank(self, 1) != x->shape.rank)
    return xpu_onnx_node_invalid(self, "needs a count for each of %d axes", x->shape.rank);
  self->output_counts[0] = self->counts[0];
  for (int i = 0; x && i < x->shape.rank; i++) {
    XpuNode *size = xpu_onnx_node_length(self, 0, i), *times = xpu_onnx_node_element(self, 1, i);
    if (times && times->value && times->value->ints[0] == 1)
      continue;
    XpuNode *positions = set_length(self, i, xpu_build_binary(ir, XPU_OP_MUL, size, times));
    x = xpu_build_gather(ir, x, xpu_build_binary(ir, XPU_OP_REMAINDER, positions, size), i);
  }
  return x;
}

static Extents listed_extents(XpuOnnxNode *self, guint input)
{
  Extents extents = {{listed_rank(self, input)}};
  for (int i = 0; i < extents.shape.rank; i++)
    put(&extents, i, xpu_onnx_node_extent(self, xpu_onnx_node_element(self, input, i)));
  return extents;
}

XpuNode *xpu_counted_expand(XpuOnnxNode *self)
{
  Extents to = listed_extents(self, 1);
  self->inputs[1] = xpu_build_filled(self->ir, XPU_TYPE_BOOL, &to.shape, 0);
  self->counts[1] = to.counts;
  xpu_onnx_node_align(self, 2);
  if (xpu_onnx_node_failed(self))
    return NULL;
  xpu_shape_broadcast(&self->inputs[0]->shape, &self->inputs[1]->shape,
                      &to.shape); /* the builder reports a misfit */
  return xpu_build_broadcast(self->ir, self->inputs[0], &to.shape);
}

XpuNode *xpu_counted_constant_of_shape(XpuOnnxNode *self)
{
  Extents to = listed_extents(self, 0);
  XpuTensor *capacities = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(to.shape.rank));
  xpu_tensor_read_raw(capacities, to.shape.dims);
  self->output_counts[0] = to.counts;
  return xpu_onnx_node_lower_on(self, xpu_lower_constant_of_shape, xpu_build_constant(self->ir, capacities),
                                NULL, NULL);
}

XpuNode *xpu_counted_range(XpuOnnxNode *self)
{
  XpuIr *ir = self->ir;
  const XpuTensor *given = xpu_onnx_node_constant(self, 2);
  for (guint i = 0; i < 2; i++)
    xpu_onnx_node_require_fixed(self, i, XPU_ALL_AXES);
  if (!given || given->count != 1 || ABS(xpu_tensor_get(given, 0)) != 1)
    return xpu_onnx_node_refuse(self, "bounds that depend on the data, and a step other than 1 or -1");
  double step = xpu_tensor_get(given, 0);
  XpuNode *start = xpu_build_as_scalar(ir, self->inputs[0]), *end = xpu_build_as_scalar(ir, self->inputs[1]);
  XpuNode *span = xpu_build_with_number(ir, XPU_OP_MUL, xpu_build_binary(ir, XPU_OP_SUB, end, start), step);
  if (xpu_type_is_float(given->type))
    span = xpu_build_unary(ir, XPU_OP_CEIL, span);
  XpuNode *positions = set_length(self, 0, xpu_build_cast(ir, span, XPU_TYPE_INT64));
  return xpu_build_multiply_add(ir, xpu_build_cast(ir, positions, given->type), step, start);
}
