#include "base/numbers.h"
#include "codegen/tile-kinds.h"

enum {
  ACCUMULATOR_BYTES = XPU_BLOCK_ROWS * XPU_BLOCK_COLUMNS * 4,
  MAX_BLOCKS = 6,
  MAX_NORMALISING_TN = 2, /* for want of registers */
  MAX_THREADS = 512,
  /* For sums and operands, of a lane and of a workgroup. */
  MAX_REGISTERS = 240,
  MAX_WORKGROUP_REGISTERS = 65536,
  MAX_EMULATED_PRODUCTS = 8, /* each takes a CPU driver long to compile */
  /* So few results' operands are always worth holding early, and more than so many never are. */
  FEW_PASSES = 4,
  MAX_HELD_PASSES = 8,
};

XpuTileShape xpu_register_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  const XpuWindow *window = &gemm->node->window;
  const gint64 *dims = gemm->node->shape.dims;
  gint64 workers = (gint64)tile->wm * tile->wn * tile->wk, blocks = (gint64)tile->tm * tile->tn;
  XpuTileShape shape = {
      .rows = tile->tm * tile->wm * XPU_BLOCK_ROWS,
      .columns = tile->tn * tile->wn * XPU_BLOCK_COLUMNS,
      .threads = (int)workers * XPU_LAYOUT_LANES,
      .shared_bytes =
          workers * ((tile->wk > 1 ? blocks * ACCUMULATOR_BYTES : 0) + xpu_emulation_shared_bytes(limits)),
      .bands = 1,
      .passes = xpu_div_up(2 * blocks, tile->wk),
      .is_transposed = tile->tn == 2 && gemm->known_weights && !gemm->in_bytes &&
                       xpu_div_up(gemm->n, XPU_BLOCK_COLUMNS) % 2 == 0,
  };
  gint64 lines = tile->tm, slices = tile->bk / XPU_SLICE_TERMS;
  if (gemm->normalises && tile->wk > 1)
    shape.shared_bytes += workers * tile->tm * XPU_BLOCK_ROWS * XPU_MAX_TOTALS * 4;
  shape.row_tiles = xpu_div_up(gemm->m, shape.rows);
  if (tile->kind == XPU_TILE_ROWS) {
    lines = xpu_window_lines(window, tile->tm);
    shape.bands = window->size[0];
    shape.strips = dims[0] * xpu_div_up(dims[2], tile->tm) * dims[3];
    shape.row_tiles = xpu_div_up(shape.strips, (gint64)tile->wm * XPU_BLOCK_ROWS);
  }
  const gint64 *taps = gemm->depthwise ? gemm->depthwise->window.size : (gint64[]){1, 1};
  shape.a_vectors = slices * 2 * lines * taps[0] * taps[1];
  if (gemm->normalises) /* The rows come in fp32, with a scale and a shift. */
    shape.a_vectors = slices * 4 * (lines + 1);
  shape.b_vectors = slices * 4 * shape.bands * tile->tn;
  shape.slices = xpu_div_up(gemm->taps / shape.bands * gemm->depth, XPU_SLICE_TERMS);
  shape.steps = xpu_div_up(shape.slices, slices * tile->wk);
  shape.column_tiles = xpu_div_up(gemm->n, shape.columns);
  shape.workgroups = gemm->groups * shape.row_tiles * shape.column_tiles;
  return shape;
}

static gboolean fits(const XpuTile *tile, const XpuTileShape *shape, const XpuLimits *limits)
{
  gint64 blocks = (gint64)tile->tm * tile->tn;
  gint64 registers = 16 * blocks + 4 * (shape->a_vectors + shape->b_vectors) * (1 + tile->prefetches);
  return shape->threads <= MIN(MAX_THREADS, limits->max_workgroup_size) &&
         shape->shared_bytes <= limits->shared_memory_bytes && blocks <= MAX_BLOCKS &&
         registers <= MAX_REGISTERS && registers * shape->threads <= MAX_WORKGROUP_REGISTERS &&
         (!limits->matrix_layout.emulated ||
          tile->bk / XPU_SLICE_TERMS * shape->bands * blocks <= MAX_EMULATED_PRODUCTS);
}

