#include "qdq.h"
#include "weights.h"

typedef struct {
  const Placement *placement;
  Draft *draft;
  const char **rounded;  /* for each signal, the name of its DequantizeLinear's result, once it has one */
  const char **shielded; /* the same for its Clip */
  const char *switches;  /* or NULL */
} Writer;

Signal *signal_governor(Signal *signal)
{
  return signal->is_gate ? signal->maker->outputs->pdata[0] : signal_origin(signal);
}

static const char *add_switch(const Writer *writer, Signal *signal, const char *rounded, const char *exact)
{
  Draft *draft = writer->draft;
  if (!writer->switches)
    return rounded;
  char *is_on = draft_name(draft, rounded, "on"), *chosen = draft_name(draft, rounded, "chosen");
  draft_add(draft, "Gather", is_on, writer->switches,
            draft_add_scalar(draft, is_on, "index", XPU_TYPE_INT64, signal_governor(signal)->id), NULL);
  draft_add(draft, "Where", chosen, is_on, rounded, exact, NULL);
  return chosen;
}

static const char *round_signal(const Writer *writer, Signal *signal)
{
  Draft *draft = writer->draft;
  const char *name = signal->value->name;
  if (writer->rounded[signal->id])
    return writer->rounded[signal->id];
  if (writer->switches && signal_origin(signal) != signal) /* Rounding it again would change nothing. */
    return name;
  Quantiser quantiser = signal_quantiser(signal);
  char *scale = draft_add_scalar(draft, name, "scale", XPU_TYPE_FLOAT32, quantiser.scale),
       *zero = draft_add_scalar(draft, name, "zero_point", XPU_TYPE_UINT8, quantiser.zero),
       *integers = draft_name(draft, name, "quantized"), *rounded = draft_name(draft, name, "dequantized");
  draft_add(draft, "QuantizeLinear", integers, name, scale, zero, NULL);
  draft_add(draft, "DequantizeLinear", rounded, integers, scale, zero, NULL);
  return writer->rounded[signal->id] = add_switch(writer, signal, rounded, name);
}

static const char *add_dequantised(Draft *draft, const char *stem, const XpuTensor *integers,
                                   const XpuTensor *scales, int axis)
{
  g_autoptr(XpuTensor) zeros = xpu_tensor_new(integers->type, &scales->shape);
  char *data = draft_add_constant(draft, stem, "quantized", integers),
       *scale = draft_add_constant(draft, stem, "scale", scales),
       *zero = draft_add_constant(draft, stem, "zero_point", zeros),
       *name = draft_name(draft, stem, "dequantized");
  draft_set_integer(draft, draft_add(draft, "DequantizeLinear", name, data, scale, zero, NULL), "axis", axis);
  return name;
}

/* Gives the layer's own operation its integer constants, and returns the name of the bias for a MatMul's Add.
 */
static const char *round_weights(const Writer *writer, const Unit *unit, Operation *operation)
{
  Draft *draft = writer->draft;
  Signal *output = unit->outputs->pdata[0];
  g_auto(IntegerWeights) rounded = quantise_weights(unit);
  const char *weights = add_dequantised(draft, operation->inputs[1], rounded.weights, rounded.weight_scales,
                                        unit->layer.weight_axis);
  draft_set_input(draft, operation, 1, add_switch(writer, output, weights, operation->inputs[1]));
  if (!rounded.bias)
    return NULL;
  g_autoptr(XpuTensor) list = xpu_tensor_new(XPU_TYPE_FLOAT32, &rounded.bias->shape);
  for (gint64 i = 0; unit->layer.bias && i < list->count; i++)
    list->floats[i] = unit->layer.bias->floats[i];
  const char *exact = draft_add_constant(draft, operation->outputs[0], "bias", list);
  const char *bias =
      add_switch(writer, output, add_dequantised(draft, exact, rounded.bias, rounded.bias_scales, 0), exact);
  if (!unit->bias_operation)
    draft_set_input(draft, operation, 2, bias);
  return bias;
}

/* ONNX Runtime rounds the weights of any layer that reads a DequantizeLinear, also through moves, and to one
 * scale for all its channels. A Clip that cuts nothing off keeps it from undoing a layer that is in floats.
 */
static const char *shield(const Writer *writer, Signal *signal, const char *rounded)
{
  Draft *draft = writer->draft;
  Quantiser quantiser = signal_quantiser(signal);
  if (writer->shielded[signal->id])
    return writer->shielded[signal->id];
  char *name = draft_name(draft, signal->value->name, "float");
  double below_all = -(quantiser.zero + 1.0) * quantiser.scale;
  draft_add(draft, "Clip", name, rounded, draft_add_scalar(draft, name, "min", XPU_TYPE_FLOAT32, below_all),
            NULL);
  return writer->shielded[signal->id] = name;
}

/* An operation in floats reads exact numbers wherever an engine still has them. */
static void round_inputs(const Writer *writer, const Unit *unit, Operation *operation)
{
  const Placement *placement = writer->placement;
  gboolean is_integer = unit && unit->is_integer;
  gboolean needs_shield =
      !writer->switches && unit && !is_integer && (unit->kind == UNIT_LAYER || unit->kind == UNIT_MOVE);
  for (guint i = 0; i < operation->n_inputs; i++) {
    Signal *signal = g_hash_table_lookup(placement->signal_of, survey_input(placement->survey, operation, i));
    gboolean is_made_in_integers = signal && signal->maker && signal->maker->is_integer;
    if (!is_made_in_integers && !(signal && is_integer && g_ptr_array_find(unit->inputs, signal, NULL)))
      continue;
    const char *rounded = round_signal(writer, signal);
    operation->inputs[i] = (char *)(needs_shield ? shield(writer, signal, rounded) : rounded);
  }
}

static Draft *write_draft(const Placement *placement, const char **switches)
{
  Draft *draft = draft_copy(placement->draft);
  g_autofree const char **rounded = g_new0(const char *, placement->signals->len + 1);
  g_autofree const char **shielded = g_new0(const char *, placement->signals->len + 1);
  Writer writer = {placement, draft, rounded, shielded};
  if (switches)
    writer.switches = *switches = draft_name(draft, "rounding", "switches");
  g_autoptr(GHashTable) biases = g_hash_table_new(NULL, NULL); /* by Unit */
  g_autoptr(GPtrArray) operations = draft_take_operations(draft);
  for (guint i = 0; i < operations->len; i++) {
    const Operation *original = placement->draft->operations->pdata[i];
    Operation *operation = operations->pdata[i];
    Unit *unit = g_hash_table_lookup(placement->unit_of, original);
    /* ONNX Runtime names what it fuses after these, and then refuses two nodes of one name. */
    if (!*operation->name)
      operation->name = draft_name(draft, xpu_onnx_proto_name(operation), operation->op_type);
    round_inputs(&writer, unit, operation);
    if (unit && unit->is_integer && original == unit->layer.operation)
      g_hash_table_insert(biases, unit, (char *)round_weights(&writer, unit, operation));
    if (unit && unit->is_integer && original == unit->bias_operation)
      operation->inputs[g_str_equal(original->inputs[0], unit->layer.output->name)] =
          g_hash_table_lookup(biases, unit);
    g_ptr_array_add(draft->operations, operation);
  }
  draft_prune(draft);
  return draft;
}

Draft *write_qdq(const Placement *placement)
{
  return write_draft(placement, NULL);
}

Draft *write_switched_qdq(const Placement *placement, const char **switches)
{
  return write_draft(placement, switches);
}
