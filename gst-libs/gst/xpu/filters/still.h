/* A picture from a file, on a device. */
#pragma once

#include "frames/frame.h"

/* Start with it zeroed. The owner lets go of its memory. */
typedef struct {
  XpuFrame frame; /* with the file's orientation */
  XpuBuffer *memory;
} XpuStill;

/* Decodes the file with whatever GStreamer has for it. */
gboolean xpu_still_load(XpuStill *still, XpuDevice *device, const char *path, GError **error);
/* Makes @still the @original at a @scale below 1, with antialiasing. No graph may still hold it. */
gboolean xpu_still_shrink(XpuStill *still, const XpuStill *original, double scale, GError **error);
