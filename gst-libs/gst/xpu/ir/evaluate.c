#include "ir/evaluate.h"

#include "base/numbers.h"

static void copy(XpuTensor *to, gint64 to_at, const XpuTensor *from, gint64 from_at, gint64 count)
{
  if (xpu_type_is_float(to->type))
    memcpy(to->floats + to_at, from->floats + from_at, count * sizeof(float));
  else
    memcpy(to->ints + to_at, from->ints + from_at, count * sizeof(gint64));
}

static void evaluate_view(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 position[XPU_MAX_RANK] = {0}, steps[XPU_MAX_RANK] = {0}, at = 0;
  for (int axis = 0; axis < in[0]->shape.rank; axis++) {
    const XpuViewAxis *view = &node->view[axis];
    gint64 stride = xpu_shape_product(&in[0]->shape, axis + 1, in[0]->shape.rank);
    at += view->start * stride;
    if (view->axis >= 0 && out->shape.dims[view->axis] > 1)
      steps[view->axis] += view->step * stride;
  }
  /* The last axes are one run for as long as they step evenly, as in a broadcast over them. */
  int outer = out->shape.rank;
  gint64 run = 1, step = 0;
  for (; outer > 0; run *= out->shape.dims[--outer]) {
    if (run == 1)
      step = steps[outer - 1];
    else if (out->shape.dims[outer - 1] > 1 && steps[outer - 1] != run * step)
      break;
  }
  XpuShape runs = out->shape;
  runs.rank = outer;
  for (gint64 i = 0; i < out->count; i += run, xpu_shape_next(&runs, position)) {
    gint64 first = at;
    for (int axis = 0; axis < outer; axis++)
      first += position[axis] * steps[axis];
    if (xpu_type_is_float(out->type))
      for (gint64 j = 0; j < run; j++)
        out->floats[i + j] = in[0]->floats[first + j * step];
    else
      for (gint64 j = 0; j < run; j++)
        out->ints[i + j] = in[0]->ints[first + j * step];
  }
}

static void evaluate_reshape(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  copy(out, 0, in[0], 0, out->count);
}

static void evaluate_concat(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 rows = xpu_shape_product(&out->shape, 0, node->axis), at = 0;
  for (gint64 row = 0; row < rows; row++)
    for (guint i = 0; i < node->n_inputs; i++) {
      gint64 length = in[i]->count / rows;
      copy(out, at, in[i], row * length, length);
      at += length;
    }
}

static void evaluate_gather(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 run = xpu_shape_product(&out->shape, node->axis + 1, out->shape.rank);
  gint64 length = in[0]->shape.dims[node->axis], picks = in[1]->count;
  for (gint64 i = 0; i < out->count / run; i++) {
    gint64 pick = in[1]->ints[i % picks];
    pick = CLAMP(pick < 0 ? pick + length : pick, 0, length - 1);
    copy(out, i * run, in[0], (i / picks * length + pick) * run, run);
  }
}

static void cast(const XpuTensor *in, XpuTensor *out, gint64 i)
{
  double value = xpu_tensor_get(in, i);
  if (out->type == XPU_TYPE_BOOL)
    out->ints[i] = value != 0;
  else if (out->type == XPU_TYPE_FLOAT16)
    out->floats[i] = xpu_half_to_float(xpu_half_from_float((float)value));
  else if (xpu_type_is_float(in->type) || xpu_type_is_float(out->type))
    xpu_tensor_set(out, i, value);
  else
    out->ints[i] = in->ints[i];
}

/* The three maps that every quantised weight goes through, in loops that the compiler can make fast. */
static gboolean evaluate_dequantising(XpuOp op, const XpuTensor *a, const XpuTensor *b, XpuTensor *out)
{
  if (out->type != XPU_TYPE_FLOAT32)
    return FALSE;
  if (op == XPU_OP_CAST && !xpu_type_is_float(a->type))
    for (gint64 i = 0; i < out->count; i++)
      out->floats[i] = (float)a->ints[i];
  else if (op == XPU_OP_SUB)
    for (gint64 i = 0; i < out->count; i++)
      out->floats[i] = a->floats[i] - b->floats[i];
  else if (op == XPU_OP_MUL)
    for (gint64 i = 0; i < out->count; i++)
      out->floats[i] = a->floats[i] * b->floats[i];
  else
    return FALSE;
  return TRUE;
}

