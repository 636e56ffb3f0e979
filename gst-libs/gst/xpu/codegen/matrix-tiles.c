#include "base/numbers.h"
#include "codegen/tile-kinds.h"

enum {
  OTHER_REGISTERS = 44, /* for addresses and loop counters */
  INTEL_REGISTERS = 16, /* more, for an address of each word that is loaded */
  HELD_REGISTERS = 8,   /* for the epilogue's operands, in each pass */
  MAX_HELD_PASSES = 4,
  MAX_HELD_BYTE_PASSES = 8,
  MAX_CPU_FRAGMENTS = 8, /* A CPU's driver expands each product into hundreds of instructions. */
};

/* How many output columns apart the pictures of a batch must lie, to be tiled side by side as one wide
 * picture. One's padding on the right may overlap the next one's on the left. */
static gint64 least_period(const XpuNode *conv)
{
  const XpuWindow *window = &conv->window;
  gint64 width = conv->shape.dims[3], pad = window->pad[1];
  gint64 reach = (width - 1) * window->stride[1] + (window->size[1] - 1) * window->dilation[1] + 1;
  gint64 inputs = MAX(pad + conv->inputs[0]->shape.dims[3], reach - pad);
  return MAX(width, xpu_div_up(inputs, window->stride[1]));
}

static void shape_patch(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits,
                        XpuTileShape *shape)
{
  int fragment_rows = limits->fragment_m;
  const XpuWindow *window = &gemm->node->window;
  const gint64 *dims = gemm->node->shape.dims;
  int height = tile->tm * tile->wm;
  shape->patch_height = height;
  shape->patch_width = fragment_rows;
  shape->steps = xpu_div_up(gemm->depth, tile->bk);
  if (gemm->taps > 1) {
    shape->patch_height = (int)MIN(xpu_window_lines(window, height), G_MAXINT16);
    shape->patch_width =
        (int)MIN((fragment_rows - 1) * window->stride[1] + (window->size[1] - 1) * window->dilation[1] + 1,
                 G_MAXINT16);
    gint64 column = window->size[0];
    if (shape->slices / column % tile->wk == 0 && column * tile->tm * tile->tn <= limits->unrolled_products)
      shape->bands = column;
    shape->tiles_down = xpu_div_up(dims[2], height);
    shape->period = least_period(gemm->node);
    gboolean saves_columns = window->pad[1] >= 0 && shape->period < xpu_round_up(dims[3], fragment_rows);
    shape->abreast = saves_columns ? dims[0] : 1;
    shape->tiles_across = xpu_div_up((shape->abreast - 1) * shape->period + dims[3], fragment_rows);
    shape->workgroups =
        dims[0] / shape->abreast * shape->tiles_down * shape->tiles_across * shape->column_tiles;
  }
}

static int count_registers(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                           const XpuLimits *limits)
{
  gint64 lanes = limits->matrix_subgroup_size, turns = shape->slices / tile->wk;
  gint64 sums =
      (gint64)tile->tm * (tile->tn + gemm->has_shifts) * limits->fragment_m * limits->fragment_n / lanes;
  gint64 pairs_for_each_line = xpu_gemm_fragment_k(gemm, limits) / 2,
         operand_lanes = xpu_operand_lanes(limits);
  gint64 a = (gint64)MIN(tile->tm, 4) * limits->fragment_m * pairs_for_each_line / operand_lanes;
  gint64 b = (gint64)tile->tn * limits->fragment_n * pairs_for_each_line / operand_lanes;
  gboolean is_intel = limits->matrices == XPU_MATRICES_INTEL;
  /* Intel's compiler loads the next column of taps while it works on this one. */
  gint64 operands = a * (is_intel && shape->bands > 1 ? 2 : 1) + b * (tile->prefetches_weights ? turns : 1);
  gint64 fetched = 4 * (shape->a_vectors + shape->b_vectors);
  gint64 fetching = fetched + (gemm->depthwise ? XPU_DEPTHWISE_REGISTERS : 0);
  gint64 others = OTHER_REGISTERS + (is_intel ? INTEL_REGISTERS : 0);
  gint64 held = tile->holds_early ? HELD_REGISTERS * shape->passes : 0;
  return (int)MIN(others + sums + held + MAX(operands + (tile->prefetches ? fetched : 0), fetching),
                  G_MAXINT);
}

