/* What a device can do: all that the compiler knows of it. */
#pragma once

#include <glib.h>

/* The most buffers that one kernel binds, whatever the device allows. */
#define XPU_MAX_BINDINGS 16

typedef enum { XPU_FRAGMENT_A, XPU_FRAGMENT_B, XPU_FRAGMENT_ACCUMULATOR, XPU_N_FRAGMENT_USES } XpuFragmentUse;

/* Whether the cooperative matrices hold their elements as codegen/kernels/matrix-layout.glsl describes. */
typedef struct {
  gboolean known;
  gboolean exchanged[XPU_N_FRAGMENT_USES];
  gboolean emulated; /* in plain arithmetic, so that any device can test the kernels that need them */
} XpuMatrixLayout;

typedef struct {
  gboolean is_cpu;
  gboolean fp16_storage;
  gboolean fp16_arithmetic;     /* that keeps subnormal numbers */
  gboolean asks_for_subnormals; /* a kernel must ask for that; a CPU keeps them anyway */
  /* Cooperative matrices of fp16 with fp32 accumulators; all 0 when the device has none. */
  int fragment_m, fragment_n, fragment_k;
  XpuMatrixLayout matrix_layout; /* see model/matrix-layout.h */
  int subgroup_size;
  gboolean shuffles; /* the lanes of a subgroup can read one another's values */
  int compute_units; /* 0 when the driver does not tell */
  int max_workgroup_size;
  int max_workgroups; /* along one axis */
  int shared_memory_bytes;
  int max_bindings;
  gint64 max_binding_bytes;
  gint64 binding_alignment;
} XpuLimits;

/* Where the driver does not tell, those of an integrated GPU. */
static inline int xpu_limits_units(const XpuLimits *limits)
{
  return limits->compute_units ? limits->compute_units : 16;
}

/* Spreads @workgroups over two axes. Kernels number them with workgroup_index() and skip the surplus. */
static inline void xpu_limits_grid(const XpuLimits *limits, gint64 workgroups, guint32 grid[3])
{
  grid[1] = MAX(1, (workgroups + limits->max_workgroups - 1) / limits->max_workgroups);
  grid[0] = (workgroups + grid[1] - 1) / grid[1];
  grid[2] = 1;
}
