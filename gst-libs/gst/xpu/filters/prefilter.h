/* A graph file whose output a model looks at, in place of the frame. For one thread at a time. */
#pragma once

#include "infer/inference.h"

typedef struct XpuPrefilter XpuPrefilter;

/* At most @n_jobs of its graphs are in use at once, and they end in order. */
XpuPrefilter *xpu_prefilter_new(XpuDevice *device, XpuProvider *provider, const char *path,
                                gboolean antialiases, guint n_jobs, GError **error);
void xpu_prefilter_free(XpuPrefilter *prefilter);
/* With none of its graphs in use. */
gboolean xpu_prefilter_set_input(XpuPrefilter *prefilter, const XpuVideo *input, XpuOrientation orientation,
                                 GError **error);
/* As xpu_filter_take_warning(). */
char *xpu_prefilter_take_warning(XpuPrefilter *prefilter);
/* The next frame starts with no state. Any thread may call this. */
void xpu_prefilter_reset(XpuPrefilter *prefilter);
XpuPrefilterWriter xpu_prefilter_write;
