/* Predicts a tile's time, so that a model is fast with no tuning.
 *
 * A kernel is bound by throughput when it has many subgroups for each compute unit, and by the latency of one
 * subgroup's own steps when it has few. Both times are sums over what a subgroup does, and the cost is a soft
 * maximum of the two. A large GEMM has terms of its own, and may be bound by memory too. */
#include "base/numbers.h"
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

/* In microseconds, for the counts of xpu_tile_work(). tests/bench/fit_cost.py fits them, and prints them in
 * the order of the enums. */
typedef struct {
  double throughput, latency;
} Term;

/* What 32 invocations do in a tile in plain arithmetic. */
enum {
  PLAIN_PRODUCTS,      /* 64 multiply-adds in fp32 */
  PLAIN_HALF_PRODUCTS, /* 64 pairs of them in fp16 */
  PLAIN_SHARED_LOADS,  /* loads from shared memory */
  PLAIN_RUNS,          /* runs that are added to the accumulators */
  PLAIN_A_LOADS,       /* loads of A that are staged */
  PLAIN_WINDOW_LOADS,  /* of those, the ones gathered through a window */
  PLAIN_SCATTERED,     /* of those, the cache lines that they only begin */
  PLAIN_DEPTHWISE,     /* of those, the ones that compute a depthwise layer */
  PLAIN_B_LOADS,       /* loads of B that are staged */
  PLAIN_DIRECT_LOADS,  /* loads that are not staged */
  PLAIN_STEPS,         /* steps */
  PLAIN_LATE_STEPS,    /* of those, the ones that wait for their loads */
  PLAIN_STORES,        /* vectors stored */
  PLAIN_TRAFFIC,       /* their share of the tensors, in loads */
  PLAIN_SPLIT_SUMS,    /* parts of a split sum that are added up */
  PLAIN_BARRIERS,      /* steps, times the size of the workgroup that must meet in each */
  PLAIN_START,         /* starting */
};

static const Term PLAIN_TERMS[XPU_N_COST_TERMS] = {
    [PLAIN_PRODUCTS] = {0.00861, 0.0539},     [PLAIN_HALF_PRODUCTS] = {0.00547, 0.0202},
    [PLAIN_SHARED_LOADS] = {0.00121, 0.0022}, [PLAIN_RUNS] = {0.00547, 0.0202},
    [PLAIN_A_LOADS] = {0.00181, 0.0129},      [PLAIN_WINDOW_LOADS] = {0.00131, 0.105},
    [PLAIN_SCATTERED] = {0.00598, 0.0315},    [PLAIN_DEPTHWISE] = {0.05, 0.7},
    [PLAIN_B_LOADS] = {0.00209, 0.0441},      [PLAIN_DIRECT_LOADS] = {0.00202, 0.0204},
    [PLAIN_STEPS] = {0.00141, 0.024},         [PLAIN_LATE_STEPS] = {0.0062, 0.27},
    [PLAIN_STORES] = {0.002, 0.0278},         [PLAIN_TRAFFIC] = {0.00166, 0.403},
    [PLAIN_SPLIT_SUMS] = {0.002, 0.02},       [PLAIN_BARRIERS] = {0.00236, 0.322},
    [PLAIN_START] = {0.00193, 0.0202},
};

/* What one subgroup does in a tile of gather.glsl or patch.glsl. */
enum {
  STAGED_PRODUCTS,       /* products of fragments */
  STAGED_A_LOADS,        /* loads of A */
  STAGED_B_LOADS,        /* loads of B from memory */
  STAGED_LATE_B_LOADS,   /* of those, the ones that are not prefetched */
  STAGED_B_SHARED_LOADS, /* loads of B from shared memory */
  STAGED_VECTORS,        /* vectors staged */
  STAGED_WINDOW_VECTORS, /* of those, the ones gathered through a window */
  STAGED_DEPTHWISE,      /* of those, the ones that compute a depthwise layer */
  STAGED_STEPS,          /* steps */
  STAGED_LATE_STEPS,     /* loads, and rolled turns, that a step has to wait for */
  STAGED_STORES,         /* passes that store results */
  STAGED_LATE_STORES,    /* rows of fragments that load the epilogue's operands late */
  STAGED_SPLIT_SUMS,     /* fragments of a split sum */
  STAGED_PRESSURE,       /* registers beyond the comfortable, in each step */
  STAGED_B_SHARE,        /* its share of the workgroup's loads of B from memory */
  STAGED_TRAFFIC,        /* its share of the tensors, in loads */
  STAGED_START,          /* starting */
};

