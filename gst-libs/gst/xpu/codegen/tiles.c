#include "codegen/tiles.h"

#include "base/numbers.h"
#include "codegen/register-tiles.h"

enum { VECTOR_BYTES = 16, MAX_THREADS = 256, MAX_PREFETCHED_VECTORS = 12 };

gboolean xpu_gemm_of(const XpuPlan *plan, const XpuStep *step, XpuGemm *gemm)
{
  const XpuNode *node = step->anchor;
  if (!node || !xpu_node_contracts(node) || xpu_node_is_depthwise(node) || step->n_inner)
    return FALSE;
  const XpuShape *weights = &node->inputs[1]->shape;
  *gemm = (XpuGemm){
      .node = node, .fp16 = plan->options.fp16, .known_weights = node->inputs[1]->kind == XPU_NODE_CONSTANT};
  gemm->may_sum_halves = gemm->fp16 && gemm->known_weights && plan->limits.fp16_arithmetic &&
                         !plan->limits.is_cpu && !plan->ir->needs_exact_products;
  gemm->depthwise = step->unrolled;
  gemm->bytes = step->read_bytes + xpu_layout_content_bytes(&step->layout);
  if (node->kind == XPU_NODE_CONV) {
    gemm->groups = node->window.groups;
    gemm->n = weights->dims[0] / gemm->groups;
    gemm->channels = weights->dims[1];
    gemm->taps = weights->dims[2] * weights->dims[3];
  } else {
    gemm->groups = xpu_shape_product(weights, 0, weights->rank - 2);
    gemm->n = weights->dims[weights->rank - 1];
    gemm->channels = weights->dims[weights->rank - 2];
    gemm->taps = 1;
  }
  gemm->m = xpu_shape_count(&node->shape) / (gemm->groups * gemm->n);
  gemm->depth = xpu_layout_padded_length(gemm->channels);
  gemm->k = xpu_round_up(gemm->taps * gemm->depth, XPU_LANES);
  return TRUE;
}

char *xpu_tile_describe(const XpuTile *tile)
{
  static const char *const kinds[] = {"direct", "shared", "packed", "gather", "patch", "stream", "strips"};
  return g_strdup_printf("%s %dx%d %dx%dx%d k%d%s%s", kinds[tile->kind], tile->tm, tile->tn, tile->wm,
                         tile->wn, tile->wk, tile->bk, tile->prefetches ? " ahead" : "",
                         tile->holds_early ? " early" : "");
}

XpuFamily xpu_tile_family(const XpuTile *tile)
{
  static const XpuFamily families[] = {
      [XPU_TILE_PACKED] = XPU_FAMILY_PACKED, [XPU_TILE_GATHER] = XPU_FAMILY_GATHER,
      [XPU_TILE_PATCH] = XPU_FAMILY_PATCH,   [XPU_TILE_REGISTER] = XPU_FAMILY_REGISTER,
      [XPU_TILE_ROWS] = XPU_FAMILY_REGISTER,
  };
  return families[tile->kind];
}

static void shape_patch(const XpuGemm *gemm, const XpuTile *tile, int fragment_rows, XpuTileShape *shape)
{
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
    shape->tiles_down = xpu_div_up(dims[2], height);
    shape->tiles_across = xpu_div_up(dims[3], fragment_rows);
    shape->workgroups = dims[0] * shape->tiles_down * shape->tiles_across * shape->column_tiles;
  }
}

