/* Lays constant weights out as a GEMM's template reads them. */
#pragma once

#include "codegen/writer.h"

/* They come first among the kernel's constants, in the array that WEIGHTS names. */
void xpu_pack_weights(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape);
