#include "layer.h"

#include <math.h>

static gboolean is_one(const Operation *operation, const char *name)
{
  const Xpu__Pb__Attribute *attribute = operation_attribute(operation, name);
  return !attribute || attribute->real == 1;
}

static gboolean has_weights(const Survey *survey, const Operation *operation)
{
  static const char *const TYPES[] = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
  const Value *weights = survey_input(survey, operation, 1);
  for (guint i = 0; i < G_N_ELEMENTS(TYPES); i++)
    if (operation_is(operation, TYPES[i]))
      return weights->is_fixed && !survey_input(survey, operation, 0)->node->is_constant;
  return FALSE;
}

/* -1 where one scale for each output channel cannot be written, or no engine would use it. */
static int find_weight_axis(const Operation *operation, const XpuShape *weights)
{
  if (operation_is(operation, "Conv"))
    return 0;
  if (operation_is(operation, "ConvTranspose"))
    return operation_integer(operation, "group", 1) == 1 ? 1 : -1;
  if (weights->rank != 2 || !is_one(operation, "alpha") || !is_one(operation, "beta"))
    return -1;
  return operation_integer(operation, "transB", 0) ? 0 : 1;
}

static gboolean is_finite(const XpuTensor *tensor)
{
  gboolean holds = tensor && tensor->type == XPU_TYPE_FLOAT32;
  for (gint64 i = 0; holds && i < tensor->count; i++)
    holds = isfinite(tensor->floats[i]);
  return holds;
}

gboolean layer_read(Layer *layer, const Survey *survey, Operation *operation)
{
  *layer = (Layer){.operation = operation};
  if (!has_weights(survey, operation))
    return FALSE;
  const Value *weights = survey_input(survey, operation, 1), *bias = survey_input(survey, operation, 2);
  layer->input = survey_input(survey, operation, 0);
  layer->output = survey_value(survey, operation->outputs[0]);
  layer->weight_axis = find_weight_axis(operation, &weights->node->shape);
  if (layer->weight_axis < 0 || !value_is_activation(layer->input) || !value_is_activation(layer->output))
    return FALSE;
  layer->output_axis = operation_is(operation, "MatMul") ? layer->output->node->shape.rank - 1 : 1;
  layer->channels = weights->node->shape.dims[layer->weight_axis];
  layer->weights = survey_constant(survey, weights);
  layer->bias = survey_constant(survey, bias);
  if (!bias)
    return is_finite(layer->weights);
  const XpuShape *shape = &bias->node->shape;
  return is_finite(layer->weights) && is_finite(layer->bias) && layer->bias->count == layer->channels &&
         (!shape->rank || shape->dims[shape->rank - 1] == layer->channels);
}

void layer_clear(Layer *layer)
{
  g_clear_pointer(&layer->weights, xpu_tensor_unref);
  g_clear_pointer(&layer->bias, xpu_tensor_unref);
}

gint64 layer_inner(const Layer *layer)
{
  return xpu_shape_product(&layer->weights->shape, layer->weight_axis + 1, layer->weights->shape.rank);
}

double layer_multiply_adds(const Layer *layer)
{
  /* Every weight is used once for each place of the output, or of the input where that is spread out. */
  gboolean spreads = operation_is(layer->operation, "ConvTranspose");
  const XpuShape *shape = &(spreads ? layer->input : layer->output)->node->shape;
  gint64 places = xpu_shape_count(shape) / shape->dims[layer->output_axis];
  return (double)layer->weights->count * (double)places;
}

XpuTensor *layer_channel_operand(const Layer *layer, const Survey *survey, const Operation *operation,
                                 const Value *value)
{
  const Value *other = survey_input(survey, operation, survey_input(survey, operation, 0) == value);
  const XpuShape *shape = &other->node->shape;
  int missing_axes = value->node->shape.rank - shape->rank;
  if (missing_axes < 0)
    return NULL;
  for (int i = 0; i < shape->rank; i++)
    if (shape->dims[i] != 1 && (i + missing_axes != layer->output_axis || shape->dims[i] != layer->channels))
      return NULL;
  g_autoptr(XpuTensor) operand = survey_constant(survey, other);
  return is_finite(operand) ? g_steal_pointer(&operand) : NULL;
}

GHashTable *find_layer_sources(const Draft *draft, const Survey *survey)
{
  GHashTable *sources = g_hash_table_new(NULL, NULL);
  for (guint i = draft->operations->len; i-- > 0;) {
    const Operation *operation = draft->operations->pdata[i];
    gboolean leads_on = has_weights(survey, operation);
    for (gsize j = 0; j < operation->n_outputs; j++)
      leads_on |= g_hash_table_contains(sources, survey_value(survey, operation->outputs[j]));
    for (guint j = 0; leads_on && j < operation->n_inputs; j++) {
      Value *input = survey_input(survey, operation, j);
      if (input && !input->node->is_constant) /* A layer does not depend on a tensor for its shape alone. */
        g_hash_table_add(sources, input);
    }
  }
  return sources;
}
