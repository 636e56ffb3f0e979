/* The part of `check` that writes a .modelinfo file. */
#pragma once

#include "decoders/options.h"

/* Puts the @settings, which are names and values in turn, into the model's file, and keeps all else that it
 * has. Returns its path. */
char *save_modelinfo(const XpuInferenceOptions *options, const char *const *settings, GError **error);