static void evaluate_map(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  const XpuTensor *a = in[0], *b = in[node->n_inputs - 1];
  if (evaluate_dequantising(node->op, a, b, out))
    return;
  for (gint64 i = 0; i < out->count; i++) {
    if (node->op == XPU_OP_CAST)
      cast(a, out, i);
    else if (node->op == XPU_OP_SELECT)
      copy(out, i, a->ints[i] ? in[1] : in[2], i, 1);
    else if (xpu_type_is_float(a->type))
      xpu_tensor_set(out, i, xpu_op_apply_float(node->op, a->floats[i], b->floats[i]));
    else
      out->ints[i] = xpu_op_apply_int(node->op, a->ints[i], b->ints[i]);
    if (!xpu_type_is_float(out->type))
      out->ints[i] = xpu_wrap_int(out->type, out->ints[i]);
  }
}

/* Adds one plane's window at the output position @at into @total, with @weights if there are any. */
static double fold_window(const XpuNode *node, const XpuTensor *x, gint64 plane, const gint64 *at,
                          const float *weights, double total)
{
  const XpuWindow *window = &node->window;
  gint64 height = x->shape.dims[2], width = x->shape.dims[3];
  for (gint64 i = 0; i < window->size[0]; i++)
    for (gint64 j = 0; j < window->size[1]; j++) {
      gint64 row = at[2] * window->stride[0] + i * window->dilation[0] - window->pad[0];
      gint64 column = at[3] * window->stride[1] + j * window->dilation[1] - window->pad[1];
      if (row < 0 || row >= height || column < 0 || column >= width)
        continue;
      double value = x->floats[(plane * height + row) * width + column];
      total = weights ? total + value * weights[i * window->size[1] + j]
                      : xpu_op_apply_float(node->op, total, value);
    }
  return total;
}

static void evaluate_conv(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 at[XPU_MAX_RANK] = {0}, depth = in[1]->shape.dims[1], taps = xpu_shape_product(&in[1]->shape, 2, 4);
  gint64 outputs_per_group = out->shape.dims[1] / node->window.groups;
  for (gint64 i = 0; i < out->count; i++, xpu_shape_next(&out->shape, at)) {
    gint64 first_plane = at[0] * in[0]->shape.dims[1] + at[1] / outputs_per_group * depth;
    double sum = 0;
    for (gint64 c = 0; c < depth; c++)
      sum = fold_window(node, in[0], first_plane + c, at, in[1]->floats + (at[1] * depth + c) * taps, sum);
    out->floats[i] = (float)sum;
  }
}

static void evaluate_pool(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 at[XPU_MAX_RANK] = {0};
  for (gint64 i = 0; i < out->count; i++, xpu_shape_next(&out->shape, at))
    out->floats[i] = (float)fold_window(node, in[0], at[0] * out->shape.dims[1] + at[1], at, NULL,
                                        xpu_op_identity(node->op));
}

static void evaluate_matmul(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  int rank = out->shape.rank;
  gint64 m = out->shape.dims[rank - 2], n = out->shape.dims[rank - 1], k = in[0]->shape.dims[rank - 1];
  for (gint64 i = 0; i < out->count; i++) {
    const float *row = in[0]->floats + i / n * k;
    const float *column = in[1]->floats + (in[1]->shape.rank > 2 ? i / (m * n) * k * n : 0) + i % n;
    double sum = 0;
    for (gint64 j = 0; j < k; j++)
      sum += (double)row[j] * column[j * n];
    out->floats[i] = (float)sum;
  }
}

