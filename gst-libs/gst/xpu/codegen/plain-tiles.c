#include "base/numbers.h"
#include "codegen/tile-kinds.h"

/* For addresses, loop counters and the weights in use. */
enum { OTHER_REGISTERS = 32 };
/* For where the pixels of a strip are, in winograd.glsl. */
enum { STRIP_REGISTERS = 28 };
/* With fewer, a compiler that sees a whole step's loads at once spills. */
enum { REGISTERS_FOR_UNROLLING = 255 };

/* What is fetched ahead is live beside what a run of products needs, and what is fetched late in its place.
 */
static int count_registers(const XpuGemm *gemm, const XpuTile *tile, int sums, int run, gint64 fetched)
{
  int fetching = (int)fetched + (gemm->depthwise ? XPU_DEPTHWISE_REGISTERS : 0);
  return OTHER_REGISTERS + sums + (tile->prefetches ? MAX(run + (int)fetched, fetching) : MAX(run, fetching));
}

static void shape_shared(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits,
                         XpuTileShape *shape)
{
  gint64 vectors = tile->bk / XPU_LANES, rows = shape->rows + shape->columns;
  shape->a_vectors = xpu_div_up(shape->rows * vectors, shape->threads);
  shape->b_vectors = xpu_div_up(rows * vectors, shape->threads) - shape->a_vectors;
  shape->shared_bytes = rows * (2 * vectors + 1) * XPU_VECTOR_BYTES;
  shape->registers =
      count_registers(gemm, tile, 8 * tile->tm, 4 * tile->tm, 8 * (shape->a_vectors + shape->b_vectors));
  shape->is_rolled = limits->registers < REGISTERS_FOR_UNROLLING;
}

static void shape_packed(const XpuGemm *gemm, const XpuTile *tile, XpuTileShape *shape)
{
  gint64 vectors = tile->bk / XPU_LANES, weights = (gint64)tile->bk * tile->wn;
  shape->a_vectors = xpu_div_up(shape->rows * vectors, shape->threads);
  shape->b_vectors = xpu_div_up(weights, shape->threads);
  gint64 parts = tile->wk > 1 ? (gint64)shape->threads * 2 * tile->tm : 0;
  shape->shared_bytes = (shape->rows * (vectors + 1) + weights + parts + 1) * XPU_VECTOR_BYTES;
  shape->registers =
      count_registers(gemm, tile, 8 * tile->tm, 8 * tile->tm, 4 * (shape->a_vectors + shape->b_vectors));
}

static void shape_winograd(const XpuGemm *gemm, const XpuTile *tile, XpuTileShape *shape)
{
  const gint64 *dims = gemm->node->shape.dims;
  int lines = tile->tm + 2, width = gemm->may_sum_halves ? 1 : 2; /* of a staged number, in halves */
  gint64 items = (gint64)lines * tile->wm * tile->bk / XPU_LANES;
  gint64 weights = (gint64)XPU_WINOGRAD_TAPS * tile->bk * tile->wn;
  shape->rows *= 2;
  shape->strips = dims[0] * xpu_div_up(dims[2], tile->tm) * xpu_div_up(dims[3], 2);
  shape->workgroups = xpu_div_up(shape->strips, tile->wm) * shape->column_tiles;
  shape->steps = gemm->depth / tile->bk;
  shape->a_vectors = 4 * xpu_div_up(items, shape->threads);
  shape->b_vectors = xpu_div_up(weights, shape->threads);
  shape->shared_bytes = ((4 * items + weights) * width + 1) * XPU_VECTOR_BYTES;
  shape->registers =
      count_registers(gemm, tile, 16 * tile->tm + STRIP_REGISTERS, 4 * width * tile->tm + 4 * lines,
                      4 * (shape->a_vectors + shape->b_vectors));
}

static void shape_dot(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits, XpuTileShape *shape)
{
  gint64 vectors = tile->bk / XPU_LANES, parts = tile->wk > 1 ? (gint64)shape->threads * 2 * tile->tm : 0;
  shape->a_vectors = xpu_div_up(shape->rows * vectors, shape->threads);
  shape->b_vectors = xpu_div_up(shape->columns * vectors, shape->threads);
  shape->shared_bytes = MAX((shape->rows + shape->columns) * (vectors + 1), parts) * XPU_VECTOR_BYTES;
  shape->registers = count_registers(gemm, tile, (8 + gemm->has_shifts) * tile->tm, 4 * tile->tm + 8,
                                     4 * (shape->a_vectors + shape->b_vectors));
  shape->is_rolled = limits->registers < REGISTERS_FOR_UNROLLING;
}

XpuTileShape xpu_plain_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  XpuTileShape shape = {
      .rows = tile->tm * tile->wm,
      .columns = tile->tn * tile->wn * XPU_LANES,
      .threads = tile->wm * tile->wn * tile->wk,
      .steps = xpu_div_up(gemm->k, tile->bk),
  };
  shape.column_tiles = xpu_div_up(gemm->n, shape.columns);
  shape.workgroups = gemm->groups * xpu_div_up(gemm->m, shape.rows) * shape.column_tiles;
  if (tile->kind == XPU_TILE_SHARED)
    shape_shared(gemm, tile, limits, &shape);
  else if (tile->kind == XPU_TILE_PACKED)
    shape_packed(gemm, tile, &shape);
  else if (tile->kind == XPU_TILE_WINOGRAD)
    shape_winograd(gemm, tile, &shape);
  else if (tile->kind == XPU_TILE_DOT)
    shape_dot(gemm, tile, limits, &shape);
  else /* A step's operands are all loaded at once. */
    shape.registers = count_registers(gemm, tile, 8 * tile->tm * tile->tn, 8 * tile->tm + 32 * tile->tn, 0);
  return shape;
}

