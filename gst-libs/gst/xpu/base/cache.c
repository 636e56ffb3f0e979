/* An entry is MAGIC, then the SHA-256 of the key and the content, then the content. */
#include "base/cache.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/maxima.h"
#include "base/numbers.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

static const char MAGIC[16] = "gst-xpu cache 1";
enum { DIGEST_SIZE = 32, HEADER_SIZE = sizeof MAGIC + DIGEST_SIZE, KEY_LENGTH = 2 * DIGEST_SIZE };
enum { BLOCK_BYTES = 4096, ROOM_BYTES = XPU_MAX_CACHE_ENTRY_BYTES };

char *xpu_cache_key(const char *first, ...)
{
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  va_list args;
  va_start(args, first);
  for (const char *part = first; part; part = va_arg(args, const char *))
    g_checksum_update(checksum, (const guchar *)part, (gssize)strlen(part) + 1);
  va_end(args);
  return g_strdup(g_checksum_get_string(checksum));
}

char *xpu_cache_folder(void)
{
  const char *folder = g_getenv("GST_XPU_CACHE_DIR");
  return folder && *folder ? g_strdup(folder) : g_build_filename(g_get_user_cache_dir(), "gst-xpu", NULL);
}

static void make_header(guint8 header[HEADER_SIZE], const char *key, gconstpointer data, gsize size)
{
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  gsize digest_size = DIGEST_SIZE;
  g_checksum_update(checksum, (const guchar *)key, -1);
  g_checksum_update(checksum, data, (gssize)size);
  memcpy(header, MAGIC, sizeof MAGIC);
  g_checksum_get_digest(checksum, header + sizeof MAGIC, &digest_size);
}

GBytes *xpu_cache_load(const char *key)
{
  g_autofree char *folder = xpu_cache_folder(), *path = g_build_filename(folder, key, NULL);
  g_auto(XpuFile) file;
  g_autoptr(GBytes) entry =
      xpu_file_open(&file, path, NULL) ? xpu_file_read_all(&file, XPU_MAX_CACHE_ENTRY_BYTES, NULL) : NULL;
  if (!entry || g_bytes_get_size(entry) <= HEADER_SIZE)
    return NULL;
  gsize size;
  const guint8 *data = g_bytes_get_data(entry, &size);
  guint8 header[HEADER_SIZE];
  make_header(header, key, data + HEADER_SIZE, size - HEADER_SIZE);
  if (memcmp(header, data, HEADER_SIZE) != 0)
    return NULL;
  futimens(file.fd, NULL); /* The time is that of the last use. */
  return g_bytes_new(data + HEADER_SIZE, size - HEADER_SIZE);
}

typedef struct {
  char *path;
  gint64 bytes, used;
  gboolean is_note; /* so small that it is a result of tuning or checking, and no kernel */
} Entry;

/* An entry, or what a killed writer left of one. The folder may hold the user's own files too. */
static gboolean is_ours(const char *name)
{
  const char *rest = name + strspn(name, "0123456789abcdef");
  return rest == name + KEY_LENGTH && (!*rest || (*rest == '.' && strlen(rest) == strlen(".XXXXXX")));
}

static int newest_first(gconstpointer a, gconstpointer b)
{
  gint64 x = ((const Entry *)a)->used, y = ((const Entry *)b)->used;
  return (x < y) - (x > y);
}

/* Tuning one model can compile a cacheful of kernels, and must not cost another its results. So the newest
 * notes have a share of their own. Takes those out of @entries, and returns their size. */
static gint64 set_notes_aside(GArray *entries)
{
  Entry *all = (Entry *)entries->data;
  gint64 total = 0;
  guint left = 0;
  for (guint i = 0; i < entries->len; i++) {
    if (all[i].is_note && total < XPU_MAX_CACHE_BYTES / 8) {
      total += BLOCK_BYTES;
      g_free(all[i].path);
    } else {
      all[left++] = all[i];
    }
  }
  g_array_set_size(entries, left);
  return total;
}

/* Removes what was used longest ago, until ROOM_BYTES more would fit. */
static void make_room(const char *folder)
{
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Entry));
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    struct stat status;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!is_ours(name) || lstat(path, &status) != 0)
      continue;
    Entry entry = {g_steal_pointer(&path),
                   xpu_round_up(MIN(status.st_size, XPU_MAX_CACHE_BYTES), BLOCK_BYTES), status.st_mtime,
                   status.st_size <= BLOCK_BYTES && !name[KEY_LENGTH]};
    g_array_append_val(entries, entry);
  }
  g_array_sort(entries, newest_first);
  gint64 total = ROOM_BYTES + set_notes_aside(entries);
  for (guint i = 0; i < entries->len; i++) {
    const Entry *entry = &g_array_index(entries, Entry, i);
    total += entry->bytes;
    if (total > XPU_MAX_CACHE_BYTES)
      unlink(entry->path);
    g_free(entry->path);
  }
}

/* Listing the folder for every entry would be quadratic, so each listing makes room for many. */
static void reserve(const char *folder, gint64 bytes)
{
  static GMutex lock;
  static gint64 room;
  XPU_LOCKED(&lock);
  if (room < bytes) {
    make_room(folder);
    room = ROOM_BYTES;
  }
  room -= bytes;
}

void xpu_cache_store(const char *key, gconstpointer data, gsize size)
{
  g_autofree char *folder = xpu_cache_folder(), *path = g_build_filename(folder, key, NULL);
  if (size > XPU_MAX_CACHE_ENTRY_BYTES - HEADER_SIZE)
    return;
  if (g_mkdir_with_parents(folder, 0700) != 0) {
    GST_WARNING("the cache %s cannot be written: %s", folder, g_strerror(errno));
    return;
  }
  reserve(folder, xpu_round_up((gint64)(HEADER_SIZE + size), BLOCK_BYTES));
  g_autofree guint8 *entry = g_malloc(HEADER_SIZE + size);
  make_header(entry, key, data, size);
  memcpy(entry + HEADER_SIZE, data, size);
  /* The entry appears by a rename. One that a crash tears fails its digest. */
  g_autoptr(GError) fault = NULL;
  if (!g_file_set_contents_full(path, (const char *)entry, (gssize)(HEADER_SIZE + size),
                                G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600,
                                &fault))
    GST_WARNING("the cache %s cannot be written: %s", folder, fault->message);
}
