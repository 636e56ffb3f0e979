/* If. A constant condition takes one branch. Any other computes both, which has no side effects, and selects.
 */
#include "onnx/counted.h"

static void import_branch(XpuOnnxNode *self, const char *name, XpuNode **outputs, XpuCounts *counts)
{
  xpu_onnx_node_import_graph(
      self, name,
      &(XpuCall){.n_outputs = self->node->n_outputs, .outputs = outputs, .output_counts = counts});
}

static XpuNode *either(XpuOnnxNode *self, XpuNode *condition, guint output, XpuNode *no,
                       const XpuCounts *no_counts)
{
  XpuIr *ir = self->ir;
  XpuNode *yes = self->outputs[output];
  XpuCounts *counts = &self->output_counts[output];
  if (yes->shape.rank != no->shape.rank)
    return xpu_onnx_node_refuse(self,
                                "a condition that depends on the data, and branches that give %s and %s",
                                xpu_shape_text(&yes->shape).text, xpu_shape_text(&no->shape).text);
  for (int i = 0; yes && no && i < yes->shape.rank; i++) {
    gint64 capacity = MAX(yes->shape.dims[i], no->shape.dims[i]);
    if (counts->along[i] != no_counts->along[i] ||
        (!counts->along[i] && yes->shape.dims[i] != no->shape.dims[i]))
      counts->along[i] = xpu_build_select(ir, condition, xpu_counted_length(ir, yes, counts, i),
                                          xpu_counted_length(ir, no, no_counts, i));
    yes = xpu_counted_refit(ir, yes, i, capacity);
    no = xpu_counted_refit(ir, no, i, capacity);
  }
  return xpu_build_select(ir, condition, yes, no);
}

XpuNode *xpu_lower_if(XpuOnnxNode *self)
{
  XpuNode *condition = xpu_build_as_scalar(self->ir, self->inputs[0]);
  if (!condition)
    return NULL;
  if (condition->is_constant) {
    const XpuTensor *value = xpu_onnx_node_constant(self, 0);
    import_branch(self, value && xpu_tensor_get(value, 0) != 0 ? "then_branch" : "else_branch", self->outputs,
                  self->output_counts);
    return self->outputs[0];
  }
  g_autofree XpuNode **others = g_new0(XpuNode *, self->node->n_outputs);
  g_autofree XpuCounts *counts = g_new0(XpuCounts, self->node->n_outputs);
  import_branch(self, "then_branch", self->outputs, self->output_counts);
  import_branch(self, "else_branch", others, counts);
  for (guint i = 0; i < self->node->n_outputs && !xpu_onnx_node_failed(self); i++)
    self->outputs[i] = either(self, condition, i, others[i], &counts[i]);
  return self->outputs[0];
}
