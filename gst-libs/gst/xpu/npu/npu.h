/* An AMD XDNA NPU, with none of XRT's types showing. Everything is thread-safe, and destructors accept NULL.
 * It orders nothing and maintains no cache by itself: the runtime does both. */
#pragma once

#include "npu/contract.h"

#define XPU_NPU_NAME "npu0"

typedef struct {
  char address[32];        /* on the PCI bus; empty when there is no NPU */
  const char *description; /* NULL when there is none */
  int generation;          /* as instruction streams number them, or 0 for one that is not supported */
  char xrt_version[32];    /* empty until XRT is loaded */
} XpuNpuInfo;

typedef struct XpuNpu XpuNpu;
typedef struct XpuNpuMemory XpuNpuMemory;
typedef struct XpuNpuProgram XpuNpuProgram;

/* Everyone in the process shares it. An error says what is missing. @info, if given, gets what was found out
 * either way. */
XpuNpu *xpu_npu_open(XpuNpuInfo *info, GError **error);
void xpu_npu_close(XpuNpu *npu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuNpu, xpu_npu_close)
const XpuNpuInfo *xpu_npu_info(const XpuNpu *npu);

/* Memory. The NPU is not coherent with the host. */

XpuNpuMemory *xpu_npu_memory_new(XpuNpu *npu, gint64 size, GError **error);
/* Borrows @fd. */
XpuNpuMemory *xpu_npu_memory_import(XpuNpu *npu, int fd, GError **error);
void xpu_npu_memory_free(XpuNpuMemory *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuNpuMemory, xpu_npu_memory_free)
void *xpu_npu_memory_data(const XpuNpuMemory *memory);
/* A dma-buf that belongs to @memory, or -1. */
int xpu_npu_memory_export(XpuNpuMemory *memory, GError **error);
gboolean xpu_npu_memory_sync(XpuNpuMemory *memory, gboolean to_npu, GError **error);

/* Programs. Reference-counted. */

/* All but the path may be zero. */
typedef struct {
  const char *path;         /* an xclbin, a full ELF, or MLIR source */
  const char *instructions; /* which an xclbin needs */
  const char *kernel;       /* of several in the file */
  /* For source: */
  const char *aiecc_options; /* split as a shell would, with nothing expanded */
  guint aiecc_timeout;       /* in seconds */
} XpuNpuSource;

/* The contract is checked against what the instructions tell. Errors begin with the file's name. The
 * thread's current GCancellable stops a compilation. */
XpuNpuProgram *xpu_npu_program_new(XpuNpu *npu, const XpuNpuSource *source, const XpuNpuContract *contract,
                                   GError **error);
XpuNpuProgram *xpu_npu_program_ref(XpuNpuProgram *program);
void xpu_npu_program_unref(XpuNpuProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuNpuProgram, xpu_npu_program_unref)
const char *xpu_npu_program_name(const XpuNpuProgram *program);
const XpuNpuContract *xpu_npu_program_contract(const XpuNpuProgram *program);
gboolean xpu_npu_programs_share_context(const XpuNpuProgram *a, const XpuNpuProgram *b);

/* Running */

/* Each argument has the size that the contract gives it. Those that the program lacks are zero. */
typedef struct {
  XpuNpuProgram *program;
  XpuNpuMemory *memories[XPU_NPU_MAX_ARGUMENTS];
  gint64 offsets[XPU_NPU_MAX_ARGUMENTS];
} XpuNpuCall;

typedef enum {
  XPU_NPU_DONE,
  XPU_NPU_FAILED,
  XPU_NPU_UNREACHABLE, /* the driver cannot reach some of the memory, and nothing ran */
  XPU_NPU_ABANDONED,   /* it may still be running, so its memory must not be used */
} XpuNpuOutcome;

/* Runs up to XPU_NPU_MAX_CALLS that share a context, in order, and waits. Nothing can cancel it. */
XpuNpuOutcome xpu_npu_run(const XpuNpuCall *calls, guint count, GError **error);
