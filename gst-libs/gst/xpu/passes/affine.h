/* Folds the constant factors and offsets that lead up to a quantiser: a layer's scales, its bias, the scales
 * of a sum's operands and the quantiser's own. Each operand then costs one multiplication and addition. */
#pragma once

#include "ir/build.h"
#include "passes/groups.h"

/* A value that is (@integers - @zero_point) * @scale. @integers is NULL for any other value. */
typedef struct {
  XpuNode *integers;
  double zero_point, scale;
  XpuNode *column_scales; /* of a layer's sums, which are then multiplied by these too; NULL for bytes */
} XpuQuantised;

static inline gboolean xpu_quantised_is_bytes(const XpuQuantised *value)
{
  return value->integers && !value->column_scales;
}

/* What is known of the nodes that the graph had at first, by id. */
typedef struct {
  XpuIr *ir;
  const XpuUses *uses;
  XpuQuantised *values;
} XpuQuantisedGraph;

/* The nearest bytes to @node * @factor + @offset, for a positive @factor. */
XpuNode *xpu_affine_to_bytes(const XpuQuantisedGraph *graph, XpuNode *node, double factor, double offset);
