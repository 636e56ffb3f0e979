#include "codegen/codegen.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/headroom.h"
#include "base/maxima.h"
#include "codegen/kernels.h"

int xpu_kernel_plain_threads(const XpuLimits *limits)
{
  return MIN(128, limits->max_workgroup_size);
}

void xpu_kernel_define_quads(XpuWriter *writer)
{
  const XpuQuads *quads = &writer->plan->limits.quads;
  xpu_glsl_define_all(writer->defines,
                      (XpuGlslDefine[]){{"EMULATED", quads->emulated},
                                        {"EXCHANGED_A", quads->exchanged[XPU_FRAGMENT_A]},
                                        {"EXCHANGED_B", quads->exchanged[XPU_FRAGMENT_B]},
                                        {"EXCHANGED_SUMS", quads->exchanged[XPU_FRAGMENT_SUMS]},
                                        {quads->emulated ? NULL : "SUBGROUP", XPU_QUADS_LANES},
                                        {0}});
}

void xpu_kernel_define_strips(XpuWriter *writer, const XpuNode *node)
{
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"OUT_H", node->shape.dims[2]},
                                                         {"OUT_W", node->shape.dims[3]},
                                                         {"STRIDE_Y", node->window.stride[0]},
                                                         {"DILATION_Y", node->window.dilation[0]},
                                                         {0}});
}

static XpuShader *write_kernel(XpuWriter *writer, const XpuTile *tile)
{
  const XpuNode *anchor = writer->step->anchor;
  XpuProduct product;
  if (xpu_product_of(writer->plan, writer->step, &product)) {
    g_autoptr(GArray) tiles = tile ? NULL : xpu_tiles_list(&product, &writer->plan->limits);
    return xpu_kernel_product(writer, &product, tile ? tile : &g_array_index(tiles, XpuTile, 0));
  }
  if (!anchor)
    return xpu_kernel_map(writer);
  if (xpu_plan_value(writer->plan, anchor)->attends)
    return xpu_kernel_attention(writer);
  if (xpu_node_searches(anchor))
    return xpu_kernel_search(writer);
  return anchor->kind == XPU_NODE_CONV || anchor->kind == XPU_NODE_POOL ? xpu_kernel_window(writer)
                                                                        : xpu_kernel_row(writer);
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
