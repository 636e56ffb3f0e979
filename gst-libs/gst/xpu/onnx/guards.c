#include "onnx/guards.h"

#include "base/error.h"

enum { ATTRIBUTE_INT = 2, ATTRIBUTE_TENSOR = 4 };
enum { FAR_OUTSIDE = 1024 }; /* pixels beyond the sum of a picture's sides */

typedef struct {
  const Xpu__Pb__Node *guarded;
  GPtrArray *nodes, *memory;
} Guard;

static gpointer own(Guard *self, gpointer memory)
{
  g_ptr_array_add(self->memory, memory);
  return memory;
}

#define COPY(self, value) own(self, g_memdup2(&(value), sizeof(value)))

/* Returns the name of its output. */
static char *add(Guard *self, Xpu__Pb__Node node)
{
  char *name = own(self, g_strdup_printf("%s/xpu-guard-%u", self->guarded->outputs[0], self->nodes->len));
  node.name = name;
  node.n_outputs = 1;
  node.outputs = COPY(self, name);
  g_ptr_array_add(self->nodes, COPY(self, node));
  return name;
}

/* @attribute may be NULL, and so may the last of the inputs. */
static char *apply_with(Guard *self, const char *op, Xpu__Pb__Attribute *attribute, char *a, char *b, char *c)
{
  Xpu__Pb__Node node = XPU__PB__NODE__INIT;
  char *inputs[] = {a, b, c};
  node.op_type = (char *)op;
  node.inputs = COPY(self, inputs);
  node.n_inputs = (a != NULL) + (b != NULL) + (c != NULL);
  node.attributes = own(self, g_memdup2(&attribute, sizeof(gpointer)));
  node.n_attributes = attribute != NULL;
  return add(self, node);
}

static char *apply(Guard *self, const char *op, char *a, char *b)
{
  return apply_with(self, op, NULL, a, b, NULL);
}

static Xpu__Pb__Attribute *new_attribute(Guard *self, const char *name, int type, gint64 integer)
{
  Xpu__Pb__Attribute attribute = XPU__PB__ATTRIBUTE__INIT;
  attribute.name = (char *)name;
  attribute.has_type = TRUE;
  attribute.type = type;
  attribute.has_integer = type == ATTRIBUTE_INT;
  attribute.integer = integer;
  return COPY(self, attribute);
}

static char *cast(Guard *self, char *x, XpuType type)
{
  return apply_with(self, "Cast", new_attribute(self, "to", ATTRIBUTE_INT, xpu_onnx_data_type(type)), x, NULL,
                    NULL);
}

/* An int64. */
static char *number(Guard *self, gint64 value)
{
  Xpu__Pb__Tensor tensor = XPU__PB__TENSOR__INIT;
  tensor.has_data_type = TRUE;
  tensor.data_type = xpu_onnx_data_type(XPU_TYPE_INT64);
  tensor.n_int64_data = 1;
  tensor.int64_data = COPY(self, value);
  Xpu__Pb__Attribute *attribute = new_attribute(self, "value", ATTRIBUTE_TENSOR, 0);
  attribute->tensor = COPY(self, tensor);
  return apply_with(self, "Constant", attribute, NULL, NULL, NULL);
}

/* An index that is negative, or not below @count, becomes 0. */
static char *keep_below(Guard *self, char *indices, char *count)
{
  char *is_not_negative = apply(self, "Greater", indices, number(self, -1));
  char *is_inside = apply(self, "And", is_not_negative, apply(self, "Less", indices, count));
  return apply(self, "Mul", indices, cast(self, is_inside, XPU_TYPE_INT64));
}

static const Xpu__Pb__Attribute *find_attribute(const Xpu__Pb__Node *node, const char *name)
{
  for (gsize i = 0; i < node->n_attributes; i++)
    if (g_str_equal(node->attributes[i]->name, name))
      return node->attributes[i];
  return NULL;
}

/* With no fixed sampling_ratio, a region takes memory for each pixel that it covers, inside the picture or
 * not. A corner that lies far outside moves to the origin. */
static void guard_corners(Guard *self, char **inputs, char *shape)
{
  const Xpu__Pb__Attribute *scale = find_attribute(self->guarded, "spatial_scale");
  gint64 stride = scale && scale->real > 1e-6F && scale->real < 1 ? (gint64)(1 / scale->real) : 1;
  char *reach = number(self, FAR_OUTSIDE);
  for (int axis = 2; axis < 4; axis++)
    reach = apply(self, "Add", reach, apply(self, "Gather", shape, number(self, axis)));
  reach = cast(self, apply(self, "Mul", reach, number(self, stride)), XPU_TYPE_FLOAT32);
  char *distance = cast(self, apply(self, "Abs", inputs[1], NULL), XPU_TYPE_FLOAT32);
  char *is_near = apply(self, "Less", distance, reach);
  inputs[1] = apply_with(self, "Where", NULL, is_near, inputs[1], apply(self, "Sign", inputs[1], NULL));
}

