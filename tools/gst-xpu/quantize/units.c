/* Gathers a draft's operations into units. */
#include "curve.h"
#include "placement.h"

#include <math.h>

/* The longest spelling in use is GELU's with a tanh. */
enum { MAX_CURVE_OPERATIONS = 10 };

static const char *const CURVE_TYPES[] = {
    "Add",  "Celu", "Clip", "Div",  "Elu",     "Erf",      "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu",
    "Mish", "Mul",  "Relu", "Selu", "Sigmoid", "Softplus", "Sub",  "Swish",       "Tanh",      NULL};

static gboolean is_nearest(const Survey *survey, const Operation *operation)
{
  return g_str_equal(operation_text(operation, "mode", "nearest"), "nearest") &&
         !operation_attribute(operation, "extrapolation_value");
}

static gboolean pads_with_zero(const Survey *survey, const Operation *operation)
{
  const Value *filling = survey_input(survey, operation, 2);
  double number;
  return !filling || (filling->is_fixed && node_is_number(survey->ir, filling->node, &number) && number == 0);
}

/* The first row that applies counts. */
static const struct {
  const char *type;
  UnitKind kind;
  gboolean reads_all; /* of its inputs as data, rather than the first */
  gboolean (*applies)(const Survey *survey, const Operation *operation);
} LINKS[] = {
    {"Add", UNIT_MIX, TRUE},
    {"AveragePool", UNIT_MIX},
    {"Concat", UNIT_CONCAT, TRUE},
    {"DepthToSpace", UNIT_MOVE},
    {"Dropout", UNIT_MOVE},
    {"Flatten", UNIT_MOVE},
    {"Gather", UNIT_MOVE},
    {"GlobalAveragePool", UNIT_MIX},
    {"GlobalMaxPool", UNIT_MOVE},
    {"Identity", UNIT_MOVE},
    {"MaxPool", UNIT_MOVE},
    {"Mul", UNIT_MIX, TRUE},
    {"Pad", UNIT_MOVE, .applies = pads_with_zero},
    {"Reshape", UNIT_MOVE},
    {"Resize", UNIT_MOVE, .applies = is_nearest},
    {"Resize", UNIT_MIX},
    {"Slice", UNIT_MOVE},
    {"SpaceToDepth", UNIT_MOVE},
    {"Split", UNIT_MOVE},
    {"Squeeze", UNIT_MOVE},
    {"Transpose", UNIT_MOVE},
    {"Unsqueeze", UNIT_MOVE},
};

static Signal *find_signal(Placement *placement, Value *value)
{
  Signal *signal = g_hash_table_lookup(placement->signal_of, value);
  if (signal)
    return signal;
  signal = g_new(Signal, 1);
  *signal = (Signal){.id = placement->signals->len, .value = value, .takers = g_ptr_array_new()};
  g_ptr_array_add(placement->signals, signal);
  g_hash_table_insert(placement->signal_of, value, signal);
  return signal;
}

static Unit *add_unit(Placement *placement, UnitKind kind)
{
  Unit *unit = g_new(Unit, 1);
  *unit = (Unit){kind, .operations = g_ptr_array_new(), .inputs = g_ptr_array_new(),
                 .outputs = g_ptr_array_new()};
  g_ptr_array_add(placement->units, unit);
  return unit;
}

static Value *result_of(const Placement *placement, const Operation *operation)
{
  return survey_value(placement->survey, operation->outputs[0]);
}

static Value *add_operation(Placement *placement, Unit *unit, Operation *operation)
{
  g_ptr_array_add(unit->operations, operation);
  g_hash_table_insert(placement->unit_of, operation, unit);
  return result_of(placement, operation);
}

static Signal *add_input(Placement *placement, Unit *unit, Value *value)
{
  Signal *signal = find_signal(placement, value);
  g_ptr_array_add(unit->inputs, signal);
  g_ptr_array_add(signal->takers, unit);
  return signal;
}

static Signal *add_output(Placement *placement, Unit *unit, Value *value)
{
  Signal *signal = find_signal(placement, value);
  g_ptr_array_add(unit->outputs, signal);
  signal->maker = unit;
  unit->is_kept |= value->is_exposed;
  return signal;
}

