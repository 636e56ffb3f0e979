#include "runtime/counts.h"

static void count_clear(gpointer count)
{
  g_ref_string_release(((XpuCount *)count)->name);
}

GArray *xpu_count_rows_new(void)
{
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(XpuCount));
  g_array_set_clear_func(rows, count_clear);
  return rows;
}

XpuCounts *xpu_counts_new(XpuRuntime *runtime, const char *stream)
{
  XpuCounts *counts = g_new(XpuCounts, 1);
  *counts = (XpuCounts){.runtime = xpu_runtime_ref(runtime), .rows = xpu_count_rows_new()};
  XPU_LOCKED(&runtime->lock);
  counts->member = (XpuMember){1, xpu_members_unique_name(runtime->counts, stream)};
  g_ptr_array_add(runtime->counts, counts);
  return counts;
}

void xpu_counts_unref(XpuCounts *counts)
{
  if (!counts || !xpu_member_release(counts->runtime, counts->runtime->counts, &counts->member))
    return;
  g_array_unref(counts->rows);
  g_ref_string_release((GRefString *)counts->member.name);
  xpu_runtime_unref(counts->runtime);
  g_free(counts);
}

void xpu_counts_close(XpuCounts *counts)
{
  g_mutex_lock(&counts->runtime->lock);
  g_ptr_array_remove(counts->runtime->counts, counts);
  g_mutex_unlock(&counts->runtime->lock);
  xpu_counts_unref(counts);
}

void xpu_counts_set(XpuCounts *counts, GArray *rows)
{
  g_mutex_lock(&counts->runtime->lock);
  GArray *before = counts->rows;
  counts->rows = rows;
  g_mutex_unlock(&counts->runtime->lock);
  g_array_unref(before);
}

GArray *xpu_counts_get(XpuCounts *counts)
{
  XPU_LOCKED(&counts->runtime->lock);
  return g_array_ref(counts->rows);
}