XpuTileShape xpu_matrix_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  gint64 subgroups = (gint64)tile->wm * tile->wn * tile->wk, vectors = tile->bk / XPU_LANES;
  gint64 row_vectors = tile->tn * limits->fragment_n / XPU_LANES;
  XpuTileShape shape = {
      .rows = tile->tm * tile->wm * limits->fragment_m,
      .columns = tile->tn * tile->wn * limits->fragment_n,
      .threads = (int)subgroups * limits->matrix_subgroup_size,
      .steps = xpu_div_up(gemm->k, tile->bk),
      .bands = 1,
      .slices =
          tile->bk / xpu_gemm_fragment_k(gemm, limits) * (tile->kind == XPU_TILE_PATCH ? gemm->taps : 1),
      .passes = tile->tm *
                xpu_div_up(limits->fragment_m * row_vectors, (gint64)tile->wk * limits->matrix_subgroup_size),
  };
  shape.column_tiles = xpu_div_up(gemm->n, shape.columns);
  shape.workgroups = gemm->groups * xpu_div_up(gemm->m, shape.rows) * shape.column_tiles;
  gint64 a_rows = shape.rows, b_rows = shape.columns;
  if (tile->kind == XPU_TILE_PATCH) {
    shape_patch(gemm, tile, limits, &shape);
    a_rows = (gint64)shape.patch_height * shape.patch_width;
    b_rows = 0;
  }
  shape.a_vectors = xpu_div_up(a_rows * vectors, shape.threads);
  shape.b_vectors = xpu_div_up(b_rows * vectors, shape.threads);
  /* Each row has a spare vector, which spreads a column over the banks. The sums leave through the same
   * memory. */
  shape.shared_bytes = XPU_VECTOR_BYTES * MAX((a_rows + b_rows) * (vectors + 1),
                                              subgroups * limits->fragment_m * (2 * row_vectors + 1));
  shape.is_rolled = shape.slices / tile->wk * tile->tm * tile->tn > limits->unrolled_products;
  shape.registers = count_registers(gemm, tile, &shape, limits);
  return shape;
}

/* The others seldom won on the large layers that were timed, and many are slow to compile. */
static gboolean suits_large_gemm(const XpuGemm *gemm, const XpuTile *tile)
{
  gboolean has_good_depth = gemm->taps > 1 || tile->tm * tile->tn == 6 ? tile->bk <= 128 : tile->bk == 64;
  return has_good_depth && tile->wk <= 2 && tile->wm * tile->wn * tile->wk > 1;
}

static gboolean suits(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                      const XpuLimits *limits)
{
  gint64 depth =
      xpu_round_up(tile->kind == XPU_TILE_PATCH ? gemm->depth : gemm->k, xpu_gemm_fragment_k(gemm, limits));
  gboolean is_mostly_empty = (tile->tm * tile->wm > 1 && shape->rows >= 2 * gemm->m) ||
                             (tile->tn * tile->wn > 1 && shape->columns >= 2 * gemm->n);
  if (shape->slices % tile->wk || is_mostly_empty ||
      (limits->is_cpu && tile->tm * tile->tn > MAX_CPU_FRAGMENTS))
    return FALSE;
  if (xpu_gemm_is_large_in_halves(gemm) && !suits_large_gemm(gemm, tile))
    return FALSE;
  if (tile->kind == XPU_TILE_GATHER)
    return tile->bk < 2 * depth;
  return gemm->known_weights && gemm->groups == 1 && gemm->depth >= XPU_LANES && depth % tile->bk == 0;
}

/* Turns one of the @tile's flags on, if it still fits with that. */
static gboolean take_if_it_fits(const XpuGemm *gemm, XpuTile *tile, gboolean *flag, XpuTileShape *shape,
                                const XpuLimits *limits)
{
  *flag = TRUE;
  XpuTileShape wider = xpu_matrix_tile_shape(gemm, tile, limits);
  *flag = xpu_staged_tile_fits(gemm, &wider, limits);
  *shape = *flag ? wider : *shape;
  return *flag;
}

