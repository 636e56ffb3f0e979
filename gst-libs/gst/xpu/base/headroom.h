/* GLib, shaderc and most drivers end the process when an allocation fails. So work that takes much memory
 * first asks here whether the process can have it, with a margin for the small allocations that follow. That
 * finds a limit on address space and strict overcommit. A cgroup's limit cannot be met with an error: the
 * kernel kills the process. Thread-safe. */
#pragma once

#include <glib.h>

/* To follow the name of what does. */
#define XPU_NEEDS_MEMORY "needs more memory than the process can have"

/* Sets aside room for work that is about to allocate @bytes. If other threads' claims leave none, it waits
 * for them. */
gboolean xpu_headroom_claim(gint64 bytes);
/* On the same thread, once a claim's allocations have been made. */
void xpu_headroom_release(gint64 bytes);
/* Both, for work that runs beside no other. */
gboolean xpu_headroom_check(gint64 bytes);
