#include "model/output-range.h"

#include "model/probe.h"
#include "model/workspace.h"

#include <math.h>

enum { MAX_SAMPLES = 4096 };

static const XpuBounds ANYTHING = {-INFINITY, INFINITY};

static XpuBounds bound_values(const XpuTensor *tensor)
{
  XpuBounds bounds = {INFINITY, -INFINITY};
  for (gint64 i = 0; i < tensor->count; i++)
    bounds = xpu_bounds_either(bounds, (XpuBounds){xpu_tensor_get(tensor, i), xpu_tensor_get(tensor, i)});
  return bounds;
}

/* @known has the bounds of the node's inputs. */
static XpuBounds bound_node(const XpuNode *node, const XpuBounds *known)
{
  if (node->value) /* Weights would take long, and say nothing. */
    return node->value->count <= MAX_SAMPLES ? bound_values(node->value) : ANYTHING;
  if (!node->n_inputs)
    return ANYTHING;
  XpuBounds first = known[node->inputs[0]->id], last = known[node->inputs[node->n_inputs - 1]->id];
  for (guint i = 1; node->kind == XPU_NODE_CONCAT && i < node->n_inputs; i++)
    first = xpu_bounds_either(first, known[node->inputs[i]->id]);
  if (xpu_node_moves(node))
    return first;
  if (node->kind == XPU_NODE_SOFTMAX || (node->kind == XPU_NODE_MAP && node->op == XPU_OP_SIGMOID))
    return (XpuBounds){0, 1};
  if (node->kind != XPU_NODE_MAP)
    return ANYTHING;
  switch (node->op) {
  case XPU_OP_TANH: return (XpuBounds){-1, 1};
  case XPU_OP_ROUND: return first;
  default: return xpu_bounds_apply(node->op == XPU_OP_EXACT_DIV ? XPU_OP_DIV : node->op, first, last);
  }
}

XpuBounds xpu_output_range_of_graph(const XpuNetwork *network, guint output)
{
  const XpuIr *ir = xpu_network_ir(network);
  guint last = xpu_ir_output(ir, output)->node->id;
  g_autofree XpuBounds *known = g_new0(XpuBounds, ir->nodes->len);
  for (guint i = 0; i <= last; i++)
    known[i] = bound_node(xpu_ir_node(ir, i), known);
  return known[last];
}

static XpuTensor *run_on_probe(XpuModel *model, guint output, const XpuPreprocessing *steps, GError **error)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, error);
  for (guint i = 0; workspace && i < model->n_inputs; i++) {
    const XpuPort *port = &model->inputs[i];
    g_autoptr(XpuTensor) input = i ? xpu_tensor_new(port->type, &port->layout.shape)
                                   : xpu_probe_tensor(port->type, &port->layout.shape, steps);
    if (!xpu_workspace_write(workspace, i, input, error))
      return NULL;
  }
  const XpuPort *port = &model->outputs[output];
  g_autoptr(XpuBuffer) copy =
      workspace
          ? xpu_buffer_new(model->device, xpu_workspace_output(workspace, output).size, XPU_PLACE_HOST, error)
          : NULL;
  if (!copy)
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  xpu_graph_add_copy(graph, xpu_buffer_view(copy), xpu_workspace_output(workspace, output));
  /* Whether the model needs fp32 is for the user's frames to show. */
  g_autoptr(XpuRun) run = xpu_graph_submit(graph, &(XpuSubmission){.ignores_range = TRUE}, error);
  return run && xpu_run_wait(run, error) ? xpu_layout_unpack(&port->layout, port->type, copy->data) : NULL;
}

static int ascending(const void *a, const void *b)
{
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

gboolean xpu_output_range_of_weights(XpuModel *model, guint output, const XpuPreprocessing *steps,
                                     XpuSpread *spread, GError **error)
{
  g_autoptr(XpuTensor) tensor = run_on_probe(model, output, steps, error);
  if (!tensor)
    return FALSE;
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  g_autofree double *samples = g_new0(double, MAX_SAMPLES);
  gsize count = 0;
  for (int i = 0; i < MAX_SAMPLES; i++) {
    double value = xpu_tensor_get(tensor, g_rand_int_range(random, 0, (gint32)tensor->count));
    if (isfinite(value))
      samples[count++] = value;
  }
  qsort(samples, count, sizeof *samples, ascending);
  *spread = (XpuSpread){samples[count / 50], samples[count / 2], samples[count * 49 / 50]};
  return TRUE;
}
