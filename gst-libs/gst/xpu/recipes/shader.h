/* The shader round users' kernels: the functions for their arguments, and the chain that fuses them. */
#pragma once

#include "recipes/call.h"

typedef struct {
  const XpuKernelCall *calls;
  guint count;
} XpuChain;

/* An XpuAssembler for an XpuChain. */
void xpu_shader_assemble(XpuAssembly *assembly, gconstpointer data);
