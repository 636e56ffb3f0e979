/* For a GEMM that normalises its rows. */
#pragma once

#include "codegen/writer.h"

/* Writes what totals.glsl expects, in place of the GEMM's load_a(). */
void xpu_write_normalised_loads(XpuWriter *writer, const XpuGemm *gemm, gint64 slices);
