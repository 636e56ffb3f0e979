#include "tool.h"

#include <math.h>
#include <stdio.h>

void print_notice(XpuDevice *device, const Options *options)
{
  g_autofree char *notice = xpu_device_take_notice(device, options->device);
  if (notice)
    g_printerr("%s\n", notice);
  g_autofree char *warning = xpu_device_take_warning(device);
  if (warning)
    g_printerr("%s\n", warning);
}

XpuModel *compile_network(XpuNetwork *network, const Options *options, GError **error)
{
  g_autoptr(XpuDevice) device = xpu_device_open(options->device, error);
  XpuModel *model = device ? xpu_network_compile(network, device, options->precision, error) : NULL;
  if (model)
    print_notice(device, options);
  return model;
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

void print_json(JsonObject *object)
{
  g_autofree char *text = format_json(object, FALSE);
  json_object_unref(object);
  (void)puts(text); /* not g_print, which would convert it from UTF-8 */
}
