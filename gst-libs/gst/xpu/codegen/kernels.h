/* The kinds of kernel. Each writes the functions that its template in kernels/ calls. */
#pragma once

#include "codegen/expression.h"
#include "codegen/positions.h"

XpuShader *xpu_kernel_attention(XpuWriter *writer);
XpuShader *xpu_kernel_map(XpuWriter *writer);
XpuShader *xpu_kernel_row(XpuWriter *writer);
XpuShader *xpu_kernel_search(XpuWriter *writer);
XpuShader *xpu_kernel_window(XpuWriter *writer);
XpuShader *xpu_kernel_product(XpuWriter *writer, const XpuProduct *product, const XpuTile *tile);

/* The invocations in a workgroup that shares nothing. */
int xpu_kernel_plain_threads(const XpuLimits *limits);

/* Defines what quads.glsl needs. */
void xpu_kernel_define_quads(XpuWriter *writer);
/* Defines how a strip of @node lies in its output and its input. */
void xpu_kernel_define_strips(XpuWriter *writer, const XpuNode *node);
