#include "base/file.h"

#include "base/error.h"
#include "base/maxima.h"
#include "base/signature.h"

#include <errno.h>
#include <fcntl.h>
#include <gst/tag/tag.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

gboolean xpu_file_open(XpuFile *file, const char *path, GError **error)
{
  struct stat status;
  /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
  *file = (XpuFile){open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (file->fd < 0 || fstat(file->fd, &status) != 0)
    return xpu_fail(error, XPU_ERROR_FILE, "cannot be opened: %s", g_strerror(errno));
  if (!S_ISREG(status.st_mode))
    return xpu_fail(error, XPU_ERROR_FILE, "is %s",
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  file->size = status.st_size;
  g_snprintf(file->identity, sizeof file->identity, "%jx %jx %jx %jx.%lx", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino, (uintmax_t)status.st_size, (uintmax_t)status.st_mtim.tv_sec,
             (unsigned long)status.st_mtim.tv_nsec);
  return TRUE;
}

void xpu_file_close(XpuFile *file)
{
  if (file->fd >= 0)
    close(file->fd);
  file->fd = -1;
}

/* Not mapped: a file that is cut short meanwhile, as by a copy over it, would end the process with SIGBUS. */
GBytes *xpu_file_read_part(const XpuFile *file, gint64 offset, gint64 size, GError **error)
{
  g_autofree char *data = g_try_malloc(MAX(size, 1));
  const char *fault = data ? NULL : g_strerror(ENOMEM);
  for (gint64 done = 0; done < size && !fault;) {
    gssize count = pread(file->fd, data + done, size - done, offset + done);
    if (count > 0)
      done += count;
    else if (count == 0 || errno != EINTR)
      fault = count ? g_strerror(errno) : "it became shorter meanwhile";
  }
  if (!fault)
    return g_bytes_new_take(g_steal_pointer(&data), size);
  xpu_fail(error, XPU_ERROR_FILE, "cannot be read: %s", fault);
  return NULL;
}

GBytes *xpu_file_read_start(const XpuFile *file, GError **error)
{
  return xpu_file_read_part(file, 0, MIN(file->size, XPU_SIGNATURE_BYTES), error);
}

GBytes *xpu_file_read_all(const XpuFile *file, gint64 most_bytes, GError **error)
{
  if (file->size <= most_bytes)
    return xpu_file_read_part(file, 0, file->size, error);
  xpu_fail(error, XPU_ERROR_UNSUPPORTED, "is larger than the limit of %" G_GINT64_FORMAT " MiB",
           most_bytes / XPU_MIB);
  return NULL;
}

GBytes *xpu_file_read(const char *path, GError **error)
{
  g_auto(XpuFile) file;
  return xpu_file_open(&file, path, error) ? xpu_file_read_all(&file, XPU_MAX_FILE_BYTES, error) : NULL;
}

static char *decode(GBytes *bytes, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data(bytes, &size);
  /* The library would end the text at a zero, unless there is a byte-order mark, each of which has 0xff. */
  gboolean would_be_cut = size && memchr(data, 0, size) && !memchr(data, 0xff, MIN(size, 4));
  /* It drops zeros at the end, which may be half of a character, and has no result for an empty text. */
  g_autoptr(GString) ended = g_string_append_c(g_string_new_len(data, (gssize)size), '\n');
  char *text = would_be_cut ? NULL : gst_tag_freeform_string_to_utf8(ended->str, (int)ended->len, NULL);
  if (!text && strspn(ended->str, " \t\r\n") == ended->len)
    return g_strdup("");
  if (!text)
    xpu_fail(error, XPU_ERROR_INVALID,
             "is not text, or is UTF-16 with no byte-order mark. Save it as UTF-8.");
  return text;
}

char *xpu_file_read_text(const char *path, GError **error)
{
  g_auto(XpuFile) file;
  g_autoptr(GBytes) bytes =
      xpu_file_open(&file, path, error) ? xpu_file_read_all(&file, XPU_MAX_TEXT_BYTES, error) : NULL;
  g_autofree char *decoded =
      bytes && xpu_signature_check_download(bytes, error) ? decode(bytes, error) : NULL;
  if (!decoded)
    return NULL;
  GString *text = g_string_new(NULL);
  const char *start = decoded + (g_str_has_prefix(decoded, "\ufeff") ? strlen("\ufeff") : 0);
  for (const char *c = start; *c; c++)
    if (c[0] != '\r' || c[1] != '\n')
      g_string_append_c(text, *c == '\r' ? '\n' : *c);
  return g_string_free(text, FALSE);
}

char *xpu_file_in(const char *folder, const char *name)
{
  return g_path_is_absolute(name) || g_str_equal(folder, ".") ? g_strdup(name)
                                                              : g_build_filename(folder, name, NULL);
}

gboolean xpu_same_file(int a, int b)
{
  struct stat first, second;
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}
