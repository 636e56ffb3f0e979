/* For a build without libsoup. */
#include "server.h"

#include "base/error.h"

gboolean zones_serve(GBytes *frame, const char *path, guint port, GError **error)
{
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "gst-xpu was built without libsoup, so it has no HTTP");
}
