/* The options that stand for xpuinfer's properties. */
#pragma once

#include "../tool.h"

#include "decoders/options.h"

extern const GOptionEntry SETTING_ENTRIES[];

/* With the model's .modelinfo file. @inference needs clearing after a failure too. */
gboolean settings_read(XpuInferenceOptions *inference, const Options *options, GError **error);
/* The names and values in turn, for an xpuinfer on @device. */
GStrv settings_list(const Options *options, XpuDevice *device);

/* Reads the @text of the option of this @name as a number from 0 to 1, unless it is NULL. */
gboolean parse_share(const char *name, const char *text, double *share, GError **error);
/* Fails as wrong usage. */
gboolean option_fail(GError **error, const char *name, const char *fault);
