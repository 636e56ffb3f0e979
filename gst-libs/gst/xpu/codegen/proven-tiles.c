/* The tiles of large GEMMs with no window, or of bytes. Hundreds fit, and a cost model that may choose among
 * them all ends up with the one that it misjudges most, at up to twice the best time. So only these are
 * offered. They are the few that best covered the layers of several networks on an H200. Their registers are
 * those that NVIDIA's compiler usually allots. */
#include "codegen/tile-kinds.h"

static const XpuTile PRODUCTS[] = {
    {XPU_TILE_PATCH, 2, 3, 1, 4, 1, 96, .prefetches = TRUE, .registers = 162},
    {XPU_TILE_PATCH, 3, 2, 1, 4, 1, 64, .prefetches = TRUE, .registers = 121},
    {XPU_TILE_PATCH, 3, 2, 1, 8, 1, 128, .prefetches = TRUE, .registers = 128},
    {XPU_TILE_REGISTER, 1, 1, 2, 2, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 105},
    {XPU_TILE_REGISTER, 1, 1, 4, 1, 1, 96, .holds_early = TRUE, .registers = 64},
    {XPU_TILE_REGISTER, 2, 1, 2, 2, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 125},
    {XPU_TILE_REGISTER, 2, 2, 1, 1, 4, 32, .holds_early = TRUE, .registers = 134},
    {XPU_TILE_REGISTER, 2, 2, 1, 1, 4, 64, .holds_early = TRUE, .registers = 182},
    {XPU_TILE_REGISTER, 2, 2, 2, 2, 1, 32, .registers = 128},
    {XPU_TILE_REGISTER, 2, 2, 2, 1, 1, 64, .registers = 167},
    {XPU_TILE_REGISTER, 2, 2, 2, 2, 1, 64, .registers = 167},
    {XPU_TILE_REGISTER, 2, 3, 2, 1, 1, 64, .registers = 242},
    {XPU_TILE_REGISTER, 3, 1, 1, 2, 1, 64, .registers = 143},
    {XPU_TILE_REGISTER, 3, 2, 1, 1, 2, 64, .registers = 229},
    {XPU_TILE_REGISTER, 3, 2, 1, 4, 1, 32, .registers = 168},
    {XPU_TILE_REGISTER, 3, 2, 2, 1, 1, 32, .registers = 168},
};

static const XpuTile BYTE_PRODUCTS[] = {
    {XPU_TILE_GATHER, 2, 1, 2, 4, 1, 96, .prefetches = TRUE, .holds_early = TRUE, .registers = 103},
    {XPU_TILE_GATHER, 2, 1, 4, 2, 1, 96, .prefetches = TRUE, .holds_early = TRUE, .registers = 121},
    {XPU_TILE_GATHER, 3, 2, 2, 4, 1, 64, .prefetches = TRUE, .registers = 142},
    {XPU_TILE_PATCH, 2, 1, 1, 4, 1, 32, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 71},
    {XPU_TILE_PATCH, 2, 1, 1, 4, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 96},
    {XPU_TILE_PATCH, 2, 1, 2, 2, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .registers = 63},
    {XPU_TILE_PATCH, 2, 1, 2, 2, 1, 32, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 80},
    {XPU_TILE_PATCH, 3, 1, 1, 4, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 95},
    {XPU_TILE_PATCH, 3, 1, 1, 8, 1, 128, .prefetches = TRUE, .holds_early = TRUE, .registers = 95},
    {XPU_TILE_PATCH, 3, 2, 1, 4, 1, 64, .prefetches = TRUE, .registers = 125},
    {XPU_TILE_PATCH, 3, 2, 1, 8, 1, 128, .prefetches = TRUE, .registers = 128},
    {XPU_TILE_PATCH, 4, 1, 1, 4, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 124},
    {XPU_TILE_PATCH, 4, 2, 1, 4, 1, 64, .prefetches = TRUE, .registers = 154},
    {XPU_TILE_PATCH, 5, 1, 1, 8, 1, 128, .prefetches = TRUE, .registers = 125},
    {XPU_TILE_PATCH, 5, 1, 1, 8, 1, 96, .prefetches = TRUE, .registers = 126},
    {XPU_TILE_REGISTER, 3, 1, 4, 1, 1, 32, .registers = 109},
};

