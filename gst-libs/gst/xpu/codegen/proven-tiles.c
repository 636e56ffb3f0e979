/* The tiles of a large 1x1 convolution or matrix product. Hundreds fit, and a cost model that may choose
 * among them all ends up with the one that it misjudges most, at up to twice the best time. So only these are
 * offered. They are the few that best covered 73 layers on an H200, on each of which 70 tiles were tried. */
#include "codegen/tile-kinds.h"

/* Their registers are those that NVIDIA's compiler usually allots. */
static const XpuTile PROVEN[] = {
    {XPU_TILE_PATCH, 2, 3, 1, 4, 1, 96, .prefetches = TRUE, .registers = 162},
    {XPU_TILE_PATCH, 3, 2, 1, 4, 1, 64, .prefetches = TRUE, .registers = 121},
    {XPU_TILE_PATCH, 3, 2, 1, 8, 1, 128, .prefetches = TRUE, .registers = 128},
    {XPU_TILE_REGISTER, 1, 1, 2, 2, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 105},
    {XPU_TILE_REGISTER, 1, 1, 4, 1, 1, 96, .holds_early = TRUE, .registers = 64},
    {XPU_TILE_REGISTER, 2, 1, 2, 2, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 125},
    {XPU_TILE_REGISTER, 2, 2, 1, 1, 4, 32, .holds_early = TRUE, .registers = 146},
    {XPU_TILE_REGISTER, 2, 2, 1, 1, 4, 64, .holds_early = TRUE, .registers = 194},
    {XPU_TILE_REGISTER, 2, 2, 2, 2, 1, 32, .registers = 128},
    {XPU_TILE_REGISTER, 2, 2, 2, 2, 1, 64, .registers = 162},
    {XPU_TILE_REGISTER, 2, 2, 2, 2, 1, 96, .registers = 183},
    {XPU_TILE_REGISTER, 2, 3, 2, 1, 1, 64, .registers = 242},
    {XPU_TILE_REGISTER, 3, 1, 1, 2, 1, 64, .registers = 143},
    {XPU_TILE_REGISTER, 3, 2, 1, 1, 2, 64, .registers = 238},
};

void xpu_keep_proven_tiles(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  XpuTile *all = (XpuTile *)tiles->data;
  guint kept = 0;
  for (guint i = 0; i < tiles->len; i++)
    for (const XpuTile *tile = PROVEN; tile < PROVEN + G_N_ELEMENTS(PROVEN); tile++) {
      if (!xpu_tiles_are_same(&all[i], tile))
        continue;
      XpuTileShape shape = (xpu_tile_is_in_registers(tile) ? xpu_register_tile_shape
                                                           : xpu_matrix_tile_shape)(gemm, tile, limits);
      all[kept] = *tile;
      all[kept++].cost = xpu_tile_cost(gemm, tile, &shape, limits);
    }
  if (kept) /* A layer of an odd shape may suit none of them. */
    g_array_set_size(tiles, kept);
}