static void add(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuTileShape *shape,
                const XpuLimits *limits)
{
  tile.cost = xpu_tile_cost(gemm, &tile, shape, limits);
  g_array_append_val(tiles, tile);
}

static void consider(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  XpuTileShape shape = xpu_matrix_tile_shape(gemm, &tile, limits);
  if (!suits(gemm, &tile, &shape, limits) || !xpu_matrix_threads_fit(shape.threads, limits) ||
      !xpu_staged_tile_fits(gemm, &shape, limits))
    return;
  take_if_it_fits(gemm, &tile, &tile.prefetches, &shape, limits);
  if (shape.passes <= MAX_HELD_PASSES)
    take_if_it_fits(gemm, &tile, &tile.holds_early, &shape, limits);
  add(tiles, gemm, tile, &shape, limits);
  /* What the store of bytes needs is small, but for the scales, which its passes share. */
  if (gemm->in_bytes && !tile.holds_early && shape.passes <= MAX_HELD_BYTE_PASSES &&
      take_if_it_fits(gemm, &tile, &tile.holds_early, &shape, limits))
    add(tiles, gemm, tile, &shape, limits);
  if (tile.kind == XPU_TILE_PATCH && !shape.is_rolled && !xpu_gemm_is_large_in_halves(gemm) &&
      take_if_it_fits(gemm, &tile, &tile.prefetches_weights, &shape, limits))
    add(tiles, gemm, tile, &shape, limits);
}

static void list_teams(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  static const int teams[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {1, 1, 2}, {4, 1, 1}, {2, 2, 1}, {1, 4, 1},
                                 {2, 1, 2}, {1, 2, 2}, {1, 1, 4}, {2, 1, 3}, {4, 2, 1}, {2, 4, 1}, {4, 1, 2},
                                 {2, 2, 2}, {1, 4, 2}, {2, 1, 4}, {1, 2, 4}, {1, 1, 8}, {1, 8, 1}, {4, 4, 1}};
  static const int slices[] = {1, 2, 3, 4, 5, 6, 8, 12, 16, 24};
  for (guint i = 0; xpu_limits_allow(limits, xpu_tile_family(&tile)) && i < G_N_ELEMENTS(teams); i++)
    for (guint j = 0; j < G_N_ELEMENTS(slices); j++) {
      tile.wm = teams[i][0];
      tile.wn = teams[i][1];
      tile.wk = teams[i][2];
      tile.bk = slices[j] * xpu_gemm_fragment_k(gemm, limits);
      consider(tiles, gemm, tile, limits);
    }
}

void xpu_matrix_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  static const int rows[] = {1, 2, 3, 4, 5, 7}, columns[] = {1, 2, 3, 4, 5};
  for (guint i = 0; i < G_N_ELEMENTS(rows); i++)
    for (guint j = 0; j < G_N_ELEMENTS(columns); j++) {
      list_teams(tiles, gemm, (XpuTile){XPU_TILE_GATHER, rows[i], columns[j], .in_bytes = gemm->in_bytes},
                 limits);
      list_teams(tiles, gemm, (XpuTile){XPU_TILE_PATCH, rows[i], columns[j], .in_bytes = gemm->in_bytes},
                 limits);
    }
}

void xpu_large_patch_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  enum { LEAST_TERMS = 256 }; /* With fewer, the store through shared memory is most of the work. */
  static const int blocks[][2] = {{3, 2}, {4, 2}, {5, 2}, {7, 2}, {2, 3}, {3, 3},
                                  {4, 3}, {5, 3}, {7, 3}, {3, 4}, {4, 4}};
  for (guint i = 0; gemm->k >= LEAST_TERMS && i < G_N_ELEMENTS(blocks); i++)
    list_teams(tiles, gemm, (XpuTile){XPU_TILE_PATCH, blocks[i][0], blocks[i][1]}, limits);
}