static void guard_regions(Guard *self, char **inputs)
{
  char *shape = apply(self, "Shape", inputs[0], NULL);
  inputs[2] = keep_below(self, inputs[2], apply(self, "Gather", shape, number(self, 0)));
  const Xpu__Pb__Attribute *ratio = find_attribute(self->guarded, "sampling_ratio");
  if (!ratio || ratio->integer < 1)
    guard_corners(self, inputs, shape);
}

/* The same node, with every index 0, tells how large the output is. */
static void guard_unpooling(Guard *self, char **inputs)
{
  Xpu__Pb__Node trial = *self->guarded;
  trial.inputs = own(self, g_memdup2(inputs, trial.n_inputs * sizeof *inputs));
  trial.inputs[1] = apply(self, "Mul", inputs[1], number(self, 0));
  inputs[1] = keep_below(self, inputs[1], apply(self, "Size", add(self, trial), NULL));
}

/* The picture and its mirror image repeat every 4 units. What is not finite becomes 0. */
static void guard_reflection(Guard *self, char **inputs)
{
  char *period = number(self, 4);
  gboolean is_standard = !g_str_equal(self->guarded->domain, "com.microsoft"); /* whose opset may be older */
  period = is_standard ? apply(self, "CastLike", period, inputs[1]) : cast(self, period, XPU_TYPE_FLOAT32);
  char *phase =
      apply_with(self, "Mod", new_attribute(self, "fmod", ATTRIBUTE_INT, 1), inputs[1], period, NULL);
  char *is_wild = apply(self, "IsNaN", phase, NULL);
  inputs[1] = apply_with(self, "Where", NULL, is_wild, apply(self, "Sub", period, period), phase);
}

/* The processor traps a division by 0, and one of the lowest integer by -1. As on Vulkan, those two divisors
 * multiply instead. Opsets before 9 have no Where. */
static void guard_division(Guard *self, char **inputs, XpuType type)
{
  char *divisor = cast(self, inputs[1], XPU_TYPE_INT64), *one = number(self, 1);
  char *is_zero = apply(self, "Equal", divisor, number(self, 0));
  char *traps = apply(self, "Or", is_zero, apply(self, "Equal", divisor, number(self, -1)));
  char *step = apply(self, "Sub", one, divisor);
  step = apply(self, "Mul", step, cast(self, traps, XPU_TYPE_INT64));
  inputs[1] = cast(self, apply(self, "Add", divisor, step), type);
  if (g_str_equal(self->guarded->op_type, "Div"))
    inputs[0] = apply(self, "Mul", inputs[0], cast(self, apply(self, "Sub", one, step), type));
}

gboolean xpu_onnx_divides(const Xpu__Pb__Node *node)
{
  return node->n_inputs > 1 && (g_str_equal(node->op_type, "Div") || g_str_equal(node->op_type, "Mod"));
}

gboolean xpu_onnx_guard(Xpu__Pb__Node *node, GHashTable *divisions, GPtrArray *nodes, GPtrArray *memory,
                        GError **error)
{
  if (node->n_inputs < 2 || !node->n_outputs)
    return TRUE;
  Guard self = {.guarded = node, .nodes = nodes, .memory = memory};
  g_autofree char *name = xpu_onnx_operator_name(node);
  gboolean samples = g_str_equal(name, "GridSample") ||
                     (g_str_equal(node->op_type, "GridSample") && g_str_equal(node->domain, "com.microsoft"));
  const Xpu__Pb__Attribute *padding = samples ? find_attribute(node, "padding_mode") : NULL;
  if (padding && *padding->reference)
    return xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "node \"%s\" (GridSample) takes its padding_mode from its function's caller, which is not "
        "supported with ONNX Runtime. Export the model without functions.",
        xpu_onnx_proto_name(node));
  char **inputs = node->inputs = own(&self, g_memdup2(node->inputs, node->n_inputs * sizeof *inputs));
  gpointer type;
  if (padding && g_str_equal(padding->text, "reflection"))
    guard_reflection(&self, inputs);
  else if (g_str_equal(name, "RoiAlign") && node->n_inputs > 2)
    guard_regions(&self, inputs);
  else if (g_str_equal(name, "MaxUnpool"))
    guard_unpooling(&self, inputs);
  else if (divisions && g_hash_table_lookup_extended(divisions, node->outputs, NULL, &type))
    guard_division(&self, inputs, GPOINTER_TO_INT(type));
  return TRUE;
}
