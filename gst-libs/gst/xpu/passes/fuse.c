/* A kernel computes one stored value, and everything behind it up to other stored values. So fusing is
 * choosing what to store:
 *
 * 1. the end of each normalisation, and of the maps that follow each convolution, product, pool, search,
 *    reduction or long softmax, but for those inside attention or a chain, or light enough for a product's
 *    loads;
 * 2. the graph's inputs and outputs, and whatever would otherwise be computed more than once, unless it only
 *    dequantises bytes;
 * 3. whatever else it takes to keep each kernel's code short and its buffers few. */
#include "passes/chains.h"
#include "passes/fuser.h"
#include "passes/passes.h"

enum {
  /* A product loads its first operand again for each tile of columns. */
  MAX_COLUMNS_AFTER_SCALING = 512,
  MAX_COLUMNS_AFTER_DEPTHWISE = 128,
  MAX_UNROLLED_TAPS = 9,
  REGISTERS_FOR_UNROLLED_TAPS = 96, /* with a product's own. Mali has 64, and spills. */
  SMALL_ELEMENTS_FOR_EACH_UNIT = 2048,
  NORMALISED_FOR_EACH_UNIT = 1280,
  MAX_TERMS_NORMALISED_IN_A_CHAIN = 64,
};

static gboolean is_anchor(const XpuNode *node)
{
  return xpu_node_needs_loop(node) || node->kind == XPU_NODE_REDUCE;
}

static void take_group(Fuser *fuser, const XpuGroup *group, int n_inner)
{
  for (int i = 0; i < group->count; i++) {
    fuser->uses[group->members[i]->id].is_taken = TRUE;
    fuser->facts[group->members[i]->id].is_inner = i < n_inner;
  }
  if (n_inner < group->count)
    xpu_plan_value(fuser->plan, group->members[group->count - 1])->stored = TRUE;
}

/* The scale and zero point of a dynamic quantiser are a few operations on a few numbers, each of which would
 * otherwise be a kernel and a barrier. */
static void take_dynamic_scales(Fuser *fuser)
{
  const XpuIr *ir = fuser->plan->ir;
  g_autofree gint64 *sizes =
      g_new0(gint64, ir->nodes->len + 1); /* of the ranges that alone make a node, or 0 */
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    gint64 size = node->is_constant || !node->n_inputs || xpu_node_needs_loop(node) ? 0 : G_MAXINT64;
    for (guint j = 0; j < node->n_inputs; j++)
      size = node->inputs[j]->is_constant ? size : MIN(size, sizes[node->inputs[j]->id]);
    if (node->is_range) {
      sizes[i] = xpu_shape_count(&node->shape);
      fuser->plan->values[i].stored = !node->is_constant;
    } else if (xpu_shape_count(&node->shape) <= size && !fuser->uses[i].is_taken) {
      sizes[i] = size;
      take_group(fuser, &(XpuGroup){1, {node}}, 1);
    }
  }
}

static void take_groups_of_loops(Fuser *fuser)
{
  const XpuPlan *plan = fuser->plan;
  for (guint i = 0; i < plan->ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(plan->ir, i);
    if (fuser->uses[i].is_taken)
      continue;
    XpuGroup group = xpu_group_normalisation(fuser->uses, node);
    take_group(fuser, &group, MAX(group.count - 1, 0));
    if (group.count)
      g_array_append_val(fuser->normalisations, group);
    if (!plan->options.fp16 || xpu_limits_attention(&plan->limits) == XPU_FAMILY_PLAIN)
      continue;
    group = xpu_group_attention(fuser->uses, node);
    if (!group.count || xpu_plan_value(plan, group.members[0])->attends)
      continue;
    xpu_plan_value(plan, node)->attends = TRUE;
    take_group(fuser, &group, group.count);
    g_ptr_array_add(fuser->attentions, g_memdup2(&group, sizeof group));
    for (int j = 0; j < group.count; j++)
      fuser->facts[group.members[j]->id].attention = fuser->attentions->pdata[fuser->attentions->len - 1];
  }
}

/* The columns of a product that reads each element of its first operand once for each of them, or G_MAXINT64.
 */
