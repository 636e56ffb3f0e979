#include "api/private.h"
#include "base/error.h"
#include "model/cache.h"
#include "model/input-size.h"
#include "recipes/recipe.h"
#include "runtime/device-choice.h"

typedef struct {
  GstXpuTensorInfo info;
  gsize dims[XPU_MAX_RANK];
  XpuType type;
  guint shape_output; /* see XpuOutput */
} Port;

struct _GstXpuModel {
  XpuModelSpec *spec;
  guint n_inputs, n_outputs;
  Port *ports;
};

G_DEFINE_BOXED_TYPE(GstXpuModel, gst_xpu_model, gst_xpu_model_ref, gst_xpu_model_unref)

typedef struct {
  const char *precision, *input_size, *provider;
  const GstStructure *provider_options;
  const GValue *input_shapes;
  int batch;
} Options;

static gboolean read_options(const GstStructure *fields, Options *options, GError **error)
{
  *options = (Options){"auto"};
  for (int i = 0; fields && i < gst_structure_n_fields(fields); i++) {
    const char *name = gst_structure_nth_field_name(fields, i),
               *text = gst_structure_get_string(fields, name);
    if (text && g_str_equal(name, "precision"))
      options->precision = text;
    else if (text && g_str_equal(name, "input-size"))
      options->input_size = text;
    else if (text && g_str_equal(name, "provider"))
      options->provider = text;
    else if (g_str_equal(name, "provider-options") &&
             gst_structure_has_field_typed(fields, name, GST_TYPE_STRUCTURE))
      options->provider_options = gst_value_get_structure(gst_structure_get_value(fields, name));
    else if (g_str_equal(name, "input-shapes") && gst_structure_has_field_typed(fields, name, GST_TYPE_ARRAY))
      options->input_shapes = gst_structure_get_value(fields, name);
    else if (!g_str_equal(name, "batch") || !gst_structure_get_int(fields, name, &options->batch) ||
             options->batch < 1)
      return xpu_fail(
          error, XPU_ERROR_INVALID,
          "the option \"%s\" is not one of precision, input-size and provider, which are strings, "
          "provider-options, which is a structure, input-shapes, which is an array, "
          "and batch, which is a positive int",
          name);
  }
  return !options->input_shapes || (!options->batch && !options->input_size) ||
         xpu_fail(error, XPU_ERROR_INVALID, "the option input-shapes cannot go with batch or input-size");
}

static XpuNetwork *open_network(GstXpuDevice *device, const char *path, const Options *options,
                                GError **error)
{
  g_autoptr(XpuProvider) own = NULL;
  if ((options->provider || options->provider_options) &&
      !xpu_provider_choose(device->name, options->provider, options->provider_options, &own, error))
    return NULL;
  return xpu_network_open_for(path, own ? own : device->provider, error);
}

static gboolean read_shape(const GValue *dims, XpuShape *shape)
{
  if (!GST_VALUE_HOLDS_ARRAY(dims) || gst_value_array_get_size(dims) > XPU_MAX_RANK)
    return FALSE;
  shape->rank = (int)gst_value_array_get_size(dims);
  for (int axis = 0; axis < shape->rank; axis++) {
    const GValue *length = gst_value_array_get_value(dims, axis);
    shape->dims[axis] = G_VALUE_HOLDS_INT(length) ? g_value_get_int(length) : -1;
  }
  return xpu_shape_is_valid(shape);
}

static gboolean specialise(XpuNetwork *network, const Options *options, GError **error)
{
  if (!options->input_shapes)
    return xpu_input_size_specialise(network, options->batch, options->input_size, error);
  guint count, n_given = gst_value_array_get_size(options->input_shapes);
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  if (n_given != count)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it has %u inputs, and input-shapes has %u shapes",
                    xpu_network_path(network), count, n_given);
  g_autofree XpuShape *shapes = g_new0(XpuShape, count + 1);
  for (guint i = 0; i < count; i++)
    if (!read_shape(gst_value_array_get_value(options->input_shapes, i), &shapes[i]))
      return xpu_network_fail(
          network, error, "input \"%s\" needs a shape of at most %d axes and %" G_GINT64_FORMAT " elements",
          inputs[i].name, XPU_MAX_RANK, (gint64)XPU_MAX_ELEMENTS);
  return xpu_network_specialise(network, shapes, NULL, error);
}

/* Of guint, for each output. Compiling uses the network up, so this comes before. */
static GArray *list_shape_outputs(const XpuNetwork *network)
{
  XpuIr *ir = xpu_network_ir(network);
  GArray *list = g_array_new(FALSE, TRUE, sizeof(guint));
  for (guint i = 0; i < ir->outputs->len; i++)
    g_array_append_val(list, xpu_ir_output(ir, i)->shape_output);
  return list;
}

