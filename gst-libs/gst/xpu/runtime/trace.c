#include "runtime/trace.h"

XpuTrace *xpu_trace_new(void)
{
  return g_new0(XpuTrace, 1);
}

static void span_clear(const XpuSpan *span)
{
  if (span->is_frame)
    g_ref_string_release((GRefString *)span->track);
}

void xpu_trace_free(XpuTrace *trace)
{
  for (guint i = 0; trace && i < MIN(trace->count, XPU_MAX_SPANS); i++)
    span_clear(&trace->spans[i]);
  g_free(trace);
}

void xpu_trace_add(XpuTrace *trace, XpuSpan span)
{
  if (!trace)
    return;
  if (span.is_frame)
    span.track = g_ref_string_acquire((GRefString *)span.track);
  XpuSpan *oldest = &trace->spans[trace->count++ % XPU_MAX_SPANS];
  span_clear(oldest);
  *oldest = span;
}
