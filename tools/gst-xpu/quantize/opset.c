#include "prepare.h"
#include "survey.h"

#include "base/error.h"

enum { OLDEST_OPSET = 7, PER_CHANNEL_OPSET = 13 };

typedef struct {
  Draft *draft;
  const Survey *survey;
} Upgrade;

/* What changed in an operator with the opset @since. */
typedef struct {
  const char *type;
  gint64 since;
  /* The attributes that became its second input and so on: lists of integers, unless they are floats. */
  const char *moved[3];
  const char *dropped;
  /* Adds the operation to the draft, and whatever else it takes. FALSE when that cannot be done. */
  gboolean (*rewrite)(const Upgrade *upgrade, Operation *operation);
} Change;

static void move_to_input(Draft *draft, Operation *operation, const char *name, guint index)
{
  const Xpu__Pb__Attribute *attribute = operation_take(operation, name);
  if (!attribute)
    return;
  g_autoptr(XpuTensor) tensor = NULL;
  if (attribute->has_real) {
    tensor = xpu_tensor_new(XPU_TYPE_FLOAT32, &(XpuShape){0});
    tensor->floats[0] = attribute->real;
  } else if (attribute->n_reals) {
    tensor = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE((gint64)attribute->n_reals));
    xpu_tensor_read_raw(tensor, attribute->reals);
  } else if (attribute->has_integer) {
    tensor = xpu_tensor_new(XPU_TYPE_INT64, &XPU_SHAPE(1));
    tensor->ints[0] = attribute->integer;
  } else if (attribute->n_integers) {
    tensor = xpu_tensor_new(XPU_TYPE_INT64, &XPU_SHAPE((gint64)attribute->n_integers));
    xpu_tensor_read_raw(tensor, attribute->integers);
  } else if (g_str_equal(name, "min") || g_str_equal(name, "max")) { /* Some writers leave a 0 out. */
    tensor = xpu_tensor_new(XPU_TYPE_FLOAT32, &(XpuShape){0});
  }
  if (tensor)
    draft_set_input(draft, operation, index, draft_add_constant(draft, operation->outputs[0], name, tensor));
}

/* It used to span every axis from the given one on. */
static gboolean rewrite_softmax(const Upgrade *upgrade, Operation *operation)
{
  Draft *draft = upgrade->draft;
  char *input = operation->inputs[0], *output = operation->outputs[0];
  gint64 axis = operation_integer(operation, "axis", 1);
  draft_set_integer(draft, operation, "axis", -1);
  if (axis == -1 || axis == survey_value(upgrade->survey, input)->node->shape.rank - 1) {
    g_ptr_array_add(draft->operations, operation);
    return TRUE;
  }
  char *shape = draft_name(draft, output, "shape");
  operation->inputs[0] = draft_name(draft, output, "rows");
  operation->outputs[0] = draft_name(draft, output, "flat");
  draft_add(draft, "Shape", shape, input, NULL);
  draft_set_integer(draft, draft_add(draft, "Flatten", operation->inputs[0], input, NULL), "axis", axis);
  g_ptr_array_add(draft->operations, operation);
  draft_add(draft, "Reshape", output, operation->outputs[0], shape, NULL);
  return TRUE;
}

/* The old forms rounded down where they enlarged, and up where they shrank. */
static gboolean rewrite_old_resize(const Upgrade *upgrade, Operation *operation)
{
  Draft *draft = upgrade->draft;
  const XpuShape *from = &survey_input(upgrade->survey, operation, 0)->node->shape,
                 *to = &survey_value(upgrade->survey, operation->outputs[0])->node->shape;
  gboolean grows = FALSE, shrinks = FALSE;
  for (int i = 0; i < from->rank; i++) {
    grows |= to->dims[i] > from->dims[i];
    shrinks |= to->dims[i] < from->dims[i];
  }
  gboolean is_nearest = g_str_equal(operation_text(operation, "mode", "nearest"), "nearest");
  operation->op_type = "Resize";
  draft_set_input(draft, operation, 2, operation->inputs[1]);
  draft_set_input(draft, operation, 1, "");
  draft_set_text(draft, operation, "coordinate_transformation_mode", "asymmetric");
  if (is_nearest)
    draft_set_text(draft, operation, "nearest_mode", shrinks ? "ceil" : "floor");
  g_ptr_array_add(draft->operations, operation);
  return !(is_nearest && grows && shrinks);
}

