#include "frames/upright.h"

#include "frames/frames-glsl.h"

void xpu_assembly_orientation(XpuAssembly *assembly)
{
  xpu_assembly_print(assembly, "%s", ORIENTATION_GLSL);
}

void xpu_assembly_read_upright(XpuAssembly *assembly, const char *name, const XpuFrame *frame)
{
  xpu_assembly_key(assembly, frame->orientation);
  if (frame->orientation == XPU_UPRIGHT) {
    xpu_assembly_read_frame(assembly, name, frame);
    return;
  }
  g_autofree char *stored = g_strdup_printf("xpu_%s_stored", name);
  xpu_assembly_read_frame(assembly, stored, frame);
  xpu_assembly_orientation(assembly);
  xpu_assembly_print(assembly, "const uint xpu_%s_ORIENTATION = %uu;\n", name, frame->orientation);
  xpu_assembly_expand(assembly, UPRIGHT_GLSL, name);
}
