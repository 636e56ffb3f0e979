/* What happens when a value leaves the range of the device's types.
 *
 * A kernel that rounds to fp16, or computes an int64 in 32 bits, raises an alarm when a value does not fit.
 * The host looks at the alarms before anyone sees the run's end. After one for an integer, the run fails.
 * After one for fp16, the model is compiled again in fp32, with the same layouts for its inputs and outputs,
 * so that it can stand in wherever the model is used from then on. The graph then runs a second time, on what
 * it had the first time: it keeps a backup of the bytes that it reads and then overwrites, and the queue
 * holds back later runs that would touch its inputs or outputs. */
#pragma once

#include "runtime/nodes.h"

/* Chooses the model that a recording of @graph is to run, and allocates what that needs. */
gboolean xpu_fallback_prepare(XpuGraph *graph, XpuRecording *recording, GError **error);
/* Of XpuView: what needs a backup. */
GArray *xpu_fallback_list_overwritten(const XpuGraph *graph);

/* The first alarm of a run. It has no model if there was none. */
typedef struct {
  XpuModel *model; /* as it was added to the graph, which keeps it */
  const char *node;
  gboolean is_integer;
} XpuOverflow;

/* For a graph that the device has finished. It also resets the alarms. */
XpuOverflow xpu_fallback_check(XpuGraph *graph);
/* Prepares the graph to be run again, or fails. That may take as long as loading the model did. It adds a
 * sentence to *@notice the first time that a model falls back. */
gboolean xpu_fallback_prepare_repeat(XpuGraph *graph, const XpuOverflow *overflow, char **notice,
                                     GError **error);
/* Logs and clears *@notice, unless the submitter takes it. */
void xpu_fallback_tell(const XpuSubmission *submission, char **notice);
