/* What a device knows of a GstMemory, kept on that memory for as long as it lives. Thread-safe. */
#pragma once

#include "frames/memory-type.h"

/* Says that @memory is all of @buffer, and takes a reference to that. */
void xpu_imports_remember(GstMemory *memory, XpuBuffer *buffer);
/* What is remembered, or else what @type imports. A failure is remembered too. */
XpuBuffer *xpu_imports_find(XpuDevice *device, GstMemory *memory, const XpuMemoryType *type,
                            const XpuGpuImage *image, GError **error);
/* An XpuMemoryType's wait() for any memory that is a file descriptor. */
gboolean xpu_imports_wait_for_fd(GstMemory *memory, gboolean writes, XpuGivesUp *gives_up, gpointer data);
