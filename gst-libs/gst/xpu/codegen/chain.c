/* The kernel of a block whose wide middle stays on the chip. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/chain-tiles.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"
#include "codegen/operands.h"
#include "codegen/packing.h"
#include "codegen/totals.h"

enum { MAX_UNROLLED_TAPS = 9 };

/* Both GEMMs' weights and the operand are loaded as those of a register tile. */
static const XpuTile REGISTER_TILE = {XPU_TILE_REGISTER, 1, 1, 1, 1, 1, XPU_SLICE_TERMS};

static gint64 pack_weights(XpuWriter *writer, const XpuGemm *gemm)
{
  XpuTileShape shape = xpu_tile_shape(gemm, &REGISTER_TILE, &writer->plan->limits);
  return xpu_pack_weights(writer, gemm, &REGISTER_TILE, &shape);
}

/* A depthwise layer as a GEMM of one group, which is enough to find a row of its result. */
static XpuGemm rows_of_window(const XpuNode *window)
{
  gint64 channels = window->shape.dims[1];
  return (XpuGemm){window, 1, xpu_shape_count(&window->shape) / channels, channels};
}

/* Makes the operand of the layer after @stage from that stage's sums, which have the rows of @gemm. */
static void write_link(XpuWriter *writer, guint stage, const XpuGemm *gemm, const char *name)
{
  XpuRowVector vector = {writer->step->stages[stage + 1]->inputs[0],
                         xpu_index_variable(writer->code, "n8", xpu_div_up(gemm->n, XPU_LANES)),
                         .stage = &writer->stages[stage]};
  XpuScalar values[XPU_LANES];
  xpu_write_row_vector(writer, gemm, &vector, values);
  xpu_write_return_halves(writer, vector.node, values,
                          xpu_code_text(writer->code, "%s(uint g, uint m, uint n8, vec8 v)", name));
}

static void write_load_weights(XpuWriter *writer, const XpuNode *window)
{
  XpuCode *code = writer->code;
  const gint64 *size = window->window.size;
  const XpuIndex *vector = xpu_index_variable(code, "n8", xpu_div_up(window->shape.dims[1], XPU_LANES));
  XpuPosition position = {NULL, xpu_index_constant(code, 0)};
  XpuScalar values[XPU_LANES];
  position[2] =
      xpu_index_divide(code, xpu_index_variable(code, "tap", size[0] * size[1]), size[1], &position[3]);
  for (int lane = 0; lane < XPU_LANES; lane++) {
    position[0] = xpu_index_affine(code, vector, XPU_LANES, lane);
    values[lane] = xpu_write_element(writer, window->inputs[1], position, NULL);
  }
  xpu_write_return_vector(writer, values, FALSE, "load_weights(uint tap, uint n8)");
}

static void define_window(XpuWriter *writer, const XpuNode *node, const XpuChainTile *tile)
{
  const XpuWindow *window = &node->window;
  xpu_emit_strips(writer, node);
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"WINDOW", TRUE},
                                                         {"TILE_H", tile->height},
                                                         {"TILE_W", tile->width},
                                                         {"PATCH_H", tile->patch_height},
                                                         {"PATCH_W", tile->patch_width},
                                                         {"IN_H", node->inputs[0]->shape.dims[2]},
                                                         {"IN_W", node->inputs[0]->shape.dims[3]},
                                                         {"WINDOW_H", window->size[0]},
                                                         {"WINDOW_W", window->size[1]},
                                                         {"STRIDE_X", window->stride[1]},
                                                         {"PAD_Y", window->pad[0]},
                                                         {"PAD_X", window->pad[1]},
                                                         {0}});
  if (window->size[0] * window->size[1] > MAX_UNROLLED_TAPS)
    xpu_glsl_define(writer->defines, "ROLLED", TRUE);
}

static void write_operand(XpuWriter *writer, const XpuGemm *gemm)
{
  XpuTileShape shape = xpu_tile_shape(gemm, &REGISTER_TILE, &writer->plan->limits);
  /* To totals.glsl, a row is one step of one subgroup. */
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"M", gemm->m},
                                                         {"SLICES", shape.slices},
                                                         {"BK", shape.slices * XPU_SLICE_TERMS},
                                                         {"STEPS", 1},
                                                         {"WK", 1},
                                                         {0}});
  if (xpu_step_count_totals(writer->step))
    xpu_write_normalised_loads(writer, gemm, shape.slices);
  else
    xpu_write_gemm_loads(writer, gemm, &REGISTER_TILE, &shape);
}

static XpuShader *finish(XpuWriter *writer, const XpuChain *chain, const XpuChainTile *tile)
{
  const XpuStep *step = writer->step;
  const XpuLimits *limits = &writer->plan->limits;
  const char *multiply_add = xpu_emit_matrix_layout(writer, &limits->matrix_layout);
  XpuShader *shader = xpu_writer_finish(
      writer, (const char *[]){FILL_GLSL, MATRIX_LAYOUT_GLSL, multiply_add, TOTALS_GLSL, CHAIN_GLSL, NULL},
      tile->wm * XPU_LAYOUT_LANES, tile->workgroups);
  if (chain->window)
    shader->variant = g_strdup_printf("expand, depthwise%s %dx%d %dx%d", chain->projects ? ", project" : "",
                                      tile->tm, tile->wm, tile->height, tile->width);
  else
    shader->variant =
        g_strdup_printf("expand, project%s", xpu_step_count_totals(step) ? " after normalisation" : "");
  shader->subgroup_size = limits->matrix_layout.emulated ? 0 : limits->matrix_subgroup_size;
  shader->family = XPU_FAMILY_CHAIN;
  for (guint i = 0; i < step->n_stages; i++)
    shader->flops += xpu_node_flops(step->stages[i]);
  return shader;
}

XpuShader *xpu_emit_chain(XpuWriter *writer)
{
  const XpuStep *step = writer->step;
  guint first = xpu_step_count_totals(step);
  const XpuNode *second = step->stages[first + 1];
  XpuChain chain = {.window = xpu_node_is_depthwise(second) ? second : NULL,
                    .projects = !xpu_node_is_depthwise(step->anchor)};
  XpuGemm window = chain.window ? rows_of_window(chain.window) : (XpuGemm){0};
  xpu_gemm_of_layer(writer->plan, step->stages[first], &chain.expanding);
  chain.last = window;
  pack_weights(writer, &chain.expanding);
  if (chain.projects) {
    xpu_gemm_of_layer(writer->plan, step->anchor, &chain.last);
    gint64 offset = pack_weights(writer, &chain.last);
    xpu_glsl_define_all(
        writer->defines,
        (XpuGlslDefine[]){{"PROJECTS", TRUE}, {"N", chain.last.n}, {"FIRST_PROJECTING", offset}, {0}});
  }
  XpuChainTile tile = xpu_chain_tile(&chain, &writer->plan->limits);
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"MIDDLE", chain.expanding.n},
                                                         {"TM", tile.tm},
                                                         {"WM", tile.wm},
                                                         {"OPERAND_BLOCKS", tile.operand_blocks},
                                                         {"KEEPS_OPERAND", tile.keeps_operand},
                                                         {0}});
  write_operand(writer, &chain.expanding);
  write_link(writer, first, &chain.expanding, "after_expanding");
  if (chain.window) {
    define_window(writer, chain.window, &tile);
    write_load_weights(writer, chain.window);
  }
  if (chain.window && chain.projects)
    write_link(writer, first + 1, &window, "after_window");
  xpu_write_gemm_store(writer, &chain.last, TRUE);
  return finish(writer, &chain, &tile);
}
