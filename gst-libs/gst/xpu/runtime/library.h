/* The models of a runtime. Those who ask for the same one share it, with its statistics. While nobody holds a
 * compiled XpuModel of it, it is idle, and a short budget may evict it; it is then loaded again when asked
 * for. Reference-counted and thread-safe. */
#pragma once

#include "runtime/network.h"

enum {
  XPU_MODEL_RUNS,
  XPU_MODEL_FRAMES,
  XPU_MODEL_CAPACITY, /* the frames that the runs had room for */
  XPU_MODEL_TIMED_RUNS,
  XPU_MODEL_QUEUE_NS,
  XPU_MODEL_INPUT_NS,
  XPU_MODEL_COMPUTE_NS,
  XPU_MODEL_REDUCE_NS,
  XPU_MODEL_BYTES,
  XPU_MODEL_OUTPUTS,
  XPU_MODEL_OUTPUT_NS,
  XPU_N_MODEL_SUMS
};

struct XpuSharedModel {
  XpuMember member;
  XpuDevice *device;
  char *key;

  gpointer batcher; /* for vision/batcher.c, under its lock */

  /* Under the runtime's lock: */
  GPtrArray *compiled; /* XpuModel, one for each batch size */
  GArray *loading;     /* the batch sizes that someone is compiling */
  gint64 last_used;
  gint64 load_ns;
  gint64 workspace_bytes;
  char *unbatched_reason;  /* why its streams cannot share a batch, or NULL */
  gboolean has_overflowed; /* fp16, at any batch size */
  XpuTally work;
};

/* Loads nothing. @variant names all that, besides the network's files, decides what is compiled. */
XpuSharedModel *xpu_shared_model_get(XpuDevice *device, const XpuNetwork *network, const char *variant);
XpuSharedModel *xpu_shared_model_ref(XpuSharedModel *shared);
void xpu_shared_model_unref(XpuSharedModel *shared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuSharedModel, xpu_shared_model_unref)

/* Whether a network that was opened again has the files that were there at first. */
gboolean xpu_shared_model_is_current(const XpuSharedModel *shared, const XpuNetwork *network);

typedef XpuModel *XpuModelLoader(gpointer data, GError **error);

/* The model for @batch frames. If it is not there, one caller @loads it while the others wait. The caller
 * keeps @shared for as long as any graph has the result. */
XpuModel *xpu_shared_model_acquire(XpuSharedModel *shared, guint batch, XpuModelLoader *load, gpointer data,
                                   GError **error);
/* Counts the time that the host took over one frame's results. */
void xpu_shared_model_count_output(XpuSharedModel *shared, gint64 nanoseconds);

/* Evicts the idle model that was used longest ago. FALSE when there is none. */
gboolean xpu_library_evict(XpuRuntime *runtime);
