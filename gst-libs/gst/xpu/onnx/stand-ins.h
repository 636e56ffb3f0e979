/* For a model that another engine runs, the graph only serves to tell what its inputs and outputs mean. So a
 * node that cannot be imported need not end the import. Its results become stand-ins: nodes of the kind
 * XPU_NODE_INPUT that are not among the graph's inputs, with the types and shapes that the engine gives. */
#pragma once

#include "onnx/operator.h"

typedef struct XpuStandIns XpuStandIns;

XpuStandIns *xpu_stand_ins_new(const XpuOnnx *onnx, XpuIr *ir, const XpuOnnxDelegation *delegation);
void xpu_stand_ins_free(XpuStandIns *stand_ins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuStandIns, xpu_stand_ins_free)

/* Clears the graph's fault if a stand-in can mend it: what is not supported, and whatever follows from that.
 */
gboolean xpu_stand_ins_excuse(XpuStandIns *stand_ins);
/* For one @output of a @node of the main graph. @capacity is the largest of its inputs' dimensions that
 * depend on the data, or 0. NULL with no fault is a value that is no tensor of ours, such as a sequence. */
XpuNode *xpu_stand_ins_build(XpuStandIns *stand_ins, const Xpu__Pb__Node *node, guint output, gint64 capacity,
                             XpuCounts *counts);
