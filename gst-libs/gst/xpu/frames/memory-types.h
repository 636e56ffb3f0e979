/* The table of memory types, and what is asked of all of them. */
#pragma once

#include "frames/memory-type.h"

/* The type that a structure of @caps names. Any that is not known counts as system memory. */
const XpuMemoryType *xpu_memory_type_of_caps(const GstCaps *caps, guint index);
/* @named is the type of its caps, or NULL. */
const XpuMemoryType *xpu_memory_type_of(GstMemory *memory, const XpuMemoryType *named);
/* Higher for a type that is better for our own output, and below XPU_MEMORY_RANKS. */
guint xpu_memory_type_rank(const XpuMemoryType *type);
enum { XPU_MEMORY_RANKS = 16 };

gboolean xpu_video_from_caps(XpuVideo *video, const GstCaps *caps, GError **error);
/* What @device can read, or can allocate and write, the best first. With no @device: what any may. */
GstCaps *xpu_caps_for_device(XpuDevice *device, gboolean writes);
GstCaps *xpu_caps_in_system_memory(const GstCaps *caps);

/* Waits for each memory of @buffer, as XpuMemoryType's wait() says. */
gboolean xpu_memory_wait(GstBuffer *buffer, gboolean writes, XpuGivesUp *gives_up, gpointer data);
