/* Compiles the kernel of a step, and finds a GEMM a tile that fits the registers. Only the driver's compiler
 * knows how many a kernel takes: it reports them or its spills, or refuses the kernel. Thread-safe. */
#pragma once

#include "codegen/codegen.h"
#include "runtime/kernel.h"

/* What the kernel must read and write at least once. */
gint64 xpu_step_traffic_bytes(const XpuStep *step, const XpuShader *shader);
XpuKernel *xpu_step_compile(XpuDevice *device, const XpuStep *step, const XpuShader *shader, GError **error);
/* Of an @error from that: whether the driver might take another kernel. */
gboolean xpu_error_is_refusal(const GError *error);

/* Whether @tile needs no more registers than @other, as far as can be told without compiling. */
gboolean xpu_tile_is_as_light(const XpuGemm *gemm, const XpuTile *tile, const XpuTile *other,
                              const XpuLimits *limits);

typedef struct {
  XpuKernel *kernel;
  XpuShader *shader; /* NULL while the tile is the cost model's */
  XpuTile tile;      /* of that shader */
} XpuFit;

void xpu_fit_clear(XpuFit *fit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuFit, xpu_fit_clear)

/* Compiles @usual, which is a GEMM's kernel with the cost model's tile. While that spills or is refused, it
 * tries a few ever lighter tiles, and takes the one that spills least. For a large convolution it tries a few
 * that the driver's count of registers makes look faster. Either choice is noted in the disk cache. */
gboolean xpu_fit_tile(XpuDevice *device, const XpuPlan *plan, const XpuStep *step, const XpuShader *usual,
                      XpuFit *fit, GError **error);
/* The tile that was noted for the layer with this xpu_tuning_cache_key(), if any. */
gboolean xpu_fit_recall(const char *layer_key, const XpuGemm *gemm, const XpuLimits *limits, XpuTile *tile);
