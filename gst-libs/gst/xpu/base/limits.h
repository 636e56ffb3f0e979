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

typedef enum {
  XPU_SUBNORMALS_KEPT,
  XPU_SUBNORMALS_KEPT_IF_ASKED,
  XPU_SUBNORMALS_KEPT_WITH_FP32, /* if asked for in both widths */
  XPU_SUBNORMALS_FLUSHED,
  XPU_SUBNORMALS_FLUSHED_IN_CODE, /* so that any device can test the kernels for one that flushes them */
} XpuSubnormals;

/* Whose matrix units, and compiler for them, a device's are like. */
typedef enum { XPU_MATRICES_NVIDIA, XPU_MATRICES_AMD, XPU_MATRICES_INTEL } XpuMatrices;

/* The families of fast kernels. Each leans on something that a driver may get wrong, and the plain kernels
 * can do the work of any. */
typedef enum {
  XPU_FAMILY_PLAIN,
  XPU_FAMILY_PACKED,             /* GEMMs in fp16 arithmetic */
  XPU_FAMILY_WINOGRAD,           /* 3x3 convolutions with fewer multiplications */
  XPU_FAMILY_GATHER,             /* GEMMs on cooperative matrices */
  XPU_FAMILY_PATCH,              /* the same, with weights that are loaded as matrices from memory */
  XPU_FAMILY_REGISTER,           /* the same, with a known matrix layout */
  XPU_FAMILY_SHARED_ATTENTION,   /* attention as one kernel, in plain arithmetic */
  XPU_FAMILY_MATRIX_ATTENTION,   /* on cooperative matrices */
  XPU_FAMILY_REGISTER_ATTENTION, /* with a known matrix layout */
  XPU_FAMILY_DOT,                /* GEMMs of bytes, four to a dot product */
  XPU_FAMILY_BYTE_MATRICES,      /* GEMMs of bytes on cooperative matrices, with any layout */
  XPU_FAMILY_CHAIN,              /* several layers as one kernel, with a known matrix layout */
  XPU_N_FAMILIES
} XpuFamily;

typedef struct {
  gboolean is_cpu;
  gboolean fp16_storage;
  gboolean fp16_arithmetic; /* that kernels use, since it is faster than fp32's */
  XpuSubnormals subnormals; /* in that arithmetic */
  gboolean byte_storage;
  gboolean fast_dot4; /* one instruction multiplies and sums four pairs of signed bytes */
  /* Cooperative matrices of fp16 with fp32 accumulators; all 0 when the device has none. */
  int fragment_m, fragment_n, fragment_k;
  int byte_fragment_k;      /* of those of the same M and N, of signed bytes with int32 accumulators; or 0 */
  int matrix_subgroup_size; /* that kernels with such matrices run with */
  XpuMatrices matrices;
  XpuMatrixLayout matrix_layout; /* see model/matrix-layout.h */
  XpuMatrixLayout byte_layout;   /* the same, where a pair of bytes counts as one element */
  int subgroup_size;
  gboolean shuffles;     /* the lanes of a subgroup can read one another's values */
  int registers;         /* of 32 bits, that one invocation can have in the narrowest subgroup */
  int unrolled_products; /* the most, of matrices, that its compiler takes in straight-line code without
                            spilling */
  int compute_units;     /* 0 when the driver does not tell */
  int max_workgroup_size;
  int max_workgroups; /* along one axis */
  int shared_memory_bytes;
  int max_bindings;
  gint64 max_binding_bytes;
  gint64 binding_alignment;
  guint avoided_families;  /* a bit for each XpuFamily that must not be used */
  gboolean has_cost_model; /* codegen/cost.c was fitted to this kind of GPU */
} XpuLimits;

static inline gboolean xpu_limits_allow(const XpuLimits *limits, XpuFamily family)
{
  return !(limits->avoided_families >> family & 1);
}

/* Whether GEMMs of halves keep their operands in registers, as codegen/kernels/register.glsl does. */
static inline gboolean xpu_limits_has_register_tiles(const XpuLimits *limits)
{
  return limits->matrix_layout.known && xpu_limits_allow(limits, XPU_FAMILY_REGISTER);
}

/* The best that the device may use for attention as one kernel; XPU_FAMILY_PLAIN for none. */
static inline XpuFamily xpu_limits_attention(const XpuLimits *limits)
{
  if (limits->matrix_layout.known && xpu_limits_allow(limits, XPU_FAMILY_REGISTER_ATTENTION))
    return XPU_FAMILY_REGISTER_ATTENTION;
  if (limits->fragment_m && xpu_limits_allow(limits, XPU_FAMILY_MATRIX_ATTENTION))
    return XPU_FAMILY_MATRIX_ATTENTION;
  gboolean shares = !limits->is_cpu && xpu_limits_allow(limits, XPU_FAMILY_SHARED_ATTENTION);
  return shares ? XPU_FAMILY_SHARED_ATTENTION : XPU_FAMILY_PLAIN;
}

/* The best that the device may use for GEMMs of bytes; XPU_FAMILY_PLAIN for none. Matrices of fp16 give the
 * same sums, and sooner than dot products do. */
static inline XpuFamily xpu_limits_bytes(const XpuLimits *limits, gboolean fp16)
{
  if (!limits->byte_storage)
    return XPU_FAMILY_PLAIN;
  if (limits->byte_fragment_k && xpu_limits_allow(limits, XPU_FAMILY_BYTE_MATRICES))
    return XPU_FAMILY_BYTE_MATRICES;
  gboolean has_matrices = fp16 && limits->fragment_m && xpu_limits_allow(limits, XPU_FAMILY_GATHER);
  return limits->fast_dot4 && !has_matrices && xpu_limits_allow(limits, XPU_FAMILY_DOT) ? XPU_FAMILY_DOT
                                                                                        : XPU_FAMILY_PLAIN;
}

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
