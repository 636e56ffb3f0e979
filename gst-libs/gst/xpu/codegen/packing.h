/* Lays constant weights out as a product's template reads them. */
#pragma once

#include "codegen/writer.h"

/* They come first among the kernel's constants, in the array that WEIGHTS names. */
void xpu_pack_weights(XpuWriter *writer, const XpuProduct *product, const XpuTile *tile,
                      const XpuTileShape *shape);
