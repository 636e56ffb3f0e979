#include "layer.h"
#include "prepare.h"

#include <math.h>

static const float DEFAULT_EPSILON = 1e-5F;

/* What has been done to one channel since the layer's products were summed. */
typedef struct {
  double factor, term;
} Affine;

static gboolean follow_normalisation(const Layer *layer, const Survey *survey, const Operation *operation,
                                     Affine *channels)
{
  enum { SCALE, SHIFT, MEAN, VARIANCE, N_PARTS };
  g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  const Xpu__Pb__Attribute *given = operation_attribute(operation, "epsilon");
  double epsilon = given ? given->real : DEFAULT_EPSILON;
  for (guint i = 0; i < N_PARTS; i++) {
    XpuTensor *part = survey_constant(survey, survey_input(survey, operation, i + 1));
    g_ptr_array_add(held, part);
    if (!part || part->count != layer->channels)
      return FALSE;
  }
  if (operation->n_outputs != 1 || operation_integer(operation, "training_mode", 0))
    return FALSE;
  XpuTensor *const *parts = (XpuTensor **)held->pdata;
  for (gint64 i = 0; i < layer->channels; i++) {
    double factor = xpu_tensor_get(parts[SCALE], i) / sqrt(xpu_tensor_get(parts[VARIANCE], i) + epsilon);
    channels[i].factor *= factor;
    channels[i].term =
        (channels[i].term - xpu_tensor_get(parts[MEAN], i)) * factor + xpu_tensor_get(parts[SHIFT], i);
  }
  return TRUE;
}

/* Takes in what @operation does to @value, if that is the same for all of a channel. */
static gboolean follow(const Layer *layer, const Survey *survey, const Operation *operation,
                       const Value *value, Affine *channels)
{
  if (operation_is(operation, "BatchNormalization"))
    return follow_normalisation(layer, survey, operation, channels);
  gboolean adds = operation_is(operation, "Add");
  g_autoptr(XpuTensor) operand =
      adds || operation_is(operation, "Mul") ? layer_channel_operand(layer, survey, operation, value) : NULL;
  for (gint64 i = 0; operand && i < layer->channels; i++) {
    double number = operand->floats[i % operand->count];
    channels[i].factor *= adds ? 1 : number;
    channels[i].term = adds ? channels[i].term + number : channels[i].term * number;
  }
  return operand != NULL;
}

static void fold_layer(Draft *draft, const Survey *survey, const Layer *layer, GHashTable *folded)
{
  g_autofree Affine *channels = g_new0(Affine, layer->channels);
  for (gint64 i = 0; i < layer->channels; i++)
    channels[i] = (Affine){.factor = 1, .term = layer->bias ? layer->bias->floats[i] : 0};
  const Value *last = layer->output;
  for (Operation *next; (next = value_only_reader(last)) && follow(layer, survey, next, last, channels);) {
    g_hash_table_add(folded, next);
    last = survey_value(survey, next->outputs[0]);
  }
  if (last == layer->output)
    return;
  g_autoptr(XpuTensor) weights = xpu_tensor_new(XPU_TYPE_FLOAT32, &layer->weights->shape),
                       bias = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(layer->channels));
  for (gint64 i = 0, inner = layer_inner(layer); i < weights->count; i++)
    weights->floats[i] =
        (float)(layer->weights->floats[i] * channels[layer_channel_of(layer, i, inner)].factor);
  for (gint64 i = 0; i < bias->count; i++)
    bias->floats[i] = (float)channels[i].term;
  draft_set_input(draft, layer->operation, 1, draft_add_constant(draft, last->name, "weights", weights));
  draft_set_input(draft, layer->operation, 2, draft_add_constant(draft, last->name, "bias", bias));
  layer->operation->outputs[0] = (char *)last->name;
}

gboolean fold_into_layers(Draft *draft, const Feed *feed, GError **error)
{
  g_autoptr(Survey) survey = survey_new(draft, feed, error);
  if (!survey)
    return FALSE;
  g_autoptr(GHashTable) sources = find_layer_sources(draft, survey), folded = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) operations = draft_take_operations(draft);
  for (guint i = 0; i < operations->len; i++) {
    Operation *operation = operations->pdata[i];
    g_auto(Layer) layer = {0};
    if (g_hash_table_contains(folded, operation))
      continue;
    g_ptr_array_add(draft->operations, operation);
    /* A MatMul takes no bias. Heads are left alone, since decoders recognise a model by what follows them. */
    if (!operation_is(operation, "MatMul") && layer_read(&layer, survey, operation) &&
        g_hash_table_contains(sources, layer.output))
      fold_layer(draft, survey, &layer, folded);
  }
  draft_prune(draft);
  return TRUE;
}
