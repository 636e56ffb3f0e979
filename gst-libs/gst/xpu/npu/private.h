/* What the files of this folder share. */
#pragma once

#include "base/error.h"
#include "npu/npu.h"

/* The lock guards the lists, and the handles of contexts and programs. It is not held during a run. */
struct XpuNpu {
  guint users;
  XpuNpuInfo info;
  const XpuXrt *xrt;
  XpuXrtDevice *handle;
  GMutex lock;
  GPtrArray *contexts;
  GQueue idle_jobs; /* the last used first */
};

struct XpuNpuMemory {
  XpuNpu *npu;
  XpuXrtMemory *handle;
  void *data;
};

/* A hardware context, which the programs with one image share. */
typedef struct {
  GBytes *image;
  XpuXrtContext *handle; /* NULL from a failure to the next run */
  GPtrArray *programs;
  GMutex turn; /* held for a run, and taken before the NPU's lock */
} XpuNpuContext;

struct XpuNpuProgram {
  XpuNpu *npu;
  char *name;
  char *kernel; /* NULL for the usual one */
  XpuNpuContract contract;
  GBytes *instructions; /* NULL for a full ELF */
  XpuNpuContext *context;
  XpuXrtProgram *handle; /* NULL while the context's is */
};

/* Finds the hardware, and says why it cannot be reached. */
gboolean xpu_npu_probe(XpuNpuInfo *info, GError **error);
const char *xpu_npu_generation_name(int generation);
XpuNpu *xpu_npu_ref(XpuNpu *npu);
/* "npu0 cannot @doing: ...", and FALSE. */
gboolean xpu_npu_fail(const XpuXrtFault *fault, const char *doing, GError **error);

static inline gboolean xpu_npu_damaged(const char *how, GError **error)
{
  return xpu_fail(error, XPU_ERROR_INVALID, "is damaged: %s", how);
}

/* Takes a @job that is still running, and frees it once it has ended. */
void xpu_npu_abandon_job(const XpuXrt *xrt, XpuXrtJob *job);

/* With the lock held: */
gboolean xpu_npu_program_load(XpuNpuProgram *program, GError **error);
void xpu_npu_context_unload(XpuNpuContext *context);
/* Frees the idle jobs that use this program or memory. */
void xpu_npu_forget_jobs(XpuNpu *npu, gconstpointer used);

/* Compiles MLIR source, through the disk cache. */
gboolean xpu_aiecc_compile(const XpuNpuSource *source, GBytes **xclbin, GBytes **instructions,
                           GError **error);
