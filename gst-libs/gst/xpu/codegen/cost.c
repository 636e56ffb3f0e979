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

/* In microseconds, for the counts of xpu_tile_work(). tests/bench/fit_cost.py fits and prints them. */
typedef struct {
  double throughput, latency;
} Term;

static const Term STAGED_TERMS[XPU_N_COST_TERMS] = {
    {0.0028, 0.002},  /* products of fragments */
    {0.0011, 0.0197}, /* loads of A */
    {0.0103, 0.0554}, /* loads of B from memory */
    {0.0019, 0.005},  /* loads of B from shared memory */
    {0.0117, 0.0028}, /* vectors staged */
    {0.002, 0.0068},  /* of those, the ones gathered through a window */
    {0.002, 0.3138},  /* steps */
    {0.0284, 0.1639}, /* passes that store results */
    {0.0041, 0.076},  /* fragments of a split sum */
    {0.01, 0.4356},   /* starting */
};

static const Term STREAM_TERMS[XPU_N_COST_TERMS] = {
    {0.00731, 0.00127},  /* products of blocks */
    {0.0001, 0.000263},  /* loads of A */
    {0.0001, 0.0116},    /* loads of B */
    {0.0001, 0.0296},    /* its share of the workgroup's loads of A */
    {0.0001, 0.013},     /* the same for B */
    {0.00467, 0.000143}, /* loads of A through a window, but for those of strips */
    {0.00327, 0.0179},   /* loads of A that are put together from several taps */
    {0.0001, 0.0114},    /* loads that are not prefetched */
    {0.0001, 0.288},     /* steps */
    {0.0001, 0.108},     /* passes that store results */
    {0.0118, 0.0567},    /* of those, the ones that load their operands late */
    {0.0691, 0.197},     /* blocks of a split sum */
    {0.00113, 0.000663}, /* registers beyond the comfortable, in each step */
    {0.0001, 0.118},     /* its share of the tensors, in loads */
    {0.0001, 0.0943},    /* starting */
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

static XpuTileWork stream_work(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                               const XpuLimits *limits)
{
  double steps = (double)shape->steps, passes = (double)shape->passes, blocks = tile->tm * tile->tn;
  double workers = tile->wm * tile->wn * tile->wk;
  /* Each tap of a depthwise layer has weights too. */
  double a = steps * (double)shape->a_vectors * (product->depthwise ? 2 : 1),
         b = steps * (double)shape->b_vectors;
  double registers = 24 + 16 * blocks +
                     (tile->prefetches ? 5 : 3) * (double)(shape->a_vectors + shape->b_vectors) +
                     (tile->holds_early ? 8 * passes : 0);
  return (XpuTileWork){
      .subgroups = workgroups_for_each_unit(shape, limits) * workers,
      .waves = count_waves(shape, registers, limits),
      .counts = {b / 4 * tile->tm, a, b, a / tile->wn, b / tile->wm,
                 product->taps > 1 && !shape->strips ? a : 0, product->depth < XPU_LANES ? a : 0,
                 tile->prefetches ? 0 : a + b, steps, passes, tile->holds_early ? 0 : passes,
                 tile->wk > 1 ? blocks : 0, steps * fmax(registers - COMFORTABLE_REGISTERS, 0),
                 (double)product->bytes / (double)shape->workgroups / workers / (16 * XPU_QUADS_LANES), 1},
  };
}

XpuTileWork xpu_tile_work(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits)
{
  if (xpu_tile_streams(tile))
    return stream_work(product, tile, shape, limits);
  gboolean patch = tile->kind == XPU_TILE_PATCH;
  double steps = (double)shape->steps, fetched = (double)xpu_div_up(shape->staged_vectors, shape->threads);
  double slices = (double)tile->bk / limits->fragment_k * (double)(patch ? product->taps : 1) / tile->wk;
  double sums = (double)tile->tm * tile->tn * limits->fragment_m * limits->fragment_n / limits->subgroup_size;
  double registers = 50 + sums + 5 * fetched + 2 * tile->tm + (patch ? 3.5 * tile->tn * MIN(slices, 3) : 0);
  double workgroups = workgroups_for_each_unit(shape, limits), b_loads = steps * slices * tile->tn;
  return (XpuTileWork){
      .subgroups = workgroups * tile->wm * tile->wn * tile->wk,
      .waves = count_waves(shape, registers, limits),
      .counts = {b_loads * tile->tm, steps * slices * tile->tm, patch ? b_loads : 0, patch ? 0 : b_loads,
                 steps * fetched, !patch && product->taps > 1 ? steps * fetched : 0, steps,
                 (double)(tile->tm * xpu_div_up(tile->tn, tile->wk)), tile->wk > 1 ? tile->tm * tile->tn : 0,
                 1},
  };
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

double xpu_tile_cost(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return plain_cost(tile, shape, limits);
  XpuTileWork work = xpu_tile_work(product, tile, shape, limits);
  const Term *terms = xpu_tile_streams(tile) ? STREAM_TERMS : STAGED_TERMS;
  double throughput = 0, latency = 0;
  for (int i = 0; i < XPU_N_COST_TERMS; i++) {
    throughput += terms[i].throughput * work.counts[i];
    latency += terms[i].latency * work.counts[i];
  }
  return DISPATCH_US + hypot(work.subgroups * throughput, work.waves * latency);
}
