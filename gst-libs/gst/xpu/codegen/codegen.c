#include "codegen/codegen.h"

#include "base/error.h"
#include "base/headroom.h"
#include "base/maxima.h"
#include "codegen/kernels.h"

static XpuShader *write_gemm(XpuWriter *writer, const XpuTile *tile)
{
  XpuGemm gemm;
  xpu_gemm_of(writer->plan, writer->step, &gemm);
  g_autoptr(GArray) tiles = tile ? NULL : xpu_tiles_list(&gemm, &writer->plan->limits);
  return xpu_emit_gemm(writer, &gemm, tile ? tile : &g_array_index(tiles, XpuTile, 0));
}

static XpuShader *write_kernel(XpuWriter *writer, const XpuTile *tile)
{
  static XpuShader *(*const emitters[])(XpuWriter *) = {
      [XPU_STEP_MAP] = xpu_emit_map,       [XPU_STEP_ROW] = xpu_emit_row,
      [XPU_STEP_WINDOW] = xpu_emit_window, [XPU_STEP_SEARCH] = xpu_emit_search,
      [XPU_STEP_CHAIN] = xpu_emit_chain,   [XPU_STEP_ATTENTION] = xpu_emit_attention,
  };
  return writer->step->kind == XPU_STEP_GEMM ? write_gemm(writer, tile)
                                             : emitters[writer->step->kind](writer);
}

/* More than the source of a kernel comes to. */
static const gint64 SHADER_BYTES = 128 * XPU_KIB;

XpuShader *xpu_codegen(const XpuPlan *plan, const XpuStep *step, const XpuTile *tile, GError **error)
{
  g_auto(XpuWriter) writer;
  xpu_writer_init(&writer, plan, step);
  if (!xpu_headroom_check(SHADER_BYTES))
    xpu_fail(&writer.error, XPU_ERROR_UNSUPPORTED, XPU_NEEDS_MEMORY);
  g_autoptr(XpuShader) shader = writer.error ? NULL : write_kernel(&writer, tile);
  if (!writer.error)
    return g_steal_pointer(&shader);
  g_propagate_prefixed_error(error, g_steal_pointer(&writer.error), "node \"%s\" ",
                             (step->anchor ? step->anchor : step->root)->name);
  return NULL;
}

void xpu_shader_free(XpuShader *shader)
{
  if (!shader)
    return;
  g_free(shader->source);
  g_free(shader->variant);
  g_bytes_unref(shader->constants);
  g_free(shader);
}
