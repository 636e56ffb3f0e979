/* Walks the file's graph, with the functions and branches in it, and has each node's operator lower it. */
#include "base/headroom.h"
#include "onnx/counted.h"
#include "onnx/guards.h"
#include "onnx/stand-ins.h"

typedef struct {
  const XpuOnnx *onnx;
  XpuIr *ir;
  XpuTensor *const *input_values;
  gsize n_nodes;
  /* Both are NULL when every node must be imported: */
  XpuOnnxDelegation *delegation;
  XpuStandIns *stand_ins;
} Importer;

typedef struct {
  XpuNode *node; /* NULL for an input that a function was not given */
  XpuCounts counts;
} Value;

/* A graph, or the body of a function. */
struct XpuScope {
  Importer *importer;
  const XpuScope *outer; /* whose values a branch sees too */
  GHashTable *values;    /* name -> Value */
  const Xpu__Pb__Function *function;
  const XpuOnnxNode *caller; /* of the function */
  gint64 opset;
  int depth;
};

static void import_nodes(const XpuScope *scope, Xpu__Pb__Node *const *nodes, gsize count);

/* Whether there is room for @more of the compiler's nodes. */
static gboolean has_room(XpuIr *ir, gsize more)
{
  if (ir->nodes->len + more > XPU_MAX_OPERATIONS)
    xpu_build_fail(ir, XPU_ERROR_UNSUPPORTED, "takes the graph beyond the limit of %d elementary operations",
                   XPU_MAX_OPERATIONS);
  else if (!xpu_headroom_check((gint64)more * 4 * XPU_KIB))
    xpu_build_fail(ir, XPU_ERROR_UNSUPPORTED, XPU_NEEDS_MEMORY);
  return !ir->error;
}

/* A function or a branch is read again for each call, however long its names and lists are. */
static gboolean pay_for_reading(XpuIr *ir, const ProtobufCMessage *message)
{
  return xpu_fold_spend(ir, 0, 2 * (gint64)protobuf_c_message_get_packed_size(message));
}

