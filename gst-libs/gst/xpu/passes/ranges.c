/* Where a value may be too large for the device's types: an int64 for 32 bits, or a float for fp16. Interval
 * arithmetic over whole tensors rules out what it can, and the kernels check the rest as they run. */
#include "ir/bounds.h"
#include "ir/build.h"
#include "passes/passes.h"

#include <math.h>

static const XpuBounds ANYTHING = {-INFINITY, INFINITY}, WORD = {G_MININT32, G_MAXINT32},
                       HALF = {-XPU_HALF_OVERFLOW + 1, XPU_HALF_OVERFLOW - 1};

static gboolean is_within(XpuBounds a, XpuBounds range)
{
  return a.low >= range.low && a.high <= range.high;
}

static XpuBounds cut_to(XpuBounds a, XpuBounds range)
{
  return (XpuBounds){CLAMP(a.low, range.low, range.high), CLAMP(a.high, range.low, range.high)};
}

static XpuBounds either_sign(XpuBounds a)
{
  double size = MAX(fabs(a.low), fabs(a.high));
  return (XpuBounds){-size, size};
}

static XpuBounds bound_constant(const XpuTensor *value)
{
  XpuBounds result = {INFINITY, -INFINITY};
  for (gint64 i = 0; i < value->count; i++) {
    double element = xpu_tensor_get(value, i);
    result = xpu_bounds_either(result, isnan(element) ? ANYTHING : (XpuBounds){element, element});
  }
  return value->count ? result : (XpuBounds){0, 0};
}

static XpuBounds bound_map(const XpuNode *map, const XpuBounds *bounds)
{
  XpuBounds a = bounds[map->inputs[0]->id], last = bounds[map->inputs[map->n_inputs - 1]->id];
  switch (map->op) {
  case XPU_OP_GUARD: return a;
  case XPU_OP_SELECT: return xpu_bounds_either(bounds[map->inputs[1]->id], last);
  case XPU_OP_SIGMOID: return (XpuBounds){0, 1};
  case XPU_OP_SIGN:
  case XPU_OP_SIN:
  case XPU_OP_COS:
  case XPU_OP_TANH:
  case XPU_OP_ERF: return (XpuBounds){-1, 1};
  case XPU_OP_TO_BYTE: return (XpuBounds){G_MININT8, G_MAXINT8};
  case XPU_OP_ROUND: return (XpuBounds){floor(a.low), ceil(a.high)};
  case XPU_OP_REMAINDER: return cut_to(xpu_bounds_either(a, (XpuBounds){0, 0}), either_sign(last));
  case XPU_OP_EXACT_DIV: return xpu_bounds_apply(XPU_OP_DIV, a, last);
  case XPU_OP_DIV:
    if (!xpu_type_is_float(map->type) && last.low <= 0 && last.high >= 0)
      return either_sign(a); /* A whole divisor makes nothing larger, and 0 gives 0. */
    return xpu_bounds_apply(XPU_OP_DIV, a, last);
  default: return xpu_bounds_apply(map->op, a, last);
  }
}

/* Of up to @count elements that are combined by @op. */
static XpuBounds bound_combination(XpuOp op, XpuBounds a, gint64 count)
{
  if (op == XPU_OP_ADD)
    return xpu_bounds_apply(XPU_OP_MUL, a, (XpuBounds){1, (double)count});
  if (op != XPU_OP_MUL)
    return a;
  return either_sign((XpuBounds){0, pow(MAX(either_sign(a).high, 1), (double)count)});
}

