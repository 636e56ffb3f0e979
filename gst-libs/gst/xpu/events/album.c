#include "events/album.h"

#include "base/error.h"
#include "base/file.h"
#include "base/lock.h"
#include "events/jpeg.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME_PATTERN "xpu-*T*Z-*-*.jpg"
#define COMMENT_FORMAT "gst-xpu snapshot, version 1: %s"

/* Other processes and people change the folder too, so it is listed again after each such part of the limit.
 */
enum { PARTS_OF_LIMIT = 16 };

typedef struct {
  char *name;
  guint64 bytes;
} Picture;

struct XpuAlbum {
  char *path;  /* with no links in it */
  guint users; /* under the lock of the list */
  GMutex lock;
  GQueue pictures; /* the oldest first */
  guint64 bytes;
  gboolean is_listed;
  guint64 added_bytes; /* since then */
};

static GMutex list_lock;
static GList *albums;

static void picture_free(gpointer picture)
{
  g_free(((Picture *)picture)->name);
  g_free(picture);
}

XpuAlbum *xpu_album_open(const char *path, GError **error)
{
  g_autofree char *real = NULL;
  if (g_mkdir_with_parents(path, 0777) != 0 || g_access(path, W_OK | X_OK) != 0 ||
      !(real = realpath(path, NULL))) {
    const char *cause = g_strerror(errno);
    g_autofree char *name = g_filename_display_name(path);
    xpu_fail(error, XPU_ERROR_FILE, "%s: snapshots cannot be written there: %s", name, cause);
    return NULL;
  }
  XPU_LOCKED(&list_lock);
  GList *link = albums;
  while (link && !g_str_equal(((XpuAlbum *)link->data)->path, real))
    link = link->next;
  if (!link) {
    XpuAlbum *album = g_new0(XpuAlbum, 1);
    album->path = g_steal_pointer(&real);
    g_mutex_init(&album->lock);
    link = albums = g_list_prepend(albums, album);
  }
  ((XpuAlbum *)link->data)->users++;
  return link->data;
}

void xpu_album_close(XpuAlbum *album)
{
  XPU_LOCKED(&list_lock);
  if (!album || --album->users)
    return;
  albums = g_list_remove(albums, album);
  g_queue_clear_full(&album->pictures, picture_free);
  g_mutex_clear(&album->lock);
  g_free(album->path);
  g_free(album);
}

/* FALSE for a link too. */
static gboolean measure(const XpuAlbum *album, const char *name, guint64 *bytes)
{
  g_autofree char *path = g_build_filename(album->path, name, NULL);
  GStatBuf status;
  gboolean is_file = g_lstat(path, &status) == 0 && S_ISREG(status.st_mode);
  *bytes = is_file ? status.st_size : 0;
  return is_file;
}

gboolean xpu_album_has(XpuAlbum *album, const char *name)
{
  return measure(album, name, &(guint64){0});
}

static gboolean is_ours(const XpuAlbum *album, const char *name)
{
  g_autofree char *path = g_build_filename(album->path, name, NULL);
  g_autofree char *comment = g_strdup_printf(COMMENT_FORMAT, name);
  g_auto(XpuFile) file = {.fd = -1};
  g_autoptr(GBytes) head = measure(album, name, &(guint64){0}) && xpu_file_open(&file, path, NULL)
                               ? xpu_file_read_part(&file, 0, MIN(file.size, XPU_JPEG_HEAD_BYTES), NULL)
                               : NULL;
  for (gsize at = 0; head && at + strlen(comment) <= g_bytes_get_size(head); at++)
    if (memcmp((const char *)g_bytes_get_data(head, NULL) + at, comment, strlen(comment)) == 0)
      return TRUE;
  return FALSE;
}

static void note(XpuAlbum *album, const char *name, guint64 bytes)
{
  g_queue_push_tail(&album->pictures, g_memdup2(&(Picture){g_strdup(name), bytes}, sizeof(Picture)));
  album->bytes += bytes;
}

static int compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp(((const Picture *)a)->name, ((const Picture *)b)->name);
}

/* It goes by the names, since reading each of a full folder's files would take long. */
static void list(XpuAlbum *album)
{
  g_autoptr(GDir) folder = g_dir_open(album->path, 0, NULL);
  guint64 bytes;
  g_queue_clear_full(&album->pictures, picture_free);
  album->bytes = album->added_bytes = 0;
  album->is_listed = TRUE;
  for (const char *name; folder && (name = g_dir_read_name(folder));)
    if (g_pattern_match_simple(NAME_PATTERN, name) && measure(album, name, &bytes))
      note(album, name, bytes);
  g_queue_sort(&album->pictures, compare_names, NULL);
}

static gboolean make_room(XpuAlbum *album, guint64 bytes, guint64 most_bytes, GError **error)
{
  if (bytes > most_bytes)
    return xpu_fail(error, XPU_ERROR_FILE, "one of %" G_GUINT64_FORMAT " bytes is larger than snapshot-limit",
                    bytes);
  if (!album->is_listed || album->added_bytes > most_bytes / PARTS_OF_LIMIT)
    list(album);
  while (album->bytes > most_bytes - bytes) {
    const Picture *oldest = g_queue_peek_head(&album->pictures);
    g_autofree char *path = g_build_filename(album->path, oldest->name, NULL);
    if (is_ours(album, oldest->name) && g_unlink(path) != 0 && errno != ENOENT)
      return xpu_fail(error, XPU_ERROR_FILE, "the folder is full, and %s cannot be deleted: %s", oldest->name,
                      g_strerror(errno));
    album->bytes -= oldest->bytes;
    picture_free(g_queue_pop_head(&album->pictures));
  }
  return TRUE;
}

char *xpu_album_add(XpuAlbum *album, const guint8 *rgba, XpuSize size, guint64 track, guint64 most_bytes,
                    GError **error)
{
  g_autoptr(GError) fault = NULL;
  g_autoptr(GDateTime) now = g_date_time_new_now_utc();
  g_autofree char *time = g_date_time_format(now, "%Y%m%dT%H%M%S.%f");
  g_autofree char *name =
      g_strdup_printf("xpu-%sZ-%" G_GUINT64_FORMAT "-%08x.jpg", time, track, g_random_int());
  g_autofree char *comment = g_strdup_printf(COMMENT_FORMAT, name);
  g_autofree char *path = g_build_filename(album->path, name, NULL);
  g_autoptr(GBytes) jpeg = xpu_jpeg_encode(rgba, size, comment, error);
  gsize bytes = jpeg ? g_bytes_get_size(jpeg) : 0;
  XPU_LOCKED(&album->lock);
  if (!jpeg || !make_room(album, bytes, most_bytes, error))
    return NULL;
  /* It appears whole, and is not synchronised to the disk. */
  if (!g_file_set_contents_full(path, g_bytes_get_data(jpeg, NULL), (gssize)bytes,
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666,
                                &fault)) {
    xpu_fail(error, XPU_ERROR_FILE, "%s", fault->message);
    return NULL;
  }
  note(album, name, bytes);
  album->added_bytes += bytes;
  return g_steal_pointer(&name);
}