/* Whether too much of it is padding. */
static gboolean is_wasteful(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape)
{
  return (tile->tm * tile->wm > 1 && shape->rows >= 2 * gemm->m) ||
         4 * shape->column_tiles * shape->columns > 5 * xpu_round_up(gemm->n, XPU_BLOCK_COLUMNS) ||
         2 * shape->steps * tile->bk * tile->wk > 3 * shape->slices * XPU_SLICE_TERMS;
}

/* Loading early hides latency and costs registers. The cost model cannot tell which wins, since the driver
 * allots the registers, so the choices that lose when measured are left out. */
static gboolean loads_in_good_time(const XpuTile *tile, const XpuTileShape *shape)
{
  gboolean is_small = tile->tm * tile->tn <= 2, is_shallow = tile->bk == XPU_SLICE_TERMS;
  if (tile->holds_early ? shape->passes > MAX_HELD_PASSES : shape->passes <= FEW_PASSES)
    return FALSE;
  if (tile->prefetches)
    return shape->steps >= 3 && (is_small || is_shallow);
  return !(shape->strips && is_small && is_shallow && shape->steps >= 6);
}

/* The others lost on nearly every large layer that was timed. */
static gboolean suits_large_gemm(const XpuTile *tile)
{
  gboolean has_good_team = tile->wk <= 4 && tile->wk != 3 && tile->wm * tile->wn * tile->wk > 1;
  if (tile->kind == XPU_TILE_ROWS)
    return has_good_team && tile->bk == XPU_SLICE_TERMS && (tile->wk == 1 || tile->tm < 4);
  return has_good_team && tile->bk <= 3 * XPU_SLICE_TERMS;
}

static void list_steps(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  static const int slices[] = {1, 2, 3, 4, 6};
  for (guint i = 0; i < G_N_ELEMENTS(slices); i++) {
    tile.bk = slices[i] * XPU_SLICE_TERMS;
    if (xpu_gemm_is_large_in_halves(gemm) && !suits_large_gemm(&tile))
      continue;
    XpuTileShape shape = xpu_register_tile_shape(gemm, &tile, limits);
    for (int flags = 0; flags < 4; flags++) {
      tile.prefetches = flags & 1;
      tile.holds_early = flags >> 1;
      if (gemm->normalises && (tile.prefetches || tile.tn > MAX_NORMALISING_TN))
        continue;
      if (!fits(&tile, &shape, limits) || is_wasteful(gemm, &tile, &shape) ||
          !loads_in_good_time(&tile, &shape))
        continue;
      tile.cost = xpu_tile_cost(gemm, &tile, &shape, limits);
      g_array_append_val(tiles, tile);
    }
  }
}

void xpu_register_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  static const int teams[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {4, 1, 1}, {2, 2, 1},  {1, 4, 1},
                                 {8, 1, 1}, {4, 2, 1}, {2, 4, 1}, {1, 1, 2}, {2, 1, 2},  {1, 2, 2},
                                 {2, 2, 2}, {1, 1, 3}, {2, 1, 3}, {1, 1, 4}, {2, 1, 4},  {1, 2, 4},
                                 {1, 1, 6}, {1, 1, 8}, {2, 1, 8}, {1, 1, 9}, {1, 1, 12}, {1, 1, 16}};
  gboolean has_bands = gemm->known_weights && !gemm->in_bytes && gemm->node->kind == XPU_NODE_CONV &&
                       gemm->node->window.size[0] > 1;
  for (guint i = 0; i < G_N_ELEMENTS(teams); i++)
    for (int tm = 1; tm <= 4; tm++)
      for (int tn = 1; tn <= 3; tn++) {
        XpuTile tile = {XPU_TILE_REGISTER,         tm, tn, teams[i][0], teams[i][1], teams[i][2],
                        .in_bytes = gemm->in_bytes};
        list_steps(tiles, gemm, tile, limits);
        tile.kind = XPU_TILE_ROWS;
        if (has_bands)
          list_steps(tiles, gemm, tile, limits);
      }
}
