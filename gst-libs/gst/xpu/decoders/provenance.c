#include "decoders/provenance.h"

#include "ir/fold.h"

#include <math.h>

enum { MAX_DEPTH = 200, MAX_ELEMENTS = 200000, MAX_TERMS = 32, BOX_FIELDS = 4 };

struct XpuTracer {
  XpuIr *ir;
  GHashTable *known; /* a set of Known */
  int depth;
};

typedef struct {
  gint64 key; /* a node's id and an offset */
  XpuProvenance trace;
} Known;

static const XpuBounds ANYTHING = {-INFINITY, INFINITY};

/* The functions after which a value has a scale of their own. */
static const struct {
  XpuVia step;
  XpuBounds bounds;
} ACTIVATIONS[XPU_N_OPS] = {
    [XPU_OP_SIGMOID] = {XPU_VIA_SIGMOID, {0, 1}},
    [XPU_OP_EXP] = {XPU_VIA_EXP, {0, INFINITY}},
    [XPU_OP_LOG] = {XPU_VIA_LOG, {-INFINITY, INFINITY}},
    [XPU_OP_SIN] = {XPU_VIA_SINE, {-1, 1}},
    [XPU_OP_COS] = {XPU_VIA_SINE, {-1, 1}},
};

static XpuProvenance follow(XpuTracer *self, XpuNode *node, gint64 at);