XpuTileShape xpu_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  if (xpu_tile_is_in_registers(tile))
    return xpu_register_tile_shape(gemm, tile, limits);
  gboolean cooperative = xpu_tile_is_cooperative(tile);
  int workers = tile->wm * tile->wn * tile->wk, vectors = tile->bk / XPU_LANES;
  XpuTileShape shape = {
      .rows = tile->tm * tile->wm * (cooperative ? limits->fragment_m : 1),
      .columns = tile->tn * tile->wn * (cooperative ? limits->fragment_n : XPU_LANES),
      .threads = workers * (cooperative ? limits->matrix_subgroup_size : 1),
      .steps = xpu_div_up(gemm->k, tile->bk),
  };
  shape.column_tiles = xpu_div_up(gemm->n, shape.columns);
  shape.workgroups = gemm->groups * xpu_div_up(gemm->m, shape.rows) * shape.column_tiles;
  gint64 staged_rows = tile->kind == XPU_TILE_DIRECT ? 0 : shape.rows + shape.columns;
  if (tile->kind == XPU_TILE_PATCH) {
    shape_patch(gemm, tile, limits->fragment_m, &shape);
    staged_rows = (gint64)shape.patch_height * shape.patch_width;
  }
  shape.staged_vectors = staged_rows * vectors;
  /* Each row has a spare vector, which spreads a column over the memory banks. */
  shape.shared_bytes = staged_rows * ((cooperative ? vectors : 2 * vectors) + 1) * VECTOR_BYTES;
  if (tile->kind == XPU_TILE_PACKED)
    shape.shared_bytes =
        ((gint64)shape.rows * (vectors + 1) + (gint64)tile->bk * tile->wn + 1) * VECTOR_BYTES;
  if (cooperative) /* The sums leave through the same memory. */
    shape.shared_bytes = MAX(shape.shared_bytes, (gint64)workers * limits->fragment_m *
                                                     (tile->tn * limits->fragment_n / 4 + 1) * VECTOR_BYTES);
  return shape;
}

static gboolean cooperative_tile_fits(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  gint64 slices = tile->bk / limits->fragment_k * (tile->kind == XPU_TILE_PATCH ? gemm->taps : 1);
  gint64 depth = xpu_round_up(tile->kind == XPU_TILE_PATCH ? gemm->depth : gemm->k, limits->fragment_k);
  int registers =
      tile->tm * tile->tn * limits->fragment_m * limits->fragment_n / limits->matrix_subgroup_size;
  /* A step's products are unrolled, and a CPU driver expands each into hundreds of instructions. */
  gint64 products = slices / tile->wk * tile->tm * tile->tn;
  if (slices % tile->wk || registers > (limits->registers > 128 ? 128 : 32) ||
      products > (limits->is_cpu ? 16 : 400))
    return FALSE;
  if (tile->kind == XPU_TILE_GATHER)
    return tile->bk < 2 * depth;
  return gemm->known_weights && gemm->groups == 1 && gemm->depth >= XPU_LANES && depth % tile->bk == 0;
}

static void consider(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  if (!xpu_limits_allow(limits, xpu_tile_family(&tile)))
    return;
  if (xpu_tile_is_cooperative(&tile) && !cooperative_tile_fits(gemm, &tile, limits))
    return;
  XpuTileShape shape = xpu_tile_shape(gemm, &tile, limits);
  if (shape.threads > MIN(MAX_THREADS, limits->max_workgroup_size) ||
      shape.shared_bytes > limits->shared_memory_bytes ||
      shape.staged_vectors > (gint64)MAX_PREFETCHED_VECTORS * shape.threads)
    return;
  /* A tile that is mostly empty loses to a smaller one. */
  if ((tile.tm * tile.wm > 1 && xpu_tile_is_cooperative(&tile) && shape.rows >= 2 * gemm->m) ||
      (tile.tn * tile.wn > 1 && shape.columns >= 2 * gemm->n))
    return;
  tile.cost = xpu_tile_cost(gemm, &tile, &shape, limits);
  g_array_append_val(tiles, tile);
}

static void list_cooperative(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  static const int teams[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 2, 1}, {1, 1, 2}, {4, 1, 1}, {2, 2, 1}, {1, 4, 1},
                                 {2, 1, 2}, {1, 2, 2}, {1, 1, 4}, {2, 1, 3}, {4, 2, 1}, {2, 4, 1}, {4, 1, 2},
                                 {2, 2, 2}, {1, 4, 2}, {2, 1, 4}, {1, 2, 4}, {1, 1, 8}};
  static const int slices[] = {1, 2, 3, 4, 5, 6, 8, 12, 16};
  for (guint i = 0; i < G_N_ELEMENTS(teams); i++)
    for (guint j = 0; j < G_N_ELEMENTS(slices); j++) {
      tile.wm = teams[i][0];
      tile.wn = teams[i][1];
      tile.wk = teams[i][2];
      tile.bk = slices[j] * limits->fragment_k;
      consider(tiles, gemm, tile, limits);
    }
}

