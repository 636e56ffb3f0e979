/* The macros and numbers that several templates share. */
#pragma once

#include "codegen/writer.h"

/* The invocations in a workgroup that shares nothing. */
static inline int xpu_plain_threads(const XpuLimits *limits)
{
  return MIN(128, limits->max_workgroup_size);
}

/* Defines what matrix-layout.glsl needs, and returns the template that must follow it. */
const char *xpu_emit_matrix_layout(XpuWriter *writer, const XpuMatrixLayout *layout);
/* Defines how a strip of @node, which is some output pixels below one another, lies in its output and input.
 */
void xpu_emit_strips(XpuWriter *writer, const XpuNode *node);
/* For fragment-types.glsl. */
void xpu_emit_fragments(XpuWriter *writer, int fragment_k);
