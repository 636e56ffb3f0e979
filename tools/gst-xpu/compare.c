#include "compare.h"

#include "ir/evaluate.h"
#include "model/trial.h"
#include "model/workspace.h"

#include <math.h>

static const double TOLERANCES[] = {1e-3, 3e-2}; /* in fp32 and in fp16 */
/* Of xpu_tensor_relative_error(): on the CPU, and on an NPU, which computes in 16 bits or 8. */
static const double CPU_TOLERANCE = 0.01, PROVIDER_TOLERANCE = 0.05;
static const double MOST_PLAY = 0.3; /* that a sensitive model gets in their place */

typedef struct {
  const XpuTrial *trial;
  const XpuIr *ir; /* which is never compiled; those that are have the same ids */
  double tolerance;
} Search;

static GPtrArray *new_tensors(void)
{
  return g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
}

static XpuTensor *evaluate_alone(const XpuNode *node, XpuTensor *const *operands)
{
  g_autofree XpuNode *leaves = g_new0(XpuNode, node->n_inputs + 1);
  g_autofree XpuNode **inputs = g_new0(XpuNode *, node->n_inputs + 1);
  XpuNode copy = *node;
  for (guint i = 0; i < node->n_inputs; i++) {
    leaves[i] = (XpuNode){XPU_NODE_CONSTANT, .type = node->inputs[i]->type, .shape = node->inputs[i]->shape,
                          .value = operands[i]};
    inputs[i] = &leaves[i];
  }
  copy.inputs = inputs;
  copy.is_constant = FALSE;
  g_autoptr(XpuIr) empty = xpu_ir_new();
  return xpu_ir_evaluate(empty, &copy, &(XpuTensor *){NULL});
}

/* One pass for all the @roots, which drops each value after its last use. */
static GPtrArray *evaluate(const Search *search, XpuNode *const *roots, guint n_roots)
{
  const XpuIr *ir = search->ir;
  g_autoptr(GPtrArray) order = xpu_ir_ancestors(roots, n_roots);
  g_autofree XpuTensor **values = g_new0(XpuTensor *, ir->nodes->len);
  g_autofree guint *uses = g_new0(guint, ir->nodes->len);
  for (guint i = 0; i < n_roots; i++)
    uses[roots[i]->id]++;
  for (guint i = 0; i < order->len; i++)
    for (guint j = 0; j < ((XpuNode *)order->pdata[i])->n_inputs; j++)
      uses[((XpuNode *)order->pdata[i])->inputs[j]->id]++;
  for (guint i = 0; i < order->len; i++) {
    XpuNode *node = order->pdata[i];
    g_autofree XpuTensor **operands = g_new0(XpuTensor *, node->n_inputs + 1);
    for (guint j = 0; j < node->n_inputs; j++)
      operands[j] = values[node->inputs[j]->id];
    values[node->id] =
        node->n_inputs ? evaluate_alone(node, operands) : xpu_ir_evaluate(ir, node, search->trial->inputs);
    for (guint j = 0; j < node->n_inputs; j++)
      if (--uses[node->inputs[j]->id] == 0)
        xpu_tensor_unref(operands[j]);
  }
  GPtrArray *results = new_tensors();
  for (guint i = 0; i < n_roots; i++)
    g_ptr_array_add(results,
                    --uses[roots[i]->id] ? xpu_tensor_ref(values[roots[i]->id]) : values[roots[i]->id]);
  return results;
}

