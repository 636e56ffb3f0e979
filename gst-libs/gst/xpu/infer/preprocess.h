/* From a frame to a model's input, in one kernel: colour conversion, crop, turning, scaling, letterbox and
 * normalisation. */
#pragma once

#include "frames/assembly.h"
#include "model/placement.h"

/* One frame into one place of a model's input. */
typedef struct {
  const XpuFrame *frame;
  const XpuPreprocessing *steps;
  XpuPlacement placement; /* of the frame as it is stored */
  const XpuLayout *layout;
  XpuView input;
  guint index; /* in the batch */
} XpuPreprocess;

/* Where @frame lies, as it is stored, when its upright picture has the placement @upright. */
XpuPlacement xpu_preprocess_turn(const XpuFrame *frame, XpuPlacement upright);
/* Where @frame lies when its upright picture is fitted to an @input as the @steps say. @aspect is the width
 * over the height of what is stored. */
XpuPlacement xpu_preprocess_fit(const XpuFrame *frame, double aspect, const XpuPreprocessing *steps,
                                const XpuShape *input);
/* Whether the frame is filtered, which is another kernel. */
gboolean xpu_preprocess_antialiases(const XpuFrame *frame, const XpuPlacement *placement,
                                    const XpuPreprocessing *steps);

/* An XpuAssembler for an XpuPreprocess. */
void xpu_preprocess_assemble(XpuAssembly *assembly, gconstpointer data);
