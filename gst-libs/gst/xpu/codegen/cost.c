/* Predicts a tile's time, so that a model is fast with no tuning.
 *
 * A kernel is bound by throughput when it has many subgroups for each compute unit, and by the latency of one
 * subgroup's own steps when it has few. Both times are sums over what a subgroup does, and the cost is a soft
 * maximum of the two. A large GEMM has terms of its own, and may be bound by memory too. */
#include "base/numbers.h"
#include "codegen/cost-terms.h"
#include "codegen/tile-kinds.h"

/* Of one compute unit. Vulkan does not tell them, and they are alike on current desktop GPUs. */
enum {
  UNIT_REGISTERS = 65536,
  UNIT_SHARED_BYTES = 200000,
  UNIT_THREADS = 2048,
  UNIT_WORKGROUPS = 32,
  COMFORTABLE_REGISTERS = 200
};

static const double DISPATCH_US = 2.7;

static const double US_FOR_A_UNITS_BYTE = 4.03e-05, US_FOR_A_UNITS_BYTE_IN_A_PRODUCT = 2.86e-05;
static const double US_FOR_A_NORMALISED_LOAD = 0.0077;

static double workgroups_for_each_unit(const XpuTileShape *shape, const XpuLimits *limits)
{
  return (double)xpu_div_up(shape->workgroups, xpu_limits_units(limits));
}

/* Of 32 invocations, in loads of a vector each. */
static double share_of_traffic(const XpuGemm *gemm, const XpuTileShape *shape)
{
  return (double)gemm->bytes / (double)shape->workgroups / (MAX(shape->threads, 32) * XPU_VECTOR_BYTES);
}

static double count_resident_workgroups(const XpuTileShape *shape, double registers)
{
  double quarter =
      floor(UNIT_REGISTERS / 4.0 / 32 / fmin(registers, 255)); /* Each quarter of a unit has its own. */
  double resident =
      fmin(fmin(4 * 32 * quarter / shape->threads, UNIT_SHARED_BYTES / fmax((double)shape->shared_bytes, 1)),
           fmin(UNIT_WORKGROUPS, (double)UNIT_THREADS / shape->threads));
  return fmax(floor(resident), 1);
}

double xpu_count_waves(const XpuTileShape *shape, double registers, const XpuLimits *limits)
{
  return ceil(workgroups_for_each_unit(shape, limits) / count_resident_workgroups(shape, registers));
}

/* The driver allots a lane's registers, and does not say how before it has compiled. So this is a rough
 * guess, which only decides how many workgroups a unit holds at once; the fitted terms absorb its errors.
 * A block is 16 floats for each lane, and a vector of operands 4 registers, less what the driver reuses or
 * more while the next step's are loaded. The constant is for addresses and loop counters. */
static double guess_register_tile_registers(const XpuTile *tile, const XpuTileShape *shape)
{
  double operands = (tile->prefetches ? 5 : 3) * (double)(shape->a_vectors + shape->b_vectors);
  double held = tile->holds_early ? 8 * (double)shape->passes : 0;
  return 24 + 16 * (double)tile->tm * tile->tn + operands + held;
}

static XpuTileWork register_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                                 const XpuLimits *limits)
{
  double steps = (double)shape->steps, passes = (double)shape->passes, blocks = tile->tm * tile->tn;
  double workers = tile->wm * tile->wn * tile->wk;
  /* Each tap of a depthwise layer has weights too. */
  double a_loads = steps * (double)shape->a_vectors * (gemm->depthwise ? 2 : 1);
  double b_loads = steps * (double)shape->b_vectors;
  double registers = guess_register_tile_registers(tile, shape);
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * workers,
      .waves = xpu_count_waves(shape, registers, limits),
      .counts =
          {
              [REGISTER_PRODUCTS] = b_loads / 4 * tile->tm,
              [REGISTER_A_LOADS] = a_loads,
              [REGISTER_B_LOADS] = b_loads,
              [REGISTER_A_SHARE] = a_loads / tile->wn,
              [REGISTER_B_SHARE] = b_loads / tile->wm,
              [REGISTER_WINDOW_LOADS] = gemm->taps > 1 && !shape->strips ? a_loads : 0,
              [REGISTER_NARROW_LOADS] = gemm->depth < XPU_LANES ? a_loads : 0,
              [REGISTER_LATE_LOADS] = tile->prefetches ? 0 : a_loads + b_loads,
              [REGISTER_STEPS] = steps,
              [REGISTER_STORES] = passes,
              [REGISTER_LATE_STORES] = tile->holds_early ? 0 : passes,
              [REGISTER_SPLIT_SUMS] = tile->wk > 1 ? blocks : 0,
              [REGISTER_PRESSURE] = steps * fmax(registers - COMFORTABLE_REGISTERS, 0),
              [REGISTER_TRAFFIC] = share_of_traffic(gemm, shape),
              [REGISTER_START] = 1,
          },
  };
}

