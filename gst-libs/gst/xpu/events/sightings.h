/* From any tracker's metadata to what a watcher takes. */
#pragma once

#include "analytics/objects.h"
#include "events/removal.h"
#include "events/watcher.h"

/* What is visible of a frame, as it is stored. */
typedef struct {
  XpuSize size;
  XpuOrientation orientation;
} XpuPicture;

/* The objects that are in the @watcher's ignored areas. */
XpuRemoval xpu_sightings_find_ignored(const XpuObjects *objects, const XpuPicture *picture,
                                      const XpuWatcher *watcher);

/* Fills @sightings with an XpuSighting for each of the frame's tracks. The objects of the @absent detectors
 * are predictions. */
void xpu_sightings_read(GArray *sightings, const XpuObjects *objects, XpuDetectors absent,
                        const XpuPicture *picture, const XpuWatcher *watcher, const XpuRemoval *ignored);
