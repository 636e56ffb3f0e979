/* The NPU. A task is an XpuNpuProgram, and a segment goes out as one command. */
#include "base/log.h"
#include "runtime/segments.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_QUEUE)

static gpointer ref_program(gpointer program)
{
  return xpu_npu_program_ref(program);
}

static gboolean can_join(const XpuGraph *segment, const XpuWork *node)
{
  return segment->nodes->len < XPU_NPU_MAX_CALLS &&
         xpu_npu_programs_share_context(xpu_graph_node(segment, 0)->task, node->task);
}

/* The NPU's tiles may keep state from run to run. */
static gboolean conflict(const XpuGraph *a, const XpuGraph *b)
{
  return xpu_npu_programs_share_context(xpu_graph_node(a, 0)->task, xpu_graph_node(b, 0)->task);
}

static XpuNpuOutcome call_programs(const XpuGraph *segment, const XpuSubmission *submission,
                                   gint64 *device_time, GError **error)
{
  XpuNpuCall calls[XPU_NPU_MAX_CALLS] = {0};
  for (guint i = 0; i < segment->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(segment, i);
    calls[i].program = node->task;
    for (guint j = 0; j < node->n_accesses; j++) {
      const XpuAccess *access = xpu_graph_access(segment, node->first_access + j);
      calls[i].memories[j] = xpu_sharing_memory(xpu_access_buffer(access));
      calls[i].offsets[j] = access->offset;
    }
  }
  gint64 start = xpu_now();
  XpuNpuOutcome outcome = xpu_npu_run(calls, segment->nodes->len, error);
  *device_time = xpu_now() - start;
  if (!submission->is_uncounted)
    xpu_device_account_npu(segment->device, xpu_npu_program_name(calls->program), start,
                           start + *device_time);
  return outcome;
}

/* Returns FALSE with @error as it was when nothing is imported. */
static gboolean give_up_imports(const XpuGraph *segment, GError **error)
{
  gboolean found = FALSE;
  for (guint i = 0; i < segment->accesses->len; i++) {
    XpuBuffer *buffer = xpu_access_buffer(xpu_graph_access(segment, i));
    if (!xpu_sharing_is_imported(buffer))
      continue;
    found = TRUE;
    g_clear_error(error);
    if (!xpu_sharing_give_up_import(buffer, error))
      return FALSE;
  }
  return found;
}

static gboolean run_segment(XpuSegmentRun *run, GError **error)
{
  const XpuGraph *segment = run->segment;
  XpuNpuOutcome outcome = call_programs(segment, run->submission, &run->device_time, error);
  if (outcome == XPU_NPU_UNREACHABLE && give_up_imports(segment, error) &&
      xpu_segment_claim_buffers(segment, error)) {
    GST_WARNING("the NPU cannot reach memory that its driver imported, so that is copied from now on");
    outcome = call_programs(segment, run->submission, &run->device_time, error);
  }
  for (guint i = 0; outcome == XPU_NPU_ABANDONED && i < segment->accesses->len; i++)
    if (xpu_graph_access(segment, i)->writes)
      xpu_sharing_quarantine(xpu_access_buffer(xpu_graph_access(segment, i)));
  return outcome == XPU_NPU_DONE;
}

const XpuEngine XPU_NPU_ENGINE = {
    .name = "xpu-npu",
    .side = XPU_SIDE_NPU,
    .ref_task = ref_program,
    .unref_task = (GDestroyNotify)xpu_npu_program_unref,
    .can_join = can_join,
    .conflict = conflict,
    .run = run_segment,
};

void xpu_graph_add_program(XpuGraph *graph, XpuNpuProgram *program, const XpuView *views)
{
  const XpuNpuContract *contract = xpu_npu_program_contract(program);
  guint written = 0;
  for (guint i = 0; i < contract->count; i++) {
    g_assert(views[i].buffer->sharing && views[i].size == contract->arguments[i].size);
    written |= xpu_npu_role_writes(contract->arguments[i].role) ? 1U << i : 0;
  }
  xpu_graph_add_task(graph, &XPU_NPU_ENGINE, program, views, contract->count, written);
}
