/* Shows a model's inner tensors, frame by frame. */
#pragma once

#include "survey.h"

/* @index is the value's place in the list. */
typedef void (*ProbeFunction)(guint index, const XpuTensor *tensor, gpointer data);

/* Calls @function with each of the @values for each of the @frames, which are GstSample, under a progress bar
 * of this @title. */
gboolean probe_values(const Draft *draft, const Feed *feed, const GPtrArray *values, const GPtrArray *frames,
                      const char *title, ProbeFunction function, gpointer data, GError **error);