static GHashTable *new_values(void)
{
  return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

static void define(const XpuScope *scope, const char *name, Value value)
{
  g_hash_table_insert(scope->values, (char *)name, g_memdup2(&value, sizeof value));
}

static const Value *look_up(const XpuScope *scope, const char *name)
{
  const Value *value = NULL;
  for (; scope && !value; scope = scope->outer)
    value = g_hash_table_lookup(scope->values, name);
  return value;
}

static Value find_output(const XpuScope *scope, const char *name)
{
  const Value *value = look_up(scope, name);
  if (value && value->node)
    return *value;
  xpu_build_fail(scope->importer->ir, XPU_ERROR_INVALID,
                 scope->importer->stand_ins && !scope->depth
                     ? "nothing produces the output \"%s\" as a tensor of a supported type and rank"
                     : "nothing produces the output \"%s\"",
                 name);
  return (Value){0};
}

static gboolean fits(const XpuShape *declared, const XpuShape *given)
{
  for (int i = 0; i < declared->rank && i < given->rank; i++)
    if (declared->dims[i] >= 0 && declared->dims[i] != given->dims[i])
      return FALSE;
  return declared->rank < 0 || declared->rank == given->rank;
}

static void import_input(const XpuScope *scope, guint index, const XpuShape *shape)
{
  const Importer *importer = scope->importer;
  const XpuOnnxInput *input = &g_array_index(importer->onnx->inputs, XpuOnnxInput, index);
  const XpuTensor *value = importer->input_values ? importer->input_values[index] : NULL;
  if (!fits(&input->shape, shape))
    xpu_build_fail(importer->ir, XPU_ERROR_INVALID, "has the shape %s, but was given %s",
                   xpu_shape_text(&input->shape).text, xpu_shape_text(shape).text);
  if (value && value->type != input->type)
    xpu_build_fail(importer->ir, XPU_ERROR_INVALID, "is %s, but was given %s",
                   xpu_type_info(input->type)->name, xpu_type_info(value->type)->name);
  XpuNode *node =
      has_room(importer->ir, 1) ? xpu_build_input(importer->ir, input->name, input->type, shape) : NULL;
  if (node)
    node->needs_device = !value && !node->is_constant;
  define(scope, input->name, (Value){node});
  g_prefix_error(&importer->ir->error, "input \"%s\" ", input->name);
}

/* Clears the fault of something in the main graph, if the graph can do without that. */
static gboolean is_excused(const XpuScope *scope)
{
  const Importer *importer = scope->importer;
  return importer->ir->error && importer->stand_ins && !scope->depth &&
         xpu_stand_ins_excuse(importer->stand_ins);
}

static void import_graph(const XpuScope *scope, const Xpu__Pb__Graph *graph)
{
  XpuIr *ir = scope->importer->ir;
  for (gsize i = 0; i < graph->n_initializers && !ir->error; i++) {
    const Xpu__Pb__Tensor *proto = graph->initializers[i];
    g_autoptr(XpuTensor) tensor =
        has_room(ir, 1) ? xpu_onnx_constant(scope->importer->onnx, ir, proto) : NULL;
    xpu_ir_set_scope(ir, proto->name);
    define(scope, proto->name, (Value){xpu_build_constant(ir, tensor)});
    g_prefix_error(&ir->error, "tensor \"%s\" ", proto->name);
    if (is_excused(scope))
      g_hash_table_remove(scope->values, proto->name);
  }
  import_nodes(scope, graph->nodes, graph->n_nodes);
}

void xpu_onnx_node_import_graph(XpuOnnxNode *self, const char *name, const XpuCall *call)
{
  const Xpu__Pb__Attribute *attribute = xpu_onnx_node_attribute(self, name);
  if (xpu_onnx_node_failed(self))
    return;
  const Xpu__Pb__Graph *graph =
      attribute ? g_hash_table_lookup(self->onnx->subgraphs, attribute->graph.data) : NULL;
  g_autoptr(GHashTable) values = new_values();
  XpuScope scope = *self->scope;
  scope.outer = self->scope;
  scope.values = values;
  scope.depth++;
  if (graph && graph->n_outputs == call->n_outputs && graph->n_inputs >= call->n_inputs) {
    /* A loop's body may be all inputs and outputs, and no node that would pay for them. */
    scope.importer->n_nodes++;
    has_room(self->ir, call->n_outputs);
    for (guint i = 0; i < call->n_inputs; i++)
      pay_for_reading(self->ir, &graph->inputs[i]->base);
    for (guint i = 0; i < call->n_outputs; i++)
      pay_for_reading(self->ir, &graph->outputs[i]->base);
    for (guint i = 0; i < call->n_inputs; i++)
      define(&scope, graph->inputs[i]->name, (Value){call->inputs[i], call->input_counts[i]});
    import_graph(&scope, graph);
    for (gsize i = 0; i < graph->n_outputs; i++) {
      Value value = find_output(&scope, graph->outputs[i]->name);
      call->outputs[i] = value.node;
      call->output_counts[i] = value.counts;
    }
    g_prefix_error(&self->ir->error, "takes its %s, in which ", name);
  } else {
    xpu_onnx_node_invalid(self, "needs a %s with %u inputs and %u outputs", name, call->n_inputs,
                          call->n_outputs);
  }
  xpu_ir_set_scope(self->ir, xpu_onnx_proto_name(self->node));
}

void xpu_onnx_node_note_hazard(const XpuOnnxNode *self, const char *what)
{
  XpuOnnxDelegation *delegation = self->scope->importer->delegation;
  if (delegation && !delegation->risks->hazard)
    xpu_fail(&delegation->risks->hazard, XPU_ERROR_UNSUPPORTED,
             "node \"%s\" (%s) has %s, which ONNX Runtime cannot run", xpu_onnx_proto_name(self->node),
             self->node->op_type, what);
}

void xpu_onnx_risks_clear(XpuOnnxRisks *risks)
{
  g_clear_error(&risks->hazard);
  g_clear_pointer(&risks->divisions, g_hash_table_unref);
}

static void note_division(const XpuOnnxNode *self)
{
  const XpuOnnxDelegation *delegation = self->scope->importer->delegation;
  const XpuNode *divisor = self->inputs[1];
  if (!delegation || !xpu_onnx_divides(self->node) || !divisor || xpu_type_is_float(divisor->type))
    return;
  gboolean is_safe = divisor->value != NULL;
  for (gint64 i = 0; is_safe && i < divisor->value->count; i++)
    is_safe = divisor->value->ints[i] != 0 && divisor->value->ints[i] != -1;
  if (is_safe)
    return;
  if (!delegation->risks->divisions)
    delegation->risks->divisions = g_hash_table_new(NULL, NULL);
  g_hash_table_insert(delegation->risks->divisions, self->node->outputs, GINT_TO_POINTER(divisor->type));
}

static void import_function(XpuOnnxNode *self, const Xpu__Pb__Function *function)
{
  g_autoptr(GHashTable) values = new_values();
  XpuScope scope = {self->scope->importer,
                    NULL,
                    values,
                    function,
                    self,
                    xpu_onnx_opset(function->opsets, function->n_opsets, self->opset),
                    self->scope->depth + 1};
  for (gsize i = 0; i < function->n_inputs; i++)
    define(&scope, function->inputs[i],
           i < self->n_inputs ? (Value){self->inputs[i], self->counts[i]} : (Value){0});
  import_nodes(&scope, function->nodes, function->n_nodes);
  for (gsize i = 0; i < MIN(function->n_outputs, self->node->n_outputs); i++) {
    Value value = find_output(&scope, function->outputs[i]);
    self->outputs[i] = value.node;
    self->output_counts[i] = value.counts;
  }
  g_prefix_error(&self->ir->error, "calls a function in which ");
}

/* The node's attributes, with the caller's or the function's defaults in place of references to them. */
static GPtrArray *resolve_attributes(const XpuScope *scope, const Xpu__Pb__Node *node)
{
  GPtrArray *attributes = g_ptr_array_new_with_free_func(g_free);
  gsize n_candidates = scope->function ? scope->caller->node->n_attributes + scope->function->n_defaults : 0;
  for (gsize i = 0;
       i < node->n_attributes && xpu_fold_spend(scope->importer->ir, 0, 4 * (gint64)n_candidates); i++) {
    const Xpu__Pb__Attribute *own = node->attributes[i], *given = own;
    if (*own->reference && scope->function)
      given = xpu_onnx_node_attribute(scope->caller, own->reference);
    for (gsize j = 0; !given && j < scope->function->n_defaults; j++)
      if (g_str_equal(scope->function->defaults[j]->name, own->reference))
        given = scope->function->defaults[j];
    if (!given)
      continue;
    Xpu__Pb__Attribute *copy = g_memdup2(given, sizeof *given);
    copy->name = own->name;
    g_ptr_array_add(attributes, copy);
  }
  return attributes;
}

static void find_inputs(XpuOnnxNode *self, guint n_required)
{
  for (guint i = 0; i < self->n_inputs; i++) {
    const char *name = self->node->inputs[i];
    const Value *value = *name ? look_up(self->scope, name) : &(Value){0};
    if (!value) {
      xpu_onnx_node_invalid(self, "reads \"%s\", which nothing before it produces", name);
      return;
    }
    self->inputs[i] = value->node;
    self->counts[i] = value->counts;
  }
  for (guint i = 0; i < n_required; i++)
    if (!self->inputs[i])
      xpu_onnx_node_invalid(self, "needs at least %u inputs", n_required);
  if (!self->node->n_outputs)
    xpu_onnx_node_invalid(self, "has no output");
}

static void run_call(XpuOnnxNode *self, const XpuOperator *row, const Xpu__Pb__Function *function)
{
  xpu_ir_set_scope(self->ir, xpu_onnx_proto_name(self->node));
  find_inputs(self, row ? row->n_required_inputs : 0);
  if (!has_room(self->ir, self->n_inputs + self->node->n_outputs) ||
      !pay_for_reading(self->ir, &self->node->base) || (!row && !pay_for_reading(self->ir, &function->base)))
    return;
  note_division(self);
  if (row)
    self->outputs[0] = xpu_counted_lowering(self, row->lower)(self);
  else
    import_function(self, function);
  for (gsize i = 0; i < self->node->n_outputs && !xpu_onnx_node_failed(self); i++) {
    if (!*self->node->outputs[i])
      continue;
    if (self->outputs[i])
      xpu_counted_settle(self, i);
    else
      xpu_onnx_node_refuse(self, "the output \"%s\"", self->node->outputs[i]);
    define(self->scope, self->node->outputs[i], (Value){self->outputs[i], self->output_counts[i]});
  }
}

static void import_node(const XpuScope *scope, const Xpu__Pb__Node *given)
{
  const Importer *importer = scope->importer;
  g_autofree char *name = xpu_onnx_operator_name(given);
  const XpuOperator *row = xpu_operator_find(name);
  const Xpu__Pb__Function *function = xpu_onnx_function(importer->onnx, given);
  if (!row && !function) {
    xpu_onnx_refuse_operator(given, &importer->ir->error);
    return;
  }
  g_autoptr(GPtrArray) attributes = resolve_attributes(scope, given);
  Xpu__Pb__Node node = *given;
  node.attributes = (Xpu__Pb__Attribute **)attributes->pdata;
  node.n_attributes = attributes->len;
  gsize slots = MAX(node.n_inputs, node.n_outputs) + XPU_MIN_INPUT_SLOTS;
  g_autofree XpuNode **nodes = g_new0(XpuNode *, 2 * slots);
  g_autofree XpuCounts *counts = g_new0(XpuCounts, 2 * slots);
  g_autoptr(GPtrArray) tensors = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  XpuOnnxNode self = {
      .ir = importer->ir,
      .scope = scope,
      .onnx = importer->onnx,
      .node = &node,
      .op = row ? row->op : XPU_OP_CAST,
      .opset = scope->opset,
      .inputs = nodes,
      .n_inputs = node.n_inputs,
      .outputs = nodes + slots,
      .counts = counts,
      .output_counts = counts + slots,
      .input_values = importer->input_values,
      .tensors = tensors,
  };
  run_call(&self, row, function);
  g_prefix_error(&self.ir->error, "node \"%s\" (%s) ", xpu_onnx_proto_name(given), given->op_type);
}

static void stand_in(const XpuScope *scope, const Xpu__Pb__Node *node)
{
  XpuIr *ir = scope->importer->ir;
  gint64 capacity = 0;
  for (gsize i = 0; i < node->n_inputs; i++) {
    const Value *input = look_up(scope, node->inputs[i]);
    for (int axis = 0; input && input->node && axis < input->node->shape.rank; axis++)
      if (input->counts.along[axis])
        capacity = MAX(capacity, input->node->shape.dims[axis]);
  }
  for (gsize i = 0; i < node->n_outputs && has_room(ir, 1); i++) {
    Value value = {0};
    if (*node->outputs[i])
      value.node = xpu_stand_ins_build(scope->importer->stand_ins, node, i, capacity, &value.counts);
    if (value.node)
      define(scope, node->outputs[i], value);
    else /* Whoever reads it fails, and gets a stand-in too. */
      g_hash_table_remove(scope->values, node->outputs[i]);
  }
}

static void import_nodes(const XpuScope *scope, Xpu__Pb__Node *const *nodes, gsize count)
{
  Importer *importer = scope->importer;
  /* Functions that call one another can describe a graph without end. */
  importer->n_nodes += count;
  if (scope->depth > XPU_MAX_NESTING)
    xpu_build_fail(importer->ir, XPU_ERROR_UNSUPPORTED, "the graph nests deeper than the limit of %d",
                   XPU_MAX_NESTING);
  if (importer->n_nodes > XPU_MAX_NODES)
    xpu_build_fail(importer->ir, XPU_ERROR_UNSUPPORTED, "the graph has more than the limit of %d nodes",
                   XPU_MAX_NODES);
  for (gsize i = 0; i < count && !importer->ir->error; i++) {
    import_node(scope, nodes[i]);
    if (is_excused(scope))
      stand_in(scope, nodes[i]);
  }
}

static void import_outputs(const XpuScope *scope, const Xpu__Pb__Graph *graph)
{
  XpuIr *ir = scope->importer->ir;
  for (gsize i = 0; i < graph->n_outputs && has_room(ir, graph->n_outputs - i); i++) {
    Value value = find_output(scope, graph->outputs[i]->name);
    xpu_ir_set_scope(ir, graph->outputs[i]->name);
    xpu_ir_add_output(ir, graph->outputs[i]->name,
                      xpu_counted_fill(ir, value.node, &value.counts, XPU_ALL_AXES, 0));
  }
  for (gsize i = 0; i < graph->n_outputs && !ir->error; i++) {
    Value value = find_output(scope, graph->outputs[i]->name);
    if (!xpu_counted_axes(&value.counts))
      continue;
    g_autofree char *name = g_strconcat(graph->outputs[i]->name, ".shape", NULL);
    xpu_ir_set_scope(ir, name);
    xpu_ir_output(ir, i)->shape_output = ir->outputs->len;
    xpu_ir_add_output(ir, name, xpu_counted_shape(ir, value.node, &value.counts));
  }
}

XpuIr *xpu_onnx_import(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values, GError **error)
{
  return xpu_onnx_import_partly(onnx, shapes, values, NULL, error);
}

XpuIr *xpu_onnx_import_partly(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values,
                              XpuOnnxDelegation *delegation, GError **error)
{
  g_autoptr(XpuIr) ir = xpu_ir_new();
  g_autoptr(XpuStandIns) stand_ins = delegation ? xpu_stand_ins_new(onnx, ir, delegation) : NULL;
  g_autoptr(GHashTable) names = new_values();
  Importer importer = {
      .onnx = onnx, .ir = ir, .input_values = values, .delegation = delegation, .stand_ins = stand_ins};
  XpuScope scope = {.importer = &importer, .values = names, .opset = onnx->opset};
  ir->file_bytes = onnx->file_bytes;
  for (guint i = 0; i < onnx->inputs->len && !ir->error; i++)
    import_input(&scope, i, &shapes[i]);
  import_graph(&scope, onnx->model->graph);
  import_outputs(&scope, onnx->model->graph);
  if (ir->error) {
    g_propagate_error(error, g_steal_pointer(&ir->error));
    return NULL;
  }
  xpu_ir_sort(ir);
  return g_steal_pointer(&ir);
}
