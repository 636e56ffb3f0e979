/* The inside of a graph, for the files that build, record, run and account for it. */
#pragma once

#include "base/hazard.h"
#include "runtime/engine.h"
#include "runtime/model.h"

/* A model's commands for one set of views. */
typedef struct {
  XpuModel *model;
  XpuView *views;
  XpuGpuCommands *commands[2]; /* plain and timed, each made when first needed */
  int speeds[2];               /* of the model, that their jobs are sized for */
  XpuGpuClock *clock;          /* of the timed ones */
  gboolean is_used;
  XpuModel *running; /* the model, or its stand-in in fp32, with which it lasts */
  XpuBuffer *arena;  /* of the stand-in, which needs a larger one than the views have */
  XpuBuffer *alarms; /* NULL when no kernel has one */
} XpuRecording;

typedef enum {
  XPU_WORK_KERNEL,
  XPU_WORK_MODEL,
  XPU_WORK_COPY,
  XPU_WORK_UPLOAD,
  XPU_WORK_COPY_TO_IMAGE,
  XPU_WORK_FILL,
  XPU_WORK_TASK
} XpuWorkKind;

struct XpuWork {
  XpuWorkKind kind;
  const XpuEngine *engine;
  guint first_access, n_accesses; /* in the graph's; an indirect kernel's last is its counts */
  XpuKernel *kernel;
  void *parameters;
  guint32 grid[3];
  double jobs;
  gboolean is_indirect;
  gint64 number; /* a fill's word, or the stride of a copy to an image */
  XpuRecording *recording;
  gboolean always_timed, timed;
  gpointer task; /* the engine's own */
};

struct XpuGraph {
  XpuDevice *device;
  gboolean is_uncounted;
  GArray *nodes;    /* XpuWork */
  GArray *accesses; /* XpuAccess, whose memory is an XpuBuffer */
  GPtrArray *recordings;
  guint n_models, n_uploads;
  gint64 copied_bytes;

  gboolean prepared;
  GPtrArray *stretches;    /* XpuGpuCommands for what comes before, between and after the models */
  XpuGpuCommands *uploads; /* NULL until there are any */
  XpuBuffer *parameters;   /* those that are too long to push */
  XpuGpuClock *clock;      /* at the start, round each model, and at the end; NULL when it is not timed */
  guint n_timestamps;

  gboolean has_alarms; /* so its results are in doubt until the host has looked at them */
  gboolean is_repeat;  /* it is to be recorded so that it first undoes its last run */
  XpuBuffer *backup;   /* for that: see fallback.h */

  gboolean has_segments; /* see segments.h; they are recorded and run in its place */
  gboolean is_segment;
  GPtrArray *segments; /* XpuGraph, of which the first n_segments are in use; or NULL */
  guint n_segments;
  /* Of a segment for the GPU: the session's model whose input it makes, or else whose outputs it reads. */
  XpuSharedModel *feeds, *reduces;

  XpuRun *run; /* the last */
  int running; /* atomic */
};

static inline XpuWork *xpu_graph_node(const XpuGraph *graph, guint index)
{
  return &g_array_index(graph->nodes, XpuWork, index);
}

/* The model that ONNX Runtime runs for the node, or NULL. */
static inline XpuModel *xpu_work_session_model(const XpuWork *node)
{
  return node->engine == &XPU_CPU_ENGINE || node->engine == &XPU_PROVIDER_ENGINE ? node->task : NULL;
}

static inline const XpuAccess *xpu_graph_access(const XpuGraph *graph, guint index)
{
  return &g_array_index(graph->accesses, XpuAccess, index);
}

static inline XpuBuffer *xpu_access_buffer(const XpuAccess *access)
{
  return (XpuBuffer *)access->memory;
}

/* Caches are maintained for the whole of a buffer that the NPU can use, so to touch a part is to touch it
 * all. */
static inline XpuAccess xpu_access_widen(const XpuAccess *access)
{
  const XpuBuffer *buffer = xpu_access_buffer(access);
  return buffer->sharing ? (XpuAccess){buffer, 0, buffer->size, access->writes} : *access;
}

static inline XpuGraph *xpu_graph_segment(const XpuGraph *graph, guint index)
{
  return graph->segments->pdata[index];
}

/* A model's recording still belongs to @graph. */
void xpu_graph_add_node_of(XpuGraph *segment, const XpuGraph *graph, guint index);
static inline void xpu_graph_drop_unused_recordings(XpuGraph *graph)
{
  for (guint i = graph->recordings->len; i-- > 0;)
    if (!((XpuRecording *)graph->recordings->pdata[i])->is_used)
      g_ptr_array_remove_index_fast(graph->recordings, i);
}

/* Lets go of the commands, so that they are recorded again. */
void xpu_recording_forget(XpuRecording *recording);

/* Adds the XpuGpuCommands of a prepared graph to @commands, and readies its clocks. */
void xpu_graph_list_commands(XpuGraph *graph, gboolean may_sample, GPtrArray *commands);

/* Adds a run that went well to the statistics, and returns its time on the device, or -1. */
gint64 xpu_graph_account(XpuGraph *graph, const XpuSubmission *submission, gint64 submitted);
