#include "quantize/quantize.h"
#include "tool.h"
#include "zones/zones.h"

#include <gst/gst.h>
#include <locale.h>

enum { EXIT_USAGE = 2 };

static const Command *const COMMANDS[] = {&DOCTOR_COMMAND,   &CHECK_COMMAND, &COMPILE_COMMAND,
                                          &RUN_COMMAND,      &BENCH_COMMAND, &TUNE_COMMAND,
                                          &QUANTIZE_COMMAND, &TOP_COMMAND,   &ZONES_COMMAND};

static const char *operand_of(const Command *command)
{
  if (command->operands)
    return command->operands;
  return command->takes_model ? "MODEL" : command->takes_address ? "[HOST:PORT]" : "";
}

static char *usage(void)
{
  GString *text = g_string_new("Usage: gst-xpu-1.0 COMMAND [OPTION...]\n\n");
  for (guint i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
    g_string_append_printf(text, "  %-8s %-11s  %s\n", COMMANDS[i]->name, operand_of(COMMANDS[i]),
                           COMMANDS[i]->summary);
  g_string_append(text, "\n`gst-xpu-1.0 COMMAND --help` lists a command's options.\n");
  return g_string_free(text, FALSE);
}

static gboolean parse_precision(const char *option, const char *value, gpointer data, GError **error)
{
  g_autoptr(GError) fault = NULL;
  if (!xpu_precision_parse(value, &((Options *)data)->precision, &fault))
    g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, fault->message);
  return !fault;
}

static gboolean run_command(const Command *command, int argc, char **argv, Options *options, GError **error)
{
  const GOptionEntry model_entries[] = {
      {"device", 0, 0, G_OPTION_ARG_STRING, &options->device, "auto, cpu, npu, or a name that doctor lists",
       "NAME"},
      {"precision", 0, 0, G_OPTION_ARG_CALLBACK, parse_precision, "auto, fp16 or fp32", "PRECISION"},
      {0},
  };
  const GOptionEntry provider_entries[] = {
      {"provider", 0, 0, G_OPTION_ARG_STRING, &options->provider_name,
       "An execution provider of ONNX Runtime, such as QNN", "NAME"},
      {"provider-options", 0, 0, G_OPTION_ARG_STRING, &options->provider_options,
       "Its options, as in \"o,threads=2\"", "OPTIONS"},
      {0},
  };
  const GOptionEntry report_entries[] = {{"json", 0, 0, G_OPTION_ARG_NONE, &options->json, "Print JSON"},
                                         {0}};
  g_autoptr(GOptionContext) context = g_option_context_new(operand_of(command));
  g_autofree char *program = g_strdup_printf("gst-xpu-1.0 %s", command->name);
  GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, options, NULL);
  g_set_prgname(program);
  g_option_context_set_summary(context, command->summary);
  g_option_context_set_main_group(context, group);
  if (command->shared_entries)
    g_option_group_add_entries(group, command->shared_entries);
  g_option_group_add_entries(group, command->entries);
  if (command->takes_model)
    g_option_group_add_entries(group, model_entries);
  if (command->takes_provider)
    g_option_group_add_entries(group, provider_entries);
  if (command->reports)
    g_option_group_add_entries(group, report_entries);
  if (!g_option_context_parse(context, &argc, &argv, error))
    return FALSE;
  if (argc < 1 + command->takes_model || argc > 1 + command->takes_model + command->takes_address) {
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "%s takes %s", command->name,
                command->takes_model     ? "one model file"
                : command->takes_address ? "one address"
                                         : "only options");
    return FALSE;
  }
  *(command->takes_model ? &options->model : &options->address) = argv[1];
  if (!command->takes_provider && xpu_provider_is_device(options->device)) {
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s needs a Vulkan device, which %s is not",
                command->name, options->device);
    return FALSE;
  }
  if (options->json && command->takes_provider) /* Some providers print. */
    reserve_output();
  /* The doctor tells of a library that fails, and does not fail by it. */
  gboolean chooses = command->takes_provider &&
                     (command->takes_model || options->provider_name || options->provider_options);
  return (!chooses || choose_provider(options, error)) && command->run(options, error);
}

static void print_message(const char *domain, GLogLevelFlags level, const char *message, gpointer unused)
{
  g_printerr("%s\n", message);
}

int main(int argc, char **argv)
{
  g_autofree char *help = usage();
  (void)setlocale(LC_ALL, "");
  if (g_getenv("GST_DEBUG")) /* Most commands need GStreamer for nothing else, and it is slow to start. */
    gst_init(NULL, NULL);
  g_log_set_handler(G_LOG_DOMAIN, G_LOG_LEVEL_MESSAGE, print_message, NULL);
  if (argc == 2 && (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "--version"))) {
    g_print("%s", g_str_equal(argv[1], "--help") ? help : "gst-xpu " XPU_VERSION "\n");
    return EXIT_SUCCESS;
  }
  for (guint i = 0; argc > 1 && i < G_N_ELEMENTS(COMMANDS); i++) {
    if (!g_str_equal(argv[1], COMMANDS[i]->name))
      continue;
    Options options = {0};
    g_autoptr(GError) error = NULL;
    gboolean done = run_command(COMMANDS[i], argc - 1, argv + 1, &options, &error);
    g_free(options.device);
    g_free(options.provider_name);
    g_free(options.provider_options);
    xpu_provider_unref(options.provider);
    if (done)
      return EXIT_SUCCESS;
    g_printerr("gst-xpu-1.0: %s\n", error->message);
    return error->domain == G_OPTION_ERROR ? EXIT_USAGE : EXIT_FAILURE;
  }
  g_printerr("%s", help);
  return EXIT_USAGE;
}
