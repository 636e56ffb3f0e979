/* From a model's output to its best few results, on the device: decoding, thresholding and suppression. */
#pragma once

#include "runtime/workspace.h"
#include "vision/decoder.h"

typedef struct {
  float threshold, iou_threshold;
  guint32 max_results;
} XpuThresholds;

/* As in kernels/select.glsl. */
typedef struct {
  float box[4]; /* corners, in the input's pixels */
  float score;
  guint32 class_index, index, padding;
} XpuCandidate;

/* The details of each item, if the head has any, follow the last item. The list of all the candidates, on the
 * device, has the same header. */
typedef struct {
  guint32 count;
  guint32 n_confident;   /* candidates that reach the threshold, whatever their class */
  guint32 is_not_finite; /* Some output that mattered was not. */
  guint32 has_more;      /* than max_results */
  XpuCandidate items[];  /* best first */
} XpuCandidates;

/* As in kernels/mask.glsl. Each row has room for the head's mask_side. */
typedef struct {
  guint32 width, height;
  guint32 bits[];
} XpuMaskBits;

/* An item's keypoints, as three floats each, or its XpuMaskBits. */
const void *xpu_candidates_details(const XpuCandidates *found, const XpuHead *head, guint item);

/* The part of an input of this size that the frame covers, as corners. */
void xpu_placement_picture(const XpuPlacement *placement, gint64 width, gint64 height, float corners[4]);

/* How one stream reads its model. Its results are XpuCandidates. Those of a decoder that finds regions have
 * a byte for each pixel of the input in place of the items, in rows of whole words, and the host clears their
 * header. */
typedef struct XpuSelector XpuSelector;

/* @kept has a flag for each of @n_flags classes. The last also stands for all those after it. Pixels of the
 * classes that are not kept go to the first of those. @head must outlive the selector. */
XpuSelector *xpu_selector_new(const XpuModel *model, const XpuDecoder *decoder, const XpuHead *head,
                              const guint32 *kept, guint n_flags, GError **error);
void xpu_selector_free(XpuSelector *selector);

gint64 xpu_selector_list_bytes(const XpuSelector *selector);
gint64 xpu_selector_result_bytes(const XpuSelector *selector, const XpuThresholds *thresholds);
/* How much of that @results take. */
gint64 xpu_selector_used_bytes(const XpuSelector *selector, const void *results);

/* For one frame of a batch. */
typedef struct {
  const XpuSelector *selector;
  XpuThresholds thresholds;
  XpuPlacement placement;
  const XpuWorkspace *workspace;
  guint index;
  XpuView list; /* whose header must be 0 at first */
  XpuView results;
} XpuSelection;

typedef enum { XPU_STEP_DECODE, XPU_STEP_SUPPRESS, XPU_STEP_DETAIL } XpuSelectionStep;

/* The XpuAssembler of one step of an XpuSelection, or NULL when the selector does without it. */
XpuAssembler *xpu_selector_step(const XpuSelector *selector, XpuSelectionStep step);