static const Term STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000331, 0.0026},
    [STAGED_A_LOADS] = {0.000914, 0.00685},
    [STAGED_B_LOADS] = {0.0105, 0.0904},
    [STAGED_LATE_B_LOADS] = {0.00141, 0.0129},
    [STAGED_B_SHARED_LOADS] = {0.000671, 0.00552},
    [STAGED_VECTORS] = {0.0101, 0.0244},
    [STAGED_WINDOW_VECTORS] = {0.00177, 0.111},
    [STAGED_DEPTHWISE] = {0.05, 1},
    [STAGED_STEPS] = {0.00274, 0.455},
    [STAGED_LATE_STEPS] = {0.00286, 0.0424},
    [STAGED_STORES] = {0.017, 0.179},
    [STAGED_LATE_STORES] = {0.00321, 0.0211},
    [STAGED_SPLIT_SUMS] = {0.00373, 0.19},
    [STAGED_PRESSURE] = {0.00102, 0.00931},
    [STAGED_B_SHARE] = {0.00101, 0.00819},
    [STAGED_TRAFFIC] = {0.00227, 0.0284},
    [STAGED_START] = {0.00222, 0.0212},
};

static const Term BYTE_STAGED_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000503, 0.00336},     [STAGED_A_LOADS] = {0.00091, 0.00777},
    [STAGED_B_LOADS] = {0.0012, 0.0893},         [STAGED_LATE_B_LOADS] = {0.00144, 0.0595},
    [STAGED_B_SHARED_LOADS] = {0.00242, 0.0166}, [STAGED_VECTORS] = {0.0015, 0.0956},
    [STAGED_WINDOW_VECTORS] = {0.0166, 0.0222},  [STAGED_DEPTHWISE] = {0.002, 0.02},
    [STAGED_STEPS] = {0.00154, 0.0172},          [STAGED_LATE_STEPS] = {0.00205, 0.0218},
    [STAGED_STORES] = {0.00199, 0.768},          [STAGED_LATE_STORES] = {0.00196, 0.251},
    [STAGED_SPLIT_SUMS] = {0.00214, 0.0278},     [STAGED_PRESSURE] = {0.00148, 0.0133},
    [STAGED_B_SHARE] = {0.000938, 0.00851},      [STAGED_TRAFFIC] = {0.00181, 0.0229},
    [STAGED_START] = {0.00209, 0.0279},
};

/* No such GPU has been timed, so these are the instructions that each thing takes in the assembly of Mesa's
 * compilers. AMD's products and its loads from memory count for more, since they hold their units for many
 * cycles. */
static const double STAGED_INSTRUCTIONS[][XPU_N_COST_TERMS] = {
    [XPU_MATRICES_AMD] = {[STAGED_PRODUCTS] = 4,
                          [STAGED_A_LOADS] = 6,
                          [STAGED_B_LOADS] = 8,
                          [STAGED_B_SHARED_LOADS] = 6,
                          [STAGED_VECTORS] = 10,
                          [STAGED_WINDOW_VECTORS] = 15,
                          [STAGED_DEPTHWISE] = 150,
                          [STAGED_STEPS] = 25,
                          [STAGED_LATE_STEPS] = 15,
                          [STAGED_STORES] = 25,
                          [STAGED_SPLIT_SUMS] = 20,
                          [STAGED_START] = 100},
    [XPU_MATRICES_INTEL] = {[STAGED_PRODUCTS] = 2,
                            [STAGED_A_LOADS] = 24,
                            [STAGED_B_LOADS] = 8,
                            [STAGED_B_SHARED_LOADS] = 24,
                            [STAGED_VECTORS] = 40,
                            [STAGED_WINDOW_VECTORS] = 60,
                            [STAGED_DEPTHWISE] = 600,
                            [STAGED_STEPS] = 30,
                            [STAGED_LATE_STEPS] = 50,
                            [STAGED_STORES] = 100,
                            [STAGED_SPLIT_SUMS] = 60,
                            [STAGED_START] = 150},
};
/* A unit runs two instructions in a cycle of 2 GHz, and one subgroup waits three cycles for each. */
static const Term INSTRUCTION = {0.00025, 0.0015};
static const double STEP_LATENCY_US = 0.3;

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

