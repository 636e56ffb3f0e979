/* Decides which frames a model need not see, since the picture has not changed. It reads no clock and uses no
 * device. Times are in nanoseconds. */
#pragma once

#include <glib.h>

enum { XPU_THUMBNAIL_SIDE = 96 };

/* A frame, shrunk to at most that many pixels each way. */
typedef struct {
  guint count;
  guint8 pixels[XPU_THUMBNAIL_SIDE * XPU_THUMBNAIL_SIDE][4]; /* red, green, blue and nothing */
} XpuThumbnail;

/* Zero has seen nothing. */
typedef struct {
  XpuThumbnail reference; /* of a frame that the model saw */
  guint64 time;           /* of that frame */
  gboolean is_closed;     /* That was the last which it saw, and was like the reference before it. */
  double change;          /* in the last frame that was judged */
} XpuGate;

typedef enum {
  XPU_GATE_CHANGED,
  XPU_GATE_REFRESH, /* The picture is still, but the model is to see it. */
  XPU_GATE_STILL,
} XpuGateVerdict;

/* The fraction of the picture that differs by more than noise and a small change of exposure explain. */
double xpu_thumbnail_change(const XpuThumbnail *before, const XpuThumbnail *after);

/* For a moment after a change, frames go to the model with no judging. */
gboolean xpu_gate_is_open(const XpuGate *gate, guint64 time);
/* The caller runs the model unless this gives XPU_GATE_STILL. */
XpuGateVerdict xpu_gate_judge(XpuGate *gate, guint64 time, const XpuThumbnail *picture, double threshold);
void xpu_gate_reset(XpuGate *gate);