/* With the @roots as the outputs. */
static GPtrArray *run_on_device(const Search *search, XpuNode *const *roots, guint n_roots, GError **error)
{
  const XpuTrial *trial = search->trial;
  g_autoptr(XpuNetwork) network = trial->open(trial->data, NULL, error);
  if (!network)
    return NULL;
  XpuIr *ir = xpu_network_ir(network);
  if (ir->nodes->len != search->ir->nodes->len) {
    xpu_network_fail(network, error, "has changed since it was loaded");
    return NULL;
  }
  g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(guint));
  for (guint i = 0; i < n_roots; i++)
    g_array_append_val(ids, roots[i]->id);
  xpu_network_keep_nodes(network, ids);
  g_autoptr(XpuModel) model = xpu_network_compile(network, trial->device, trial->precision, error);
  g_autoptr(XpuWorkspace) workspace = model ? xpu_workspace_new(model, error) : NULL;
  return workspace ? xpu_workspace_infer(workspace, trial->inputs, error) : NULL;
}

/* Gives the root that differs most, and by how much. */
static XpuNode *measure(const Search *search, XpuNode *const *roots, guint n_roots, double *worst,
                        GError **error)
{
  g_autoptr(GPtrArray) got = run_on_device(search, roots, n_roots, error);
  g_autoptr(GPtrArray) wanted = got ? evaluate(search, roots, n_roots) : NULL;
  XpuNode *found = NULL;
  for (guint i = 0; got && i < n_roots; i++) {
    double amount = xpu_tensor_difference(wanted->pdata[i], got->pdata[i]);
    if (!found || amount > *worst) {
      found = roots[i];
      *worst = amount;
    }
  }
  return found;
}

/* Halves the nodes that lead to the @culprit, until none is in doubt. Each is made the only output in its
 * turn, so what comes before it fuses as it does in the whole network. */
static XpuNode *find_first(const Search *search, XpuNode *culprit, double *amount, GError **error)
{
  g_autofree gboolean *is_cleared = g_new0(gboolean, search->ir->nodes->len);
  for (;;) {
    g_autoptr(GPtrArray) ancestors = xpu_ir_ancestors(&culprit, 1), suspects = g_ptr_array_new();
    for (guint i = 0; i + 1 < ancestors->len; i++) {
      XpuNode *node = ancestors->pdata[i];
      if (!is_cleared[node->id] && !node->is_constant && node->n_inputs && node->kind != XPU_NODE_VIEW)
        g_ptr_array_add(suspects, node);
    }
    if (!suspects->len)
      return culprit;
    XpuNode *middle = suspects->pdata[suspects->len / 2];
    double found = 0;
    if (!measure(search, &middle, 1, &found, error))
      return NULL;
    if (found > search->tolerance) {
      culprit = middle;
      *amount = found;
      continue;
    }
    g_autoptr(GPtrArray) cleared = xpu_ir_ancestors(&middle, 1);
    for (guint i = 0; i < cleared->len; i++)
      is_cleared[((XpuNode *)cleared->pdata[i])->id] = TRUE;
  }
}

static gboolean jumps(const XpuNode *node)
{
  if (node->kind != XPU_NODE_MAP)
    return xpu_node_searches(node);
  return xpu_op_info(node->op)->compares || node->op == XPU_OP_FLOOR || node->op == XPU_OP_CEIL ||
         node->op == XPU_OP_ROUND || node->op == XPU_OP_TO_BYTE || node->op == XPU_OP_SIGN ||
         (node->op == XPU_OP_CAST && !xpu_type_is_float(node->type));
}

/* Between integer layers, a quantiser is one multiplication and addition whatever its operands came to, so a
 * last bit can move its result by one step. */
static gboolean is_within_a_step(const XpuNode *node, const XpuTensor *wanted, const XpuTensor *got)
{
  gboolean is_within = node->kind == XPU_NODE_MAP && node->op == XPU_OP_CAST &&
                       (node->type == XPU_TYPE_INT8 || node->type == XPU_TYPE_UINT8);
  for (gint64 i = 0; is_within && i < wanted->count; i++)
    is_within = ABS(wanted->ints[i] - got->ints[i]) <= 1;
  return is_within;
}

