/* The one writer of results. Decoders and the tracker say what they found, in the frame's pixels, and this
 * makes GStreamer's analytics metadata of it. objects.h reads that. */
#pragma once

#include "analytics/entries.h"
#include "analytics/keypoints.h"

#include <gst/video/video.h>

#define XPU_NO_ENTRY G_MAXUINT

/* A byte for each pixel, in rows of whole words, stretched over @box. */
typedef struct {
  guint8 *pixels; /* NULL for no mask */
  guint width, height;
  GstVideoRectangle box;
  /* For a mask of several regions: the byte of each of the finding's classes. NULL for an object's own mask,
   * of 0 and 1. */
  guint *regions;
} XpuMask;

typedef struct {
  guint64 id;
  GstClockTime first_seen, last_seen;
  gboolean has_ended;
} XpuTrackInfo;

/* An object with its parts, or parts that belong to the parent or to the whole frame. It owns its arrays. */
typedef struct {
  guint parent; /* the id of an object that is on the frame already, or XPU_NO_ENTRY */

  gboolean is_object;
  GQuark label;
  float confidence;
  GstVideoRectangle box;
  float angle; /* in radians, by which the box is turned clockwise about its centre */

  XpuKeypoint *keypoints;
  guint n_keypoints;
  XpuMask mask;
  GQuark *classes; /* best first, or the names of the mask's regions */
  float *scores;
  guint n_classes;
  gboolean has_track;
  XpuTrackInfo track;
  float *embedding; /* of length 1 */
  guint embedding_size;
  char *text; /* or NULL */
  float text_confidence;
  XpuDepth depth;
  GPtrArray *tensors; /* GstTensor, or NULL. The whole frame's become GStreamer's tensor metadata. */
} XpuFinding;

/* Frees what it holds, and leaves zeros. */
void xpu_finding_clear(XpuFinding *finding);

/* An empty array of XpuFinding. */
GArray *xpu_findings_new(void);
/* Appends one with nothing but its @parent. The pointer lasts until the next is added. */
XpuFinding *xpu_findings_add(GArray *findings, guint parent);
/* Uses them up. @frame is writable. It gets analytics metadata even if there are none, but not for the whole
 * frame's tensors alone. */
void xpu_findings_attach(GArray *findings, GstBuffer *frame);
