/* The geometry of what a model is shown: which part of a frame, which way round, and in how many pieces. */
#pragma once

#include "decoders/decoding.h"
#include "infer/preprocess.h"

/* What the crops of one frame share. */
typedef struct {
  int width, height; /* of what is visible, as it is stored */
  double pixel_aspect;
  XpuOrientation orientation;
} XpuCanvas;

/* A picture that is cut from a frame, and is seen upright. It may reach beyond the frame. */
typedef struct {
  GstVideoRectangle box; /* within the frame: all that is read for it */
  XpuAffine from_box;    /* from the unit square of that box to its own */
  double aspect;         /* its width over its height */
  gboolean is_turned;    /* so the box has more than the picture, and beyond the frame the edge is repeated */
  gboolean is_face;      /* which fills the input, whatever the resize-mode is */
} XpuCrop;

/* Of a @box within the frame. */
XpuCrop xpu_crop_upright(const XpuCanvas *canvas, const GstVideoRectangle *box);
/* These two return FALSE when nothing of the frame is in it. The first is for XPU_ROI_BOX and XPU_ROI_SQUARE.
 */
gboolean xpu_crop_object(const XpuCanvas *canvas, const GstVideoRectangle *box, float angle,
                         const XpuCascadeOptions *options, XpuCrop *crop);

enum { XPU_FACE_POINTS = 5 };

/* The @points are the eyes, the nose and the mouth's corners, with the picture's left first. */
gboolean xpu_crop_face(const XpuCanvas *canvas, const XpuKeypoint *points, double margin, double input_aspect,
                       XpuCrop *crop);

/* A line of text that is too long for the input is read in pieces, which overlap. Anything else is one piece.
 */
typedef struct {
  guint count;
  guint stride;       /* from one to the next, in the model's steps along the line */
  XpuPlacement first; /* of the whole crop, for the first piece */
  double shift;       /* that stride, in the input's pixels */
} XpuPieces;

XpuPieces xpu_crop_cut(const XpuCrop *crop, const XpuDecoding *decoding);
/* Gives the placement of the crop's box, for the piece at @index. */
XpuPlacement xpu_crop_place(const XpuCrop *crop, const XpuPieces *pieces, guint index,
                            const XpuInferenceSetup *setup, XpuEdges *edges);
