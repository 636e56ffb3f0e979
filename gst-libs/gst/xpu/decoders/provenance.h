/* Follows single elements of a model's outputs back to the layers that they are computed from. */
#pragma once

#include "ir/bounds.h"

/* What an element has been through since the last convolution or product. */
typedef enum {
  XPU_VIA_UNTRACED = 1 << 0, /* something that the trace cannot see through, such as a pool */
  XPU_VIA_SIGMOID = 1 << 1,
  XPU_VIA_SOFTMAX = 1 << 2,
  XPU_VIA_EXP = 1 << 3,
  XPU_VIA_LOG = 1 << 4,
  XPU_VIA_SINE = 1 << 5,   /* or a cosine */
  XPU_VIA_SORTED = 1 << 6, /* It was picked by its rank, as TopK and suppression do. */
} XpuVia;

typedef struct {
  double rest; /* its value when every layer gives 0, which leaves the grids and anchors that were added */
  double gain; /* the constant factors since the layer or its activation, such as a stride */
  XpuBounds bounds;
  XpuVia steps;
  const XpuNode *source; /* the layer, or whatever else the trace ended at; NULL for a constant */
  gboolean is_whole;     /* It was an integer, as the result of an ArgMax is. */
} XpuProvenance;

/* It remembers what it has traced, and has an allowance of work, after which all is untraced. */
typedef struct XpuTracer XpuTracer;

XpuTracer *xpu_tracer_new(XpuIr *ir);
void xpu_tracer_free(XpuTracer *tracer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuTracer, xpu_tracer_free)

/* Of the element at the row-major offset @at. Where the data decide which row it comes from, one stands for
 * all. */
XpuProvenance xpu_tracer_follow(XpuTracer *tracer, guint output, gint64 at);
