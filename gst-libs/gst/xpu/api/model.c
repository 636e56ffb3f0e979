#include "api/private.h"
#include "base/error.h"
#include "model/cache.h"
#include "model/input-size.h"
#include "recipes/recipe.h"
#include "runtime/device-choice.h"

typedef struct {
  GstXpuTensorInfo info;
  gsize dims[XPU_MAX_RANK];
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
    else if (!g_str_equal(name, "batch") || !gst_structure_get_int(fields, name, &options->batch) ||
             options->batch < 1)
      return xpu_fail(
          error, XPU_ERROR_INVALID,
          "the option \"%s\" is not one of precision, input-size and provider, which are strings, "
          "provider-options, which is a structure, and batch, which is a positive int",
          name);
  }
  return TRUE;
}

static void describe_ports(GstXpuModel *self, const XpuModel *model)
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
  g_autoptr(XpuProvider) own = NULL;
  if ((chosen.provider || chosen.provider_options) &&
      !xpu_provider_choose(device->name, chosen.provider, chosen.provider_options, &own, error))
    return NULL;
  g_autoptr(XpuNetwork) network = xpu_network_open_for(path, own ? own : device->provider, error);
  if (!network || !xpu_input_size_specialise(network, chosen.batch, chosen.input_size, error))
    return NULL;
  self->spec = xpu_model_spec_new(xpu_device_of(device), network, precision);
  g_autoptr(XpuModel) model = xpu_model_cache_acquire(self->spec, network, 1, error);
  if (!model)
    return NULL;
  describe_ports(self, model);
  return g_steal_pointer(&self);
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
