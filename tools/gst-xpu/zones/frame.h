#pragma once

#include <glib.h>

/* A JPEG of the upright picture, @seconds into the video, or at the usual time if that is negative. @source
 * is a URI, or the path of a file or a camera. Errors name it, without its password. */
GBytes *zones_take_frame(const char *source, double seconds, GError **error);