static gint64 pointwise_columns(const XpuNode *node)
{
  if (node->kind == XPU_NODE_MATMUL)
    return node->shape.dims[node->shape.rank - 1];
  gboolean is_pointwise = node->kind == XPU_NODE_CONV && node->window.groups == 1 &&
                          node->window.size[0] * node->window.size[1] == 1;
  return is_pointwise ? node->shape.dims[1] : G_MAXINT64;
}

/* Where a layer is too small to fill the device, a barrier costs more than computing it again. */
static gboolean is_small(const Fuser *fuser, const XpuNode *node)
{
  return xpu_shape_count(&node->shape) <=
         (gint64)SMALL_ELEMENTS_FOR_EACH_UNIT * xpu_limits_units(&fuser->plan->limits);
}

static gboolean fits_in_loads(const Fuser *fuser, const XpuGroup *layer)
{
  const XpuNode *conv = layer->members[0];
  const XpuNode *user = xpu_uses_sole_user(fuser->uses, layer->members[layer->count - 1]);
  const XpuLimits *limits = &fuser->plan->limits;
  if (!xpu_node_is_depthwise(conv) || limits->is_cpu || limits->registers < REGISTERS_FOR_UNROLLED_TAPS ||
      !fuser->plan->options.fp16 || !user)
    return FALSE;
  for (int i = 1; i < layer->count; i++)
    for (guint j = 0; j < layer->members[i]->n_inputs; j++)
      if (!layer->members[i]->inputs[j]->is_constant &&
          xpu_group_find(layer, layer->members[i]->inputs[j]) < 0)
        return FALSE;
  return user->kind == XPU_NODE_CONV && user->inputs[1]->is_constant &&
         !xpu_plan_value(fuser->plan, user)->multiplies_bytes &&
         pointwise_columns(user) <= MAX_COLUMNS_AFTER_DEPTHWISE && conv->inputs[1]->is_constant &&
         !xpu_node_moves(conv->inputs[0]) && conv->shape.dims[1] == conv->inputs[0]->shape.dims[1] &&
         conv->window.size[0] * conv->window.size[1] <= MAX_UNROLLED_TAPS && is_small(fuser, conv);
}

static void grow_epilogue(Fuser *fuser, const XpuNode *anchor)
{
  gboolean fuses = !fuser->plan->options.no_fusion;
  XpuGroup group = fuses ? xpu_group_epilogue(fuser->uses, anchor) : (XpuGroup){1, {anchor}};
  gboolean unrolls = fuses && fits_in_loads(fuser, &group);
  xpu_plan_value(fuser->plan, anchor)->unrolled = unrolls;
  take_group(fuser, &group, unrolls ? group.count : group.count - 1);
  fuser->ends[anchor->id] = group.members[group.count - 1];
  for (int i = 0; i < group.count; i++)
    fuser->facts[group.members[i]->id].anchor = anchor;
}

static void set_stored(Fuser *fuser, const XpuNode *node, gboolean is_stored)
{
  xpu_plan_value(fuser->plan, node)->stored = is_stored;
  fuser->facts[node->id].is_inner = !is_stored;
}

static void take_chains(Fuser *fuser)
{
  const XpuPlan *plan = fuser->plan;
  for (guint i = 0; i < plan->ir->nodes->len; i++) {
    const XpuNode *first = xpu_ir_node(plan->ir, i);
    /* Its operand must be stored, and so it is neither in a chain yet nor after an unrolled layer. */
    if (!fuser->ends[i] || fuser->facts[first->inputs[0]->id].is_inner)
      continue;
    XpuGroup chain = xpu_group_chain(plan, fuser->uses, fuser->ends, first);
    for (int j = 0; j < chain.count; j++) {
      xpu_plan_value(plan, chain.members[j])->unrolled = FALSE;
      set_stored(fuser, fuser->ends[chain.members[j]->id], j == chain.count - 1);
    }
    if (chain.count && xpu_node_is_depthwise(chain.members[1]))
      fuser->facts[i].window = chain.members[1];
  }
}

/* A GEMM normalises its own rows where a barrier would cost more than doing that for each tile of columns. A
 * chain loads each row only once, but has no registers for long ones in fp32. */
