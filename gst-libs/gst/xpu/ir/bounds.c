#include "ir/bounds.h"

#include "ir/fold.h"

#include <math.h>

/* Shape arithmetic is short and on short lists. Whatever is not, is not followed. */
enum { MAX_DEPTH = 400, MAX_ROW = 2 * XPU_MAX_RANK };
enum { STEPS_PER_MOVE = 4, STEPS_PER_AXIS = 4, STEPS_PER_BOUND = 32 };

typedef struct {
  XpuIr *ir;
  GHashTable *known; /* a node's id and an offset -> XpuBounds */
  int depth;
} Search;

static const XpuBounds ANYTHING = {-INFINITY, INFINITY};

static XpuBounds bound(Search *search, XpuNode *node, gint64 at);

XpuBounds xpu_bounds_either(XpuBounds a, XpuBounds b)
{
  return (XpuBounds){MIN(a.low, b.low), MAX(a.high, b.high)};
}

static gboolean is_finite(XpuBounds a)
{
  return isfinite(a.low) && isfinite(a.high);
}

/* For an operation that is monotonic in each operand. */
static XpuBounds at_corners(XpuOp op, XpuBounds a, XpuBounds b)
{
  XpuBounds result = {INFINITY, -INFINITY};
  for (int i = 0; i < 4; i++) {
    double corner = xpu_op_apply_float(op, i & 1 ? a.high : a.low, i & 2 ? b.high : b.low);
    result = isnan(corner) ? ANYTHING : xpu_bounds_either(result, (XpuBounds){corner, corner});
  }
  return result;
}

XpuBounds xpu_bounds_apply(XpuOp op, XpuBounds a, XpuBounds b)
{
  switch (op) {
  case XPU_OP_CAST: return a;
  case XPU_OP_ADD:
  case XPU_OP_SUB:
  case XPU_OP_MUL:
  case XPU_OP_MIN:
  case XPU_OP_MAX:
  case XPU_OP_NEG:
  case XPU_OP_FLOOR:
  case XPU_OP_CEIL: return at_corners(op, a, b);
  case XPU_OP_LESS:
  case XPU_OP_LESS_EQUAL: return is_finite(a) && is_finite(b) ? at_corners(op, a, b) : ANYTHING;
  case XPU_OP_DIV: return b.low > 0 || b.high < 0 ? at_corners(op, a, b) : ANYTHING;
  case XPU_OP_ABS: return (XpuBounds){MAX(MAX(a.low, -a.high), 0), MAX(a.high, -a.low)};
  case XPU_OP_EQUAL:
    return (XpuBounds){a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high};
  default: return ANYTHING;
  }
}

/* Rounds as the type does. What may have wrapped round, or may be NaN, can be anything. */
static XpuBounds as_type(XpuBounds a, XpuType type)
{
  const XpuTypeInfo *info = xpu_type_info(type);
  if (type == XPU_TYPE_BOOL)
    return (XpuBounds){a.low > 0 || a.high < 0, a.low != 0 || a.high != 0};
  if (info->is_float)
    return is_finite(a) && type != XPU_TYPE_FLOAT16 ? (XpuBounds){(float)a.low, (float)a.high} : ANYTHING;
  double range = ldexp(1, 8 * info->bytes), least = info->is_signed ? -range / 2 : 0;
  if (type != XPU_TYPE_INT64 && (a.low < least || a.high >= least + range))
    return (XpuBounds){least, least + range - 1};
  return (XpuBounds){trunc(a.low), trunc(a.high)};
}

static XpuBounds bound_map(Search *search, XpuNode *node, gint64 at)
{
  XpuBounds a = bound(search, node->inputs[0], at),
            last = bound(search, node->inputs[node->n_inputs - 1], at);
  if (node->op != XPU_OP_SELECT)
    return xpu_bounds_apply(node->op, a, last);
  XpuBounds first = bound(search, node->inputs[1], at);
  return a.low > 0 ? first : a.high == 0 ? last : xpu_bounds_either(first, last);
}

static gint64 coordinate(const XpuShape *shape, gint64 at, int axis)
{
  return at / xpu_shape_product(shape, axis + 1, shape->rank) % shape->dims[axis];
}

