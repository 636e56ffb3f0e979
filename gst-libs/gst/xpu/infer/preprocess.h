/* From a frame to a model's input, in one kernel: colour conversion, crop, turning, scaling, letterbox and
 * normalisation. */
#pragma once

#include "frames/assembly.h"
#include "model/placement.h"

/* Where a picture that is turned meets the padding. The zero value is a sharp edge where the frame ends. */
typedef struct {
  /* Unless it is empty: the part of the input that is not padding. The frame's edge is repeated to fill it.
   */
  GstVideoRectangle shown;
  gboolean blends; /* The frame's last pixels are interpolated with the padding, as a warp does. */
} XpuEdges;

/* One frame into one place of a model's input. */
typedef struct {
  const XpuFrame *frame;
  const XpuPreprocessing *steps;
  XpuPlacement placement; /* of the frame as it is stored */
  XpuEdges edges;
  const XpuLayout *layout;
  XpuView input;
  guint index;        /* in the batch */
  guint first, count; /* the places that are bound, if those are more than its own; or 0 */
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

/* The crops of a frame take one dispatch, in which each layer of the grid has its parameters in a row of a
 * table. A hundred dispatches would cost the host, and the device's front end, as much as a small model. */
enum { XPU_PREPROCESS_ROW_WORDS = 64 }; /* so that any row can be bound */

typedef struct {
  /* They differ only in their place, their placement and what is visible, and all or none are antialiased. */
  const XpuPreprocess *jobs;
  guint count;
  XpuView table; /* on the device */
  guint32 *rows; /* on the host, which are filled in to be copied there; NULL to only compile */
} XpuPreprocessMany;

/* An XpuAssembler for an XpuPreprocessMany. */
void xpu_preprocess_assemble_many(XpuAssembly *assembly, gconstpointer data);
