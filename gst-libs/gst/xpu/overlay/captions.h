/* Lays out text on plates, inside the frame and, where there is room, clear of each other. The layout is
 * that of the upright picture, so a viewer reads it as usual however the frame is stored. */
#pragma once

#include "overlay/text.h"

typedef struct {
  GQuark label;     /* or 0 */
  float confidence; /* shown if it is from 0 to 1 */
  gboolean is_tracked;
  guint64 track;
  XpuColour colour;   /* of the plate; 0 is a neutral one */
  gboolean has_count; /* which is shown in place of a track */
  guint64 count;
  const char *text; /* in place of the label, or NULL */
} XpuCaption;

enum { XPU_MAX_CAPTIONS = 5, XPU_MAX_AVOIDED = 256 };

/* For one frame. Set the first four, and zero the rest. */
typedef struct {
  XpuScene *scene;
  XpuText *text;
  const char *font;
  int pixels; /* the size of a font that gives none */

  gboolean lacks_text; /* there was something to write, and no XpuText */
  guint n_placed;
  XpuRect placed[XPU_MAX_AVOIDED]; /* in the upright picture */
} XpuCaptions;

/* Stacks up to XPU_MAX_CAPTIONS @lines at the corner of @box, which is in the stored frame's pixels, or with
 * none of the frame. */
void xpu_captions_add(XpuCaptions *captions, const XpuCaption *lines, guint count, const XpuRect *box);
