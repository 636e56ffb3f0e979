#include "tool.h"

#include "decoders/description.h"
#include "decoders/modelinfo-options.h"

static char *input_size;

/* As xpuinfer would, since the cache knows a model by its shapes and constants. Which decoder reads it does
 * not matter, and a model that takes no picture has the shapes that it declares. */
static gboolean specialise(XpuNetwork *network, const Options *options, GError **error)
{
  g_auto(XpuInferenceOptions) settings = {
      .model_file = g_strdup(options->model), .input_size = g_strdup(input_size), .pad_value = -1};
  XpuDescription description = {0};
  if (!xpu_modelinfo_merge(&settings, error))
    return FALSE;
  xpu_describe_model(network, &settings, &description, NULL);
  gboolean takes_picture = description.labels != NULL;
  xpu_description_clear(&description);
  return takes_picture || xpu_network_specialise_as_declared(network, 0, settings.input_size, error);
}

static gboolean run(const Options *options, GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_open_for(options->model, options->provider, error);
  g_autoptr(XpuModel) model =
      network && specialise(network, options, error) ? compile_network(network, options, error) : NULL;
  if (!model)
    return FALSE;
  g_autofree char *places =
      model->session ? xpu_session_describe(model->session) : g_strdup_printf("%u kernels", model->n_kernels);
  if (!options->json) {
    g_print("%s: %s\n", xpu_model_device_name(model), places);
    return TRUE;
  }
  JsonObject *object = json_object_new();
  json_object_set_int_member(object, "version", 1);
  json_object_set_string_member(object, "device", xpu_model_device_name(model));
  add_session_facts(object, model);
  print_json(object);
  return TRUE;
}

const Command COMPILE_COMMAND = {
    .name = "compile",
    .summary = "Compiles a model into the cache, so that a pipeline starts at once",
    .takes_model = TRUE,
    .takes_provider = TRUE,
    .reports = TRUE,
    .entries =
        (const GOptionEntry[]){
            {"input-size", 0, 0, G_OPTION_ARG_STRING, &input_size, "As xpuinfer's property", "WIDTHxHEIGHT"},
            {0},
        },
    .run = run,
};