static void list_plain(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  for (int tm = 1; tm <= 8; tm *= 2) {
    for (int tn = 1; tn <= 4 && tm * tn <= 8; tn *= 2)
      for (int threads = 16; threads <= 64; threads *= 4)
        consider(tiles, gemm, (XpuTile){XPU_TILE_DIRECT, tm, tn, threads, 1, 1, XPU_LANES}, limits);
    for (int threads = 64; threads <= MAX_THREADS; threads *= 2)
      for (int wn = 1; wn <= 16; wn *= 2)
        for (int bk = XPU_LANES; bk <= 8 * XPU_LANES; bk *= 2) {
          if (bk <= 4 * XPU_LANES)
            consider(tiles, gemm, (XpuTile){XPU_TILE_SHARED, tm, 1, threads / wn, wn, 1, bk}, limits);
          if (bk >= 2 * XPU_LANES && gemm->may_sum_halves)
            consider(tiles, gemm, (XpuTile){XPU_TILE_PACKED, tm, 1, threads / wn, wn, 1, bk}, limits);
        }
  }
}

static int cheapest_first(gconstpointer a, gconstpointer b)
{
  double x = ((const XpuTile *)a)->cost, y = ((const XpuTile *)b)->cost;
  return (x > y) - (x < y);
}

GArray *xpu_tiles_list(const XpuGemm *gemm, const XpuLimits *limits)
{
  static const int rows[] = {1, 2, 4, 7}, columns[] = {1, 2, 4, 5};
  GArray *tiles = g_array_new(FALSE, FALSE, sizeof(XpuTile));
  gboolean fits_registers =
      gemm->fp16 && limits->matrix_layout.known && xpu_limits_allow(limits, XPU_FAMILY_REGISTER);
  if (fits_registers)
    xpu_register_tiles_list(tiles, gemm, limits);
  for (guint i = 0; gemm->fp16 && limits->fragment_m && !fits_registers && i < G_N_ELEMENTS(rows); i++)
    for (guint j = 0; j < G_N_ELEMENTS(columns); j++) {
      list_cooperative(tiles, gemm, (XpuTile){XPU_TILE_GATHER, rows[i], columns[j]}, limits);
      list_cooperative(tiles, gemm, (XpuTile){XPU_TILE_PATCH, rows[i], columns[j]}, limits);
    }
  if (!tiles->len)
    list_plain(tiles, gemm, limits);
  g_array_sort(tiles, cheapest_first);
  return tiles;
}

/* Tiles that differ only in their teams run much alike. */
static gpointer likeness(const XpuTile *tile)
{
  return GUINT_TO_POINTER((((tile->bk * 16 + tile->tm) * 16 + tile->tn) * 16 + tile->kind) * 2 +
                          tile->prefetches);
}

GArray *xpu_tiles_worth_trying(const XpuGemm *gemm, const XpuLimits *limits, guint count)
{
  static const double COST_OF_LIKENESS = 0.15, MOST_COST = 4;
  GArray *tiles = xpu_tiles_list(gemm, limits);
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  XpuTile *tile = (XpuTile *)tiles->data;
  guint plausible = 0;
  for (; plausible < tiles->len && tile[plausible].cost <= MOST_COST * tile[0].cost; plausible++) {
    guint alike = GPOINTER_TO_UINT(g_hash_table_lookup(seen, likeness(&tile[plausible])));
    g_hash_table_insert(seen, likeness(&tile[plausible]), GUINT_TO_POINTER(alike + 1));
    tile[plausible].cost *= 1 + COST_OF_LIKENESS * alike;
  }
  g_array_set_size(tiles, plausible);
  g_array_sort(tiles, cheapest_first);
  return g_array_set_size(tiles, MIN(plausible, count));
}