static void take_normalised_operands(Fuser *fuser)
{
  for (guint i = 0; i < fuser->normalisations->len; i++) {
    const XpuGroup *group = &g_array_index(fuser->normalisations, XpuGroup, i);
    const XpuNode *last = group->members[group->count - 1];
    const XpuNode *layer = xpu_group_normalised_layer(fuser->plan, fuser->uses, group);
    if (!layer || !fuser->ends[layer->id] || fuser->facts[layer->id].window)
      continue;
    gint64 count = xpu_shape_count(&last->shape), terms = count / xpu_shape_count(&group->members[0]->shape);
    gboolean starts_chain = fuser->facts[fuser->ends[layer->id]->id].is_inner;
    if (starts_chain ? terms <= MAX_TERMS_NORMALISED_IN_A_CHAIN
                     : count <= (gint64)NORMALISED_FOR_EACH_UNIT * xpu_limits_units(&fuser->plan->limits))
      set_stored(fuser, last, FALSE);
  }
}

/* What a product's loads read must be stored. A value that is stored only for that may be beyond fp16's
 * range, which its scaling was to bring it into. */
static gboolean is_stored_anyway(const Fuser *fuser, const XpuNode *node)
{
  while (!xpu_node_is_broadcast(node) && (node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE))
    node = node->inputs[0];
  return xpu_node_is_broadcast(node) || node->kind == XPU_NODE_INPUT ||
         xpu_plan_value(fuser->plan, node)->stored;
}

/* A gate, as in squeeze-and-excitation, or a factor, is applied as the product loads its operand. */
static void take_scalings(Fuser *fuser)
{
  for (guint i = 0; i < fuser->plan->ir->nodes->len && !fuser->plan->limits.is_cpu; i++) {
    const XpuNode *node = xpu_ir_node(fuser->plan->ir, i);
    gboolean attends = node->kind == XPU_NODE_MATMUL && fuser->facts[i].attention;
    guint n_operands = attends ? 2 : pointwise_columns(node) <= MAX_COLUMNS_AFTER_SCALING;
    for (guint j = 0; j < n_operands; j++) {
      const XpuNode *map = xpu_group_sole_source(fuser->uses, node->inputs[j]);
      if (map && map->kind == XPU_NODE_MAP && map->op == XPU_OP_MUL && (attends || is_small(fuser, map)) &&
          (xpu_node_is_broadcast(map->inputs[0]) || xpu_node_is_broadcast(map->inputs[1])) &&
          is_stored_anyway(fuser, map->inputs[0]) && is_stored_anyway(fuser, map->inputs[1]))
        take_group(fuser, &(XpuGroup){1, {map}}, 1);
    }
  }
}

static int deepest_first(gconstpointer a, gconstpointer b, gpointer data)
{
  const Facts *facts = data;
  return facts[(*(XpuNode *const *)b)->id].depth - facts[(*(XpuNode *const *)a)->id].depth;
}

/* Of two anchors that meet in one map, the later takes it, so the earlier waits for nothing. */
static void grow_epilogues(Fuser *fuser)
{
  g_autoptr(GPtrArray) anchors = g_ptr_array_new();
  for (guint i = 0; i < fuser->plan->ir->nodes->len; i++)
    if (is_anchor(xpu_ir_node(fuser->plan->ir, i)) && !fuser->uses[i].is_taken)
      g_ptr_array_add(anchors, xpu_ir_node(fuser->plan->ir, i));
  g_ptr_array_sort_with_data(anchors, deepest_first, fuser->facts);
  for (guint i = 0; i < anchors->len; i++)
    grow_epilogue(fuser, anchors->pdata[i]);
}

static gboolean comes_from_concat(const XpuNode *node)
{
  while (node->kind == XPU_NODE_VIEW || node->kind == XPU_NODE_RESHAPE)
    node = node->inputs[0];
  return node->kind == XPU_NODE_CONCAT && !node->is_constant;
}

static void place_concat(XpuValue *value, const XpuNode *concat, const Facts *facts, gboolean is_output)
{
  guint variable = 0, moved = 0, nested = 0;
  gboolean aligned = TRUE;
  for (guint i = 0; i < concat->n_inputs; i++) {
    const XpuNode *piece = concat->inputs[i];
    variable += !piece->is_constant;
    moved += xpu_node_moves(piece);
    nested += comes_from_concat(piece);
    aligned &= i == concat->n_inputs - 1 || concat->axis != 1 || piece->shape.dims[1] % XPU_LANES == 0;
  }
  /* Padding, or an upsampled map beside a stored one, is cheaper to read through than to copy. */
  gboolean read_through = variable == 1 || (variable == 2 && moved && !nested && aligned);
  value->stored |= facts->is_operand && !read_through;
  value->in_place = value->stored && (aligned || is_output);
}

