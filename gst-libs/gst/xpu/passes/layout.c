/* Feature maps lie channels-last, as the convolutions on either side of them want. The graph's outputs are
 * row-major, and its inputs lie however suits their first use. */
#include "passes/passes.h"

enum { NO_AXIS = -1, CHANNELS = 1 };

typedef struct {
  int wanted;       /* the inner axis that a user would like */
  int natural;      /* the inner axis that the producer has */
  gboolean insists; /* the producer's kernel stores vectors along that axis */
  gboolean precise; /* may not be rounded to fp16 */
} Facts;

/* The axis of @to that steps through memory as @axis of @from does, when both are row-major. */
static int same_axis(const XpuShape *from, int axis, const XpuShape *to)
{
  for (int i = 0; axis != NO_AXIS && i < to->rank; i++)
    if (to->dims[i] > 1 &&
        xpu_shape_product(to, i + 1, to->rank) == xpu_shape_product(from, axis + 1, from->rank))
      return i;
  return NO_AXIS;
}

static int axis_wanted_of(const XpuPlan *plan, const XpuNode *node, guint input, int wanted)
{
  const XpuShape *shape = &node->inputs[input]->shape;
  switch (node->kind) {
  case XPU_NODE_CONV: return input == 1 && xpu_node_is_depthwise(node) ? 0 : CHANNELS;
  case XPU_NODE_POOL: return CHANNELS;
  case XPU_NODE_MATMUL: return shape->rank - 1 - (xpu_plan_value(plan, node)->attends ? 0 : (int)input);
  case XPU_NODE_RESHAPE: return same_axis(&node->shape, wanted, shape);
  case XPU_NODE_GATHER: return input == 0 ? wanted : NO_AXIS;
  case XPU_NODE_VIEW:
    for (int i = 0; wanted != NO_AXIS && i < shape->rank; i++)
      if (node->view[i].axis == wanted)
        return i;
    return NO_AXIS;
  default: return xpu_node_searches(node) ? NO_AXIS : wanted;
  }
}

static int natural_axis(const XpuNode *node, const Facts *facts)
{
  int axis = NO_AXIS;
  for (guint i = 0; axis == NO_AXIS && i < (node->kind == XPU_NODE_GATHER ? 1 : node->n_inputs); i++)
    axis = facts[node->inputs[i]->id].natural;
  switch (node->kind) {
  case XPU_NODE_INPUT: return facts[node->id].wanted;
  case XPU_NODE_CONV:
  case XPU_NODE_POOL: return CHANNELS;
  case XPU_NODE_MATMUL: return node->shape.rank - 1;
  case XPU_NODE_RESHAPE: return same_axis(&node->inputs[0]->shape, axis, &node->shape);
  case XPU_NODE_VIEW: return axis == NO_AXIS ? NO_AXIS : node->view[axis].axis;
  default: return xpu_node_searches(node) ? NO_AXIS : axis;
  }
}

static void gather_facts(const XpuPlan *plan, Facts *facts)
{
  const XpuIr *ir = plan->ir;
  g_autofree gboolean *precise = xpu_pass_precision(ir);
  for (guint i = 0; i < ir->nodes->len; i++)
    facts[i] = (Facts){NO_AXIS, NO_AXIS, .precise = precise[i]};
  for (guint i = ir->nodes->len; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++) {
      Facts *input = &facts[node->inputs[j]->id];
      if (input->wanted == NO_AXIS)
        input->wanted = axis_wanted_of(plan, node, j, facts[i].wanted);
    }
  }
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    facts[i].natural = natural_axis(node, facts);
    facts[i].insists = xpu_node_contracts(node) || node->kind == XPU_NODE_POOL;
    for (guint j = 0; node->kind == XPU_NODE_MAP && j < node->n_inputs; j++) {
      guint input = node->inputs[j]->id;
      if (facts[input].insists && !plan->values[input].stored)
        facts[i] = (Facts){NO_AXIS, facts[input].natural, TRUE, facts[i].precise};
    }
  }
}

