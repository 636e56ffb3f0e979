#include "pacing/latency.h"

#include "base/clock.h"

static const gint64 WINDOW = 2 * XPU_SECOND, NOT_WORTH_A_CHANGE = 5 * XPU_MILLISECOND;

gboolean xpu_latency_note(XpuLatency *latency, gint64 now, gint64 taken)
{
  if (taken > latency->reported) {
    *latency = (XpuLatency){.reported = taken + taken / 2, .window_start = now};
    return TRUE;
  }
  latency->longest = MAX(latency->longest, taken);
  if (now - latency->window_start < WINDOW)
    return FALSE;
  gint64 enough = latency->longest + latency->longest / 2;
  gboolean falls = 2 * enough < latency->reported && latency->reported - enough > NOT_WORTH_A_CHANGE;
  *latency = (XpuLatency){.reported = falls ? enough : latency->reported, .window_start = now};
  return falls;
}
