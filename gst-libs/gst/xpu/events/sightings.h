/* From any tracker's metadata to what a watcher takes. */
#pragma once

#include "analytics/objects.h"
#include "events/watcher.h"

/* What is visible of a frame, as it is stored. */
typedef struct {
  XpuSize size;
  XpuOrientation orientation;
} XpuPicture;

/* FALSE for an object that has no part in the picture. */
gboolean xpu_object_locate(const XpuObject *object, const XpuPicture *picture, XpuPosition *position);

/* Fills @sightings with an XpuSighting for each of the frame's tracks. The objects of the @absent detectors
 * are predictions. The @watcher only tells where to look first. */
void xpu_sightings_read(GArray *sightings, const XpuObjects *objects, XpuDetectors absent,
                        const XpuPicture *picture, const XpuWatcher *watcher);
