/* The files that the command writes: the model, and a .modelinfo file if the original has one. */
#pragma once

#include "scratch.h"

#include "decoders/options.h"

/* Fails now if the files could not be written later, or would replace the model, what goes with it or one of
 * the @samples. */
gboolean output_check(const char *path, const XpuInferenceOptions *options, char *const *samples,
                      GError **error);
/* Puts the .modelinfo file beside the scratch model, if there is one. */
gboolean output_prepare_scratch(const Scratch *scratch, const XpuModelinfo *info, GError **error);
/* Each file appears whole or not at all. */
gboolean output_write(const char *path, GBytes *model, const XpuModelinfo *info, GError **error);
