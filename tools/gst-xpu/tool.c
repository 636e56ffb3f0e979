#include "tool.h"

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

void print_json(JsonObject *object)
{
  g_autoptr(JsonNode) root = json_node_new(JSON_NODE_OBJECT);
  json_node_take_object(root, object);
  g_autofree char *text = json_to_string(root, FALSE);
  (void)puts(text); /* not g_print, which would convert it from UTF-8 */
}
