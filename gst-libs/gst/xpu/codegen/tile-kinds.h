/* For tiles.c: the tiles in plain arithmetic, those on cooperative matrices, and those with a known matrix
 * layout. A list adds the ones that the device can run, with their costs. */
#pragma once

#include "codegen/tiles.h"

enum {
  XPU_MAX_STAGING_THREADS = 256,
  XPU_MAX_FETCHED_VECTORS = 12, /* for each invocation and step */
  /* Each vector of a depthwise layer is straight-line code for all its taps. */
  XPU_MAX_DEPTHWISE_VECTORS = 2,
  XPU_DEPTHWISE_REGISTERS = 48,
};

XpuTileShape xpu_plain_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits);
void xpu_plain_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
void xpu_dot_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
XpuTileShape xpu_matrix_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits);
void xpu_matrix_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
/* The patches that can beat a register tile, in a large GEMM. */
void xpu_large_patch_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
XpuTileShape xpu_register_tile_shape(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits);
void xpu_register_tiles_list(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);
/* Thins out the list of a large GEMM, if there is a list of its kind. */
void xpu_keep_proven_tiles(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits);

/* In cost.c: how many times a compute unit must fill up with workgroups, to run its share. */
double xpu_count_waves(const XpuTileShape *shape, double registers, const XpuLimits *limits);

/* Those that share out a matrix of A or B. A GPU with wide subgroups may repeat it in each 16. */
static inline int xpu_operand_lanes(const XpuLimits *limits)
{
  return limits->matrix_subgroup_size > 32 ? 16 : limits->matrix_subgroup_size;
}

/* A kernel with cooperative matrices may ask for narrower subgroups, but Vulkan wants its workgroup to be a
 * multiple of the usual ones. */
static inline gboolean xpu_matrix_threads_fit(int threads, const XpuLimits *limits)
{
  return threads % limits->subgroup_size == 0;
}

/* Whether the device can run a tile that stages its operands in shared memory. */
static inline gboolean xpu_staged_tile_fits(const XpuGemm *gemm, const XpuTileShape *shape,
                                            const XpuLimits *limits)
{
  return shape->threads <= MIN(XPU_MAX_STAGING_THREADS, limits->max_workgroup_size) &&
         shape->shared_bytes <= limits->shared_memory_bytes && shape->registers <= limits->registers &&
         shape->a_vectors + shape->b_vectors <= XPU_MAX_FETCHED_VECTORS &&
         (!gemm->depthwise || shape->a_vectors <= XPU_MAX_DEPTHWISE_VECTORS);
}
