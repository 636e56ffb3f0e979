/* Takes objects off a frame, which GStreamer's analytics metadata has no way to do. */
#pragma once

#include "analytics/objects.h"

/* As xpu_metadata_make_writable(), and it also copies a frame whose analytics meta is locked to it. */
GstBuffer *xpu_objects_make_removable(GstBuffer *frame);

/* What is to go from one frame. It starts as zeros. */
typedef struct {
  const XpuObject **causes; /* by the ids of entries: the object that each goes with. NULL while none goes. */
} XpuRemoval;

static inline void xpu_removal_clear(XpuRemoval *removal)
{
  g_clear_pointer((gpointer *)&removal->causes, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuRemoval, xpu_removal_clear)

/* The @object is to go, with its parts and the objects within it. Their tracks stay, as lost ones do. */
void xpu_removal_add(XpuRemoval *removal, const XpuObject *object);

/* The @object itself if it was added, or else one that it lies within. NULL if it stays. */
static inline const XpuObject *xpu_removal_cause(const XpuRemoval *removal, const XpuObject *object)
{
  return removal->causes ? removal->causes[object->entry.id] : NULL;
}

/* Something must have been added. Afterwards the entries of @objects are stale. */
void xpu_removal_apply(const XpuRemoval *removal, GstBuffer *frame, const XpuObjects *objects);
