/* From the results of a frame's ROIs to its findings. */
#pragma once

#include "infer/batch.h"
#include "infer/cascade.h"
#include "infer/tiling.h"

/* Adds the whole frame, and then its @tiles. */
void xpu_rois_add_frame(GArray *rois, const XpuCanvas *canvas, XpuSize tiles);

typedef struct {
  const XpuDecoding *decoding;
  const XpuCanvas *canvas;
  XpuThresholds thresholds;
  const GArray *rois;
  XpuRequest *const *requests; /* that are done: one for each piece of the ROIs that are not known */
  gboolean are_tiles;
} XpuRoiResults;

/* Turns round the requests of lines that could not be read, since those may be upside down. Returns them, to
 * be run again before xpu_rois_read(). */
GPtrArray *xpu_rois_turn_unread(const XpuDecoding *decoding, GArray *rois, XpuRequest *const *requests);
/* Also updates the tracks' answers, so frames must come in order. NULL when nothing was looked into. */
GArray *xpu_rois_read(const XpuRoiResults *results, XpuCoverage *coverage);
