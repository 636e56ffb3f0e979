/* A runtime's entry for one model, at all its batch sizes: its statistics, and what can be evicted. While
 * nobody holds a compiled XpuModel of it, it is idle, and a short budget may evict that. model/cache.h fills
 * it. Reference-counted and thread-safe. */
#pragma once

#include "runtime/model.h"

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

/* Finds the entry with this @key, or adds an empty one with this @name. */
XpuSharedModel *xpu_shared_model_get(XpuDevice *device, const char *key, const char *name);
XpuSharedModel *xpu_shared_model_ref(XpuSharedModel *shared);
void xpu_shared_model_unref(XpuSharedModel *shared);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuSharedModel, xpu_shared_model_unref)

/* The model for @batch frames, after waiting for anyone who is compiling it. NULL makes the caller the one to
 * do that, who then calls xpu_shared_model_deliver(), with NULL if it failed. */
XpuModel *xpu_shared_model_find_or_claim(XpuSharedModel *shared, guint batch);
void xpu_shared_model_deliver(XpuSharedModel *shared, guint batch, XpuModel *model, gint64 load_ns);
/* Counts the time that the host took over one frame's results. */
void xpu_shared_model_count_output(XpuSharedModel *shared, gint64 nanoseconds);

/* Evicts the idle model that was used longest ago. FALSE when there is none. */
gboolean xpu_shared_models_evict(XpuRuntime *runtime);
