#include "settings.h"

#include "decoders/modelinfo-options.h"

static char *threshold, *values[10];

const GOptionEntry SETTING_ENTRIES[] = {
    {"decoder", 0, 0, G_OPTION_ARG_STRING, &values[0], "As xpuinfer's property", "NAME"},
    {"labels-file", 0, 0, G_OPTION_ARG_FILENAME, &values[1], "The same", "FILE"},
    {"threshold", 0, 0, G_OPTION_ARG_STRING, &threshold, "The same", "NUMBER"},
    {"input-size", 0, 0, G_OPTION_ARG_STRING, &values[2], "The same", "WIDTHxHEIGHT"},
    {"resize-mode", 0, 0, G_OPTION_ARG_STRING, &values[3], "The same", "MODE"},
    {"antialias", 0, 0, G_OPTION_ARG_STRING, &values[4], "The same", "CHOICE"},
    {"pad-value", 0, 0, G_OPTION_ARG_STRING, &values[5], "The same", "LEVEL"},
    {"channel-order", 0, 0, G_OPTION_ARG_STRING, &values[6], "The same", "ORDER"},
    {"mean", 0, 0, G_OPTION_ARG_STRING, &values[7], "The same", "NUMBERS"},
    {"std", 0, 0, G_OPTION_ARG_STRING, &values[8], "The same", "NUMBERS"},
    {"decoder-file", 0, 0, G_OPTION_ARG_FILENAME, &values[9], "The same", "FILE"},
    {0},
};

gboolean option_fail(GError **error, const char *name, const char *fault)
{
  g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--%s %s", name, fault);
  return FALSE;
}

gboolean parse_share(const char *name, const char *text, double *share, GError **error)
{
  char *end;
  if (!text)
    return TRUE;
  *share = g_ascii_strtod(text, &end);
  return (!*end && end != text && *share >= 0 && *share <= 1) ||
         option_fail(error, name, "must be from 0 to 1");
}

gboolean settings_read(XpuInferenceOptions *inference, const Options *options, GError **error)
{
  *inference = (XpuInferenceOptions){g_strdup(options->model), .pad_value = -1};
  if (!parse_share("threshold", threshold, &(double){0}, error))
    return FALSE;
  for (const GOptionEntry *entry = SETTING_ENTRIES; entry->long_name; entry++) {
    const char *value = entry->arg_data == &threshold ? NULL : *(char **)entry->arg_data;
    g_autoptr(GError) fault = NULL;
    if (value && !xpu_inference_options_suggest(inference, entry->long_name, value, &fault))
      return option_fail(error, entry->long_name, fault->message);
  }
  return xpu_modelinfo_merge(inference, error);
}

GStrv settings_list(const Options *options, XpuDevice *device)
{
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_strv_builder_add_many(builder, "device", xpu_device_info(device)->name, "precision",
                          xpu_precision_name(options->precision), NULL);
  for (const GOptionEntry *entry = SETTING_ENTRIES; entry->long_name; entry++)
    if (*(char **)entry->arg_data)
      g_strv_builder_add_many(builder, entry->long_name, *(char **)entry->arg_data, NULL);
  return g_strv_builder_end(builder);
}
