/* The one way that work reaches a device: a graph of kernels, models, copies, fills and NPU programs.
 *
 * Nodes act as if they ran in the order they were added, and graphs in the order they were submitted;
 * barriers follow from the bytes that they touch. A graph holds a reference to everything that it uses. It
 * runs once at a time, and may not be changed while it runs.
 *
 * It is recorded when it is first submitted. To run it on other memory, reset it and add the nodes again: a
 * model that comes back with the same views keeps its recording, and the rest costs microseconds. */
#pragma once

#include "runtime/buffer.h"
#include "runtime/kernel.h"
#include "runtime/run.h"

typedef struct XpuGraph XpuGraph;
typedef struct XpuModel XpuModel;
typedef struct XpuEngine XpuEngine;

XpuGraph *xpu_graph_new(XpuDevice *device);
/* For the runtime's own work, such as loading weights. It moves no counter. */
XpuGraph *xpu_graph_new_uncounted(XpuDevice *device);
/* Waits for it, if it runs. */
void xpu_graph_free(XpuGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuGraph, xpu_graph_free)

void xpu_graph_reset(XpuGraph *graph);
guint xpu_graph_count_nodes(const XpuGraph *graph);

typedef struct {
  XpuKernel *kernel;
  XpuView bindings[XPU_MAX_BINDINGS];
  const void *parameters; /* copied */
  guint32 grid[3];
  XpuView counts; /* if it has a buffer: the grid, as three numbers on the device */
  double jobs;    /* of a model's kernel: see xpu_gpu_dispatch_long() */
} XpuLaunch;

void xpu_graph_add_kernel(XpuGraph *graph, const XpuLaunch *launch);
void xpu_graph_add_copy(XpuGraph *graph, XpuView to, XpuView from);
/* A copy from the host on a device that uploads_apart, which runs while earlier graphs still compute. Neither
 * buffer has an fd or is the NPU's, and no node before it touches them but other uploads, in other bytes. */
void xpu_graph_add_upload(XpuGraph *graph, XpuView to, XpuView from);
/* The rows of @from are @stride bytes apart. */
void xpu_graph_add_copy_to_image(XpuGraph *graph, XpuBuffer *image, XpuView from, gint64 stride);
void xpu_graph_add_fill(XpuGraph *graph, XpuView view, guint32 word);
/* @views are the model's inputs, then its outputs, then its arena. With @timed, its kernels run one at a time
 * between timestamps, and each run sets the model's sample. The views of a model that has a session are host
 * memory. */
void xpu_graph_add_model(XpuGraph *graph, XpuModel *model, const XpuView *views, gboolean timed);
/* Work for an @engine other than the GPU. It writes the @views whose bits are set in @written, and reads the
 * rest. */
void xpu_graph_add_task(XpuGraph *graph, const XpuEngine *engine, gpointer task, const XpuView *views,
                        guint n_views, guint written);
/* Such a task for the NPU. @views are all of the program's buffers, made for the NPU, with the sizes that its
 * contract gives. */
void xpu_graph_add_program(XpuGraph *graph, XpuNpuProgram *program, const XpuView *views);

/* Does now what the next submit would have to. */
gboolean xpu_graph_prepare(XpuGraph *graph, GError **error);

/* The zero value is the default. */
typedef struct {
  /* It is refused when XPU_MAX_RUNS are under way, or it would read poison. Otherwise it waits, or fails. */
  gboolean is_bounded;
  gboolean is_uncounted;
  gboolean
      ignores_range; /* Its results are not read, so it is not repeated and does not fail: see fallback.h. */
  gboolean takes_notice; /* with xpu_run_take_notice(). Otherwise that goes to GLib's log. */
  guint frames;          /* that its models work on, if not 1 */
  gint64 arrived;        /* when they arrived, on average, if before now */
  /* Called once when the run has ended, before anyone who waits can see that. The graph may be changed or
   * freed by then. It runs on any thread, with no lock held, but never inside a submit. */
  void (*ended)(XpuRun *run, gpointer data);
  gpointer data;
} XpuSubmission;

XpuRun *xpu_graph_submit(XpuGraph *graph, const XpuSubmission *submission, GError **error);
/* Submits and waits. */
gboolean xpu_graph_run(XpuGraph *graph, GError **error);