/* Gives the evaluator the operands that the device had. */
static gboolean judge(const Search *search, XpuNode *node, XpuVerdict *verdict, GError **error)
{
  *verdict = XPU_VERDICT_DIVERGES;
  if (!jumps(node))
    return TRUE;
  g_autofree XpuNode **roots = g_new(XpuNode *, node->n_inputs + 1);
  memcpy(roots, node->inputs, node->n_inputs * sizeof(XpuNode *));
  roots[node->n_inputs] = node;
  g_autoptr(GPtrArray) got = run_on_device(search, roots, node->n_inputs + 1, error);
  g_autoptr(XpuTensor) wanted = got ? evaluate_alone(node, (XpuTensor **)got->pdata) : NULL;
  const XpuTensor *result = got ? got->pdata[node->n_inputs] : NULL;
  if (result && (xpu_tensor_difference(wanted, result) == 0 || is_within_a_step(node, wanted, result)))
    *verdict = XPU_VERDICT_TIES;
  return got != NULL;
}

/* Drops the outputs that come after @node, and returns how many are left. */
static guint drop_dependants(XpuNode **outputs, guint count, const XpuNode *node)
{
  guint left = 0;
  for (guint i = 0; i < count; i++) {
    g_autoptr(GPtrArray) ancestors = xpu_ir_ancestors(&outputs[i], 1);
    if (!g_ptr_array_find(ancestors, node, NULL))
      outputs[left++] = outputs[i];
  }
  return left;
}

static gboolean compare_outputs(const Search *search, XpuNode **outputs, guint count,
                                XpuComparison *comparison, GError **error)
{
  const XpuNode *last = NULL;
  /* A tie excuses only the outputs that it leads to. */
  while (count && comparison->verdict != XPU_VERDICT_DIVERGES) {
    double amount = 0;
    XpuNode *node = measure(search, outputs, count, &amount, error);
    if (!node)
      return FALSE;
    comparison->difference = MAX(comparison->difference, amount);
    if (amount <= search->tolerance)
      break;
    last = node = find_first(search, node, &amount, error);
    if (!node || !judge(search, node, &comparison->verdict, error))
      return FALSE;
    comparison->node_difference = amount;
    count = drop_dependants(outputs, count, node);
  }
  comparison->node = last ? g_utf8_make_valid(last->name, -1) : NULL;
  comparison->operation = last ? xpu_node_label(last) : NULL;
  return TRUE;
}

static XpuModel *load(const XpuTrial *trial, XpuProvider *provider, GError **error)
{
  g_autoptr(XpuNetwork) network = trial->open(trial->data, provider, error);
  g_autoptr(XpuModel) model =
      network ? xpu_network_compile(network, trial->device, trial->precision, error) : NULL;
  return model && xpu_model_wait(model, provider, error) ? g_steal_pointer(&model) : NULL;
}

static GPtrArray *infer(XpuModel *model, XpuTensor *const *inputs, GError **error)
{
  g_autoptr(XpuWorkspace) workspace = model ? xpu_workspace_new(model, error) : NULL;
  return workspace ? xpu_workspace_infer(workspace, inputs, error) : NULL;
}

/* With up to a grey level of noise on the first input. In a model of 8 bits, one value that rounds the other
 * way moves many after it, so this shows how far two right results can lie apart. */
static GPtrArray *infer_disturbed(XpuModel *model, XpuTensor *const *inputs, GError **error)
{
  if (!model->n_inputs)
    return infer(model, inputs, error);
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autofree XpuTensor **disturbed = g_memdup2(inputs, model->n_inputs * sizeof(XpuTensor *));
  g_autoptr(XpuTensor) first = disturbed[0] = xpu_tensor_new(inputs[0]->type, &inputs[0]->shape);
  double low = INFINITY, high = -INFINITY;
  for (gint64 i = 0; i < first->count; i++) {
    low = fmin(low, xpu_tensor_get(inputs[0], i));
    high = fmax(high, xpu_tensor_get(inputs[0], i));
  }
  for (gint64 i = 0; i < first->count; i++) {
    double value = xpu_tensor_get(inputs[0], i) + g_rand_double_range(random, -1, 1) * (high - low) / 255;
    xpu_tensor_set(first, i, CLAMP(xpu_type_is_float(first->type) ? value : round(value), low, high));
  }
  return infer(model, disturbed, error);
}

