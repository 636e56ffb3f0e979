/* The tiles of stream.glsl, for tiles.c and cost.c. */
#pragma once

#include "codegen/tiles.h"

XpuTileShape xpu_stream_shape(const XpuProduct *product, const XpuTile *tile, const XpuLimits *limits);
/* Adds at least one. */
void xpu_streams_list(GArray *tiles, const XpuProduct *product, const XpuLimits *limits);
