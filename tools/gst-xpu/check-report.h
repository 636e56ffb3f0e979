/* What `check` finds. Each part is printed as soon as it is known, or is gathered as JSON. */
#pragma once

#include "tool.h"

#include "compare.h"
#include "decoders/description.h"

/* In all of these, @json is NULL for text. */
void report_inputs(JsonObject *json, const XpuNetwork *network);
void report_outputs(JsonObject *json, const XpuNetwork *network);
/* What xpuinfer would choose, or with no @description its @refusal. */
void report_setup(JsonObject *json, const XpuDescription *description, const XpuInferenceOptions *options,
                  const char *refusal);
void report_comparison(JsonObject *json, const XpuTrial *trial, const XpuComparison *comparison);
/* Takes @line, which is xpujson's. */
void report_result(JsonObject *json, JsonObject *line);
/* One of those that are tried side by side. It takes xpujson's @line, or has none and a @fault. */
void report_convention(JsonObject *json, const XpuConvention *convention, gint64 channels, JsonObject *line,
                       const char *fault);
void report_saved(JsonObject *json, const char *path);