/* With arithmetic that neither rounds nor wraps. */
static XpuBounds bound_exactly(const XpuNode *node, const XpuBounds *bounds)
{
  if (!node->n_inputs)
    return ANYTHING;
  XpuBounds first = bounds[node->inputs[0]->id];
  switch (node->kind) {
  case XPU_NODE_VIEW:
  case XPU_NODE_RESHAPE:
  case XPU_NODE_GATHER: return first;
  case XPU_NODE_CONCAT:
    for (guint i = 1; i < node->n_inputs; i++)
      first = xpu_bounds_either(first, bounds[node->inputs[i]->id]);
    return first;
  case XPU_NODE_MAP: return bound_map(node, bounds);
  case XPU_NODE_POOL:
    return bound_combination(node->op, xpu_bounds_either(first, (XpuBounds){0, 0}),
                             node->window.size[0] * node->window.size[1]);
  case XPU_NODE_REDUCE:
    return bound_combination(node->op, first,
                             xpu_shape_count(&node->inputs[0]->shape) / xpu_shape_count(&node->shape));
  case XPU_NODE_SCATTER:
    return bound_combination(node->op, xpu_bounds_either(first, bounds[node->inputs[2]->id]),
                             node->inputs[1]->shape.dims[0] + 1);
  case XPU_NODE_MERGE: return bounds[node->inputs[1]->id];
  case XPU_NODE_SOFTMAX:
  case XPU_NODE_SUPPRESS: return (XpuBounds){0, 1};
  default: return ANYTHING;
  }
}

static XpuBounds as_type(XpuBounds a, XpuType type)
{
  const XpuTypeInfo *info = xpu_type_info(type);
  if (info->is_float)
    return a;
  if (type == XPU_TYPE_BOOL)
    return (XpuBounds){0, 1};
  if (type == XPU_TYPE_INT64) /* A run that gives any other value fails. */
    return cut_to((XpuBounds){trunc(a.low), trunc(a.high)}, WORD);
  double count = ldexp(1, 8 * info->bytes), least = info->is_signed ? -count / 2 : 0;
  XpuBounds all = {least, least + count - 1};
  return is_within(a, all) ? (XpuBounds){trunc(a.low), trunc(a.high)} : all;
}

/* Sets the bounds of @node, and of the constants that it reads, and returns those from bound_exactly(). The
 * weights of a product are many, and are not looked at. */
static XpuBounds bound_next(const XpuNode *node, XpuBounds *bounds, gboolean *is_scanned)
{
  for (guint i = 0; i < node->n_inputs && !xpu_node_contracts(node); i++) {
    const XpuNode *input = node->inputs[i];
    if (input->kind == XPU_NODE_CONSTANT && !is_scanned[input->id])
      bounds[input->id] = bound_constant(input->value);
    is_scanned[input->id] = TRUE;
  }
  XpuBounds exact = bound_exactly(node, bounds);
  bounds[node->id] = as_type(exact, node->type);
  return exact;
}

void xpu_pass_bound_halves(XpuPlan *plan)
{
  guint count = plan->ir->nodes->len;
  g_autofree XpuBounds *bounds = g_new0(XpuBounds, count + 1);
  g_autofree gboolean *is_scanned = g_new0(gboolean, count + 1);
  for (guint i = 0; plan->options.fp16 && i < count; i++) {
    XpuValue *value = &plan->values[i];
    bound_next(xpu_ir_node(plan->ir, i), bounds, is_scanned);
    value->fits_half = is_within(bounds[i], HALF);
    if (value->stored && value->layout.store == XPU_STORE_FLOAT16) /* or else the run is repeated */
      bounds[i] = cut_to(bounds[i], HALF);
  }
}

static XpuNode *as_float(XpuIr *ir, XpuNode *node)
{
  return xpu_build_cast(ir, node, XPU_TYPE_FLOAT32);
}

/* The same node in floats, which round but do not wrap. */
static XpuNode *build_estimate(XpuIr *ir, XpuNode *node)
{
  XpuNode *first = as_float(ir, node->inputs[0]), *last = as_float(ir, node->inputs[node->n_inputs - 1]);
  switch (node->kind) {
  case XPU_NODE_REDUCE: return xpu_build_reduce(ir, node->op, first, node->reduced_axes);
  case XPU_NODE_POOL: return xpu_build_pool(ir, node->op, first, &node->window, node->shape.dims + 2);
  case XPU_NODE_SCATTER: return xpu_build_sorted_scatter(ir, node->op, first, node->inputs[1], last);
  default:
    return node->n_inputs == 1 ? xpu_build_unary(ir, node->op, first)
                               : xpu_build_binary(ir, node->op, first, last);
  }
}

