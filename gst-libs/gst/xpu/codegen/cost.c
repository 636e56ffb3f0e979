/* Predicts a tile's time, so that a model is fast with no tuning.
 *
 * A kernel is bound by throughput when it has many subgroups for each compute unit, and by the latency of one
 * subgroup's own steps when it has few. Both times are sums over what a subgroup does, and the cost is a soft
 * maximum of the two. */
#include "base/numbers.h"
#include "codegen/tiles.h"

/* Of one compute unit. Vulkan does not tell them, and they are alike on current desktop GPUs. */
enum {
  UNIT_REGISTERS = 65536,
  UNIT_SHARED_BYTES = 200000,
  UNIT_THREADS = 2048,
  UNIT_WORKGROUPS = 32,
  COMFORTABLE_REGISTERS = 200
};

static const double DISPATCH_US = 2.7;

/* In microseconds, for the counts of xpu_tile_work(). tests/bench/fit_cost.py fits them, and prints them in
 * the order of the enums. */
typedef struct {
  double throughput, latency;
} Term;

/* What one subgroup does in a tile that stages its operands in shared memory. */
enum {
  STAGED_PRODUCTS,       /* products of fragments */
  STAGED_A_LOADS,        /* loads of A */
  STAGED_B_LOADS,        /* loads of B from memory */
  STAGED_B_SHARED_LOADS, /* loads of B from shared memory */
  STAGED_VECTORS,        /* vectors staged */
  STAGED_WINDOW_VECTORS, /* of those, the ones gathered through a window */
  STAGED_STEPS,          /* steps */
  STAGED_STORES,         /* passes that store results */
  STAGED_SPLIT_SUMS,     /* fragments of a split sum */
  STAGED_START,          /* starting */
};

static const Term STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.0028, 0.002},   [STAGED_A_LOADS] = {0.0011, 0.0197},
    [STAGED_B_LOADS] = {0.0103, 0.0554},   [STAGED_B_SHARED_LOADS] = {0.0019, 0.005},
    [STAGED_VECTORS] = {0.0117, 0.0028},   [STAGED_WINDOW_VECTORS] = {0.002, 0.0068},
    [STAGED_STEPS] = {0.002, 0.3138},      [STAGED_STORES] = {0.0284, 0.1639},
    [STAGED_SPLIT_SUMS] = {0.0041, 0.076}, [STAGED_START] = {0.01, 0.4356},
};

/* What one subgroup does in a tile of register.glsl. */
enum {
  REGISTER_PRODUCTS,     /* products of blocks */
  REGISTER_A_LOADS,      /* loads of A */
  REGISTER_B_LOADS,      /* loads of B */
  REGISTER_A_SHARE,      /* its share of the workgroup's loads of A */
  REGISTER_B_SHARE,      /* the same for B */
  REGISTER_WINDOW_LOADS, /* loads of A through a window, but for those of strips */
  REGISTER_NARROW_LOADS, /* loads of A that are put together from several taps */
  REGISTER_LATE_LOADS,   /* loads that are not prefetched */
  REGISTER_STEPS,        /* steps */
  REGISTER_STORES,       /* passes that store results */
  REGISTER_LATE_STORES,  /* of those, the ones that load their operands late */
  REGISTER_SPLIT_SUMS,   /* blocks of a split sum */
  REGISTER_PRESSURE,     /* registers beyond the comfortable, in each step */
  REGISTER_TRAFFIC,      /* its share of the tensors, in loads */
  REGISTER_START,        /* starting */
};

static const Term REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.00731, 0.00127},    [REGISTER_A_LOADS] = {0.0001, 0.000263},
    [REGISTER_B_LOADS] = {0.0001, 0.0116},       [REGISTER_A_SHARE] = {0.0001, 0.0296},
    [REGISTER_B_SHARE] = {0.0001, 0.013},        [REGISTER_WINDOW_LOADS] = {0.00467, 0.000143},
    [REGISTER_NARROW_LOADS] = {0.00327, 0.0179}, [REGISTER_LATE_LOADS] = {0.0001, 0.0114},
    [REGISTER_STEPS] = {0.0001, 0.288},          [REGISTER_STORES] = {0.0001, 0.108},
    [REGISTER_LATE_STORES] = {0.0118, 0.0567},   [REGISTER_SPLIT_SUMS] = {0.0691, 0.197},
    [REGISTER_PRESSURE] = {0.00113, 0.000663},   [REGISTER_TRAFFIC] = {0.0001, 0.118},
    [REGISTER_START] = {0.0001, 0.0943},
};

static double workgroups_for_each_unit(const XpuTileShape *shape, const XpuLimits *limits)
{
  return (double)xpu_div_up(shape->workgroups, xpu_limits_units(limits));
}

static double count_waves(const XpuTileShape *shape, double registers, const XpuLimits *limits)
{
  double quarter =
      floor(UNIT_REGISTERS / 4.0 / 32 / fmin(registers, 255)); /* Each quarter of a unit has its own. */
  double resident =
      fmin(fmin(4 * 32 * quarter / shape->threads, UNIT_SHARED_BYTES / fmax((double)shape->shared_bytes, 1)),
           fmin(UNIT_WORKGROUPS, (double)UNIT_THREADS / shape->threads));
  return ceil(workgroups_for_each_unit(shape, limits) / fmax(floor(resident), 1));
}

