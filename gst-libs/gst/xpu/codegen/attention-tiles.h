/* The ways to tile attention as one kernel. */
#pragma once

#include "base/limits.h"

/* @groups heads, each of [queries, depth] x [depth, keys] x [keys, width]. */
typedef struct {
  gint64 groups, queries, keys, depth, width;
} XpuAttention;

/* The names are those of the templates. */
typedef struct {
  int rows, keys; /* that a workgroup has, and that it takes at a time */
  int threads;
  int wm, wn, wk; /* subgroups along the queries, sharing a block of keys, and along the blocks */
  int staged;     /* blocks of keys, in attention-register.glsl */
  int tm;         /* blocks of queries for a subgroup there, and else queries for an invocation */
  int team;       /* in attention-staged.glsl, as are the rest */
  int depth_vectors, width_vectors, shared_vectors, registers;
  gboolean is_rolled, prefetches;
} XpuAttentionTile;

XpuAttentionTile xpu_attention_tile(const XpuAttention *attention, XpuFamily family, const XpuLimits *limits);