static void describe_ports(GstXpuModel *self, const XpuModel *model, const GArray *shape_outputs)
{
  self->n_inputs = model->n_inputs;
  self->n_outputs = model->n_outputs;
  self->ports = g_new0(Port, model->n_inputs + model->n_outputs);
  for (guint i = 0; i < model->n_inputs + model->n_outputs; i++) {
    const XpuPort *port = &model->inputs[i];
    self->ports[i].info = (GstXpuTensorInfo){
        g_utf8_make_valid(port->name, -1),
        xpu_type_is_float(port->type) ? GST_XPU_DATA_TYPE_FLOAT32 : GST_XPU_DATA_TYPE_INT32,
        port->layout.shape.rank, self->ports[i].dims, xpu_port_dense_bytes(port)};
    for (int axis = 0; axis < port->layout.shape.rank; axis++)
      self->ports[i].dims[axis] = port->layout.shape.dims[axis];
    self->ports[i].type = port->type;
  }
  for (guint i = 0; i < MIN(model->n_outputs, shape_outputs->len); i++) {
    guint other = g_array_index(shape_outputs, guint, i);
    self->ports[model->n_inputs + i].shape_output = other < model->n_outputs ? other : 0;
  }
}

GstXpuModel *gst_xpu_model_new(GstXpuDevice *device, const char *path, const GstStructure *options,
                               GError **error)
{
  g_return_val_if_fail(device != NULL && path != NULL, NULL);
  g_autoptr(GstXpuModel) self = g_atomic_rc_box_new0(GstXpuModel);
  Options chosen;
  XpuPrecision precision;
  if (!read_options(options, &chosen, error) || !xpu_precision_parse(chosen.precision, &precision, error))
    return NULL;
  g_autoptr(XpuNetwork) network = open_network(device, path, &chosen, error);
  if (!network || !specialise(network, &chosen, error))
    return NULL;
  g_autoptr(GArray) shape_outputs = list_shape_outputs(network);
  self->spec = xpu_model_spec_new(xpu_device_of(device), network, precision);
  g_autoptr(XpuModel) model = xpu_model_cache_acquire(self->spec, network, 1, error);
  if (!model)
    return NULL;
  describe_ports(self, model, shape_outputs);
  return g_steal_pointer(&self);
}

GVariant *gst_xpu_read_model_inputs(GstXpuDevice *device, const char *path, const GstStructure *options,
                                    GError **error)
{
  g_return_val_if_fail(device != NULL && path != NULL, NULL);
  Options chosen;
  XpuPrecision precision;
  if (!read_options(options, &chosen, error) || !xpu_precision_parse(chosen.precision, &precision, error))
    return NULL;
  g_autoptr(XpuNetwork) network = open_network(device, path, &chosen, error);
  if (!network)
    return NULL;
  guint count;
  const XpuOnnxInput *inputs = xpu_network_inputs(network, &count);
  GVariantBuilder list;
  g_variant_builder_init(&list, G_VARIANT_TYPE("a(ssmax)"));
  for (guint i = 0; i < count; i++) {
    const XpuShape *shape = &inputs[i].shape;
    g_autofree char *name = g_utf8_make_valid(inputs[i].name, -1);
    GVariant *dims = shape->rank < 0 ? NULL
                                     : g_variant_new_fixed_array(G_VARIANT_TYPE_INT64, shape->dims,
                                                                 shape->rank, sizeof *shape->dims);
    g_variant_builder_add(&list, "(ssm@ax)", name, xpu_type_info(inputs[i].type)->name, dims);
  }
  return g_variant_ref_sink(g_variant_builder_end(&list));
}

XpuModel *xpu_model_acquire(GstXpuModel *self, GError **error)
{
  return xpu_model_cache_acquire(self->spec, NULL, 1, error);
}

GstXpuModel *gst_xpu_model_ref(GstXpuModel *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void model_clear(gpointer data)
{
  GstXpuModel *self = data;
  for (guint i = 0; i < self->n_inputs + self->n_outputs; i++)
    g_free((char *)self->ports[i].info.name);
  g_free(self->ports);
  xpu_model_spec_free(self->spec);
}

void gst_xpu_model_unref(GstXpuModel *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, model_clear);
}

const GstXpuTensorInfo *gst_xpu_model_get_input(GstXpuModel *self, guint index)
{
  g_return_val_if_fail(self != NULL, NULL);
  return index < self->n_inputs ? &self->ports[index].info : NULL;
}

const GstXpuTensorInfo *gst_xpu_model_get_output(GstXpuModel *self, guint index)
{
  g_return_val_if_fail(self != NULL, NULL);
  return index < self->n_outputs ? &self->ports[self->n_inputs + index].info : NULL;
}

const char *gst_xpu_model_get_output_type(GstXpuModel *self, guint index)
{
  g_return_val_if_fail(self != NULL, NULL);
  return index < self->n_outputs ? xpu_type_info(self->ports[self->n_inputs + index].type)->name : NULL;
}

int gst_xpu_model_get_shape_output(GstXpuModel *self, guint index)
{
  g_return_val_if_fail(self != NULL, -1);
  guint other = index < self->n_outputs ? self->ports[self->n_inputs + index].shape_output : 0;
  return other ? (int)other : -1;
}