/* Rounding to 8 bits is left out, since that moves a result by only a step. */
static gboolean may_jump(XpuNode *output)
{
  g_autoptr(GPtrArray) ancestors = xpu_ir_ancestors(&output, 1);
  gboolean found = !xpu_type_is_float(output->type);
  for (guint i = 0; i < ancestors->len; i++) {
    const XpuNode *node = ancestors->pdata[i];
    found |= !node->is_constant && xpu_node_searches(node);
  }
  return found;
}

static gboolean compare_provider(const Search *search, XpuNode **outputs, guint count,
                                 XpuComparison *comparison, GError **error)
{
  const XpuTrial *trial = search->trial;
  gboolean is_cpu = xpu_provider_is_cpu(trial->provider);
  comparison->model = load(trial, trial->provider, error);
  g_autoptr(GPtrArray) got = infer(comparison->model, trial->inputs, error);
  if (!got || (is_cpu && xpu_onnx_has_stand_ins(search->ir))) {
    comparison->verdict = XPU_VERDICT_RUNS;
    return got != NULL;
  }
  g_autoptr(XpuProvider) cpu = is_cpu ? NULL : xpu_provider_new("cpu", NULL, NULL, NULL);
  g_autoptr(XpuModel) on_cpu = is_cpu ? xpu_model_ref(comparison->model) : load(trial, cpu, error);
  g_autoptr(GPtrArray) steady = infer(on_cpu, trial->inputs, error);
  g_autoptr(GPtrArray) disturbed = steady ? infer_disturbed(on_cpu, trial->inputs, error) : NULL;
  if (!disturbed)
    return FALSE;
  g_autoptr(GPtrArray) wanted = is_cpu ? evaluate(search, outputs, count) : g_ptr_array_ref(steady);
  comparison->reference = is_cpu ? "plain C" : "the CPU";
  for (guint i = 0; i < count; i++) {
    double amount = xpu_tensor_relative_error(got->pdata[i], wanted->pdata[i]);
    double play = xpu_tensor_relative_error(disturbed->pdata[i], steady->pdata[i]);
    double tolerance = fmax(is_cpu ? CPU_TOLERANCE : PROVIDER_TOLERANCE, fmin(2 * play, MOST_PLAY));
    comparison->difference = amount <= comparison->difference ? comparison->difference : amount;
    if (amount <= tolerance || comparison->verdict == XPU_VERDICT_DIVERGES)
      continue;
    comparison->verdict = may_jump(outputs[i]) ? XPU_VERDICT_RUNS : XPU_VERDICT_DIVERGES;
    comparison->node_difference = amount;
    g_free(comparison->node);
    comparison->node = g_utf8_make_valid(xpu_ir_output(search->ir, i)->name, -1);
  }
  return TRUE;
}

gboolean xpu_compare(const XpuTrial *trial, XpuComparison *comparison, GError **error)
{
  gboolean is_half = xpu_precision_is_half(trial->precision, &xpu_device_info(trial->device)->limits);
  *comparison = (XpuComparison){0};
  g_autoptr(XpuNetwork) network = trial->open(trial->data, trial->provider, error);
  if (!network)
    return FALSE;
  Search search = {trial, xpu_network_ir(network), TOLERANCES[is_half]};
  guint n_outputs = search.ir->outputs->len;
  if (!n_outputs)
    return xpu_network_fail(network, error, "has no outputs");
  g_autofree XpuNode **outputs = g_new(XpuNode *, n_outputs);
  for (guint i = 0; i < n_outputs; i++)
    outputs[i] = xpu_ir_output(search.ir, i)->node;
  return (trial->provider ? compare_provider : compare_outputs)(&search, outputs, n_outputs, comparison,
                                                                error);
}
