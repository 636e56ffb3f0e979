/* Something that an object did at a zone or a line. */
#pragma once

#include <gst/video/video.h>

typedef enum {
  XPU_EVENT_ENTER,
  XPU_EVENT_DWELL,
  XPU_EVENT_EXIT,
  XPU_EVENT_CROSS,
  XPU_N_EVENT_KINDS
} XpuEventKind;
typedef enum { XPU_LEFT, XPU_RIGHT, XPU_N_DIRECTIONS } XpuDirection;

/* An object as it was last detected. */
typedef struct {
  guint64 track;
  GQuark label;
  float confidence;
  GstVideoRectangle box; /* in the stored frame's pixels */
  float angle;
} XpuSubject;

typedef struct {
  XpuEventKind kind;
  GRefString *name;       /* of the zone or the line */
  XpuDirection direction; /* of a crossing */
  guint64 count;          /* of the objects now in the zone, or of the crossings in that direction so far */
  GstClockTime duration;  /* since the object entered, for a dwell and an exit */
  XpuSubject subject;
  char *snapshot; /* the path of its picture, or NULL */
} XpuEvent;

/* An empty array of XpuEvent, which owns their strings. */
GArray *xpu_events_new(void);
/* The fields that a line of JSON and a message have in common, but for the snapshot. Each is a string or a
 * guint64. */
GstStructure *xpu_event_describe(const XpuEvent *event);
