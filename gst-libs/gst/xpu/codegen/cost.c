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
  UNIT_WORKGROUPS = 32
};

static const double DISPATCH_US = 2;

/* In microseconds, for the counts of xpu_tile_work(). tests/bench/fit_cost.py fits and prints them. */
static const struct {
  double throughput, latency;
} TERMS[XPU_N_COST_TERMS] = {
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

static double workgroups_for_each_unit(const XpuTileShape *shape, const XpuLimits *limits)
{
  return (double)xpu_div_up(shape->workgroups, xpu_limits_units(limits));
}

XpuTileWork xpu_tile_work(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits)
{
  gboolean patch = tile->kind == XPU_TILE_PATCH;
  double steps = (double)shape->steps, fetched = (double)xpu_div_up(shape->staged_vectors, shape->threads);
  double slices = (double)tile->bk / limits->fragment_k * (double)(patch ? product->taps : 1) / tile->wk;
  double sums = (double)tile->tm * tile->tn * limits->fragment_m * limits->fragment_n / limits->subgroup_size;
  double registers = 50 + sums + 5 * fetched + 2 * tile->tm + (patch ? 3.5 * tile->tn * MIN(slices, 3) : 0);
  double resident = fmin(fmin((double)UNIT_REGISTERS / shape->threads / fmin(registers, 255),
                              UNIT_SHARED_BYTES / (double)shape->shared_bytes),
                         fmin(UNIT_WORKGROUPS, (double)UNIT_THREADS / shape->threads));
  double workgroups = workgroups_for_each_unit(shape, limits), b_loads = steps * slices * tile->tn;
  return (XpuTileWork){
      .subgroups = workgroups * tile->wm * tile->wn * tile->wk,
      .waves = ceil(workgroups / fmax(floor(resident), 1)),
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
  if (tile->kind == XPU_TILE_PACKED) {
    sums *= 0.65;
    loads *= 0.5;
  }
  double fetching =
      tile->kind == XPU_TILE_DIRECT ? 4 * loads : 60 * (double)shape->staged_vectors / shape->threads;
  double own = steps * (sums + loads + fetching);
  return workgroups_for_each_unit(shape, limits) * shape->threads / 128 * own + 2 * own + 500 * steps;
}

static double stream_cost(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                          const XpuLimits *limits)
{
  double slices = tile->bk / 32.0, steps = (double)shape->steps, workers = shape->threads / 32.0;
  double products = slices * (double)shape->bands * tile->tm * tile->tn;
  double a = slices * 2 * (double)shape->lines * (product->depthwise ? 18 : 1), b = slices * 4 * (double)shape->bands * tile->tn;
  double registers = fmin(255, 32 + 16.0 * tile->tm * tile->tn + 3 * (a + b));
  double workgroups = workgroups_for_each_unit(shape, limits);
  double waves = ceil(workgroups / fmax(1, fmin(32, floor(fmin(2048, 65536 / registers) / shape->threads))));
  double l2 = (a / tile->wn / (product->taps > 1 ? 2 : 1) + b / tile->wm) * 14;
  double items = ceil(2.0 * tile->tm * tile->tn / tile->wk);
  double throughput = steps * fmax(fmax(14 * products, 6 * a + 4 * b), l2) + 25 * items + 20 + (tile->wk > 1) * 32.0 * tile->tm * tile->tn;
  double latency = steps * (500 + 60 * products + 12 * (a + b)) + 800 + 100 * items + (tile->wk > 1) * (100 + 10 * items * tile->wk);
  throughput *= (registers > 230 ? 1.2 : 1) * (tile->tm == 7 ? 1.3 : 1);
  return DISPATCH_US + hypot(workgroups * workers * throughput, waves * latency) / 1700;
}

double xpu_tile_cost(const XpuProduct *product, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return plain_cost(tile, shape, limits);
  if (xpu_tile_streams(tile))
    return stream_cost(product, tile, shape, limits);
  XpuTileWork work = xpu_tile_work(product, tile, shape, limits);
  double throughput = 0, latency = 0;
  for (int i = 0; i < XPU_N_COST_TERMS; i++) {
    throughput += TERMS[i].throughput * work.counts[i];
    latency += TERMS[i].latency * work.counts[i];
  }
  return DISPATCH_US + hypot(work.subgroups * throughput, work.waves * latency);
}
