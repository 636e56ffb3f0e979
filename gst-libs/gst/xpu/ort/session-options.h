/* What ONNX Runtime is told about a session: the user's options, on top of what each provider needs. */
#pragma once

#include "ort/library.h"
#include "ort/provider.h"

/* @key names the model and all that compiles it, for a provider that has a cache of its own. */
OrtSessionOptions *xpu_session_options_new(const XpuOrt *ort, const XpuProvider *provider, const char *key,
                                           GError **error);
/* Whether the provider can save what it has compiled as a context: see contexts.h. */
gboolean xpu_session_options_save_contexts(const XpuProvider *provider);
