/* Takes objects off a frame, which GStreamer's analytics metadata has no way to do. */
#pragma once

#include "analytics/objects.h"

/* As xpu_metadata_make_writable(), and it also copies a frame whose analytics meta is locked to it. */
GstBuffer *xpu_objects_make_removable(GstBuffer *frame);
/* Removes those of the @objects whose byte in @is_removed is set, with their parts and the objects within
 * them, for which it sets the byte too. Their tracks stay, as lost ones do. Afterwards the entries of
 * @objects are stale. */
void xpu_objects_remove(GstBuffer *frame, const XpuObjects *objects, guint8 *is_removed);
