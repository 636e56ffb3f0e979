/* Which of a frame's objects a second model looks into, and which keep the answer that their track got
 * before. For one thread, apart from xpu_cascade_recall(). */
#pragma once

#include "infer/crops.h"

/* A track's last results, or its best. Reference-counted. Only the thread that finishes jobs uses its
 * contents. */
typedef struct {
  GBytes *results;
  XpuPlacement placement;
  gboolean is_cut; /* as its ROI was */
} XpuAnswer;

typedef struct {
  XpuCrop crop;
  guint object;             /* its id in the analytics metadata */
  XpuAnswer *answer;        /* of its track, if that is kept */
  gboolean is_known;        /* by the time that the frames before have been finished */
  gboolean is_cut;          /* by the frame's edge, at either end of its width, so a line may lack symbols */
  gboolean may_be_inverted; /* a line whose direction its finder has guessed */
  GBytes *first_reading;    /* once its requests are turned round for a second one */
  XpuPieces pieces;         /* for the caller: a request for each, unless it is known */
} XpuRoi;

typedef struct XpuCascade XpuCascade;

/* For a model whose input has this width over height. When it @keeps_best, a track has one answer for all its
 * life. */
XpuCascade *xpu_cascade_new(const XpuCascadeOptions *options, double input_aspect, gboolean keeps_best);
void xpu_cascade_free(XpuCascade *cascade);
void xpu_cascade_forget(XpuCascade *cascade);

/* An empty array of XpuRoi, which holds their answers. */
GArray *xpu_rois_new(void);
/* Adds the ROIs, or regions of interest, of the next frame. Fails for an object that cannot be fitted. */
gboolean xpu_cascade_find(XpuCascade *cascade, GstBuffer *frame, const XpuCanvas *canvas, GArray *rois,
                          GError **error);
/* For a frame that is skipped: adds a known ROI for each object whose track has a best answer. From the
 * thread that finishes jobs. */
void xpu_cascade_recall(XpuCascade *cascade, GstBuffer *frame, GArray *rois);
