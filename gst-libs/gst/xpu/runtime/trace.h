/* A timeline of the latest work, in a ring of fixed size. The caller locks. */
#pragma once

#include <glib.h>

enum { XPU_MAX_SPANS = 100000 };

/* Times are from xpu_now(), and the strings last for ever. */
typedef struct {
  const char *track, *name;
  gint64 start, end;
  gboolean is_frame; /* then it may overlap others on its track, which is a GRefString that the trace holds */
} XpuSpan;

typedef struct {
  guint64 count; /* ever added */
  XpuSpan spans[XPU_MAX_SPANS];
} XpuTrace;

XpuTrace *xpu_trace_new(void);
/* @trace may be NULL in these. */
void xpu_trace_free(XpuTrace *trace);
void xpu_trace_add(XpuTrace *trace, XpuSpan span);