static const XpuTile BYTE_WINDOWS[] = {
    {XPU_TILE_GATHER, 2, 1, 1, 1, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .registers = 76},
    {XPU_TILE_GATHER, 2, 1, 2, 2, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .registers = 65},
    {XPU_TILE_GATHER, 2, 2, 2, 2, 1, 64, .prefetches = TRUE, .holds_early = TRUE, .registers = 149},
    {XPU_TILE_GATHER, 3, 3, 2, 4, 1, 64, .prefetches = TRUE, .registers = 191},
    {XPU_TILE_GATHER, 4, 2, 2, 2, 1, 16, .prefetches = TRUE, .registers = 138},
    {XPU_TILE_PATCH, 2, 1, 1, 4, 1, 32, .prefetches = TRUE, .holds_early = TRUE, .registers = 80},
    {XPU_TILE_PATCH, 2, 1, 1, 4, 2, 32, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 125},
    {XPU_TILE_PATCH, 2, 1, 1, 8, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 125},
    {XPU_TILE_PATCH, 2, 1, 2, 2, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 127},
    {XPU_TILE_PATCH, 2, 1, 4, 1, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .registers = 94},
    {XPU_TILE_PATCH, 3, 1, 1, 4, 1, 16, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 142},
    {XPU_TILE_PATCH, 5, 1, 1, 4, 1, 16, .prefetches = TRUE, .registers = 121},
    {XPU_TILE_PATCH, 5, 1, 1, 4, 1, 32, .prefetches = TRUE, .registers = 128},
    {XPU_TILE_PATCH, 5, 1, 1, 4, 2, 32, .prefetches = TRUE, .registers = 123},
    {XPU_TILE_PATCH, 5, 1, 1, 8, 1, 16, .prefetches = TRUE, .registers = 97},
    {XPU_TILE_PATCH, 5, 1, 2, 2, 1, 16, .prefetches = TRUE, .registers = 127},
    {XPU_TILE_PATCH, 5, 2, 1, 4, 1, 16, .prefetches = TRUE, .registers = 168},
    {XPU_TILE_PATCH, 7, 1, 1, 4, 2, 32, .prefetches = TRUE, .holds_early = TRUE, .prefetches_weights = TRUE,
     .registers = 233},
    {XPU_TILE_PATCH, 7, 1, 1, 8, 1, 16, .prefetches = TRUE, .registers = 146},
    {XPU_TILE_REGISTER, 2, 1, 2, 1, 1, 32, .holds_early = TRUE, .registers = 63},
};

static const XpuTile *list_proven(const XpuGemm *gemm, guint *count)
{
  if (!gemm->in_bytes) {
    *count = gemm->taps == 1 ? G_N_ELEMENTS(PRODUCTS) : 0;
    return PRODUCTS;
  }
  *count = gemm->taps == 1 ? G_N_ELEMENTS(BYTE_PRODUCTS) : G_N_ELEMENTS(BYTE_WINDOWS);
  return gemm->taps == 1 ? BYTE_PRODUCTS : BYTE_WINDOWS;
}

void xpu_keep_proven_tiles(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  XpuTile *all = (XpuTile *)tiles->data;
  guint kept = 0, count;
  const XpuTile *proven = list_proven(gemm, &count);
  for (guint i = 0; i < tiles->len; i++)
    for (guint j = 0; j < count; j++) {
      XpuTile tile = proven[j];
      tile.in_bytes = gemm->in_bytes;
      if (!xpu_tiles_are_same(&all[i], &tile))
        continue;
      XpuTileShape shape = (xpu_tile_is_in_registers(&tile) ? xpu_register_tile_shape
                                                            : xpu_matrix_tile_shape)(gemm, &tile, limits);
      tile.cost = xpu_tile_cost(gemm, &tile, &shape, limits);
      all[kept++] = tile;
    }
  if (kept) /* A layer of an odd shape may suit none of them. */
    g_array_set_size(tiles, kept);
}
