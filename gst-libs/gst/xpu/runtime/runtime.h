/* What the users of some devices share: counters, a memory budget, settings, and the lists that statistics
 * are drawn from. Reference-counted and thread-safe. Its devices keep it alive. */
#pragma once

#include "base/lock.h"
#include "base/tally.h"
#include "ort/provider.h"
#include "runtime/trace.h"

typedef enum {
  XPU_COUNT_ALLOCATIONS,
  XPU_COUNT_IMPORTS,
  XPU_COUNT_SUBMISSIONS,
  XPU_COUNT_COMPLETIONS,
  XPU_COUNT_COPIED_BYTES,
  XPU_COUNT_CACHE_MAINTENANCE_BYTES,
  XPU_COUNT_LIVE_BYTES,
  XPU_COUNT_PEAK_BYTES,
  XPU_COUNT_FAILURES,
  XPU_COUNT_CANCELLATIONS,
  XPU_COUNT_REJECTIONS,
  XPU_COUNT_UPLOADED_BYTES,
  XPU_COUNT_DOWNLOADED_BYTES,
  XPU_COUNT_CPU_COPIED_BYTES,
  XPU_COUNT_FRAMES,
  XPU_COUNT_IMPORT_CACHE_HITS,
  XPU_COUNT_EVICTIONS,
  XPU_N_COUNTERS
} XpuCounter;

typedef struct {
  guint64 budget;  /* on live bytes; 0 for none */
  gint64 interval; /* that rates and latencies cover */
  gboolean forbids_copies;
  gboolean is_observed; /* so it is worth measuring peaks and sampling kernels */
  guint max_batch;      /* 0 is automatic */
  guint64 batch_timeout;
} XpuSettings;

enum { XPU_BUSY_BY_HOST, XPU_BUSY_BY_DRIVER, XPU_N_BUSY_SUMS };

/* The work of ONNX Runtime on one device, such as "cpu". The strings are interned. */
typedef struct {
  const char *device, *provider;
  XpuNpuHardware hardware;
  XpuTally busy_ns;
  double driver_ns; /* what the NPU's driver said last, or NaN */
} XpuProviderUse;

/* The lock guards all of this, and the statistics and reference counts of what is in the lists. It is taken
 * last, and held briefly. */
typedef struct {
  GMutex lock;
  GCond model_loaded;
  XpuSettings settings;
  guint64 counters[XPU_N_COUNTERS];
  guint64 charged;                       /* live bytes, and those being allocated */
  GPtrArray *devices, *models, *streams; /* XpuDevice, XpuSharedModel and XpuStream, with no references */
  GPtrArray *counts;                     /* XpuCounts, likewise */
  GPtrArray *providers;                  /* XpuProviderUse, which stay */
  GHashTable *resets;                    /* how often the device of each name was lost */
  XpuTrace *trace;                       /* or NULL */
} XpuRuntime;

XpuRuntime *xpu_runtime_new(void);
XpuRuntime *xpu_runtime_ref(XpuRuntime *runtime);
void xpu_runtime_unref(XpuRuntime *runtime);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuRuntime, xpu_runtime_unref)

XpuSettings xpu_runtime_settings(XpuRuntime *runtime);
void xpu_runtime_count(XpuRuntime *runtime, XpuCounter counter, gint64 amount);
/* With the lock held: finds or adds it. */
XpuProviderUse *xpu_runtime_provider_use(XpuRuntime *runtime, const XpuProvider *provider);
/* Sets the trace, or NULL, and returns the one before. */
XpuTrace *xpu_runtime_swap_trace(XpuRuntime *runtime, XpuTrace *trace);

/* What the things in the lists begin with. */
typedef struct {
  guint users;
  const char *name; /* unique in its list; interned, except that a stream's is a GRefString */
} XpuMember;

/* With the lock held. A @name that is taken gets a number. */
GRefString *xpu_members_unique_name(GPtrArray *list, const char *name);
void xpu_members_add(GPtrArray *list, XpuMember *member, const char *name);
/* These take the lock. Releasing returns whether that was the last user, and so it has left the list. */
gpointer xpu_member_ref(XpuRuntime *runtime, XpuMember *member);
gboolean xpu_member_release(XpuRuntime *runtime, GPtrArray *list, XpuMember *member);
/* A copy of @list that holds a reference to each. */
GPtrArray *xpu_members_copy(XpuRuntime *runtime, GPtrArray *list, GDestroyNotify unref);
