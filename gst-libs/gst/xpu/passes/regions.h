/* Computing only a part of a node: what that needs of its inputs, and the node that does it. */
#pragma once

#include "ir/build.h"

/* A box of a tensor's elements. */
typedef struct {
  XpuShape shape;
  gint64 start[XPU_MAX_RANK];
} XpuRegion;

static inline XpuRegion xpu_region_whole(const XpuNode *node)
{
  return (XpuRegion){node->shape};
}

static inline gint64 xpu_region_count(const XpuRegion *region)
{
  return xpu_shape_count(&region->shape);
}

gboolean xpu_region_equal(const XpuRegion *a, const XpuRegion *b);
/* It may have no elements. */
XpuRegion xpu_region_common(const XpuRegion *a, const XpuRegion *b);
/* The least that holds both. */
XpuRegion xpu_region_around(const XpuRegion *a, const XpuRegion *b);
/* Half 0 or 1 along @axis. */
XpuRegion xpu_region_half(const XpuRegion *region, int axis, int half);
/* The part @wanted of @x, which holds the region @held of the same tensor. */
XpuNode *xpu_region_crop(XpuIr *ir, XpuNode *x, const XpuRegion *held, const XpuRegion *wanted);

/* The least region round @wanted that @node can compute apart from the rest, such as whole rows of a softmax.
 */
XpuRegion xpu_region_widen(const XpuNode *node, const XpuRegion *wanted);
/* What such a @region reads of one input. It has no elements for a piece of a concat that lies elsewhere. */
XpuRegion xpu_region_of_input(const XpuNode *node, const XpuRegion *region, guint input);
/* Computes such a @region from the @inputs that hold just what it reads, leaving out those with no elements.
 */
XpuNode *xpu_region_build(XpuIr *ir, const XpuNode *node, const XpuRegion *region, XpuNode **inputs,
                          guint n_inputs);