/* Whether the node's kernel comes back to its inputs again and again. */
static gboolean has_operands(const XpuNode *node)
{
  return xpu_node_contracts(node) || node->kind == XPU_NODE_POOL || xpu_node_searches(node);
}

static gboolean repeats_inputs(const XpuNode *node)
{
  if (node->kind == XPU_NODE_SOFTMAX)
    return !xpu_node_needs_loop(node);
  return has_operands(node) || node->kind == XPU_NODE_GATHER || xpu_node_is_broadcast(node);
}

static void pass_uses_on(Fuser *fuser, const XpuNode *node)
{
  const XpuValue *value = xpu_plan_value(fuser->plan, node);
  const Facts *facts = &fuser->facts[node->id], uses = value->stored ? (Facts){.kernel = node} : *facts;
  gboolean repeated = uses.repeated && !(facts->is_inner && xpu_node_needs_loop(node)); /* a loop runs once */
  for (guint i = 0; i < node->n_inputs; i++) {
    Facts *input = &fuser->facts[node->inputs[i]->id];
    const XpuNode *kernel = value->in_place ? node->inputs[i] : uses.kernel;
    input->shared |= uses.shared || (input->kernel && input->kernel != kernel);
    input->kernel = kernel;
    input->repeated |= repeated || repeats_inputs(node);
    input->is_operand |= has_operands(node) ||
                         (uses.is_operand && (xpu_node_moves(node) || fuser->uses[node->id].dequantises));
  }
}

static void store_reused_values(Fuser *fuser)
{
  for (guint i = fuser->plan->ir->nodes->len; i-- > 0;) {
    const XpuNode *node = xpu_ir_node(fuser->plan->ir, i);
    const Facts *facts = &fuser->facts[i];
    XpuValue *value = &fuser->plan->values[i];
    value->stored |= fuser->uses[i].is_output || node->kind == XPU_NODE_INPUT;
    if (node->is_constant)
      continue;
    if (node->kind == XPU_NODE_CONCAT)
      place_concat(value, node, facts, fuser->uses[i].is_output);
    else if (node->kind == XPU_NODE_GATHER)
      value->stored |= facts->is_operand;
    else if (!xpu_node_moves(node) && !facts->is_inner && !fuser->uses[i].dequantises)
      value->stored |= facts->shared || facts->repeated || fuser->plan->options.no_fusion;
    pass_uses_on(fuser, node);
  }
}

void xpu_pass_fuse(XpuPlan *plan)
{
  const XpuIr *ir = plan->ir;
  guint count = ir->nodes->len;
  g_autofree Facts *facts = g_new0(Facts, count);
  g_autoptr(GPtrArray) attentions = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GArray) normalisations = g_array_new(FALSE, FALSE, sizeof(XpuGroup));
  g_autofree const XpuNode **ends = g_new0(const XpuNode *, count);
  Fuser fuser = {plan, xpu_uses_new(ir), facts, attentions, normalisations, ends};
  for (guint i = 0; i < count; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    for (guint j = 0; j < node->n_inputs; j++)
      facts[i].depth = MAX(facts[i].depth, facts[node->inputs[j]->id].depth + is_anchor(node));
    /* Only a kernel's store knows which of its lanes are padding, which must raise no alarm. */
    if (xpu_node_is_guard(node))
      take_group(&fuser, &(XpuGroup){1, {node}}, 0);
  }

  if (!plan->options.no_fusion) {
    take_dynamic_scales(&fuser);
    take_groups_of_loops(&fuser);
  }
  grow_epilogues(&fuser);
  if (!plan->options.no_fusion) {
    take_chains(&fuser);
    take_normalised_operands(&fuser);
    take_scalings(&fuser);
  }
  store_reused_values(&fuser);
  xpu_fuser_limit_kernels(&fuser);
  xpu_uses_free(fuser.uses, count);
}
