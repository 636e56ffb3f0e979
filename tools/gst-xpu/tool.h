/* gst-xpu-1.0: what its commands share. */
#pragma once

#include "model/cache.h"

#include <json-glib/json-glib.h>

typedef struct {
  char *model, *address;
  char *device, *provider_name, *provider_options;
  XpuProvider *provider; /* that those three lead to, or NULL for Vulkan */
  XpuPrecision precision;
  gboolean json;
} Options;

/* A failure in the G_OPTION_ERROR domain is wrong usage. */
typedef struct {
  const char *name, *summary;
  const char *operands; /* for the help of a command that takes them with G_OPTION_REMAINING */
  gboolean takes_model, takes_provider, takes_address, reports;
  const GOptionEntry *shared_entries, *entries;
  gboolean (*run)(const Options *options, GError **error);
} Command;

extern const Command DOCTOR_COMMAND, CHECK_COMMAND, COMPILE_COMMAND, RUN_COMMAND, BENCH_COMMAND, TUNE_COMMAND,
    TOP_COMMAND;

/* Sets the options' provider, which prints its progress. */
gboolean choose_provider(Options *options, GError **error);
/* Prints what a user should know of the device that the options led to. */
void print_notice(XpuDevice *device, const Options *options);
/* Opens the device that the options name, and compiles the specialised network for it. */
XpuModel *compile_network(XpuNetwork *network, const Options *options, GError **error);
/* Adds the provider of a model that has a session, and who runs its nodes. */
void add_session_facts(JsonObject *object, const XpuModel *model);
/* Leaves out the members that are infinite or NaN, which is how a figure that was not measured comes out. */
char *format_json(JsonObject *object, gboolean indents);
/* From now on, all that is written to standard output goes to standard error, but for print_json()'s. */
void reserve_output(void);
/* Prints that on one line, and frees the object. */
void print_json(JsonObject *object);
