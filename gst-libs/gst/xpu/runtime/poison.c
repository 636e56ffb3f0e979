/* A run that fails, or is skipped, poisons what it should have written, so that nothing takes stale bytes for
 * its result. Each buffer keeps one range that covers its poison. Overwriting it mends it. The cause goes
 * with the poison, since a run that is spoilt by it may be the first to be reported. */
#include "runtime/poison.h"
#include "base/error.h"

#define POISONED "a buffer is poisoned, since the run that was to write it did not: "

typedef struct {
  gint64 start, end;
} Range;

static Range poison_of(const XpuAccess *access)
{
  return (Range){xpu_access_buffer(access)->poison_start, xpu_access_buffer(access)->poison_end};
}

static Range after_write(Range poison, const XpuAccess *write)
{
  gint64 start = write->offset, end = write->offset + write->size;
  if (start <= poison.start && end > poison.start)
    poison.start = end;
  else if (start < poison.end && end >= poison.end)
    poison.end = start;
  return poison.start < poison.end ? poison : (Range){0, 0};
}

static gboolean check(Range poison, const XpuAccess *access, GError **error)
{
  gboolean reads = !access->writes || access->reads_too;
  return !reads || access->offset >= poison.end || access->offset + access->size <= poison.start ||
         xpu_fail(error, XPU_ERROR_POISONED, POISONED "%s", xpu_access_buffer(access)->poison_cause);
}

gboolean xpu_poison_check(const XpuGraph *graph, GError **error)
{
  for (guint i = 0; i < graph->accesses->len; i++) {
    const XpuAccess *access = xpu_graph_access(graph, i);
    Range poison = poison_of(access);
    for (guint j = 0; poison.end && j < i; j++)
      if (xpu_graph_access(graph, j)->memory == access->memory && xpu_graph_access(graph, j)->writes)
        poison = after_write(poison, xpu_graph_access(graph, j));
    if (!check(poison, access, error))
      return FALSE;
  }
  return TRUE;
}

static void note_write(const XpuAccess *access, const GError *fault)
{
  XpuBuffer *buffer = xpu_access_buffer(access);
  Range poison = poison_of(access), range = {access->offset, access->offset + access->size};
  if (!fault)
    range = after_write(poison, access);
  else if (poison.end)
    range = (Range){MIN(range.start, poison.start), MAX(range.end, poison.end)};
  buffer->poison_start = range.start;
  buffer->poison_end = range.end;
  if (!fault)
    return;
  g_free(buffer->poison_cause);
  buffer->poison_cause =
      g_strdup(fault->message + (g_str_has_prefix(fault->message, POISONED) ? strlen(POISONED) : 0));
}

void xpu_poison_update(const XpuGraph *graph, const GError *fault)
{
  for (guint i = 0; i < graph->accesses->len; i++)
    if (xpu_graph_access(graph, i)->writes)
      note_write(xpu_graph_access(graph, i), fault);
}

gboolean xpu_poison_apply(const XpuAccess *access, GError **error)
{
  if (!check(poison_of(access), access, error))
    return FALSE;
  if (access->writes)
    note_write(access, NULL);
  return TRUE;
}
