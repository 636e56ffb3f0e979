/* Copies a tensor between a row-major buffer of float32 or int32 and a model's own layout. */
#pragma once

#include "frames/assembly.h"
#include "ir/layout.h"

typedef struct {
  const XpuLayout *layout; /* of a port of a model that outlives the kernel's XpuVariants */
  XpuView own, dense;
  gboolean to_model;
} XpuRepack;

/* An XpuAssembler for an XpuRepack. */
void xpu_repack_assemble(XpuAssembly *assembly, gconstpointer data);
