/* The kinds of kernel. Each writes the functions that its template in kernels/ calls. */
#pragma once

#include "codegen/expression.h"

XpuShader *xpu_kernel_map(XpuWriter *writer);
XpuShader *xpu_kernel_row(XpuWriter *writer);
XpuShader *xpu_kernel_search(XpuWriter *writer);
XpuShader *xpu_kernel_window(XpuWriter *writer);
XpuShader *xpu_kernel_product(XpuWriter *writer, const XpuProduct *product, const XpuTile *tile);

/* The invocations in a workgroup that shares nothing. */
int xpu_kernel_plain_threads(const XpuLimits *limits);

/* Defines what quads.glsl needs. */
void xpu_kernel_define_quads(XpuWriter *writer);

/* For a convolution or pool: the position of output pixel @pixel, counted over the whole batch. */
void xpu_kernel_pixel_position(XpuCode *code, const XpuNode *node, const XpuIndex *pixel,
                               XpuPosition position);
/* Moves an output @position to the input's under tap @tap of the window, and adds to *@inside that it is not
 * in the padding. FALSE when it always is. */
gboolean xpu_kernel_tap_position(XpuCode *code, const XpuNode *node, const XpuIndex *tap,
                                 XpuPosition position, const char **inside);