static XpuTileWork staged_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                               const XpuLimits *limits)
{
  gboolean is_patch = tile->kind == XPU_TILE_PATCH;
  double steps = (double)shape->steps, turns = steps * (double)shape->slices / tile->wk;
  /* The terms were fitted with fragments of 16 x 16 and subgroups of 32. */
  double width = limits->matrix_subgroup_size / 32.0, a_size = limits->fragment_m / 16.0,
         b_size = limits->fragment_n / 16.0;
  double lines = (double)(shape->bands > 1
                              ? MIN(xpu_window_lines(&gemm->node->window, tile->tm), shape->bands * tile->tm)
                              : tile->tm);
  double b_loads = turns * tile->tn * b_size, a_vectors = steps * (double)shape->a_vectors * width;
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * tile->wm * tile->wn * tile->wk,
      .waves = xpu_count_waves(shape, shape->registers, limits),
      .counts =
          {
              [STAGED_PRODUCTS] = b_loads * tile->tm * a_size,
              [STAGED_A_LOADS] = turns * lines / (double)shape->bands * a_size,
              [STAGED_B_LOADS] = is_patch ? b_loads : 0,
              [STAGED_LATE_B_LOADS] = is_patch && !tile->prefetches_weights ? b_loads : 0,
              [STAGED_B_SHARED_LOADS] = is_patch ? 0 : b_loads,
              [STAGED_VECTORS] = a_vectors + steps * (double)shape->b_vectors * width,
              [STAGED_WINDOW_VECTORS] = !is_patch && gemm->taps > 1 ? a_vectors : 0,
              [STAGED_DEPTHWISE] = gemm->depthwise ? a_vectors : 0,
              [STAGED_STEPS] = steps,
              [STAGED_LATE_STEPS] = (tile->prefetches ? 0 : steps) + (shape->is_rolled ? turns : 0),
              [STAGED_STORES] = (double)shape->passes * width,
              [STAGED_LATE_STORES] = tile->holds_early ? 0 : tile->tm,
              [STAGED_SPLIT_SUMS] = tile->wk > 1 ? tile->tm * tile->tn * a_size * b_size : 0,
              [STAGED_PRESSURE] = steps * fmax(shape->registers - COMFORTABLE_REGISTERS, 0),
              [STAGED_B_SHARE] = b_loads / tile->wm,
              [STAGED_TRAFFIC] = share_of_traffic(gemm, shape),
              [STAGED_START] = 1,
          },
  };
}

/* For one step: its vectors of 8 multiply-adds, its loads from shared memory, and the runs that it ends. */
typedef struct {
  double products, shared_loads, runs;
} PlainStep;

static PlainStep plain_step(const XpuGemm *gemm, const XpuTile *tile)
{
  double tm = tile->tm, bk = (double)tile->bk / tile->wk, width = gemm->may_sum_halves ? 1 : 2;
  switch (tile->kind) {
  case XPU_TILE_SHARED: return (PlainStep){tm * bk, bk / 4 * (tm + 8)};
  case XPU_TILE_PACKED: return (PlainStep){tm * bk, bk / 8 * (tm + 8), bk / 16 * tm};
  case XPU_TILE_DOT: return (PlainStep){tm * bk, bk / 8 * (tm + 8)};
  case XPU_TILE_WINOGRAD:
    return (PlainStep){XPU_WINOGRAD_TAPS * tm * bk, width * bk / 2 * (tm + 2 + 24), bk / 8 * 6 * tm};
  default: return (PlainStep){tm * tile->tn * bk};
  }
}

static XpuTileWork plain_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                              const XpuLimits *limits)
{
  gboolean is_direct = tile->kind == XPU_TILE_DIRECT,
           in_halves = xpu_tile_has_runs(tile) && gemm->may_sum_halves;
  PlainStep step = plain_step(gemm, tile);
  double steps = (double)shape->steps, subgroups = (double)xpu_div_up(shape->threads, 32);
  double a_loads = steps * (is_direct ? tile->tm : (double)shape->a_vectors);
  double taps_in_a_load = gemm->depth < XPU_LANES ? 2 : 1;
  gboolean has_window = gemm->taps > 1 && tile->kind != XPU_TILE_WINOGRAD;
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * subgroups,
      .waves = xpu_count_waves(shape, shape->registers, limits),
      .counts =
          {
              [PLAIN_PRODUCTS] = in_halves ? 0 : steps * step.products / 8,
              [PLAIN_HALF_PRODUCTS] = in_halves ? steps * step.products / 16 : 0,
              [PLAIN_SHARED_LOADS] = steps * step.shared_loads,
              [PLAIN_RUNS] = steps * step.runs,
              [PLAIN_A_LOADS] = a_loads,
              [PLAIN_WINDOW_LOADS] = has_window ? a_loads * taps_in_a_load : 0,
              [PLAIN_SCATTERED] = a_loads * XPU_LANES / tile->bk,
              [PLAIN_DEPTHWISE] = gemm->depthwise ? a_loads : 0,
              [PLAIN_B_LOADS] = steps * (double)shape->b_vectors,
              [PLAIN_DIRECT_LOADS] = is_direct ? steps * shape->columns : 0,
              [PLAIN_STEPS] = steps,
              [PLAIN_LATE_STEPS] = tile->prefetches ? 0 : steps,
              [PLAIN_STORES] = (double)shape->rows / tile->wm * tile->tn,
              [PLAIN_TRAFFIC] = share_of_traffic(gemm, shape),
              [PLAIN_SPLIT_SUMS] = tile->wk > 1 ? tile->tm * tile->wk : 0,
              [PLAIN_BARRIERS] = steps * subgroups / 4,
              [PLAIN_START] = 1,
          },
  };
}

