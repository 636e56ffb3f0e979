#include "events/jpeg.h"

#include "base/error.h"

#include <turbojpeg.h>

enum { QUALITY = 88, MARKER_BYTES = 2, COMMENT_MARKER = 0xfe };

gboolean xpu_jpeg_check(GError **error)
{
  return TRUE;
}

/* TurboJPEG writes no comments. This one follows the start of the image and JFIF's segment, which must be
 * first.
 */
static GBytes *add_comment(const guint8 *jpeg, gsize size, const char *comment)
{
  guint length = (guint)strlen(comment) + 2, head = 2 * MARKER_BYTES + (jpeg[4] << 8 | jpeg[5]);
  g_assert(head + MARKER_BYTES + length <= XPU_JPEG_HEAD_BYTES);
  GByteArray *file = g_byte_array_append(g_byte_array_new(), jpeg, head);
  g_byte_array_append(file, (guint8[]){0xff, COMMENT_MARKER, length >> 8, length & 0xff}, 4);
  g_byte_array_append(file, (const guint8 *)comment, length - 2);
  return g_byte_array_free_to_bytes(g_byte_array_append(file, jpeg + head, size - head));
}

GBytes *xpu_jpeg_encode(const guint8 *rgba, XpuSize size, const char *comment, GError **error)
{
  tjhandle encoder = tjInitCompress();
  unsigned char *jpeg = NULL;
  unsigned long length = 0;
  GBytes *file = NULL;
  if (encoder && tjCompress2(encoder, rgba, size.width, 0, size.height, TJPF_RGBX, &jpeg, &length, TJSAMP_420,
                             QUALITY, 0) == 0)
    file = add_comment(jpeg, length, comment);
  else
    xpu_fail(error, XPU_ERROR_FILE, "a JPEG cannot be made: %s", tjGetErrorStr2(encoder));
  tjFree(jpeg);
  if (encoder)
    tjDestroy(encoder);
  return file;
}
