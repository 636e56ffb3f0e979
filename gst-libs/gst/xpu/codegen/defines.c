#include "codegen/defines.h"

#include "base/glsl.h"
#include "codegen/codegen-glsl.h"

const char *xpu_emit_matrix_layout(XpuWriter *writer, const XpuMatrixLayout *layout)
{
  xpu_glsl_define(writer->defines, "EMULATED", layout->emulated);
  xpu_glsl_define(writer->defines, "EXCHANGED_A", layout->exchanged[XPU_FRAGMENT_A]);
  xpu_glsl_define(writer->defines, "EXCHANGED_B", layout->exchanged[XPU_FRAGMENT_B]);
  xpu_glsl_define(writer->defines, "EXCHANGED_ACCUMULATOR", layout->exchanged[XPU_FRAGMENT_ACCUMULATOR]);
  if (!layout->emulated) /* common.glsl takes this as the sign to ask for cooperative matrices. */
    xpu_glsl_define(writer->defines, "SUBGROUP", XPU_LAYOUT_LANES);
  return layout->emulated ? MATRIX_EMULATED_GLSL : MATRIX_NATIVE_GLSL;
}

void xpu_emit_fragments(XpuWriter *writer, int fragment_k)
{
  const XpuLimits *limits = &writer->plan->limits;
  xpu_glsl_define_all(writer->defines,
                      (XpuGlslDefine[]){{"FM", limits->fragment_m},
                                        {"FN", limits->fragment_n},
                                        {"FK", fragment_k},
                                        {"SPLITS_MATRICES", limits->matrices == XPU_MATRICES_INTEL},
                                        {"SUBGROUP", limits->matrix_subgroup_size},
                                        {0}});
}

void xpu_emit_strips(XpuWriter *writer, const XpuNode *node)
{
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"OUT_H", node->shape.dims[2]},
                                                         {"OUT_W", node->shape.dims[3]},
                                                         {"STRIDE_Y", node->window.stride[0]},
                                                         {"DILATION_Y", node->window.dilation[0]},
                                                         {0}});
}
