/* For a build without libjpeg-turbo. */
#include "events/jpeg.h"

#include "base/error.h"

gboolean xpu_jpeg_check(GError **error)
{
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "gst-xpu was built without libjpeg-turbo, so it takes no snapshots. Build it with "
                  "-Dsnapshots=enabled, or leave snapshot-dir unset.");
}

GBytes *xpu_jpeg_encode(const guint8 *rgba, XpuSize size, const char *comment, GError **error)
{
  xpu_jpeg_check(error);
  return NULL;
}
