#include "codegen/chain-tiles.h"

#include "base/numbers.h"
#include "codegen/tile-kinds.h"

#include <math.h>

enum {
  FEW_SUBGROUPS = 4,
  MAX_SUBGROUPS = 8,
  MAX_OPERAND_BLOCKS = 16, /* each has two bits of a word */
  MAX_KEPT_SLICES = 3,     /* of the operand, each in 8 registers */
  PIXEL_BYTES = XPU_BLOCK_COLUMNS * 2,
  TAP_BYTES = XPU_BLOCK_COLUMNS * 4,
  OTHER_REGISTERS = 56,
};

static gint64 count_blocks(gint64 channels)
{
  return xpu_div_up(channels, XPU_BLOCK_COLUMNS);
}

static gint64 count_taps(const XpuChain *chain)
{
  return chain->window->window.size[0] * chain->window->window.size[1];
}

static XpuChainTile window_tile(const XpuChain *chain, int tm, int wm, int width)
{
  const XpuWindow *window = &chain->window->window;
  const gint64 *dims = chain->window->shape.dims;
  int strip = 2 * tm, strips = wm * XPU_BLOCK_ROWS / 2;
  XpuChainTile tile = {tm, wm, strip * (int)MIN(strips / width, xpu_div_up(dims[2], strip)), width};
  tile.patch_height = (int)xpu_window_lines(window, tile.height);
  tile.patch_width = (int)((width - 1) * window->stride[1] + window->size[1]);
  tile.operand_blocks =
      (int)xpu_div_up((gint64)tile.patch_height * tile.patch_width, (gint64)wm * XPU_BLOCK_ROWS);
  tile.keeps_operand =
      chain->projects && tile.operand_blocks * count_blocks(chain->expanding.k) <= MAX_KEPT_SLICES;
  tile.workgroups = dims[0] * xpu_div_up(dims[2], tile.height) * xpu_div_up(dims[3], width) *
                    (chain->projects ? 1 : count_blocks(chain->expanding.n));
  return tile;
}

static int guess_registers(const XpuChain *chain, const XpuChainTile *tile)
{
  gint64 slices = count_blocks(chain->expanding.k),
         sums = chain->projects ? tile->tm * count_blocks(chain->last.n) : 0;
  return (int)(OTHER_REGISTERS + 16 * sums + 8 * (tile->keeps_operand ? slices : 0) * tile->operand_blocks +
               MAX(16 * slices + 10 * (gint64)tile->operand_blocks, 32 * (gint64)tile->tm));
}

/* In cycles of a unit that issues four subgroups' instructions in each: a soft maximum of throughput and
 * latency, as in cost.c. A slice's load or product counts as 8 instructions, and an epilogue as 48. */
static double cost_of(const XpuChain *chain, const XpuChainTile *tile, const XpuLimits *limits)
{
  enum { CYCLES_FOR_A_BLOCK = 700, CYCLES_FOR_AN_INSTRUCTION = 3 };
  double slices = (double)count_blocks(chain->expanding.k), rows = 2.0 * tile->tm;
  double blocks = chain->projects ? (double)count_blocks(chain->expanding.n) : 1;
  double own = 16 * slices + tile->operand_blocks * (slices * (tile->keeps_operand ? 16 : 40) + 96);
  own += (double)chain->window->window.size[1] *
             (double)xpu_window_lines(&chain->window->window, (gint64)rows) * 16 +
         (double)count_taps(chain) * (8 * rows + 8) + 48 * rows;
  if (chain->projects)
    own += (double)count_blocks(chain->last.n) * (16 + 16 * tile->tm);
  own = own * blocks + 60 * tile->operand_blocks + 100;

  XpuTileShape shape = {.threads = tile->wm * XPU_LAYOUT_LANES,
                        .workgroups = tile->workgroups,
                        .shared_bytes = (gint64)tile->patch_height * tile->patch_width * PIXEL_BYTES +
                                        count_taps(chain) * TAP_BYTES};
  if (shape.shared_bytes + tile->wm * xpu_emulation_shared_bytes(limits) > limits->shared_memory_bytes ||
      tile->operand_blocks > MAX_OPERAND_BLOCKS)
    return INFINITY;
  int registers = guess_registers(chain, tile);
  double throughput = (double)xpu_div_up(tile->workgroups, xpu_limits_units(limits)) * tile->wm / 4 * own;
  double latency = xpu_count_waves(&shape, MIN(registers, limits->registers), limits) *
                   (CYCLES_FOR_A_BLOCK * (blocks + 1) + CYCLES_FOR_AN_INSTRUCTION * own);
  /* With one block for a workgroup, its few subgroups each wait for the same weights. */
  double few = !chain->projects && tile->wm < FEW_SUBGROUPS ? 1.2 : 1;
  return few * hypot(throughput, latency) * (1 + 0.1 * MAX(registers - limits->registers, 0));
}

XpuChainTile xpu_chain_tile(const XpuChain *chain, const XpuLimits *limits)
{
  /* With no window the subgroups share nothing, and two blocks of rows for each would halve their number. */
  if (!chain->window)
    return (XpuChainTile){1, 1, .operand_blocks = 1, .keeps_operand = TRUE,
                          .workgroups = xpu_div_up(chain->last.m, XPU_BLOCK_ROWS)};
  XpuChainTile best = {0};
  double least = INFINITY;
  for (int tm = 1; tm <= 2; tm++)
    for (int wm = 1; wm <= MIN(MAX_SUBGROUPS, limits->max_workgroup_size / XPU_LAYOUT_LANES); wm++)
      for (int width = 1; width <= wm * XPU_BLOCK_ROWS / 2; width++) {
        XpuChainTile tile = window_tile(chain, tm, wm, width);
        double cost = cost_of(chain, &tile, limits);
        if (cost < least) {
          least = cost;
          best = tile;
        }
      }
  g_assert(best.tm);
  return best;
}
