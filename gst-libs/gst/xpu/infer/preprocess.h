/* From a frame to a model's input, in one kernel: colour conversion, crop, scaling, letterbox and
 * normalisation. */
#pragma once

#include "frames/assembly.h"
#include "model/placement.h"

/* One frame into one place of a model's input. */
typedef struct {
  const XpuFrame *frame;
  const XpuPreprocessing *steps;
  XpuPlacement placement;
  const XpuLayout *layout;
  XpuView input;
  guint index; /* in the batch */
} XpuPreprocess;

/* An XpuAssembler for an XpuPreprocess. */
void xpu_preprocess_assemble(XpuAssembly *assembly, gconstpointer data);
