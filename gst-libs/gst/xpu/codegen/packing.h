/* Lays constant weights out as a GEMM's template reads them. */
#pragma once

#include "codegen/writer.h"

/* They come first among the kernel's constants, in the array that WEIGHTS names. Returns their index in it,
 * which is 0 except for a second layer's. */
gint64 xpu_pack_weights(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                        const XpuTileShape *shape);
/* The same for a GEMM of bytes, with the tables of sums.glsl. */
void xpu_pack_byte_weights(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                           const XpuTileShape *shape);
