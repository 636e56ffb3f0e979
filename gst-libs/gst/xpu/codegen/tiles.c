#include "codegen/tiles.h"

#include "base/numbers.h"
#include "codegen/tile-kinds.h"

static gboolean is_dense_3x3(const XpuNode *node)
{
  gboolean is_dense = node->kind == XPU_NODE_CONV && node->window.groups == 1;
  for (int i = 0; is_dense && i < 2; i++)
    is_dense = node->window.size[i] == 3 && node->window.stride[i] == 1 && node->window.dilation[i] == 1;
  return is_dense;
}

static gboolean is_large(const XpuGemm *gemm, const XpuLimits *limits)
{
  enum { LEAST_ROWS = 256, RESULTS_FOR_A_UNIT = 2048, FLOPS_FOR_A_UNIT = 10000000 };
  gint64 units = xpu_limits_units(limits);
  return gemm->fp16 && (!gemm->in_bytes || limits->byte_layout.known) && !gemm->depthwise &&
         !gemm->normalises && xpu_limits_has_register_tiles(limits) && !limits->matrix_layout.emulated &&
         gemm->m >= LEAST_ROWS && gemm->groups * gemm->m * gemm->n >= RESULTS_FOR_A_UNIT * units &&
         xpu_node_flops(gemm->node) >= (double)(FLOPS_FOR_A_UNIT * units);
}

void xpu_gemm_of_layer(const XpuPlan *plan, const XpuNode *node, XpuGemm *gemm)
{
  const XpuShape *weights = &node->inputs[1]->shape;
  *gemm = (XpuGemm){
      .node = node, .fp16 = plan->options.fp16, .known_weights = node->inputs[1]->kind == XPU_NODE_CONSTANT};
  gboolean may_round = gemm->fp16 && gemm->known_weights && !plan->limits.is_cpu &&
                       !plan->ir->needs_exact_products && !xpu_plan_value(plan, node->inputs[0])->bytes.fits;
  const XpuValue *value = xpu_plan_value(plan, node);
  gemm->in_bytes = value->multiplies_bytes;
  gemm->has_shifts = value->has_wide_weights;
  gemm->zero_point = xpu_plan_value(plan, node->inputs[0])->bytes.zero_point;
  gemm->may_sum_halves = may_round && plan->limits.fp16_arithmetic;
  gemm->may_transform = may_round && is_dense_3x3(node) && weights->dims[1] >= XPU_LANES;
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
  /* Bytes come in whole words. */
  gemm->depth = gemm->in_bytes ? xpu_layout_padded_length(XPU_STORE_INT8, MAX(gemm->channels, 2)) / 2
                               : xpu_layout_padded_length(XPU_STORE_FLOAT16, gemm->channels);
  gemm->k = xpu_round_up(gemm->taps * gemm->depth, XPU_LANES);
}

gboolean xpu_gemm_of(const XpuPlan *plan, const XpuStep *step, XpuGemm *gemm)
{
  if (step->kind != XPU_STEP_GEMM)
    return FALSE;
  xpu_gemm_of_layer(plan, step->widened ? &step->widened->conv : step->anchor, gemm);
  gemm->depthwise = step->unrolled;
  gemm->normalises = step->n_stages > 1;
  gemm->bytes = step->read_bytes + xpu_layout_content_bytes(&step->layout);
  gemm->is_large = is_large(gemm, &plan->limits);
  return TRUE;
}

char *xpu_tile_describe(const XpuTile *tile)
{
  static const char *const kinds[] = {"direct", "shared", "packed", "winograd", "dot",
                                      "gather", "patch",  "stream", "strips"};
  return g_strdup_printf("%s %dx%d %dx%dx%d k%d%s%s%s%s", kinds[tile->kind], tile->tm, tile->tn, tile->wm,
                         tile->wn, tile->wk, tile->bk, tile->prefetches ? " ahead" : "",
                         tile->prefetches_weights ? " weights" : "", tile->holds_early ? " early" : "",
                         tile->in_bytes ? " int8" : "");
}

XpuTileShape xpu_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  if (xpu_tile_is_in_registers(tile))
    return xpu_register_tile_shape(gemm, tile, limits);
  return (xpu_tile_is_cooperative(tile) ? xpu_matrix_tile_shape : xpu_plain_tile_shape)(gemm, tile, limits);
}

static int cheapest_first(gconstpointer a, gconstpointer b)
{
  double x = ((const XpuTile *)a)->cost, y = ((const XpuTile *)b)->cost;
  return (x > y) - (x < y);
}

/* Making a matrix of bytes from registers is slow (fill.glsl), so a register tile wins only where the sum is
 * short and the store is most of the work. */
static void list_byte_tiles(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  enum { MOST_TERMS_IN_REGISTERS = 128 };
  const XpuMatrixLayout *layout = &limits->byte_layout;
  if (xpu_limits_bytes(limits, gemm->fp16) == XPU_FAMILY_DOT) {
    xpu_dot_tiles_list(tiles, gemm, limits);
    return;
  }
  if (layout->emulated || (layout->known && gemm->k <= MOST_TERMS_IN_REGISTERS))
    xpu_register_tiles_list(tiles, gemm, limits);
  if (!layout->emulated)
    xpu_matrix_tiles_list(tiles, gemm, limits);
}

XpuTile *xpu_tiles_cheapest(GArray *tiles)
{
  XpuTile *all = (XpuTile *)tiles->data, *cheapest = all;
  for (XpuTile *tile = all; tile < all + tiles->len; tile++)
    cheapest = tile->cost < cheapest->cost ? tile : cheapest;
  return cheapest;
}

static void list_half_tiles(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  if (xpu_limits_has_register_tiles(limits)) {
    xpu_register_tiles_list(tiles, gemm, limits);
    if (gemm->is_large)
      xpu_large_patch_tiles_list(tiles, gemm, limits);
  } else if (limits->fragment_m) {
    xpu_matrix_tiles_list(tiles, gemm, limits);
  }
}

GArray *xpu_tiles_list(const XpuGemm *gemm, const XpuLimits *limits)
{
  GArray *tiles = g_array_new(FALSE, FALSE, sizeof(XpuTile));
  if (gemm->in_bytes)
    list_byte_tiles(tiles, gemm, limits);
  else if (gemm->fp16)
    list_half_tiles(tiles, gemm, limits);
  if (gemm->is_large)
    xpu_keep_proven_tiles(tiles, gemm, limits);
  if (!tiles->len && !gemm->in_bytes)
    xpu_plain_tiles_list(tiles, gemm, limits);
  g_assert(tiles->len);
  g_array_sort(tiles, cheapest_first);
  return tiles;
}

/* Tiles that differ only in their teams run much alike. */
static gpointer likeness(const XpuTile *tile)
{
  return GUINT_TO_POINTER((((tile->bk * 16 + tile->tm) * 16 + tile->tn) * 16 + tile->kind) * 4 +
                          2 * tile->prefetches_weights + tile->prefetches);
}

void xpu_tiles_learn_registers(GArray *tiles, guint index, int registers, const XpuGemm *gemm,
                               const XpuLimits *limits)
{
  XpuTile *all = (XpuTile *)tiles->data, known = all[index];
  for (XpuTile *tile = all; tile < all + tiles->len; tile++) {
    gboolean is_alike = likeness(tile) == likeness(&known) && tile->holds_early == known.holds_early;
    if (tile != all + index && (!is_alike || tile->registers))
      continue;
    XpuTileShape shape = xpu_tile_shape(gemm, tile, limits);
    tile->registers = registers;
    tile->cost = xpu_tile_cost(gemm, tile, &shape, limits);
  }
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
