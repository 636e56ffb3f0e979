/* The GPU, for the segments of a graph that it shares with another engine. Each is recorded like any graph.
 */
#include "runtime/fallback.h"

static gboolean run_commands(XpuGraph *segment, const XpuSubmission *submission, XpuGpuFence *fence,
                             GError **error)
{
  g_autoptr(GPtrArray) commands = g_ptr_array_new();
  GError *fault = NULL;
  xpu_graph_list_commands(segment, !submission->is_uncounted, commands);
  if (!xpu_gpu_submit(segment->device->gpu, (XpuGpuCommands **)commands->pdata, commands->len, fence, error))
    return FALSE;
  while (!xpu_gpu_wait(fence, 3600 * XPU_SECOND, &fault))
    continue;
  if (fault)
    g_propagate_error(error, fault);
  return !fault;
}

static gboolean run_segment(XpuSegmentRun *run, GError **error)
{
  XpuGraph *segment = run->segment;
  *run->state = *run->state ? *run->state : xpu_gpu_fence_new(segment->device->gpu, error);
  if (!*run->state || !xpu_graph_prepare(segment, error))
    return FALSE;
  for (;;) { /* once more after each model that overflows */
    gint64 submitted = xpu_now();
    if (!run_commands(segment, run->submission, *run->state, error))
      return FALSE;
    XpuOverflow overflow = xpu_fallback_check(segment);
    if (!overflow.model || run->submission->ignores_range) {
      run->device_time = xpu_graph_account(segment, run->submission, submitted);
      return TRUE;
    }
    if (!xpu_fallback_prepare_repeat(segment, &overflow, run->notice, error))
      return FALSE;
    xpu_fallback_tell(run->submission, run->notice);
  }
}

const XpuEngine XPU_GPU_ENGINE = {
    .name = "xpu-gpu",
    .side = XPU_SIDE_HOST,
    .prepare = xpu_graph_prepare,
    .run = run_segment,
    .free_state = (GDestroyNotify)xpu_gpu_fence_free,
};
