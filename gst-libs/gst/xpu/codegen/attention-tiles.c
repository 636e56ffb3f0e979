#include "codegen/attention-tiles.h"

#include "base/numbers.h"
#include "codegen/tile-kinds.h"

enum {
  SPAN_COLUMNS = 64,
  MAX_SUBGROUPS = 8,
  SUBGROUPS_FOR_EACH_UNIT = 8,
  OTHER_REGISTERS = 48,
  REGISTERS_FOR_PREFETCHING = 255,
  REGISTERS_FOR_PAIRS = 255,
  /* Blocks of keys. The first is from 481 keys, and the second from 993. */
  LONG_ROW = 16,
  VERY_LONG_ROW = 32,
  SUBGROUPS_WITH_PAIRS = 4,
  SUBGROUPS_THAT_SHARE = 4, /* their keys. With more, a unit has registers for only one workgroup. */
};

/* The size of the fewest parts of at most @most that @count splits into evenly. */
static int even_part(gint64 count, gint64 most)
{
  return (int)xpu_div_up(count, xpu_div_up(count, MAX(most, 1)));
}

/* With few queries, the keys are split so that the device is busy. With many, a workgroup shares its keys.
 * On long rows most of the work is fetching keys, so a subgroup takes a pair of blocks of queries. */
static XpuAttentionTile choose_in_registers(const XpuAttention *attention, const XpuLimits *limits)
{
  XpuAttentionTile tile = {.keys = XPU_SLICE_TERMS, .tm = 1};
  gint64 blocks = xpu_div_up(attention->queries, XPU_BLOCK_ROWS),
         key_blocks = xpu_div_up(attention->keys, XPU_SLICE_TERMS);
  gint64 width = xpu_round_up(attention->width, SPAN_COLUMNS),
         extra_bytes = xpu_emulation_shared_bytes(limits);
  gint64 part_bytes = XPU_BLOCK_ROWS * (width + 2) * 4;
  gint64 block_bytes = XPU_SLICE_TERMS * (xpu_round_up(attention->depth, XPU_SLICE_TERMS) + width) * 2;
  gint64 most = MIN(MAX_SUBGROUPS, limits->max_workgroup_size / XPU_LAYOUT_LANES);
  gint64 parts_wanted =
      (gint64)SUBGROUPS_FOR_EACH_UNIT * xpu_limits_units(limits) / (attention->groups * blocks);
  gboolean has_room_for_pairs = attention->depth <= SPAN_COLUMNS && attention->width <= SPAN_COLUMNS &&
                                limits->registers >= REGISTERS_FOR_PAIRS;
  gboolean is_very_long = key_blocks >= VERY_LONG_ROW;
  if (has_room_for_pairs &&
      (is_very_long ? parts_wanted <= 2 : key_blocks >= LONG_ROW && parts_wanted <= 1)) {
    tile.tm = 2;
    blocks = xpu_div_up(blocks, tile.tm);
    most = MIN(most, SUBGROUPS_WITH_PAIRS);
    parts_wanted = is_very_long ? most : 1;
  }
  tile.wk = even_part(key_blocks,
                      MIN(MIN(most, parts_wanted), limits->shared_memory_bytes / (part_bytes + extra_bytes)));
  tile.wm = tile.wk > 1 ? 1 : even_part(blocks, MIN(most, SUBGROUPS_THAT_SHARE));
  gint64 room = (limits->shared_memory_bytes - tile.wm * extra_bytes) / block_bytes;
  tile.staged = tile.wm > 1 && room > 0 ? even_part(key_blocks, MIN(tile.wm, room)) : 0;
  tile.rows = tile.tm * tile.wm * XPU_BLOCK_ROWS;
  tile.keys *= tile.wk;
  tile.threads = tile.wm * tile.wk * XPU_LAYOUT_LANES;
  return tile;
}

static int count_fetched(const XpuAttentionTile *tile)
{
  return (int)(xpu_div_up((gint64)tile->keys * tile->depth_vectors, tile->threads) +
               xpu_div_up((gint64)tile->keys * tile->width_vectors, tile->threads));
}

/* The queries, and a block's keys and values. */
static int count_operand_vectors(const XpuAttentionTile *tile)
{
  return (tile->rows + tile->keys) * (tile->depth_vectors | 1) + tile->keys * (tile->width_vectors | 1);
}

static XpuAttentionTile matrix_tile(const XpuAttention *attention, int wm, int wn, int keys,
                                    const XpuLimits *limits)
{
  int lanes = limits->matrix_subgroup_size, m = limits->fragment_m, n = limits->fragment_n,
      k = limits->fragment_k;
  XpuAttentionTile tile = {
      .rows = wm * m,
      .keys = keys,
      .threads = wm * wn * lanes,
      .wm = wm,
      .wn = wn,
      .tm = 1,
      .team = wn * lanes / m,
      .prefetches = TRUE,
      .depth_vectors = (int)xpu_round_up(attention->depth, k) / XPU_LANES,
      .width_vectors = (int)xpu_round_up(attention->width, (gint64)n * wn) / XPU_LANES,
  };
  int scores = MAX(keys / 4 + 1, (keys / XPU_LANES | 1) + n / 4), width = tile.width_vectors * XPU_LANES;
  tile.shared_vectors =
      MAX(count_operand_vectors(&tile) + tile.rows * scores, tile.rows * (2 * tile.width_vectors + 1));
  int operand_lanes = xpu_operand_lanes(limits);
  tile.registers = OTHER_REGISTERS + m * (keys + width) / (wn * lanes) + 4 * count_fetched(&tile) +
                   (m + MAX(keys, width) / wn) * k / 2 / operand_lanes;
  tile.is_rolled = keys * (tile.depth_vectors * XPU_LANES + width) / (n * k * wn) > limits->unrolled_products;
  return tile;
}