/* For each element of the input, which element of the reduction it belongs to. */
static gint32 *list_rows(const XpuNode *node)
{
  const XpuShape *shape = &node->inputs[0]->shape, kept = xpu_node_kept_shape(node);
  gint64 position[XPU_MAX_RANK] = {0}, count = xpu_shape_count(shape);
  gint32 *rows = g_new0(gint32, count + 1);
  for (gint64 i = 0; i < count; i++, xpu_shape_next(shape, position))
    for (int axis = 0; axis < shape->rank; axis++)
      rows[i] = (gint32)(rows[i] * kept.dims[axis] + position[axis] % kept.dims[axis]);
  return rows;
}

static double *reduce_floats(XpuOp op, const XpuTensor *in, const gint32 *rows, gint64 n_rows)
{
  double *totals = g_new0(double, n_rows);
  for (gint64 i = 0; i < n_rows; i++)
    totals[i] = xpu_op_identity(op);
  for (gint64 i = 0; i < in->count; i++)
    totals[rows[i]] = xpu_op_apply_float(op, totals[rows[i]], in->floats[i]);
  return totals;
}

static void evaluate_reduce(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  g_autofree gint32 *rows = list_rows(node);
  if (xpu_type_is_float(out->type)) {
    g_autofree double *totals = reduce_floats(node->op, in[0], rows, out->count);
    for (gint64 i = 0; i < out->count; i++)
      out->floats[i] = (float)totals[i];
    return;
  }
  for (gint64 i = 0; i < out->count; i++)
    xpu_tensor_set(out, i, xpu_op_identity(node->op));
  for (gint64 i = 0; i < in[0]->count; i++)
    out->ints[rows[i]] =
        xpu_wrap_int(out->type, xpu_op_apply_int(node->op, out->ints[rows[i]], in[0]->ints[i]));
}

static void evaluate_softmax(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  XpuShape kept = xpu_node_kept_shape(node);
  g_autofree gint32 *rows = list_rows(node);
  g_autofree double *peaks = reduce_floats(XPU_OP_MAX, in[0], rows, xpu_shape_count(&kept));
  for (gint64 i = 0; i < out->count; i++)
    out->floats[i] = (float)exp(in[0]->floats[i] - peaks[rows[i]]);
  g_autofree double *sums = reduce_floats(XPU_OP_ADD, out, rows, xpu_shape_count(&kept));
  for (gint64 i = 0; i < out->count; i++)
    out->floats[i] = (float)(out->floats[i] / sums[rows[i]]);
}

static gboolean is_less(const XpuTensor *keys, gint64 a, gint64 b)
{
  if (!xpu_type_is_float(keys->type))
    return keys->ints[a] < keys->ints[b];
  return keys->floats[a] < keys->floats[b] || (isnan(keys->floats[b]) && !isnan(keys->floats[a]));
}

static gboolean precedes(const XpuNode *node, const XpuTensor *keys, gint64 a, gint64 b)
{
  return node->op == XPU_OP_MAX ? is_less(keys, b, a) : is_less(keys, a, b);
}

static void evaluate_merge(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 length = in[1]->shape.dims[1], *next = out->ints;
  for (gint64 row = 0; row < out->shape.dims[0]; row++) {
    const gint64 *positions = in[1]->ints + row * length;
    gint64 keys = row * in[0]->shape.dims[1];
    for (gint64 start = 0; start < length; start += 2 * node->run) {
      gint64 middle = MIN(start + node->run, length), end = MIN(middle + node->run, length), a = start,
             b = middle;
      for (gint64 left = MIN(end - start, node->limit); left > 0; left--) {
        gboolean takes_b =
            a == middle || (b < end && precedes(node, in[0], keys + positions[b], keys + positions[a]));
        *next++ = positions[takes_b ? b++ : a++];
      }
    }
  }
}

static void evaluate_scatter(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 width = out->shape.dims[1];
  copy(out, 0, in[0], 0, out->count);
  for (gint64 i = 0; i < in[2]->count; i++) {
    gint64 row = in[1]->ints[i / width];
    if (row < 0 || row >= out->shape.dims[0])
      continue;
    gint64 at = row * width + i % width;
    if (node->op == XPU_OP_SELECT)
      copy(out, at, in[2], i, 1);
    else if (xpu_type_is_float(out->type))
      out->floats[at] = (float)xpu_op_apply_float(node->op, out->floats[at], in[2]->floats[i]);
    else
      out->ints[at] = xpu_wrap_int(out->type, xpu_op_apply_int(node->op, out->ints[at], in[2]->ints[i]));
  }
}

