/* Sets GST_XPU_DISABLE for a test, whose device=auto must still keep to our own kernels. */
#pragma once

#include <glib.h>

static inline void disable(const char *switches)
{
  g_autofree char *all = g_strconcat("onnxruntime,", switches, NULL);
  g_setenv("GST_XPU_DISABLE", all, TRUE);
}