static XpuLayout choose_layout(const XpuPlan *plan, const XpuNode *node, const Facts *facts)
{
  XpuStore store = xpu_store_for(node->type, plan->options.fp16 && !facts->precise && !node->is_constant);
  if (plan->limits.byte_storage && xpu_byte_range_is_raw(xpu_plan_value(plan, node)->bytes) &&
      !node->is_port_part)
    store = XPU_STORE_INT8;
  int axis = facts->insists || facts->wanted == NO_AXIS ? facts->natural : facts->wanted;
  return xpu_layout_padded(store, &node->shape, axis);
}

static void give_allocation(XpuPlan *plan, const XpuNode *node, XpuLayout layout, XpuAllocationKind kind,
                            guint index)
{
  XpuValue *value = xpu_plan_value(plan, node);
  value->layout = layout;
  value->allocation = g_new(XpuAllocation, 1);
  *value->allocation = (XpuAllocation){kind, index, .bytes = layout.bytes, .first_level = G_MAXINT};
  g_ptr_array_add(plan->allocations, value->allocation);
}

/* Stored pieces that have no home yet get theirs in the concat. The others are copied there by a step. */
static void house_pieces(XpuPlan *plan, const XpuNode *concat, const Facts *facts)
{
  const XpuValue *whole = xpu_plan_value(plan, concat);
  gint64 start = 0;
  for (guint i = 0; i < concat->n_inputs; i++) {
    const XpuNode *piece = concat->inputs[i];
    XpuValue *value = xpu_plan_value(plan, piece);
    gint64 length = piece->shape.dims[concat->axis];
    /* Whoever read a piece in an output that is in parts would have to bind all of it. */
    gboolean may_live_here = !concat->is_port_part || piece->is_port_part;
    if (value->stored && !value->allocation && may_live_here &&
        !(facts[piece->id].precise && whole->layout.store == XPU_STORE_FLOAT16)) {
      value->allocation = whole->allocation;
      value->layout = xpu_layout_slice(&whole->layout, concat->axis, start, length);
    }
    start += length;
  }
}

/* A part of an input is read where it lies. */
static void place_input_part(XpuPlan *plan, const XpuNode *slice)
{
  const XpuValue *whole = xpu_plan_value(plan, slice->inputs[0]);
  XpuValue *value = xpu_plan_value(plan, slice);
  value->layout = whole->layout;
  for (int i = 0; i < slice->shape.rank; i++)
    value->layout = xpu_layout_slice(&value->layout, i, slice->view[i].start, slice->shape.dims[i]);
  value->allocation = xpu_plan_narrow(plan, whole->allocation, &value->layout);
}

void xpu_pass_layout(XpuPlan *plan)
{
  const XpuIr *ir = plan->ir;
  g_autofree Facts *facts = g_new0(Facts, ir->nodes->len);
  gather_facts(plan, facts);
  for (guint i = 0; i < ir->inputs->len; i++) {
    const XpuNode *node = ir->inputs->pdata[i];
    const XpuLayout *given = plan->options.input_layouts;
    give_allocation(plan, node, given ? given[i] : choose_layout(plan, node, &facts[node->id]),
                    XPU_ALLOCATION_INPUT, i);
  }
  for (guint i = 0; i < ir->outputs->len; i++) {
    const XpuNode *node = xpu_ir_output(ir, i)->node;
    give_allocation(plan, node, xpu_layout_dense(xpu_store_for(node->type, FALSE), &node->shape),
                    XPU_ALLOCATION_OUTPUT, i);
  }
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    if (node->is_port_part && node->kind == XPU_NODE_VIEW && !plan->values[i].allocation)
      place_input_part(plan, node);
  }
  for (guint i = ir->nodes->len; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(ir, i);
    XpuValue *value = &plan->values[i];
    if (value->stored && !value->allocation)
      give_allocation(plan, node, choose_layout(plan, node, &facts[i]), XPU_ALLOCATION_ARENA, 0);
    else if (node->kind == XPU_NODE_CONSTANT && !value->allocation)
      value->layout = choose_layout(plan, node, &facts[i]);
    if (value->in_place)
      house_pieces(plan, node, facts);
  }
}