/* For a view, reshape or concat: the input that has the element, with *@at moved there. Otherwise NULL. */
static XpuNode *step_back(const XpuNode *node, gint64 *at)
{
  if (node->kind == XPU_NODE_VIEW) {
    gint64 source = 0;
    for (int i = 0; i < node->inputs[0]->shape.rank; i++) {
      const XpuViewAxis *view = &node->view[i];
      source = source * node->inputs[0]->shape.dims[i] + view->start +
               (view->axis < 0 ? 0 : view->step * coordinate(&node->shape, *at, view->axis));
    }
    *at = source;
  }
  if (node->kind != XPU_NODE_CONCAT)
    return node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE ? node->inputs[0] : NULL;
  gint64 position = coordinate(&node->shape, *at, node->axis);
  gint64 inner = xpu_shape_product(&node->shape, node->axis + 1, node->shape.rank);
  XpuNode **piece = node->inputs;
  for (; position >= (*piece)->shape.dims[node->axis]; piece++)
    position -= (*piece)->shape.dims[node->axis];
  *at = (*at / inner / node->shape.dims[node->axis] * (*piece)->shape.dims[node->axis] + position) * inner +
        *at % inner;
  return *piece;
}

/* A move divides for each axis, and searches the pieces of a concat. */
static gint64 steps_of_move(const XpuNode *node)
{
  return STEPS_PER_MOVE + (gint64)STEPS_PER_AXIS * node->shape.rank + node->n_inputs;
}

XpuNode *xpu_ir_origin(XpuIr *ir, XpuNode *node, gint64 *at)
{
  for (XpuNode *input; xpu_fold_spend(ir, 0, steps_of_move(node)) && (input = step_back(node, at));)
    node = input;
  return node;
}

static XpuBounds bound_gather(Search *search, XpuNode *node, gint64 at)
{
  XpuBounds pick = node->shape.rank == 1 ? bound(search, node->inputs[1], at) : ANYTHING;
  if (pick.low != pick.high || pick.low < 0 || pick.low >= (double)node->inputs[0]->shape.dims[node->axis])
    return ANYTHING;
  return bound(search, node->inputs[0], (gint64)pick.low);
}

static XpuBounds bound_reduce(Search *search, XpuNode *node)
{
  gint64 length = xpu_shape_count(&node->inputs[0]->shape);
  if (xpu_shape_count(&node->shape) > 1 || length > MAX_ROW)
    return ANYTHING;
  XpuBounds total = bound(search, node->inputs[0], 0);
  for (gint64 i = 1; i < length; i++)
    total = xpu_bounds_apply(node->op, total, bound(search, node->inputs[0], i));
  return total;
}

static XpuBounds bound_node(Search *search, XpuNode *node, gint64 at)
{
  switch (node->kind) {
  case XPU_NODE_GATHER: return bound_gather(search, node, at);
  case XPU_NODE_MAP: return bound_map(search, node, at);
  case XPU_NODE_REDUCE: return bound_reduce(search, node);
  default: return ANYTHING;
  }
}

static XpuBounds bound(Search *search, XpuNode *node, gint64 at)
{
  node = xpu_ir_origin(search->ir, node, &at);
  if (node->is_constant) {
    g_autoptr(XpuTensor) value = xpu_fold(search->ir, node, NULL);
    double element = value ? xpu_tensor_get(value, at) : NAN;
    return isnan(element) ? ANYTHING : (XpuBounds){element, element};
  }
  gint64 key = node->id * XPU_MAX_ELEMENTS + at;
  const XpuBounds *known = g_hash_table_lookup(search->known, &key);
  if (known)
    return *known;
  if (!xpu_fold_spend(search->ir, 0, STEPS_PER_BOUND))
    return ANYTHING;
  search->depth++;
  XpuBounds result = as_type(search->depth < MAX_DEPTH ? bound_node(search, node, at) : ANYTHING, node->type);
  search->depth--;
  g_hash_table_insert(search->known, g_memdup2(&key, sizeof key), g_memdup2(&result, sizeof result));
  return result;
}

XpuBounds xpu_ir_bounds(XpuIr *ir, XpuNode *node, gint64 at)
{
  g_autoptr(GHashTable) known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
  return bound(&(Search){ir, known}, node, at);
}
