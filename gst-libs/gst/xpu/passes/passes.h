/* The passes, in the order that xpu_passes_run() runs them. */
#pragma once

#include "ir/plan.h"

/* Rewrites @ir, and plans it. Fails when a tensor is too large for the device and cannot be split, or the
 * constants are past their limit. */
XpuPlan *xpu_passes_run(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options, GError **error);

/* How a picture that a graph gives depends on the one that it takes. An estimate, from the kinds of its
 * nodes. */
typedef struct {
  gboolean is_global; /* on all of it */
  gint64 pixels;      /* otherwise on this many of the input's to each side */
  gint64 grain;       /* the result moves with the input only when that moves by a multiple of this */
} XpuReach;

XpuReach xpu_ir_reach(const XpuIr *ir, guint output, gint64 width);

/* Before the others, if at all: makes the graph work on @count frames, which follow one another in each input
 * and output. After a failure, @ir is only fit to be freed. */
gboolean xpu_pass_batch(XpuIr *ir, guint count, GError **error);
/* For a device with integer kernels: takes the scales out of a quantised model's layers. It needs the weights
 * as they were imported, and reports a fault as the next one does. */
gboolean xpu_pass_keep_bytes(XpuIr *ir);
/* Folds constants, merges views, and respells the products that would suffer in fp16. A fault is in
 * ir->error, and is that of the node ir->scope. */
gboolean xpu_pass_simplify(XpuIr *ir);
/* These four return whether they changed the graph, which must then be sorted and simplified again. */
gboolean xpu_pass_trim(XpuIr *ir);
gboolean xpu_pass_sink_transposes(XpuIr *ir);
gboolean xpu_pass_join_shortcuts(XpuIr *ir, const XpuLimits *limits);
gboolean xpu_pass_join_siblings(XpuIr *ir, const XpuLimits *limits);
/* The device computes int64 in 32 bits. This puts an XPU_OP_GUARD after each such node that may need more. */
gboolean xpu_pass_guard_integers(XpuIr *ir);
/* Only once a plan has proved too large: computes in pieces whatever might pass @limit bytes. The next plan
 * must keep the @input_layouts of that one. */
gboolean xpu_pass_split(XpuIr *ir, gint64 limit, const XpuLayout *input_layouts);
/* Decides which values are stored. The rest fuse into the kernels that use them. */
void xpu_pass_fuse(XpuPlan *plan);
/* For the layout: lists, by node id, whether a value must not be rounded to fp16. */
gboolean *xpu_pass_precision(const XpuIr *ir);
/* Whether the result can be far outside fp16's range although the inputs are well within it. */
gboolean xpu_node_widens_range(const XpuNode *node);
/* Whether a product reads values that the model's constants make too small for fp16. No kernel would notice.
 */
gboolean xpu_pass_would_underflow(const XpuIr *ir);
/* Gives each stored value a precision, an axis order and an allocation. */
void xpu_pass_layout(XpuPlan *plan);
/* Finds the values that cannot overflow fp16. */
void xpu_pass_bound_halves(XpuPlan *plan);
/* Makes the steps, in levels that need a barrier only between them. */
void xpu_pass_schedule(XpuPlan *plan);
/* Gives wider windows to the convolutions that would fill only part of a matrix, or of a vector. */
void xpu_pass_widen(XpuPlan *plan);
/* Places the allocations in the arena. */
void xpu_pass_allocate(XpuPlan *plan);
