/* Each xpuinfer marks every frame with what it did to it. GStreamer's elements keep such a mark even when
 * they drop the results, so those downstream can tell an empty scene from one that nobody has looked at. */
#pragma once

#include <gst/gst.h>

/* How far the results on a frame cover what is in it. */
typedef enum {
  XPU_COVERAGE_FULL,
  XPU_COVERAGE_TRUNCATED,  /* There were more objects than the limit. */
  XPU_COVERAGE_BETWEEN,    /* The frame lies between the inferences that inference-interval asks for. */
  XPU_COVERAGE_SKIPPED,    /* for want of time */
  XPU_COVERAGE_NOT_FINITE, /* The model gave numbers that mean nothing. */
  XPU_COVERAGE_LOST, /* An element on the way has dropped the results, or moved the picture without them. */
} XpuCoverage;

typedef struct {
  const char *stream; /* the element's name, which lasts as long as the mark is on its buffer */
  guint element;      /* which differs between the elements of a process */
  gboolean detects;   /* Its results are objects, or are tensors that may become objects. */
  gboolean is_nested; /* It looks only into the objects of those before it. */
  XpuCoverage coverage;
  /* These two are of the frame's own inference, or else of the last before it: */
  guint64 serial;
  gboolean has_findings;         /* or may have. FALSE vouches for an empty scene. */
  guint first_object, n_objects; /* its own among the frame's, in the order of the metadata */
} XpuMark;

/* Call it once, before the others. */
void xpu_marks_register(void);
/* @buffer is writable. */
void xpu_marks_add(GstBuffer *buffer, const XpuMark *mark);
/* Gives the marks from upstream down. *@state starts as NULL. */
gboolean xpu_marks_next(GstBuffer *buffer, gpointer *state, XpuMark *mark);
/* These two change the mark that @state was last left at. */
void xpu_marks_set_coverage(gpointer state, XpuCoverage coverage);
void xpu_marks_set_objects(gpointer state, guint first_object, guint n_objects);

/* Whether the model ran on this frame, and its results are there. */
static inline gboolean xpu_mark_is_inferred(const XpuMark *mark)
{
  return mark->coverage == XPU_COVERAGE_FULL || mark->coverage == XPU_COVERAGE_TRUNCATED;
}

/* A frame's detectors as bits: bit N for the Nth that marked it, from 1, and bit 0 for any other. */
typedef guint64 XpuDetectors;

/* Those that have not inferred this frame. Bit 0 is set along with any other, since a decoder of GStreamer's,
 * or a tracker, makes its objects from their work. */
XpuDetectors xpu_marks_absent_detectors(GstBuffer *buffer);
