/* An engine is what runs a node of a graph. Most graphs are all for the GPU, and the queue submits those
 * itself. Any other is cut into segments for one engine each (segments.c), which a worker for each engine
 * runs (workers.c). */
#pragma once

#include "runtime/graph.h"
#include "runtime/sharing.h"

typedef struct XpuWork XpuWork;

/* What running one segment takes and gives. */
typedef struct {
  XpuGraph *segment;
  const XpuSubmission *submission;
  gpointer *state;    /* the engine's own, on this worker; NULL at first */
  char **notice;      /* see xpu_run_take_notice() */
  gint64 device_time; /* stays -1 unless it was measured */
} XpuSegmentRun;

struct XpuEngine {
  const char *name; /* of its worker thread */
  XpuSide side;     /* from which it sees a buffer that the NPU shares */

  /* For the tasks of xpu_graph_add_task(). NULL for the GPU, whose nodes are of other kinds. */
  gpointer (*ref_task)(gpointer task);
  void (*unref_task)(gpointer task);

  /* Optional: whether its @node can go on the end of its @segment. */
  gboolean (*can_join)(const XpuGraph *segment, const XpuWork *node);
  /* Optional: whether two of its segments must keep their order, though they share no memory. */
  gboolean (*conflict)(const XpuGraph *a, const XpuGraph *b);
  /* Optional: does beforehand what can be, on the thread that submits. */
  gboolean (*prepare)(XpuGraph *segment, GError **error);
  /* Runs it, waits, and accounts for it. Its buffers have been claimed. @error is never NULL. */
  gboolean (*run)(XpuSegmentRun *run, GError **error);
  GDestroyNotify free_state; /* or NULL */
};

extern const XpuEngine XPU_GPU_ENGINE, XPU_NPU_ENGINE, XPU_CPU_ENGINE, XPU_PROVIDER_ENGINE;