/* The top of a Relu, or of a Clip from 0; 0 for anything else. */
static double find_ceiling(const Survey *survey, const Operation *operation)
{
  if (!operation || !operation_is(operation, "Clip"))
    return operation && operation_is(operation, "Relu") ? INFINITY : 0;
  const Value *low = survey_input(survey, operation, 1), *high = survey_input(survey, operation, 2);
  double floor, ceiling = INFINITY;
  gboolean is_known = low && low->is_fixed && node_is_number(survey->ir, low->node, &floor) &&
                      (!high || (high->is_fixed && node_is_number(survey->ir, high->node, &ceiling)));
  return is_known && floor == 0 && ceiling > 0 ? ceiling : 0;
}

/* A quantiser whose range starts at 0 does a clamp's work, so none goes before one. */
static void end_with_clamp(Placement *placement, Unit *unit, Value *value)
{
  Operation *next = value_only_reader(value);
  double ceiling = find_ceiling(placement->survey, next);
  add_output(placement, unit, ceiling > 0 ? add_operation(placement, unit, next) : value)->ceiling = ceiling;
}

static gboolean add_layer(Placement *placement, Operation *operation, GHashTable *sources)
{
  Layer layer;
  if (!layer_read(&layer, placement->survey, operation)) {
    layer_clear(&layer);
    return FALSE;
  }
  Unit *unit = add_unit(placement, UNIT_LAYER);
  Value *last = add_operation(placement, unit, operation);
  Operation *next = value_only_reader(last);
  add_input(placement, unit, layer.input);
  if (next && operation_is(operation, "MatMul") && operation_is(next, "Add")) {
    g_autoptr(XpuTensor) bias = layer_channel_operand(&layer, placement->survey, next, last);
    if (bias && bias->count == layer.channels) {
      layer.bias = g_steal_pointer(&bias);
      unit->bias_operation = next;
      last = add_operation(placement, unit, next);
    }
  }
  unit->layer = layer;
  end_with_clamp(placement, unit, last);
  unit->is_kept = unit->is_head = unit->is_kept || !g_hash_table_contains(sources, layer.output);
  return TRUE;
}

/* Whether @operation makes a curve longer, of whose @values the first is the source. */
static gboolean extends_curve(const Placement *placement, const Operation *operation, GPtrArray *values)
{
  const Value *source = values->pdata[0];
  Value *result = result_of(placement, operation);
  if (!g_strv_contains(CURVE_TYPES, operation->op_type) || !operation_is(operation, operation->op_type) ||
      g_hash_table_contains(placement->unit_of, operation) || !value_is_activation(result) ||
      g_ptr_array_find(values, result, NULL) || !xpu_shape_equal(&result->node->shape, &source->node->shape))
    return FALSE;
  for (guint i = 0; i < operation->n_inputs; i++) {
    Value *input = survey_input(placement->survey, operation, i);
    if (input && !g_ptr_array_find(values, input, NULL) &&
        !(input->is_fixed && xpu_shape_count(&input->node->shape) == 1))
      return FALSE;
  }
  return TRUE;
}

static gboolean is_read_only_by(const Value *value, GPtrArray *operations)
{
  for (guint i = 0; i < value->readers->len; i++)
    if (!g_ptr_array_find(operations, value->readers->pdata[i], NULL))
      return FALSE;
  return !value->is_exposed;
}

static Operation *find_extension(const Placement *placement, GPtrArray *values)
{
  const Value *last = values->pdata[values->len - 1];
  for (guint i = 0; i < last->readers->len; i++)
    if (extends_curve(placement, last->readers->pdata[i], values))
      return last->readers->pdata[i];
  return NULL;
}

/* The longest chain from @first, which reads @source, of which only the last result is seen elsewhere. */
static GPtrArray *follow_curve(const Placement *placement, Operation *first, Value *source)
{
  GPtrArray *operations = g_ptr_array_new();
  g_autoptr(GPtrArray) values = g_ptr_array_new();
  g_ptr_array_add(values, source);
  int length = 0;
  for (Operation *next = extends_curve(placement, first, values) ? first : NULL;
       next && operations->len < MAX_CURVE_OPERATIONS; next = find_extension(placement, values)) {
    g_ptr_array_add(operations, next);
    gboolean is_closed = TRUE;
    for (guint i = 1; i < values->len; i++)
      is_closed &= is_read_only_by(values->pdata[i], operations);
    length = is_closed ? (int)operations->len : length;
    g_ptr_array_add(values, result_of(placement, next));
  }
  g_ptr_array_set_size(operations, length);
  return operations;
}

