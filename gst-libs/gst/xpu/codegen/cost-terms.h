/* What each thing that a tile does takes. */
#pragma once

#include "codegen/tiles.h"

/* In microseconds, for the counts of xpu_tile_work(). tests/bench/fit_cost.py fits them, and prints them in
 * the order of the enums. */
typedef struct {
  double throughput, latency;
} XpuCostTerm;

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

/* @index is of the enum for the tile's kind. */
XpuCostTerm xpu_cost_term(const XpuGemm *gemm, const XpuTile *tile, int index, const XpuLimits *limits);