static gboolean overlaps(const float *a, const float *b, float threshold)
{
  float width = fminf(a[2], b[2]) - fmaxf(a[0], b[0]), height = fminf(a[3], b[3]) - fmaxf(a[1], b[1]);
  float either = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - width * height;
  return width > 0 && height > 0 && width * height / either > threshold;
}

static void evaluate_suppress(const XpuNode *node, XpuTensor *const *in, XpuTensor *out)
{
  gint64 length = out->shape.dims[1];
  for (gint64 row = 0; row < out->shape.dims[0]; row++) {
    const float *boxes = in[0]->floats + row * length * 4;
    gint64 *marks = out->ints + row * length;
    for (gint64 i = 0, kept = 0; i < MIN(in[1]->ints[row], length) && kept < node->limit;
         kept += marks[i++]) {
      marks[i] = TRUE;
      for (gint64 j = 0; j < i && marks[i]; j++)
        marks[i] = !(marks[j] && overlaps(boxes + 4 * i, boxes + 4 * j, in[2]->floats[0]));
    }
  }
}

static XpuTensor *evaluate_node(const XpuNode *node, GHashTable *values)
{
  static void (*const evaluators[])(const XpuNode *, XpuTensor *const *, XpuTensor *) = {
      [XPU_NODE_VIEW] = evaluate_view,         [XPU_NODE_RESHAPE] = evaluate_reshape,
      [XPU_NODE_CONCAT] = evaluate_concat,     [XPU_NODE_GATHER] = evaluate_gather,
      [XPU_NODE_MAP] = evaluate_map,           [XPU_NODE_CONV] = evaluate_conv,
      [XPU_NODE_MATMUL] = evaluate_matmul,     [XPU_NODE_POOL] = evaluate_pool,
      [XPU_NODE_REDUCE] = evaluate_reduce,     [XPU_NODE_SOFTMAX] = evaluate_softmax,
      [XPU_NODE_MERGE] = evaluate_merge,       [XPU_NODE_SCATTER] = evaluate_scatter,
      [XPU_NODE_SUPPRESS] = evaluate_suppress,
  };
  g_autofree XpuTensor **in = g_new0(XpuTensor *, node->n_inputs);
  for (guint i = 0; i < node->n_inputs; i++)
    in[i] = node->inputs[i]->value ? node->inputs[i]->value : g_hash_table_lookup(values, node->inputs[i]);
  XpuTensor *out = xpu_tensor_try_new(node->type, &node->shape);
  if (out)
    evaluators[node->kind](node, in, out);
  return out;
}

XpuTensor *xpu_ir_evaluate(const XpuIr *ir, XpuNode *node, XpuTensor *const *inputs)
{
  if (node->value)
    return xpu_tensor_ref(node->value);
  if (!node->is_constant && !inputs)
    return NULL;
  g_autoptr(GHashTable) values = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; inputs && i < ir->inputs->len; i++)
    if (inputs[i])
      g_hash_table_insert(values, ir->inputs->pdata[i], xpu_tensor_ref(inputs[i]));
  g_autoptr(GPtrArray) order = xpu_ir_unknown_ancestors(&node, 1);
  for (guint i = 0; i < order->len; i++) {
    XpuNode *next = order->pdata[i];
    if (g_hash_table_contains(values, next))
      continue;
    XpuTensor *value = next->kind == XPU_NODE_INPUT ? NULL : evaluate_node(next, values);
    if (!value)
      return NULL;
    g_hash_table_insert(values, next, value);
    if (next->is_constant)
      next->value = xpu_tensor_ref(value);
  }
  return xpu_tensor_ref(g_hash_table_lookup(values, node));
}