/* The driver allots a lane's registers, and does not say how before it has compiled. So these two are rough
 * guesses, which only decide how many workgroups a unit holds at once; the fitted terms absorb their errors.
 * A block is 16 floats for each lane, and a vector of operands 4 registers, less what the driver reuses or
 * more while the next step's are loaded. The constant is for addresses and loop counters. */
static double guess_register_tile_registers(const XpuTile *tile, const XpuTileShape *shape)
{
  double operands = (tile->prefetches ? 5 : 3) * (double)(shape->a_vectors + shape->b_vectors);
  double held = tile->holds_early ? 8 * (double)shape->passes : 0;
  return 24 + 16 * (double)tile->tm * tile->tn + operands + held;
}

static double guess_staged_registers(const XpuTile *tile, const XpuLimits *limits, double fetched,
                                     double slices)
{
  double accumulators =
      (double)tile->tm * tile->tn * limits->fragment_m * limits->fragment_n / limits->matrix_subgroup_size;
  double weights = tile->kind == XPU_TILE_PATCH ? 3.5 * tile->tn * MIN(slices, 3) : 0;
  return 50 + accumulators + 5 * fetched + 2 * tile->tm + weights;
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
  double bytes = (double)gemm->bytes / (double)shape->workgroups / workers;
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * workers,
      .waves = count_waves(shape, registers, limits),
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
              [REGISTER_TRAFFIC] = bytes / (16 * XPU_LAYOUT_LANES),
              [REGISTER_START] = 1,
          },
  };
}

static XpuTileWork staged_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                               const XpuLimits *limits)
{
  gboolean is_patch = tile->kind == XPU_TILE_PATCH;
  double steps = (double)shape->steps, fetched = (double)xpu_div_up(shape->staged_vectors, shape->threads);
  double slices = (double)tile->bk / limits->fragment_k * (double)(is_patch ? gemm->taps : 1) / tile->wk;
  double b_loads = steps * slices * tile->tn;
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * tile->wm * tile->wn * tile->wk,
      .waves = count_waves(shape, guess_staged_registers(tile, limits, fetched, slices), limits),
      .counts =
          {
              [STAGED_PRODUCTS] = b_loads * tile->tm,
              [STAGED_A_LOADS] = steps * slices * tile->tm,
              [STAGED_B_LOADS] = is_patch ? b_loads : 0,
              [STAGED_B_SHARED_LOADS] = is_patch ? 0 : b_loads,
              [STAGED_VECTORS] = steps * fetched,
              [STAGED_WINDOW_VECTORS] = !is_patch && gemm->taps > 1 ? steps * fetched : 0,
              [STAGED_STEPS] = steps,
              [STAGED_STORES] = (double)(tile->tm * xpu_div_up(tile->tn, tile->wk)),
              [STAGED_SPLIT_SUMS] = tile->wk > 1 ? tile->tm * tile->tn : 0,
              [STAGED_START] = 1,
          },
  };
}

XpuTileWork xpu_tile_work(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits)
{
  return (xpu_tile_is_in_registers(tile) ? register_work : staged_work)(gemm, tile, shape, limits);
}

/* Counts instructions, by estimate: these weights have not been fitted. */
static double plain_cost(const XpuTile *tile, const XpuTileShape *shape, const XpuLimits *limits)
{
  double steps = (double)shape->steps, columns = tile->tn * XPU_LANES;
  double sums = tile->tm * columns * tile->bk, loads = (tile->tm + columns) * tile->bk;
  if (limits->is_cpu) /* where each SIMD lane loads for itself, and a barrier switches between coroutines */
    return (tile->kind == XPU_TILE_DIRECT ? 1 : 100) * (double)shape->workgroups * shape->threads * steps *
           (sums + tile->bk * (12 * tile->tm + columns));
  if (tile->kind == XPU_TILE_PACKED) { /* which does two at once, and then adds its runs up */
    sums *= 0.65;
    loads *= 0.5;
  }
  double fetching =
      tile->kind == XPU_TILE_DIRECT ? 4 * loads : 60 * (double)shape->staged_vectors / shape->threads;
  double own = steps * (sums + loads + fetching);
  return workgroups_for_each_unit(shape, limits) * shape->threads / 128 * own + 2 * own + 500 * steps;
}

double xpu_tile_cost(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return plain_cost(tile, shape, limits);
  XpuTileWork work = xpu_tile_work(gemm, tile, shape, limits);
  const Term *terms = xpu_tile_is_in_registers(tile) ? REGISTER_TERMS : STAGED_TERMS;
  double throughput = 0, latency = 0;
  for (int i = 0; i < XPU_N_COST_TERMS; i++) {
    throughput += terms[i].throughput * work.counts[i];
    latency += terms[i].latency * work.counts[i];
  }
  return DISPATCH_US + hypot(work.subgroups * throughput, work.waves * latency);
}
