#include "monitor/entries.h"
#include "runtime/counts.h"

static void add_row(XpuReport *report, const char *stream, const XpuCount *row)
{
  GstStructure *entry = row->is_line ? xpu_entry_add(&report->lines, "line", row->name)
                                     : xpu_entry_add(&report->zones, "zone", row->name);
  xpu_entry_text(entry, "stream", stream);
  xpu_entry_count(entry, row->is_line ? "crossings-left" : "objects", (double)row->values[0]);
  if (row->is_line)
    xpu_entry_count(entry, "crossings-right", (double)row->values[1]);
}

void xpu_report_zones(XpuReport *report, XpuRuntime *runtime)
{
  g_autoptr(GPtrArray) streams = xpu_members_copy(runtime, runtime->counts, (GDestroyNotify)xpu_counts_unref);
  for (guint i = 0; i < streams->len; i++) {
    XpuCounts *counts = streams->pdata[i];
    g_autoptr(GArray) rows = xpu_counts_get(counts);
    for (guint j = 0; j < rows->len; j++)
      add_row(report, counts->member.name, &g_array_index(rows, XpuCount, j));
  }
}
