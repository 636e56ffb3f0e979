/* A network compiled for one device and one set of input shapes: its kernels and its weights. It is immutable
 * and reference-counted, so any number of graphs may run it, each with its own arena. */
#pragma once

#include "base/alarm.h"
#include "ir/layout.h"
#include "ort/session.h"
#include "runtime/graph.h"

/* An input or output. Its buffer needs layout.bytes. */
typedef struct {
  char *name;
  XpuType type;
  XpuLayout layout;

  /* Of a model that has a session: */
  XpuShape frame_shape;   /* for one frame of the batch */
  guint shape_output;     /* see XpuOutput */
  gboolean needs_softmax; /* over all of it, which the file does not have */
} XpuPort;

/* As a row-major tensor of float32 or int32. */
static inline gint64 xpu_port_dense_bytes(const XpuPort *port)
{
  return 4 * xpu_shape_count(&port->layout.shape);
}

/* Bytes of one of the views that xpu_graph_add_model() takes, or of the weights or the alarms, which follow
 * them in that order. */
typedef struct {
  guint view;
  gint64 offset, size;
} XpuModelBinding;

typedef struct {
  char *name;    /* of the node that it is built round */
  char *variant; /* what it computes, and how */
  XpuKernel *kernel;
  XpuModelBinding bindings[XPU_MAX_BINDINGS];
  guint32 grid[3];
  int level;
  gboolean cooperative;
  gboolean is_gemm, is_tuned;
  gint64 alarm; /* the offset of its XpuAlarm, or -1 */
  double flops;
  gboolean in_bytes; /* so those are operations on int8 */
  gint64 bytes;      /* that it must read and write at least once */
  gint64 sampled_ns; /* in the last timed run, or 0; under the runtime's lock */
} XpuModelKernel;

/* What the compiler knows of one run, for the statistics. */
typedef struct {
  double flops;
  double int8_operations; /* which are among those */
  gint64 traffic_bytes;
  gint64 parameter_tensors, parameter_elements;
  gint64 most_live_bytes; /* in the arena */
  gboolean knows_savings;
  gint64 dispatches_saved, bytes_saved; /* by fusion */
  guint n_cooperative, n_tuned, n_pipelines, n_cache_misses;
  gint64 file_bytes; /* that a session was made from */
} XpuModelStats;

typedef struct XpuSharedModel XpuSharedModel;

/* Where a model came from. The runtime has no compiler, and this is its way back to one. */
typedef struct XpuModelSource XpuModelSource;
struct XpuModelSource {
  char *path; /* absolute */
  /* The same model in fp32, with the same layouts for its inputs and outputs. */
  XpuModel *(*compile_wide)(const XpuModel *model, GError **error);
  void (*free)(XpuModelSource *source);
};

/* Work that waits for a model's first result, and ends with the model. */
typedef struct XpuModelWatcher XpuModelWatcher;
struct XpuModelWatcher {
  /* Called once, after the first counted run, with the queue's and the runtime's locks held. */
  void (*has_run)(XpuModelWatcher *watcher);
  /* Called while the model is still whole. It may wait for a thread. */
  void (*free)(XpuModelWatcher *watcher);
};

struct XpuModel {
  int users; /* atomic */
  XpuDevice *device;
  gboolean fp16;
  guint n_inputs, n_outputs, n_kernels, n_levels;
  XpuPort *inputs, *outputs; /* one array */
  XpuModelKernel *kernels;
  XpuBuffer *weights;
  gint64 arena_bytes;
  XpuModelStats stats;
  XpuSession *session; /* If it has one, ONNX Runtime runs it, and it has no kernels, weights or arena. */
  gboolean may_loop;   /* see XpuSessionCall */

  gboolean asked_for_fp16; /* One that would underflow is in fp32 all the same. */

  int speed; /* atomic; see speed.h */

  /* See fallback.h: */
  gint64 alarm_bytes;
  gboolean may_overflow_halves;
  XpuModelSource *source; /* NULL when it is not from a file */
  GMutex widening;
  XpuModel *wide; /* atomic: the same in fp32, once it was needed */

  /* Of a model in the cache: */
  XpuSharedModel *shared;
  guint batch;
  XpuModelWatcher *watcher; /* or NULL */
  gint64 next_sample;       /* under the runtime's lock */
  gboolean has_run;         /* likewise */
};

XpuModel *xpu_model_ref(XpuModel *model);
void xpu_model_unref(XpuModel *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuModel, xpu_model_unref)

/* "gpu0", or where its session runs, such as "cpu". */
const char *xpu_model_device_name(const XpuModel *model);
/* "fp16" or "fp32"; or "auto" for a session, whose provider decides. */
const char *xpu_model_precision_name(const XpuModel *model);
/* Those of a session are ONNX Runtime's, and count as the size of its file. */
gint64 xpu_model_weight_bytes(const XpuModel *model);
/* Puts the model's file in front of the message. */
void xpu_model_name_in_error(const XpuModel *model, GError **error);
/* As xpu_session_wait(), for any model. */
gboolean xpu_model_wait(const XpuModel *model, const XpuProvider *waiter, GError **error);

/* The one that runs in its place, which is itself until it has overflowed fp16. */
static inline XpuModel *xpu_model_current(XpuModel *model)
{
  XpuModel *wide = g_atomic_pointer_get(&model->wide);
  return wide ? wide : model;
}

/* One kernel, on the @views that xpu_graph_add_model() takes, and @alarms of at least alarm_bytes. Its first
 * binding is its result's allocation. */
XpuLaunch xpu_model_launch(const XpuModel *model, guint index, const XpuView *views, XpuBuffer *alarms);
/* With a @clock, the kernels run one at a time between its timestamps. The jobs are sized for @speed. */
void xpu_model_record(const XpuModel *model, int speed, XpuGpuCommands *commands, const XpuView *views,
                      XpuBuffer *alarms, const XpuGpuClock *clock);