static XpuAttentionTile plain_tile(const XpuAttention *attention, int tm, int threads, int keys,
                                   const XpuLimits *limits)
{
  XpuAttentionTile tile = {
      .rows = tm * threads / (keys / XPU_LANES),
      .keys = keys,
      .threads = threads,
      .tm = tm,
      .team = keys / XPU_LANES,
      .prefetches = limits->registers >= REGISTERS_FOR_PREFETCHING,
      .depth_vectors = (int)xpu_div_up(attention->depth, XPU_LANES),
      .width_vectors = (int)xpu_div_up(attention->width, XPU_LANES),
  };
  tile.shared_vectors = count_operand_vectors(&tile) + tile.rows * (tile.team | 1);
  tile.registers = OTHER_REGISTERS + XPU_LANES * tm * (2 + (int)xpu_div_up(tile.width_vectors, tile.team)) +
                   4 * count_fetched(&tile);
  return tile;
}

/* The instructions of one invocation for a block's two products, with a matrix's load or product as 12. */
static double count_multiplying(const XpuAttentionTile *tile, const XpuLimits *limits)
{
  if (!tile->wn) {
    double vectors = tile->depth_vectors + tile->team * (double)xpu_div_up(tile->width_vectors, tile->team);
    return vectors * (64 * tile->tm + 12 * (tile->tm + 8));
  }
  double slices = (double)(tile->depth_vectors * XPU_LANES + tile->keys) / limits->fragment_k;
  double products = (double)tile->keys * (tile->depth_vectors + tile->width_vectors) * XPU_LANES /
                    (limits->fragment_n * limits->fragment_k * tile->wn);
  return 12 * (slices + 2 * products);
}

/* In cycles of a unit that runs 128 instructions in each: a soft maximum of throughput and latency, as in
 * cost.c. */
static double cost_of(const XpuAttention *attention, const XpuAttentionTile *tile, const XpuLimits *limits)
{
  enum { CYCLES_FOR_A_BLOCK = 900, CYCLES_FOR_AN_INSTRUCTION = 3 };
  double blocks = (double)xpu_div_up(attention->keys, tile->keys);
  double scores = (double)tile->tm * XPU_LANES * (double)xpu_div_up(tile->keys / XPU_LANES, tile->team);
  double own = count_multiplying(tile, limits) + 10 * scores + 25 * count_fetched(tile) +
               tile->tm * (40 + 2 * tile->team);
  if (limits->is_cpu) /* whose time goes into compiling */
    return own;
  gint64 workgroups = attention->groups * xpu_div_up(attention->queries, tile->rows);
  XpuTileShape shape = {.threads = tile->threads,
                        .workgroups = workgroups,
                        .shared_bytes = (gint64)tile->shared_vectors * XPU_VECTOR_BYTES};
  double throughput = (double)xpu_div_up(workgroups, xpu_limits_units(limits)) * tile->threads / 128 * own;
  double latency = xpu_count_waves(&shape, tile->registers, limits) *
                   (CYCLES_FOR_A_BLOCK + CYCLES_FOR_AN_INSTRUCTION * own);
  return (blocks + 0.5) * hypot(throughput, latency);
}

typedef struct {
  const XpuAttention *attention;
  const XpuLimits *limits;
  XpuAttentionTile best;
  double cost;
} Choice;

static void consider(Choice *choice, XpuAttentionTile tile)
{
  const XpuLimits *limits = choice->limits;
  gint64 shared_bytes = (gint64)tile.shared_vectors * XPU_VECTOR_BYTES + (gint64)tile.tm * tile.threads * 4;
  if (tile.threads > MIN(XPU_MAX_STAGING_THREADS, limits->max_workgroup_size) ||
      shared_bytes > limits->shared_memory_bytes)
    return;
  /* Where every tile needs too many registers, the one that spills least is taken. */
  double cost =
      cost_of(choice->attention, &tile, limits) * (1 + 10 * MAX(tile.registers - limits->registers, 0));
  if (!choice->best.threads || cost < choice->cost) {
    choice->best = tile;
    choice->cost = cost;
  }
}

XpuAttentionTile xpu_attention_tile(const XpuAttention *attention, XpuFamily family, const XpuLimits *limits)
{
  if (family == XPU_FAMILY_REGISTER_ATTENTION)
    return choose_in_registers(attention, limits);
  Choice choice = {attention, limits};
  for (int keys = 16; keys <= 128; keys += 16)
    for (int down = 1; down <= MAX_SUBGROUPS; down++)
      for (int across = 1; across <= MAX_SUBGROUPS; across *= 2) {
        int threads = 32 * across;
        if (family == XPU_FAMILY_SHARED_ATTENTION && threads % (keys / XPU_LANES) == 0)
          consider(&choice, plain_tile(attention, down, threads, keys, limits));
        else if (family == XPU_FAMILY_MATRIX_ATTENTION && keys % (limits->fragment_n * across) == 0 &&
                 keys % limits->fragment_k == 0 &&
                 xpu_matrix_threads_fit(down * across * limits->matrix_subgroup_size, limits))
          consider(&choice, matrix_tile(attention, down, across, keys, limits));
      }
  return choice.best;
}
