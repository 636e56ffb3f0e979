/* Calls of users' kernels: checking them against the contract, and adding them to a graph. */
#pragma once

#include "recipes/contract.h"

/* What is passed for an argument: a frame, or else the view. */
typedef struct {
  const XpuFrame *frame;
  XpuView view;
} XpuActual;

typedef struct {
  XpuUserKernel *kernel;
  XpuActual actuals[XPU_MAX_BINDINGS];
  const GArray *parameters;
  const XpuFrame *shrunk; /* or NULL: a per-pixel kernel's first input, filtered to its output's size */
  gboolean is_unchecked;
  /* For a kernel with a main(): its workgroups, or all 0 for enough to cover its first output... */
  guint32 grid[3];
  XpuView counts; /* ...unless this has a buffer, which holds them */
} XpuKernelCall;

/* Parses and compiles, so that any fault in the source is found now. */
XpuUserKernel *xpu_user_kernel_new(XpuDevice *device, const char *name, const char *text, GError **error);

gboolean xpu_kernel_call_check(const XpuKernelCall *call, GError **error);
/* Whether per-pixel @calls fit in one dispatch, when each takes the one before's output as its input. */
gboolean xpu_kernel_calls_fit(const XpuKernelCall *calls, guint count);
/* Adds one call, or such a chain. A main() writes only scratch frames. With no @graph, it only compiles. */
gboolean xpu_kernel_calls_add(const XpuKernelCall *calls, guint count, XpuGraph *graph, GError **error);
