/* The kinds of kernel. Each writes the functions that its template in kernels/ calls. */
#pragma once

#include "codegen/defines.h"
#include "codegen/expression.h"
#include "codegen/positions.h"

XpuShader *xpu_emit_attention(XpuWriter *writer);
XpuShader *xpu_emit_chain(XpuWriter *writer);
XpuShader *xpu_emit_map(XpuWriter *writer);
XpuShader *xpu_emit_row(XpuWriter *writer);
XpuShader *xpu_emit_search(XpuWriter *writer);
XpuShader *xpu_emit_window(XpuWriter *writer);
XpuShader *xpu_emit_gemm(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile);
