/* A graph that touches the NPU's memory is cut into regions: graphs of their own, each for one engine. One
 * for the GPU is recorded like any other graph, and one for the NPU goes out as one command. */
#include "runtime/fallback.h"
#include "runtime/sharing.h"

static XpuNpuProgram *program_of(const XpuGraph *region)
{
  return xpu_graph_node(region, 0)->program;
}

gboolean xpu_region_is_for_npu(const XpuGraph *region)
{
  return program_of(region) != NULL;
}

static gboolean can_join(const XpuGraph *region, const XpuWork *node)
{
  if (!node->program || !program_of(region))
    return !node->program && !program_of(region);
  return region->nodes->len < XPU_NPU_MAX_CALLS &&
         xpu_npu_programs_share_context(program_of(region), node->program);
}

static XpuGraph *begin_region(XpuGraph *graph)
{
  if (graph->n_regions == graph->regions->len) {
    XpuGraph *region = xpu_graph_new(graph->device);
    region->is_uncounted = graph->is_uncounted;
    region->is_region = TRUE;
    g_ptr_array_add(graph->regions, region);
  }
  xpu_graph_reset(xpu_graph_region(graph, graph->n_regions));
  return xpu_graph_region(graph, graph->n_regions++);
}

gboolean xpu_graph_prepare_regions(XpuGraph *graph, GError **error)
{
  XpuGraph *region = NULL;
  if (graph->prepared)
    return TRUE;
  if (!graph->regions)
    graph->regions = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_graph_free);
  graph->n_regions = 0;
  xpu_graph_drop_unused_recordings(graph);
  for (guint i = 0; i < graph->nodes->len; i++) {
    region = region && can_join(region, xpu_graph_node(graph, i)) ? region : begin_region(graph);
    xpu_graph_add_node_of(region, graph, i);
  }
  for (guint i = 0; i < graph->n_regions; i++)
    if (!xpu_region_is_for_npu(xpu_graph_region(graph, i)) &&
        !xpu_graph_prepare(xpu_graph_region(graph, i), error))
      return FALSE;
  return graph->prepared = TRUE;
}

gboolean xpu_regions_conflict(const XpuGraph *a, const XpuGraph *b)
{
  /* Tiles may keep state from run to run. */
  if (program_of(a) && program_of(b) && xpu_npu_programs_share_context(program_of(a), program_of(b)))
    return TRUE;
  for (guint i = 0; i < a->accesses->len; i++) {
    const XpuAccess access = xpu_access_widen(xpu_graph_access(a, i));
    for (guint j = 0; j < b->accesses->len; j++)
      if (xpu_graph_access(b, j)->memory == access.memory &&
          xpu_accesses_conflict(&access, xpu_graph_access(b, j)))
        return TRUE;
  }
  return FALSE;
}

static gboolean claim_buffers(const XpuGraph *region, GError **error)
{
  for (guint i = 0; i < region->accesses->len; i++) {
    const XpuAccess *access = xpu_graph_access(region, i);
    if (xpu_access_buffer(access)->sharing &&
        !xpu_sharing_claim(xpu_access_buffer(access), xpu_region_is_for_npu(region), access->writes, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean run_commands(XpuGraph *region, const XpuSubmission *submission, XpuGpuFence *fence,
                             GError **error)
{
  g_autoptr(GPtrArray) commands = g_ptr_array_new();
  GError *fault = NULL;
  xpu_graph_list_commands(region, !submission->is_uncounted, commands);
  if (!xpu_gpu_submit(region->device->gpu, (XpuGpuCommands **)commands->pdata, commands->len, fence, error))
    return FALSE;
  while (!xpu_gpu_wait(fence, 3600 * XPU_SECOND, &fault))
    continue;
  if (fault)
    g_propagate_error(error, fault);
  return !fault;
}

gboolean xpu_region_run_on_gpu(XpuGraph *region, const XpuSubmission *submission, XpuGpuFence *fence,
                               gint64 *device_time, char **notice, GError **error)
{
  if (!claim_buffers(region, error) || !xpu_graph_prepare(region, error))
    return FALSE;
  for (;;) {
    gint64 submitted = xpu_now();
    if (!run_commands(region, submission, fence, error))
      return FALSE;
    XpuOverflow overflow = xpu_fallback_check(region);
    if (!overflow.model || submission->ignores_range) {
      *device_time = xpu_graph_account(region, submission, submitted);
      return TRUE;
    }
    if (!xpu_fallback_prepare_repeat(region, &overflow, notice, error))
      return FALSE;
    xpu_fallback_tell(submission, notice);
  }
}

static XpuNpuOutcome call_programs(const XpuGraph *region, const XpuSubmission *submission,
                                   gint64 *device_time, GError **error)
{
  XpuNpuCall calls[XPU_NPU_MAX_CALLS] = {0};
  if (!claim_buffers(region, error))
    return XPU_NPU_FAILED;
  for (guint i = 0; i < region->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(region, i);
    calls[i].program = node->program;
    for (guint j = 0; j < node->n_accesses; j++) {
      const XpuAccess *access = xpu_graph_access(region, node->first_access + j);
      calls[i].memories[j] = xpu_sharing_memory(xpu_access_buffer(access));
      calls[i].offsets[j] = access->offset;
    }
  }
  gint64 start = xpu_now();
  XpuNpuOutcome outcome = xpu_npu_run(calls, region->nodes->len, error);
  *device_time = xpu_now() - start;
  if (!submission->is_uncounted)
    xpu_device_account_npu(region->device, xpu_npu_program_name(calls->program), start, start + *device_time);
  return outcome;
}

/* Returns FALSE with @error as it was when nothing is imported. */
static gboolean give_up_imports(const XpuGraph *region, GError **error)
{
  gboolean found = FALSE;
  for (guint i = 0; i < region->accesses->len; i++) {
    XpuBuffer *buffer = xpu_access_buffer(xpu_graph_access(region, i));
    if (!xpu_sharing_is_imported(buffer))
      continue;
    found = TRUE;
    g_clear_error(error);
    if (!xpu_sharing_give_up_import(buffer, error))
      return FALSE;
  }
  return found;
}

gboolean xpu_region_run_on_npu(XpuGraph *region, const XpuSubmission *submission, gint64 *device_time,
                               GError **error)
{
  XpuNpuOutcome outcome = call_programs(region, submission, device_time, error);
  if (outcome == XPU_NPU_UNREACHABLE && give_up_imports(region, error))
    outcome = call_programs(region, submission, device_time, error);
  for (guint i = 0; outcome == XPU_NPU_ABANDONED && i < region->accesses->len; i++)
    if (xpu_graph_access(region, i)->writes)
      xpu_sharing_quarantine(xpu_access_buffer(xpu_graph_access(region, i)));
  return outcome == XPU_NPU_DONE;
}