/* A linear fit to the counts of NVIDIA's compiler, which it misses by about 12 in the median. The guess errs
 * low, so that a tile which may fit one more workgroup in a unit gets compiled, and tells. */
static double guess_large_tile_registers(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape)
{
  static const double HOPE = 0.87, BASE = 22;
  double blocks = tile->tm * tile->tn, a = (double)shape->a_vectors, b = (double)shape->b_vectors;
  gboolean has_window = gemm->taps > 1;
  if (!xpu_tile_is_in_registers(tile)) {
    double weights = fmin((double)shape->slices / tile->wk * tile->tn, 18);
    double held = tile->holds_early ? (double)shape->passes : 0;
    return HOPE * (BASE + 9.8 * blocks + (tile->prefetches ? 8.3 : -3.3) * a + 3.2 * weights + 4.8 * held +
                   4.7 * has_window);
  }
  double slices = (double)tile->bk / XPU_SLICE_TERMS;
  double sums = blocks * (20.4 + 9.2 * (slices > 1) + 10.1 * (tile->wk > 1));
  double operands = (2.2 * (a + b) + 1.3 * has_window * a) / slices + 2.3 * tile->prefetches * (a + b);
  return HOPE * (BASE + sums + operands);
}

/* The workgroups of a long kernel drift apart, so half of what its last wave leaves empty is made up. */
static double count_large_waves(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                                const XpuLimits *limits)
{
  enum { ALLOTTED_TOGETHER = 8 };
  double registers = tile->registers ? tile->registers : guess_large_tile_registers(gemm, tile, shape);
  double waves = workgroups_for_each_unit(shape, limits) /
                 count_resident_workgroups(shape, ceil(registers / ALLOTTED_TOGETHER) * ALLOTTED_TOGETHER);
  return (ceil(waves) + fmax(waves, 1)) / 2;
}

XpuTileWork xpu_tile_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return plain_work(gemm, tile, shape, limits);
  XpuTileWork work =
      (xpu_tile_is_in_registers(tile) ? register_work : staged_work)(gemm, tile, shape, limits);
  if (gemm->is_large) {
    work.waves = count_large_waves(gemm, tile, shape, limits);
    work.bytes = (double)gemm->bytes / xpu_limits_units(limits);
  }
  return work;
}

/* Counts instructions, by estimate. Each SIMD lane loads for itself, and a barrier switches between
 * coroutines. */
static double cost_on_cpu(const XpuTile *tile, const XpuTileShape *shape)
{
  double columns = tile->tn * XPU_LANES, step = tile->bk * (tile->tm * columns + 12 * tile->tm + columns);
  return (tile->kind == XPU_TILE_DIRECT ? 1 : 100) * (double)shape->workgroups * shape->threads *
         (double)shape->steps * step;
}

double xpu_tile_cost(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (limits->is_cpu && !xpu_tile_is_cooperative(tile))
    return cost_on_cpu(tile, shape);
  XpuTileWork work = xpu_tile_work(gemm, tile, shape, limits);
  double throughput = 0, latency = 0;
  for (int i = 0; i < XPU_N_COST_TERMS; i++) {
    XpuCostTerm term = xpu_cost_term(gemm, tile, i, limits);
    throughput += term.throughput * work.counts[i];
    latency += term.latency * work.counts[i];
  }
  double memory =
      work.bytes * (xpu_gemm_is_large_product(gemm) ? US_FOR_A_UNITS_BYTE_IN_A_PRODUCT : US_FOR_A_UNITS_BYTE);
  /* Each subgroup normalises its rows for itself, before any of its products. */
  double totals =
      gemm->normalises ? US_FOR_A_NORMALISED_LOAD * work.subgroups * work.counts[REGISTER_A_LOADS] : 0;
  return DISPATCH_US + totals + hypot(hypot(work.subgroups * throughput, work.waves * latency), memory);
}