static const Term BYTE_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.00214, 0.0296},     [REGISTER_A_LOADS] = {0.00204, 0.264},
    [REGISTER_B_LOADS] = {0.00299, 0.0781},      [REGISTER_A_SHARE] = {0.00196, 0.0199},
    [REGISTER_B_SHARE] = {0.00167, 0.0196},      [REGISTER_WINDOW_LOADS] = {0.00374, 0.0314},
    [REGISTER_NARROW_LOADS] = {0.00374, 0.0314}, [REGISTER_LATE_LOADS] = {0.00262, 0.0276},
    [REGISTER_STEPS] = {0.00236, 0.0221},        [REGISTER_STORES] = {0.00266, 0.0369},
    [REGISTER_LATE_STORES] = {0.00217, 0.0254},  [REGISTER_SPLIT_SUMS] = {0.002, 0.02},
    [REGISTER_PRESSURE] = {0.00194, 0.0182},     [REGISTER_TRAFFIC] = {0.00227, 0.0357},
    [REGISTER_START] = {0.00235, 0.0215},
};

static const Term LARGE_REGISTER_TERMS[XPU_N_COST_TERMS] = {
    [REGISTER_PRODUCTS] = {0.000566, 0.0105},    [REGISTER_A_LOADS] = {0.00259, 0.0354},
    [REGISTER_B_LOADS] = {0.00277, 0.00986},     [REGISTER_A_SHARE] = {0.000564, 0.00975},
    [REGISTER_B_SHARE] = {0.000709, 0.00487},    [REGISTER_WINDOW_LOADS] = {0.000616, 0.00975},
    [REGISTER_NARROW_LOADS] = {0.00217, 0.0563}, [REGISTER_LATE_LOADS] = {0.0004, 0.00452},
    [REGISTER_STEPS] = {0.00225, 0.252},         [REGISTER_STORES] = {0.00153, 0.0402},
    [REGISTER_LATE_STORES] = {0.000964, 0.0139}, [REGISTER_SPLIT_SUMS] = {0.00206, 0.0235},
    [REGISTER_PRESSURE] = {0.000624, 0.0046},    [REGISTER_TRAFFIC] = {0.0013, 0.0906},
    [REGISTER_START] = {0.0021, 0.0233},
};

static const Term LARGE_PATCH_TERMS[XPU_N_COST_TERMS] = {
    [STAGED_PRODUCTS] = {0.000596, 0.0117},  [STAGED_A_LOADS] = {0.000814, 0.012},
    [STAGED_B_LOADS] = {0.00115, 0.0118},    [STAGED_LATE_B_LOADS] = {0.00115, 0.0118},
    [STAGED_VECTORS] = {0.00304, 0.0963},    [STAGED_STEPS] = {0.00243, 0.025},
    [STAGED_LATE_STEPS] = {0.00189, 0.0175}, [STAGED_STORES] = {0.00252, 0.0199},
    [STAGED_LATE_STORES] = {0.00275, 0.03},  [STAGED_SPLIT_SUMS] = {0.00191, 0.0319},
    [STAGED_PRESSURE] = {0.00157, 0.0119},   [STAGED_B_SHARE] = {0.000501, 0.00402},
    [STAGED_TRAFFIC] = {0.00161, 0.0949},    [STAGED_START] = {0.00209, 0.021},
};

static const double US_FOR_A_UNITS_BYTE = 4.03e-05;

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
  if (tile->kind == XPU_TILE_PATCH) {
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

static Term term_of(const XpuGemm *gemm, const XpuTile *tile, int index, const XpuLimits *limits)
{
  if (!xpu_tile_is_cooperative(tile))
    return PLAIN_TERMS[index];
  if (gemm->is_large)
    return (xpu_tile_is_in_registers(tile) ? LARGE_REGISTER_TERMS : LARGE_PATCH_TERMS)[index];
  if (xpu_tile_is_in_registers(tile))
    return (tile->in_bytes ? BYTE_REGISTER_TERMS : REGISTER_TERMS)[index];
  if (limits->matrices == XPU_MATRICES_NVIDIA)
    return (tile->in_bytes ? BYTE_STAGED_TERMS : STAGED_TERMS)[index];
  double instructions = STAGED_INSTRUCTIONS[limits->matrices][index];
  return (Term){INSTRUCTION.throughput * instructions,
                INSTRUCTION.latency * instructions + (index == STAGED_STEPS ? STEP_LATENCY_US : 0)};
}

double xpu_tile_cost(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                     const XpuLimits *limits)
{
  if (limits->is_cpu && !xpu_tile_is_cooperative(tile))
    return cost_on_cpu(tile, shape);
  XpuTileWork work = xpu_tile_work(gemm, tile, shape, limits);
  double throughput = 0, latency = 0;
  for (int i = 0; i < XPU_N_COST_TERMS; i++) {
    Term term = term_of(gemm, tile, i, limits);
    throughput += term.throughput * work.counts[i];
    latency += term.latency * work.counts[i];
  }
  return DISPATCH_US +
         hypot(hypot(work.subgroups * throughput, work.waves * latency), US_FOR_A_UNITS_BYTE * work.bytes);
}