static XpuNode *build_is_above(XpuIr *ir, XpuNode *value, double limit)
{
  return xpu_build_binary(ir, XPU_OP_LESS, xpu_build_scalar(ir, XPU_TYPE_FLOAT32, limit), value);
}

/* Where the device's value of @node is wrong. */
static XpuNode *build_fault(XpuIr *ir, XpuNode *node)
{
  XpuNode *no = xpu_build_scalar(ir, XPU_TYPE_BOOL, 0);
  if (node->kind == XPU_NODE_MAP && node->op == XPU_OP_CAST) { /* An infinity has no right value to miss. */
    XpuNode *size = xpu_build_unary(ir, XPU_OP_ABS, as_float(ir, node->inputs[0]));
    return xpu_build_select(ir, build_is_above(ir, size, G_MAXFLOAT), no,
                            build_is_above(ir, size, nextafterf(0x1p31F, 0)));
  }
  /* What has wrapped round is off by a multiple of 2^32, which is far more than the estimate's rounding. */
  XpuNode *difference = xpu_build_binary(ir, XPU_OP_SUB, build_estimate(ir, node), as_float(ir, node));
  XpuNode *fault = build_is_above(ir, xpu_build_unary(ir, XPU_OP_ABS, difference), 0x1p30);
  if (node->kind != XPU_NODE_MAP || (node->op != XPU_OP_DIV && node->op != XPU_OP_POW))
    return fault;
  /* Nor has a division by 0, or a negative power of 0. */
  XpuNode *divisor = node->inputs[node->op == XPU_OP_DIV];
  return xpu_build_select(ir, xpu_build_with_number(ir, XPU_OP_EQUAL, divisor, 0), no, fault);
}

static gboolean needs_guard(const XpuNode *node, XpuBounds exact)
{
  gboolean computes =
      node->kind == XPU_NODE_MAP
          ? node->op != XPU_OP_SELECT && node->op != XPU_OP_GUARD
          : node->kind == XPU_NODE_REDUCE || node->kind == XPU_NODE_POOL || node->kind == XPU_NODE_SCATTER;
  return node->type == XPU_TYPE_INT64 && computes && !node->is_constant && !is_within(exact, WORD);
}

gboolean xpu_pass_guard_integers(XpuIr *ir)
{
  guint count = ir->nodes->len;
  g_autofree XpuBounds *bounds = g_new0(XpuBounds, count + 1);
  g_autofree gboolean *is_scanned = g_new0(gboolean, count + 1), *is_unsafe = g_new0(gboolean, count + 1);
  g_autofree XpuNode **guards = g_new0(XpuNode *, count + 1);
  for (guint i = 0; i < count; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    is_unsafe[i] = needs_guard(node, bound_next(node, bounds, is_scanned));
    if (xpu_node_is_guard(node)) /* from an earlier plan of the same graph */
      is_unsafe[node->inputs[0]->id] = FALSE;
  }
  for (guint i = 0; i < count && !ir->error; i++) {
    XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++)
      if (guards[node->inputs[j]->id])
        node->inputs[j] = guards[node->inputs[j]->id];
    ir->scope = node->name;
    if (is_unsafe[i])
      guards[i] =
          xpu_build_binary(ir, XPU_OP_GUARD, node, xpu_build_cast(ir, build_fault(ir, node), node->type));
  }
  if (ir->error || ir->nodes->len == count)
    return !ir->error;
  for (guint i = 0; i < ir->outputs->len; i++) {
    XpuOutput *output = xpu_ir_output(ir, i);
    if (guards[output->node->id])
      output->node = guards[output->node->id];
  }
  xpu_ir_sort(ir);
  return xpu_pass_simplify(ir);
}
