/* Turns a frame's analytics metadata into a scene of boxes, labels, keypoints and masks. */
#pragma once

#include "analytics/objects.h"
#include "overlay/text.h"
#include "tracking/motion.h"

typedef struct {
  gboolean draws_labels, draws_zones;
  const char *font;
  guint line_width; /* 0 follows the frame */
} XpuLook;

/* The upright box round an object, which may be turned. */
XpuBox xpu_object_bounds(const XpuObject *object);

/* A quick look, which does not ask where things lie. */
gboolean xpu_annotate_finds_anything(GstBuffer *frame, const XpuLook *look);
/* Adds to @scene. Sets *@lacks_text if there are labels to draw, and @text is NULL. */
gboolean xpu_annotate(XpuScene *scene, XpuText *text, GstBuffer *frame, const XpuLook *look,
                      gboolean *lacks_text, GError **error);
