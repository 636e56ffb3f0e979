#pragma once

#include <glib.h>

/* Prints the page's address, and serves it on loopback until the process is interrupted. The page shows the
 * JPEG @frame, and edits the file at @path. */
gboolean zones_serve(GBytes *frame, const char *path, guint port, GError **error);