static gboolean fits(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (tile->tn * tile->wn > 1 && shape->columns >= 2 * gemm->n) /* It is mostly empty. */
    return FALSE;
  if (tile->kind == XPU_TILE_DIRECT) /* The least is always there. */
    return tile->tm * tile->tn == 1 || shape->registers <= limits->registers;
  XpuTileShape staged = *shape;
  if (tile->kind == XPU_TILE_WINOGRAD) /* whose pixels come in fours */
    staged.a_vectors /= 2;
  return xpu_staged_tile_fits(gemm, &staged, limits) && (!tile->prefetches || shape->steps > 1);
}

static void consider(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  XpuTileShape shape = xpu_plain_tile_shape(gemm, &tile, limits);
  if (!xpu_limits_allow(limits, xpu_tile_family(&tile)) || !fits(gemm, &tile, &shape, limits))
    return;
  tile.cost = xpu_tile_cost(gemm, &tile, &shape, limits);
  g_array_append_val(tiles, tile);
}

static void list_kinds(GArray *tiles, const XpuGemm *gemm, XpuTile tile, const XpuLimits *limits)
{
  tile.in_bytes = gemm->in_bytes;
  tile.kind = XPU_TILE_DOT;
  if (gemm->in_bytes) {
    if (tile.bk < 2 * gemm->k)
      consider(tiles, gemm, tile, limits);
    return;
  }
  tile.kind = XPU_TILE_SHARED;
  if (tile.bk <= 4 * XPU_LANES)
    consider(tiles, gemm, tile, limits);
  tile.kind = XPU_TILE_PACKED;
  if (tile.bk >= 2 * XPU_LANES && gemm->may_sum_halves)
    consider(tiles, gemm, tile, limits);
  tile.kind = XPU_TILE_WINOGRAD;
  if (gemm->may_transform && gemm->depth % tile.bk == 0)
    consider(tiles, gemm, tile, limits);
}

/* A result too small to fill the device has its sums split, so that each invocation has fewer steps to wait
 * for. */
static void list_split_sums(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  enum { RUN_TERMS = 16, MOST_PARTS = 16, INVOCATIONS_THAT_FILL_A_UNIT = 512 };
  if (gemm->groups * gemm->m * xpu_div_up(gemm->n, XPU_LANES) >
      (gint64)INVOCATIONS_THAT_FILL_A_UNIT * xpu_limits_units(limits))
    return;
  for (int wk = 2; wk <= MOST_PARTS && (gint64)wk * RUN_TERMS < 2 * gemm->k; wk *= 2)
    for (int threads = 128; threads <= XPU_MAX_STAGING_THREADS; threads *= 2)
      for (int wn = 2; wn <= 8; wn *= 2)
        for (int shape = 0; shape < 4; shape++) {
          XpuTile tile = {gemm->in_bytes ? XPU_TILE_DOT : XPU_TILE_PACKED,
                          .in_bytes = gemm->in_bytes,
                          .tm = 1 + shape % 2,
                          .tn = 1,
                          .wm = threads / (wn * wk),
                          .wn = wn,
                          .wk = wk,
                          .bk = RUN_TERMS * wk * (1 + shape / 2)};
          tile.prefetches = tile.bk < gemm->k;
          consider(tiles, gemm, tile, limits);
        }
}

static void list_staged(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  static const int rows[] = {1, 2, 3, 4, 6, 8};
  for (guint i = 0; i < G_N_ELEMENTS(rows); i++)
    for (int threads = 64; threads <= XPU_MAX_STAGING_THREADS; threads *= 2)
      for (int wn = 1; wn <= 16; wn *= 2)
        for (int bk = XPU_LANES; bk <= 8 * XPU_LANES; bk *= 2) {
          XpuTile tile = {.tm = rows[i], .tn = 1, .wm = threads / wn, .wn = wn, .wk = 1, .bk = bk};
          list_kinds(tiles, gemm, tile, limits);
          tile.prefetches = TRUE;
          list_kinds(tiles, gemm, tile, limits);
        }
}

void xpu_plain_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  for (int tm = 1; tm <= 8; tm *= 2)
    for (int tn = 1; tn <= 4 && tm * tn <= 8; tn *= 2)
      for (int threads = 16; threads <= 64; threads *= 4)
        consider(tiles, gemm, (XpuTile){XPU_TILE_DIRECT, tm, tn, threads, 1, 1, XPU_LANES}, limits);
  if (gemm->may_sum_halves)
    list_split_sums(tiles, gemm, limits);
  list_staged(tiles, gemm, limits);
}

void xpu_dot_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits)
{
  list_split_sums(tiles, gemm, limits);
  list_staged(tiles, gemm, limits);
}
