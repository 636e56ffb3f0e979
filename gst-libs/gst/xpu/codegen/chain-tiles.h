/* How a chain is shared out among workgroups. The terms are those of kernels/chain.glsl. */
#pragma once

#include "codegen/tiles.h"

typedef struct {
  XpuGemm expanding;
  const XpuNode *window; /* the depthwise layer, or NULL */
  XpuGemm last;          /* that projects, or else the window as a GEMM, for its rows */
  gboolean projects;
} XpuChain;

typedef struct {
  int tm, wm;
  int height, width, patch_height, patch_width; /* with a window */
  int operand_blocks;
  gboolean keeps_operand; /* in registers; or else it is loaded for each block of the middle */
  gint64 workgroups;
} XpuChainTile;

XpuChainTile xpu_chain_tile(const XpuChain *chain, const XpuLimits *limits);