static gboolean add_curve(Placement *placement, Operation *first)
{
  Value *source = survey_input(placement->survey, first, 0), *result = NULL;
  if (!value_is_activation(source))
    source = survey_input(placement->survey, first, 1);
  g_autoptr(GPtrArray) chain = value_is_activation(source) ? follow_curve(placement, first, source) : NULL;
  if (!chain || !chain->len)
    return FALSE;
  Unit *unit = add_unit(placement, UNIT_CURVE);
  Signal *input = add_input(placement, unit, source);
  for (guint i = 0; i < chain->len; i++)
    result = add_operation(placement, unit, chain->pdata[i]);
  add_output(placement, unit, result);
  input->curve_result = is_read_only_by(source, chain) ? result : NULL;
  /* Engines have integer forms of both halves of a SiLU. Other curves they make a table of, or run in floats.
   */
  gboolean is_silu = chain->len == 2 && operation_is(first, "Sigmoid") &&
                     operation_is(chain->pdata[1], "Mul") &&
                     g_ptr_array_find(source->readers, chain->pdata[1], NULL);
  if (is_silu)
    add_output(placement, unit, result_of(placement, first))->is_gate = TRUE;
  return TRUE;
}

static void add_link(Placement *placement, Operation *operation)
{
  const Survey *survey = placement->survey;
  guint row = 0;
  while (row < G_N_ELEMENTS(LINKS) && !(operation_is(operation, LINKS[row].type) &&
                                        (!LINKS[row].applies || LINKS[row].applies(survey, operation))))
    row++;
  if (row == G_N_ELEMENTS(LINKS))
    return;
  guint n_data = LINKS[row].reads_all ? operation->n_inputs : 1;
  for (guint i = 0; i < n_data; i++)
    if (!value_is_activation(survey_input(survey, operation, i)))
      return;
  for (gsize i = 0; i < operation->n_outputs; i++)
    if (!value_is_activation(survey_value(survey, operation->outputs[i])))
      return;
  Unit *unit = add_unit(placement, LINKS[row].kind);
  Value *result = add_operation(placement, unit, operation);
  for (guint i = 0; i < n_data; i++)
    add_input(placement, unit, survey_input(survey, operation, i));
  if (unit->kind == UNIT_MIX)
    end_with_clamp(placement, unit, result);
  else
    for (gsize i = 0; i < operation->n_outputs; i++)
      add_output(placement, unit, survey_value(survey, operation->outputs[i]));
}

static void unit_free(gpointer data)
{
  Unit *unit = data;
  g_ptr_array_unref(unit->operations);
  g_ptr_array_unref(unit->inputs);
  g_ptr_array_unref(unit->outputs);
  layer_clear(&unit->layer);
  g_free(unit);
}

static void signal_free(gpointer data)
{
  Signal *signal = data;
  g_ptr_array_unref(signal->takers);
  g_free(signal->channel_means);
  g_free(signal);
}

Placement *placement_new(const Draft *draft, const Feed *feed, GError **error)
{
  Survey *survey = survey_new(draft, feed, error);
  if (!survey)
    return NULL;
  Placement *placement = g_new(Placement, 1);
  *placement = (Placement){.draft = draft,
                           .survey = survey,
                           .units = g_ptr_array_new_with_free_func(unit_free),
                           .signals = g_ptr_array_new_with_free_func(signal_free),
                           .unit_of = g_hash_table_new(NULL, NULL),
                           .signal_of = g_hash_table_new(NULL, NULL)};
  g_autoptr(GHashTable) sources = find_layer_sources(draft, survey);
  for (guint i = 0; i < draft->operations->len; i++) {
    Operation *operation = draft->operations->pdata[i];
    if (!g_hash_table_contains(placement->unit_of, operation) && !add_layer(placement, operation, sources) &&
        !add_curve(placement, operation))
      add_link(placement, operation);
  }
  const XpuNode *picture = survey->ir->inputs->pdata[feed->description->inputs.picture];
  for (guint i = 0; i < placement->signals->len; i++) {
    Signal *signal = placement->signals->pdata[i];
    const XpuNode *node = signal->value->node;
    gboolean is_cast = node->kind == XPU_NODE_MAP && node->op == XPU_OP_CAST;
    signal->is_picture = !signal->maker && (is_cast ? node->inputs[0] : node) == picture;
  }
  placement_decide(placement);
  return placement;
}

void placement_free(Placement *placement)
{
  if (!placement)
    return;
  g_hash_table_unref(placement->unit_of);
  g_hash_table_unref(placement->signal_of);
  g_ptr_array_unref(placement->units);
  g_ptr_array_unref(placement->signals);
  survey_free(placement->survey);
  g_free(placement);
}