XpuTracer *xpu_tracer_new(XpuIr *ir)
{
  XpuTracer tracer = {.ir = ir, .known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
  return g_memdup2(&tracer, sizeof tracer);
}

void xpu_tracer_free(XpuTracer *tracer)
{
  if (!tracer)
    return;
  g_hash_table_unref(tracer->known);
  g_free(tracer);
}

static XpuProvenance constant(double value)
{
  return (XpuProvenance){.rest = value, .bounds = {value, value}, .is_whole = value == floor(value)};
}

static XpuProvenance end_at(const XpuNode *node, XpuVia steps)
{
  return (XpuProvenance){.gain = 1, .bounds = ANYTHING, .steps = steps, .source = node};
}

/* Of a choice that the data make. A constant there is only padding. */
static XpuProvenance either(XpuProvenance a, XpuProvenance b)
{
  if (!a.source != !b.source)
    return a.source ? a : b;
  a.bounds = xpu_bounds_either(a.bounds, b.bounds);
  a.steps |= b.steps;
  a.is_whole &= b.is_whole;
  return a;
}

static XpuBounds bound(XpuOp op, XpuBounds a, XpuBounds b)
{
  if (ACTIVATIONS[op].step)
    return ACTIVATIONS[op].bounds;
  gboolean rises = op == XPU_OP_ROUND || (a.low >= 0 && op == XPU_OP_SQRT) ||
                   (a.low >= 0 && op == XPU_OP_POW && b.low == b.high && b.low > 0);
  if (rises)
    return (XpuBounds){xpu_op_apply_float(op, a.low, b.low), xpu_op_apply_float(op, a.high, b.high)};
  return xpu_bounds_apply(op == XPU_OP_EXACT_DIV ? XPU_OP_DIV : op, a, b);
}

static double gain_of(XpuOp op, const XpuProvenance *a, const XpuProvenance *b)
{
  if (ACTIVATIONS[op].step)
    return 1;
  if (op == XPU_OP_MUL && !(a->source && b->source))
    return a->source ? a->gain * fabs(b->rest) : b->gain * fabs(a->rest);
  if ((op == XPU_OP_DIV || op == XPU_OP_EXACT_DIV) && !b->source)
    return a->gain / fabs(b->rest);
  return MAX(a->gain, b->gain);
}

/* An operation of one operand has it as both @a and @b. */
static XpuProvenance apply(XpuOp op, XpuProvenance a, XpuProvenance b)
{
  double rest = xpu_op_apply_float(op, a.rest, b.rest);
  gboolean keeps_whole =
      op == XPU_OP_ADD || op == XPU_OP_SUB || op == XPU_OP_MUL || op == XPU_OP_MIN || op == XPU_OP_MAX;
  if (!a.source && !b.source)
    return constant(rest);
  if (xpu_op_info(op)->compares) /* A mask says nothing of the values that it is applied to. */
    return (XpuProvenance){.rest = rest, .bounds = {0, 1}, .source = a.source ? a.source : b.source};
  return (XpuProvenance){.rest = rest,
                         .gain = gain_of(op, &a, &b),
                         .bounds = bound(op, a.bounds, b.bounds),
                         .steps = a.steps | b.steps | ACTIVATIONS[op].step,
                         .source = a.source ? a.source : b.source,
                         .is_whole = keeps_whole && a.is_whole && b.is_whole};
}

static XpuProvenance follow_map(XpuTracer *self, XpuNode *node, gint64 at)
{
  XpuProvenance first = follow(self, node->inputs[0], at);
  if (node->op == XPU_OP_CAST || node->op == XPU_OP_GUARD)
    return first;
  if (node->op != XPU_OP_SELECT)
    return apply(node->op, first, follow(self, node->inputs[node->n_inputs - 1], at));
  if (!first.source)
    return follow(self, node->inputs[first.rest != 0 ? 1 : 2], at);
  XpuProvenance chosen = either(follow(self, node->inputs[first.rest != 0 ? 1 : 2], at),
                                follow(self, node->inputs[first.rest != 0 ? 2 : 1], at));
  chosen.source = chosen.source ? chosen.source : first.source;
  return chosen;
}

static XpuProvenance follow_gather(XpuTracer *self, XpuNode *node, gint64 at)
{
  gint64 inner = xpu_shape_product(&node->shape, node->axis + 1, node->shape.rank);
  gint64 n_picks = node->shape.dims[node->axis], length = node->inputs[0]->shape.dims[node->axis];
  XpuProvenance index = follow(self, node->inputs[1], at / inner % n_picks);
  double wanted = index.rest < 0 ? index.rest + (double)length : index.rest;
  gint64 pick = (gint64)fmin(fmax(wanted, 0), (double)(length - 1));
  XpuProvenance picked =
      follow(self, node->inputs[0], (at / inner / n_picks * length + pick) * inner + at % inner);
  if (index.source && !picked.source) { /* The rest of the table may hold anything. */
    double rest = picked.rest;
    picked = end_at(node, XPU_VIA_UNTRACED);
    picked.rest = rest;
  }
  picked.steps |= index.steps & XPU_VIA_SORTED;
  return picked;
}

/* Exporters spell an assignment to a slice as a scatter with constant targets. */
static XpuProvenance follow_scatter(XpuTracer *self, XpuNode *node, gint64 at)
{
  gint64 width = node->shape.dims[1], row = at / width, n_updates = node->inputs[1]->shape.dims[0];
  g_autoptr(XpuTensor) targets = xpu_fold(self->ir, node->inputs[1], NULL);
  if (node->op != XPU_OP_SELECT || !n_updates)
    return end_at(node, XPU_VIA_UNTRACED);
  if (!targets) {
    XpuProvenance update = follow(self, node->inputs[2], MAX(n_updates - 1 - row, 0) * width + at % width);
    update.source = update.source ? update.source : node;
    return either(update, follow(self, node->inputs[0], at));
  }
  gint64 low = 0, high = n_updates;
  while (low < high) {
    gint64 middle = (low + high) / 2;
    if (targets->ints[middle] <= row)
      low = middle + 1;
    else
      high = middle;
  }
  return low && targets->ints[low - 1] == row ? follow(self, node->inputs[2], (low - 1) * width + at % width)
                                              : follow(self, node->inputs[0], at);
}

/* The offset in a reduction's input of one of the terms of the element @at. */
static gint64 find_term(const XpuNode *node, gint64 at, gint64 term)
{
  const XpuShape *shape = &node->inputs[0]->shape;
  gint64 offset = 0, stride = 1;
  for (int i = shape->rank; i-- > 0; stride *= shape->dims[i]) {
    gint64 *position = node->reduced_axes >> i & 1 ? &term : &at;
    offset += *position % shape->dims[i] * stride;
    *position /= shape->dims[i];
  }
  return offset;
}

static gint64 count_terms(const XpuNode *node)
{
  XpuShape reduced = xpu_node_reduced_shape(node);
  return xpu_shape_count(&reduced);
}

static XpuProvenance follow_reduce(XpuTracer *self, XpuNode *node, gint64 at)
{
  gint64 n_terms = count_terms(node);
  XpuProvenance total = follow(self, node->inputs[0], find_term(node, at, 0));
  if (node->op == XPU_OP_MAX || node->op == XPU_OP_MIN)
    return apply(node->op, total, follow(self, node->inputs[0], find_term(node, at, n_terms - 1)));
  if (n_terms > MAX_TERMS)
    return end_at(node, XPU_VIA_UNTRACED);
  for (gint64 i = 1; i < n_terms; i++)
    total = apply(node->op, total, follow(self, node->inputs[0], find_term(node, at, i)));
  return total;
}

static XpuProvenance follow_softmax(XpuTracer *self, XpuNode *node, gint64 at)
{
  XpuProvenance logit = follow(self, node->inputs[0], at);
  return (XpuProvenance){.rest = 1 / (double)count_terms(node),
                         .gain = 1,
                         .bounds = {0, 1},
                         .steps = logit.steps | XPU_VIA_SOFTMAX,
                         .source = logit.source ? logit.source : node};
}

/* A constant matrix of four by four is no layer: it turns centres and sizes into corners. */
static XpuProvenance follow_product(XpuTracer *self, XpuNode *node, gint64 at)
{
  XpuNode *matrix = node->inputs[1];
  if (!matrix->is_constant || node->shape.dims[node->shape.rank - 1] != BOX_FIELDS ||
      xpu_shape_count(&matrix->shape) != (gint64)BOX_FIELDS * BOX_FIELDS ||
      matrix->shape.dims[matrix->shape.rank - 2] != BOX_FIELDS)
    return end_at(node, 0);
  XpuProvenance total = constant(0);
  for (gint64 i = 0; i < BOX_FIELDS; i++) {
    XpuProvenance weight = follow(self, matrix, i * BOX_FIELDS + at % BOX_FIELDS);
    if (weight.rest != 0)
      total = apply(XPU_OP_ADD, total,
                    apply(XPU_OP_MUL, follow(self, node->inputs[0], at - at % BOX_FIELDS + i), weight));
  }
  return total;
}

/* The last keys stand for the best, since the far corner of a grid shows its units. */
static XpuProvenance follow_merge(const XpuNode *node, gint64 at)
{
  XpuProvenance position = end_at(node, XPU_VIA_SORTED);
  position.rest = (double)MAX(node->inputs[0]->shape.dims[1] - 1 - at % node->shape.dims[1], 0);
  return position;
}

static XpuProvenance follow_node(XpuTracer *self, XpuNode *node, gint64 at)
{
  for (guint i = 0; i < node->n_inputs; i++)
    if (!xpu_shape_count(&node->inputs[i]->shape))
      return end_at(node, XPU_VIA_UNTRACED);
  switch (node->kind) {
  case XPU_NODE_MAP: return follow_map(self, node, at);
  case XPU_NODE_GATHER: return follow_gather(self, node, at);
  case XPU_NODE_SCATTER: return follow_scatter(self, node, at);
  case XPU_NODE_REDUCE: return follow_reduce(self, node, at);
  case XPU_NODE_SOFTMAX: return follow_softmax(self, node, at);
  case XPU_NODE_MATMUL: return follow_product(self, node, at);
  case XPU_NODE_MERGE: return follow_merge(node, at);
  case XPU_NODE_CONV: return end_at(node, 0);
  default: return end_at(node, XPU_VIA_UNTRACED);
  }
}

static XpuProvenance follow(XpuTracer *self, XpuNode *node, gint64 at)
{
  node = xpu_ir_origin(self->ir, node, &at);
  if (node->is_constant) {
    g_autoptr(XpuTensor) value = xpu_fold(self->ir, node, NULL);
    return value ? constant(xpu_tensor_get(value, at)) : end_at(node, XPU_VIA_UNTRACED);
  }
  gint64 key = node->id * XPU_MAX_ELEMENTS + at;
  const Known *known = g_hash_table_lookup(self->known, &key);
  if (known)
    return known->trace;
  if (self->depth == MAX_DEPTH || g_hash_table_size(self->known) >= MAX_ELEMENTS)
    return end_at(node, XPU_VIA_UNTRACED);
  self->depth++;
  XpuProvenance trace = follow_node(self, node, at);
  self->depth--;
  if (!xpu_type_is_float(node->type)) {
    trace.is_whole = TRUE;
    trace.rest = trunc(trace.rest);
  }
  g_hash_table_add(self->known, g_memdup2(&(Known){key, trace}, sizeof(Known)));
  return trace;
}

XpuProvenance xpu_tracer_follow(XpuTracer *tracer, guint output, gint64 at)
{
  return follow(tracer, xpu_ir_output(tracer->ir, output)->node, at);
}
