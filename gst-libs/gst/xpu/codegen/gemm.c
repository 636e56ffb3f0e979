/* The kernels of convolutions and matrix multiplications, which are both GEMMs. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"
#include "codegen/operands.h"
#include "codegen/packing.h"
#include "codegen/totals.h"

typedef struct {
  XpuWriter *writer;
  const XpuGemm *gemm;
  const XpuTile *tile;
  XpuTileShape shape;
} Kernel;

static void define_register_tile(const Kernel *kernel)
{
  GString *text = kernel->writer->defines;
  const XpuTileShape *shape = &kernel->shape;
  const XpuNode *node = kernel->gemm->node;
  /* The taps of a shallow layer change within a slice, and are dear unless they are constants. */
  gboolean unrolls = kernel->gemm->depth < XPU_SLICE_TERMS && shape->steps <= 8 &&
                     !kernel->writer->plan->limits.matrix_layout.emulated;
  xpu_glsl_define_all(text, (XpuGlslDefine[]){{"STRIPS", shape->strips},
                                              {"TRANSPOSED", shape->is_transposed},
                                              {"BANDS", shape->bands},
                                              {"SLICES", shape->slices},
                                              {"ROW_TILES", shape->row_tiles},
                                              {"UNROLL_STEPS", unrolls},
                                              {0}});
  if (shape->strips)
    xpu_emit_strips(kernel->writer, node);
}

static void define_runs(const Kernel *kernel)
{
  static const int SUBNORMAL_BITS[] = {[XPU_SUBNORMALS_KEPT_IF_ASKED] = 16,
                                       [XPU_SUBNORMALS_KEPT_WITH_FP32] = 32,
                                       [XPU_SUBNORMALS_FLUSHED_IN_CODE] = 0};
  GString *text = kernel->writer->defines;
  const XpuGemm *gemm = kernel->gemm;
  const XpuTile *tile = kernel->tile;
  XpuSubnormals subnormals =
      gemm->may_sum_halves ? kernel->writer->plan->limits.subnormals : XPU_SUBNORMALS_KEPT;
  gboolean transforms = tile->kind == XPU_TILE_WINOGRAD;
  xpu_glsl_define_all(text,
                      (XpuGlslDefine[]){{"OWN_ROWS", kernel->shape.rows / tile->wm},
                                        {"TERMS", transforms ? XPU_WINOGRAD_TAPS * gemm->depth : gemm->k},
                                        {"STEP_TERMS", transforms ? XPU_WINOGRAD_TAPS * tile->bk : tile->bk},
                                        {"IN_HALVES", gemm->may_sum_halves},
                                        {"FLUSHES", subnormals >= XPU_SUBNORMALS_FLUSHED},
                                        {"EMULATES_FLUSHING", subnormals == XPU_SUBNORMALS_FLUSHED_IN_CODE},
                                        {0}});
  if (gemm->may_sum_halves)
    xpu_glsl_define(text, "SUBNORMAL_BITS", SUBNORMAL_BITS[subnormals]);
  if (transforms) {
    xpu_glsl_define(text, "STRIPS", kernel->shape.strips);
    xpu_emit_strips(kernel->writer, gemm->node);
  }
}

static void define_constants(const Kernel *kernel)
{
  GString *text = kernel->writer->defines;
  const XpuGemm *gemm = kernel->gemm;
  const XpuTileShape *shape = &kernel->shape;
  const XpuTile *tile = kernel->tile;
  const XpuWindow *window = &gemm->node->window;
  xpu_glsl_define_all(text, (XpuGlslDefine[]){{"M", gemm->m},
                                              {"N", gemm->n},
                                              {"K", gemm->k},
                                              {"FP16", gemm->fp16},
                                              {"TM", tile->tm},
                                              {"TN", tile->tn},
                                              {"WM", tile->wm},
                                              {"WN", tile->wn},
                                              {"WK", tile->wk},
                                              {"BM", shape->rows},
                                              {"BN", shape->columns},
                                              {"BK", tile->bk},
                                              {"STEPS", shape->steps},
                                              {"PREFETCHES", tile->prefetches},
                                              {"HOLDS_EARLY", tile->holds_early},
                                              {"COLUMN_TILES", shape->column_tiles},
                                              {"SHARED_VECTORS", shape->shared_bytes / 16},
                                              {0}});
  if (xpu_tile_is_in_registers(tile))
    define_register_tile(kernel);
  else if (xpu_tile_is_cooperative(tile))
    xpu_emit_fragments(kernel->writer, xpu_gemm_fragment_k(gemm, &kernel->writer->plan->limits));
  else if (xpu_tile_has_runs(tile))
    define_runs(kernel);
  if (tile->kind == XPU_TILE_GATHER || tile->kind == XPU_TILE_PATCH)
    xpu_glsl_define(text, "ROLLS_STEPS",
                    shape->steps * shape->slices / tile->wk * tile->tm * tile->tn >
                        kernel->writer->plan->limits.unrolled_products);
  if (gemm->in_bytes)
    xpu_glsl_define_all(text, (XpuGlslDefine[]){{"BYTES", TRUE},
                                                {"HAS_ZERO_POINT", gemm->zero_point != 0},
                                                {"HAS_SHIFTS", gemm->has_shifts},
                                                {0}});
  if (tile->kind == XPU_TILE_DOT)
    xpu_glsl_define(text, "COLUMN_TEAMS", tile->wn);
  if (shape->is_rolled)
    xpu_glsl_define(text, "ROLLED", TRUE);
  if (tile->kind == XPU_TILE_PATCH)
    xpu_glsl_define_all(text, (XpuGlslDefine[]){{"TAPS", gemm->taps},
                                                {"DEPTH", xpu_round_up(gemm->depth, XPU_LANES)},
                                                {"PREFETCHES_WEIGHTS", tile->prefetches_weights},
                                                {"TURN_TAPS", shape->bands},
                                                {"PATCH_H", shape->patch_height},
                                                {"PATCH_W", shape->patch_width},
                                                {0}});
  if (xpu_tile_fills_weights(tile, &kernel->writer->plan->limits))
    xpu_glsl_define(text, "EXCHANGED_B",
                    xpu_tile_layout(tile, &kernel->writer->plan->limits)->exchanged[XPU_FRAGMENT_B]);
  if (tile->kind == XPU_TILE_PATCH && gemm->taps > 1)
    xpu_glsl_define_all(text, (XpuGlslDefine[]){{"OUT_H", gemm->node->shape.dims[2]},
                                                {"OUT_W", gemm->node->shape.dims[3]},
                                                {"ABREAST", shape->abreast},
                                                {"PERIOD", shape->period},
                                                {"TILES_DOWN", shape->tiles_down},
                                                {"TILES_ACROSS", shape->tiles_across},
                                                {"WINDOW_W", window->size[1]},
                                                {"STRIDE_Y", window->stride[0]},
                                                {"STRIDE_X", window->stride[1]},
                                                {"DILATION_Y", window->dilation[0]},
                                                {"DILATION_X", window->dilation[1]},
                                                {0}});
}

