#include "probe.h"
#include "progress.h"

/* All of a large model's tensors at once would take gigabytes, so it is run once for each so many elements.
 */
static const gint64 MAX_PROBED_ELEMENTS = 32 * XPU_MIB;

static guint end_of_part(const GPtrArray *values, guint start)
{
  gint64 elements = 0;
  guint end = start;
  while (end < values->len && elements < MAX_PROBED_ELEMENTS)
    elements += xpu_shape_count(&((Value *)values->pdata[end++])->node->shape);
  return end;
}

gboolean probe_values(const Draft *draft, const Feed *feed, const GPtrArray *values, const GPtrArray *frames,
                      const char *title, ProbeFunction function, gpointer data, GError **error)
{
  guint n_parts = 0;
  for (guint start = 0; start < values->len; start = end_of_part(values, start))
    n_parts++;
  g_auto(Progress) progress = progress_start(title, n_parts * frames->len);
  for (guint start = 0, end; start < values->len; start = end) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    end = end_of_part(values, start);
    for (guint i = start; i < end; i++)
      g_ptr_array_add(names, (char *)((Value *)values->pdata[i])->name);
    g_autoptr(Runner) runner = runner_new(draft, feed, names, NULL, error);
    if (!runner)
      return FALSE;
    for (guint i = 0; i < frames->len; i++) {
      g_autoptr(XpuTensor) picture = feed_preprocess(feed, frames->pdata[i], error);
      g_autoptr(GPtrArray) tensors = picture ? runner_run(runner, picture, error) : NULL;
      if (!tensors)
        return FALSE;
      for (guint j = start; j < end; j++)
        function(j, tensors->pdata[j - start], data);
      progress_step(&progress);
    }
  }
  return TRUE;
}
