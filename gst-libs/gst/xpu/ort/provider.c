#include "ort/provider.h"

#include "base/error.h"
#include "ort/library.h"

static const char SUFFIX[] = "ExecutionProvider";

gboolean xpu_provider_is_device(const char *device)
{
  return !g_strcmp0(device, "cpu") || !g_strcmp0(device, "npu");
}

static char *shorten(const char *name)
{
  return g_strndup(name, strlen(name) - (g_str_has_suffix(name, SUFFIX) ? strlen(SUFFIX) : 0));
}

gboolean xpu_provider_has_name(const char *full_name, const char *name)
{
  g_autofree char *own = shorten(full_name), *wanted = shorten(name);
  return g_ascii_strcasecmp(own, wanted) == 0;
}

static void add_name(GPtrArray *names, const char *full_name)
{
  g_autofree char *name = shorten(full_name);
  /* Microsoft's builds have one that sends the tensors to a server. */
  if (!g_str_equal(name, "Azure") && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
    g_ptr_array_add(names, g_steal_pointer(&name));
}

GStrv xpu_provider_list(GError **error)
{
  const XpuOrt *ort = xpu_ort_start(error);
  const OrtEpDevice *const *devices = NULL;
  size_t n_devices = 0;
  char **built_in;
  int count;
  if (!ort || (*ort->plugins && !xpu_ort_check(ort->GetEpDevices(ort->env, &devices, &n_devices), error)) ||
      !xpu_ort_check(ort->GetAvailableProviders(&built_in, &count), error))
    return NULL;
  GPtrArray *names = g_ptr_array_new();
  for (int i = 0; i < count; i++)
    add_name(names, built_in[i]);
  xpu_ort_check(ort->ReleaseAvailableProviders(built_in, count), NULL);
  for (size_t i = 0; i < n_devices; i++)
    add_name(names, ort->EpDevice_EpName(devices[i]));
  g_ptr_array_add(names, NULL);
  return (GStrv)g_ptr_array_free(names, FALSE);
}

static gboolean find_name(XpuProvider *self, const char *name, GError **error)
{
  g_auto(GStrv) names = xpu_provider_list(error);
  if (!names)
    return FALSE;
  for (char **each = names; *each; each++)
    if (xpu_provider_has_name(*each, name)) {
      self->name = g_intern_string(*each);
      return TRUE;
    }
  const XpuOrt *ort = xpu_ort_load(NULL);
  g_autofree char *list = g_strjoinv(", ", names);
  return xpu_fail(error, XPU_ERROR_DEVICE, "ONNX Runtime %s in %s has no provider \"%s\", but only %s.",
                  ort->version, ort->path, name, list);
}

static gboolean find_npu(XpuProvider *self, GError **error)
{
  g_autoptr(GError) fault = NULL;
  if (!xpu_npu_hardware_find(&self->hardware))
    return xpu_fail(
        error, XPU_ERROR_DEVICE,
        "this machine has no NPU of AMD, Intel or Qualcomm. It may be off in the firmware's setup. "
        "For one of another make, set provider.");
  const XpuNpuVendor *vendor = self->hardware.vendor;
  if (!self->hardware.has_driver)
    return xpu_fail(error, XPU_ERROR_DEVICE, "%s's NPU has no driver. %s", vendor->name,
                    vendor->driver_advice);
  return find_name(self, vendor->provider, &fault) ||
         xpu_fail(error, XPU_ERROR_DEVICE, "%s's NPU needs ONNX Runtime's provider %s: %s%s %s", vendor->name,
                  vendor->provider, fault->message, g_str_has_suffix(fault->message, ".") ? "" : ".",
                  vendor->provider_advice);
}

/* A launch line gives "soc_model=60" as a number, and "ratio=0.1" as a double. */
static char *print_value(const GValue *value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  if (G_VALUE_HOLDS_STRING(value))
    return g_value_dup_string(value);
  if (G_VALUE_HOLDS_DOUBLE(value))
    return g_strdup(g_ascii_formatd(text, sizeof text, "%.15g", g_value_get_double(value)));
  return G_TYPE_IS_FUNDAMENTAL(G_VALUE_TYPE(value)) && G_VALUE_TYPE(value) < G_TYPE_STRING
             ? gst_value_serialize(value)
             : NULL;
}

static gboolean take_options(XpuProvider *self, const GstStructure *options, GError **error)
{
  self->options = options ? gst_structure_new_empty("options") : NULL;
  for (int i = 0; options && i < gst_structure_n_fields(options); i++) {
    const char *key = gst_structure_nth_field_name(options, i);
    g_autofree char *text = print_value(gst_structure_get_value(options, key));
    if (!text)
      return xpu_fail(error, XPU_ERROR_INVALID,
                      "\"%s\" in provider-options is neither text nor a number. Put it in quotes.", key);
    gst_structure_set(self->options, key, G_TYPE_STRING, text, NULL);
  }
  return TRUE;
}

XpuProvider *xpu_provider_new(const char *device, const char *name, const GstStructure *options,
                              GError **error)
{
  g_autoptr(XpuProvider) self = g_atomic_rc_box_new0(XpuProvider);
  gboolean is_npu = !g_strcmp0(device, "npu"), is_cpu = !g_strcmp0(device, "cpu");
  if (!take_options(self, options, error))
    return NULL;
  if (name && *name) {
    if (!find_name(self, name, error))
      return NULL;
    if (is_npu && xpu_npu_hardware_find(&self->hardware) &&
        !g_str_equal(self->hardware.vendor->provider, self->name))
      self->hardware = (XpuNpuHardware){0};
  } else if (is_npu) {
    if (!find_npu(self, error))
      return NULL;
  } else if (xpu_ort_load(error)) { /* Every build has this one, and it starts with the first model. */
    self->name = g_intern_static_string("CPU");
  } else {
    return NULL;
  }
  if (is_npu && xpu_provider_is_cpu(self)) {
    xpu_fail(error, XPU_ERROR_INVALID, "device=npu and provider=%s contradict each other", name);
    return NULL;
  }
  self->device = g_intern_string(is_npu ? "npu" : is_cpu || xpu_provider_is_cpu(self) ? "cpu" : self->name);
  return g_steal_pointer(&self);
}

XpuProvider *xpu_provider_ref(XpuProvider *self)
{
  return self ? g_atomic_rc_box_acquire(self) : NULL;
}

static void provider_clear(gpointer data)
{
  gst_clear_structure(&((XpuProvider *)data)->options);
}

void xpu_provider_unref(XpuProvider *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, provider_clear);
}

const char *xpu_provider_version(void)
{
  return xpu_ort_load(NULL)->version;
}

char *xpu_provider_key(const XpuProvider *self)
{
  g_autofree char *options = self->options ? gst_structure_to_string(self->options) : NULL;
  return g_strjoin(" ", self->device, self->name, self->hardware.model, options, NULL);
}