/* An input that is not used had to be an empty tensor, and one mode has gone. */
static gboolean rewrite_resize(const Upgrade *upgrade, Operation *operation)
{
  g_ptr_array_add(upgrade->draft->operations, operation);
  for (guint i = 1; i < operation->n_inputs; i++) {
    const Value *input = survey_input(upgrade->survey, operation, i);
    if (input && !xpu_shape_count(&input->node->shape))
      operation->inputs[i] = "";
  }
  if (!g_str_equal(operation_text(operation, "coordinate_transformation_mode", ""), "tf_half_pixel_for_nn"))
    return TRUE;
  gboolean has_equal = g_str_equal(operation_text(operation, "mode", "nearest"), "nearest") &&
                       g_str_equal(operation_text(operation, "nearest_mode", ""), "floor");
  draft_set_text(upgrade->draft, operation, "coordinate_transformation_mode", "half_pixel");
  draft_set_text(upgrade->draft, operation, "nearest_mode", "round_prefer_ceil");
  return has_equal;
}

static gboolean rewrite_scatter(const Upgrade *upgrade, Operation *operation)
{
  operation->op_type = "ScatterElements";
  g_ptr_array_add(upgrade->draft->operations, operation);
  return TRUE;
}

/* The first row that applies is the only one. */
static const Change CHANGES[] = {
    {"BatchNormalization", 9, .dropped = "spatial"},
    {"Clip", 11, {"min", "max"}},
    {"Dropout", 12, .dropped = "ratio"},
    {"LogSoftmax", 13, .rewrite = rewrite_softmax},
    {"Pad", 11, {"pads", "value"}},
    {"ReduceSum", 13, {"axes"}},
    {"Resize", 11, .rewrite = rewrite_old_resize},
    {"Resize", 13, .rewrite = rewrite_resize},
    {"Scatter", 13, .rewrite = rewrite_scatter},
    {"Slice", 10, {"starts", "ends", "axes"}},
    {"Softmax", 13, .rewrite = rewrite_softmax},
    {"Split", 13, {"split"}},
    {"Squeeze", 13, {"axes"}},
    {"TopK", 10, {"k"}},
    {"Unsqueeze", 13, {"axes"}},
    {"Upsample", 13, {"scales"}, .rewrite = rewrite_old_resize},
};

static const Change *find_change(const Operation *operation, gint64 opset)
{
  for (guint i = 0; i < G_N_ELEMENTS(CHANGES); i++)
    if (opset < CHANGES[i].since && operation_is(operation, CHANGES[i].type))
      return &CHANGES[i];
  return NULL;
}

static gboolean refuse(const Draft *draft, const Operation *operation, GError **error)
{
  g_autofree char *part =
      operation ? g_strdup_printf("its node \"%s\" (%s)", xpu_onnx_proto_name(operation), operation->op_type)
                : g_strdup("it");
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "uses opset %d, and %s cannot be brought to opset %d, which int8 weights need. Export the "
                  "model with that or a later one.",
                  (int)draft->opset, part, PER_CHANNEL_OPSET);
}

/* Branches and functions are written back as they are. */
static gboolean check_nested(const Draft *draft, GError **error)
{
  g_autoptr(GList) branches = g_hash_table_get_values(draft->onnx->subgraphs);
  for (const GList *link = branches; link; link = link->next) {
    const Xpu__Pb__Graph *graph = link->data;
    for (gsize i = 0; i < graph->n_nodes; i++)
      if (find_change(graph->nodes[i], draft->opset))
        return refuse(draft, graph->nodes[i], error);
  }
  return !draft->onnx->model->n_functions || refuse(draft, NULL, error);
}

gboolean raise_opset(Draft *draft, const Feed *feed, GError **error)
{
  if (draft->opset >= PER_CHANNEL_OPSET)
    return TRUE;
  if (draft->opset < OLDEST_OPSET)
    return refuse(draft, NULL, error);
  g_autoptr(Survey) survey = check_nested(draft, error) ? survey_new(draft, feed, error) : NULL;
  if (!survey)
    return FALSE;
  g_autoptr(GPtrArray) operations = draft_take_operations(draft);
  for (guint i = 0; i < operations->len; i++) {
    Operation *operation = operations->pdata[i];
    const Change *change = find_change(operation, draft->opset);
    for (guint j = 0; change && j < G_N_ELEMENTS(change->moved) && change->moved[j]; j++)
      move_to_input(draft, operation, change->moved[j], j + 1);
    if (change && change->dropped)
      operation_take(operation, change->dropped);
    if (!change || !change->rewrite)
      g_ptr_array_add(draft->operations, operation);
    else if (!change->rewrite(&(Upgrade){draft, survey}, operation))
      return refuse(draft, operation, error);
  }
  draft->opset = PER_CHANNEL_OPSET;
  return TRUE;
}
