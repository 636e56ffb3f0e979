#include "tool.h"

#include "runtime/device-choice.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static gboolean print_progress(XpuLoadStage stage, const char *text, gpointer unused)
{
  if (text && stage != XPU_LOAD_FAILS) /* whose error follows */
    g_printerr("%s\n", text);
  return TRUE;
}

gboolean choose_provider(Options *options, GError **error)
{
  g_autoptr(GstStructure) fields = NULL;
  if (options->provider_options) {
    gst_init(NULL, NULL);
    fields = gst_structure_from_string(options->provider_options, NULL);
    if (!fields || !gst_structure_n_fields(fields)) {
      g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                  "--provider-options is a name and then the options, as in \"o,threads=2\"");
      return FALSE;
    }
  }
  if (!xpu_provider_choose(options->device, options->provider_name, fields, &options->provider, error))
    return FALSE;
  if (options->provider)
    options->provider->watcher = print_progress;
  return TRUE;
}

void print_notice(XpuDevice *device, const Options *options)
{
  g_autofree char *notice = xpu_device_take_notice(device, options->device, options->provider);
  if (notice)
    g_printerr("%s\n", notice);
  g_autofree char *warning = xpu_device_take_warning(device);
  if (warning)
    g_printerr("%s\n", warning);
}

XpuModel *compile_network(XpuNetwork *network, const Options *options, GError **error)
{
  g_autoptr(XpuDevice) device = xpu_device_open(options->device, error);
  g_autoptr(XpuModel) model = device ? xpu_network_compile(network, device, options->precision, error) : NULL;
  if (!model || !xpu_model_wait(model, options->provider, error))
    return NULL;
  print_notice(device, options);
  return g_steal_pointer(&model);
}

void add_session_facts(JsonObject *object, const XpuModel *model)
{
  XpuSessionFacts facts;
  if (!model->session || !xpu_session_facts(model->session, &facts))
    return;
  const XpuProvider *provider = xpu_session_provider(model->session);
  json_object_set_string_member(object, "provider", provider->name);
  if (xpu_provider_is_cpu(provider))
    return;
  json_object_set_int_member(object, "provider_nodes", facts.counts.on_provider);
  json_object_set_int_member(object, "cpu_nodes", facts.counts.on_cpu);
  if (facts.counts.parts)
    json_object_set_int_member(object, "provider_parts", facts.counts.parts);
  json_object_set_boolean_member(object, "cached", facts.was_cached);
}

static gboolean is_unmeasured(JsonNode *node)
{
  return json_node_get_value_type(node) == G_TYPE_DOUBLE && !isfinite(json_node_get_double(node));
}

/* json-glib would print such a number as "inf.0", which no reader takes. */
static void drop_unmeasured(JsonNode *node)
{
  if (JSON_NODE_HOLDS_OBJECT(node)) {
    JsonObject *object = json_node_get_object(node);
    g_autoptr(GList) names = json_object_get_members(object);
    for (const GList *link = names; link; link = link->next) {
      if (is_unmeasured(json_object_get_member(object, link->data)))
        json_object_remove_member(object, link->data);
      else
        drop_unmeasured(json_object_get_member(object, link->data));
    }
  } else if (JSON_NODE_HOLDS_ARRAY(node)) {
    for (guint i = 0; i < json_array_get_length(json_node_get_array(node)); i++)
      drop_unmeasured(json_array_get_element(json_node_get_array(node), i));
  } else if (is_unmeasured(node)) {
    json_node_init_null(node); /* The other elements of its list must keep their places. */
  }
}

char *format_json(JsonObject *object, gboolean indents)
{
  g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), object);
  drop_unmeasured(root);
  return json_to_string(root, indents);
}

static FILE *reserved;

void reserve_output(void)
{
  int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  reserved = fd >= 0 ? fdopen(fd, "w") : NULL;
  if (reserved)
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

void print_json(JsonObject *object)
{
  g_autofree char *text = format_json(object, FALSE);
  json_object_unref(object);
  FILE *file = reserved ? reserved : stdout;
  (void)fprintf(file, "%s\n", text); /* not g_print, which would convert it from UTF-8 */
  (void)fflush(file);
}
