/* Which of a frame's objects a second model looks into, and which keep the answer that their track got
 * before. For one thread. */
#pragma once

#include "decoders/decoding.h"

/* A track's last results. Reference-counted. Only the thread that finishes jobs uses its contents. */
typedef struct {
  GBytes *results;
  XpuPlacement placement;
} XpuAnswer;

typedef struct {
  GstVideoRectangle box; /* within the visible frame */
  guint object;          /* its id in the analytics metadata */
  XpuAnswer *answer;     /* of its track, if that is kept */
  gboolean is_known;     /* by the time that the frames before have been finished */
} XpuRoi;

typedef struct XpuCascade XpuCascade;

XpuCascade *xpu_cascade_new(const XpuCascadeOptions *options);
void xpu_cascade_free(XpuCascade *cascade);
void xpu_cascade_forget(XpuCascade *cascade);

/* An empty array of XpuRoi, which holds their answers. */
GArray *xpu_rois_new(void);
/* Adds the ROIs, or regions of interest, of the next frame, whose visible part has this size. */
void xpu_cascade_find(XpuCascade *cascade, GstBuffer *frame, int width, int height, GArray *rois);