XpuShader *xpu_emit_gemm(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile)
{
  const XpuLimits *limits = &writer->plan->limits;
  const char *multiply_add =
      xpu_tile_is_in_registers(tile) ? xpu_emit_matrix_layout(writer, xpu_tile_layout(tile, limits)) : NULL;
  const char *const templates[][8] = {
      [XPU_TILE_GATHER] = {WEIGHTS_GLSL, SUMS_GLSL, STAGE_GLSL, STAGING_GLSL, FRAGMENT_TYPES_GLSL,
                           FRAGMENTS_GLSL, GATHER_GLSL},
      [XPU_TILE_PATCH] = {SUMS_GLSL, STAGE_GLSL, FRAGMENT_TYPES_GLSL, FRAGMENTS_GLSL, FILL_GLSL, PATCH_GLSL},
      [XPU_TILE_SHARED] = {WEIGHTS_GLSL, SHARED_GLSL},
      [XPU_TILE_DIRECT] = {WEIGHTS_GLSL, DIRECT_GLSL},
      [XPU_TILE_PACKED] = {RUNS_GLSL, PACKED_GLSL},
      [XPU_TILE_WINOGRAD] = {RUNS_GLSL, WINOGRAD_GLSL},
      [XPU_TILE_DOT] = {WEIGHTS_GLSL, SUMS_GLSL, STAGE_GLSL, STAGING_GLSL, DOT_GLSL},
      [XPU_TILE_REGISTER] = {SUMS_GLSL, FILL_GLSL, MATRIX_LAYOUT_GLSL, multiply_add, TOTALS_GLSL,
                             REGISTER_GLSL},
      [XPU_TILE_ROWS] = {SUMS_GLSL, FILL_GLSL, MATRIX_LAYOUT_GLSL, multiply_add, TOTALS_GLSL, REGISTER_GLSL},
  };
  Kernel kernel = {writer, gemm, tile, xpu_tile_shape(gemm, tile, limits)};
  define_constants(&kernel);
  if (gemm->in_bytes)
    xpu_pack_byte_weights(writer, gemm, tile, &kernel.shape);
  else if (gemm->known_weights)
    xpu_pack_weights(writer, gemm, tile, &kernel.shape);
  if (gemm->normalises)
    xpu_write_normalised_loads(writer, gemm, kernel.shape.slices);
  else
    xpu_write_gemm_loads(writer, gemm, tile, &kernel.shape);
  xpu_write_gemm_store(writer, gemm, xpu_tile_is_cooperative(tile));

  XpuShader *shader =
      xpu_writer_finish(writer, templates[tile->kind], kernel.shape.threads, kernel.shape.workgroups);
  g_autofree char *tiling = xpu_tile_describe(tile);
  shader->variant = g_strconcat(
      tiling, kernel.shape.is_transposed ? " transposed" : "", gemm->depthwise ? " after depthwise" : "",
      gemm->normalises ? " after normalisation" : "", writer->step->widened ? " widened" : "", NULL);
  shader->subgroup_size =
      xpu_tile_is_cooperative(tile) && !limits->matrix_layout.emulated ? limits->matrix_subgroup_size : 0;
  shader->family = xpu_tile_family(tile);
  shader->flops =
      xpu_node_flops(writer->step->anchor) + (gemm->depthwise ? xpu_node_flops(gemm->depthwise) : 0);
  return shader;
}
