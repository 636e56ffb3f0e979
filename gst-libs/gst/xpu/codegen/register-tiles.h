/* The tiles of register.glsl, for tiles.c and cost.c. */
#pragma once

#include "codegen/tiles.h"

XpuTileShape xpu_register_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits);
/* Adds at least one. */
void xpu_register_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
