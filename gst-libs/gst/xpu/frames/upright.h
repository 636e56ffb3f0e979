/* A frame as a player would show it. Only the positions are turned, in the kernel that reads it. */
#pragma once

#include "frames/assembly.h"

static inline XpuSize xpu_frame_upright_size(const XpuFrame *frame)
{
  return xpu_orientation_turn_size(frame->orientation, frame->visible.w, frame->visible.h);
}

/* Declares the functions of kernels/orientation.glsl. A kernel may ask more than once. */
void xpu_assembly_orientation(XpuAssembly *assembly);
/* As xpu_assembly_read_frame(), but sizes and positions are those of the upright picture. */
void xpu_assembly_read_upright(XpuAssembly *assembly, const char *name, const XpuFrame *frame);
