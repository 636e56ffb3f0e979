/* Finds the values that fit in 8 bits. They are floats in the graph, like any others, and this is what lets
 * the plan store them as bytes and multiply them as integers. */
#pragma once

#include "ir/plan.h"

/* By node id. */
XpuByteRange *xpu_bytes_find(const XpuIr *ir);

/* Whether @node is a constant that repeats one number, which has been computed. */
gboolean xpu_node_number(XpuNode *node, double *number);
/* Whether each window of a pool takes the largest of some elements, and none lies wholly in the padding. */
gboolean xpu_node_picks_largest(const XpuNode *node);
/* Whether integers give the sums of a convolution or product exactly, if its first operand is bytes. Sets
 * *@is_wide if the weights of a column are no bytes, although they are within 255 of one another. */
gboolean xpu_node_has_byte_weights(const XpuNode *node, gboolean *is_wide);
