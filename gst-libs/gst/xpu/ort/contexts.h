/* A context is a model as a provider has compiled it, in an ONNX file of its own. They lie in the folder
 * "contexts" of the disk cache, apart from the kernels, since they are larger and take minutes to make again.
 * As there, nothing fails: an absent or damaged one is a miss. Any thread or process may use them at once. */
#pragma once

#include "ort/library.h"
#include "ort/session.h"

/* Names the @model and all that has a say in what it is compiled to. */
char *xpu_context_key(const XpuOrt *ort, const XpuProvider *provider, GBytes *model);
GBytes *xpu_context_load(const char *key, XpuNodeCounts *counts);
/* A path for a provider to write a new one to, or NULL when the cache cannot be written. */
char *xpu_context_draft_new(void);
/* Keeps what was written there, unless @key is NULL, and removes the draft. */
void xpu_context_draft_finish(char *draft, const char *key, const XpuNodeCounts *counts);
