#include "ort/contexts.h"

#include "base/cache.h"
#include "base/file.h"
#include "base/log.h"
#include "base/maxima.h"

#include <glib/gstdio.h>
#include <sys/stat.h>
#include <utime.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

enum { DIGEST_SIZE = 32, KEY_LENGTH = 64, DRAFT_LIFE_S = 24 * 3600 };

/* The context follows it. */
typedef struct {
  char magic[20];
  XpuNodeCounts counts;
  guint8 digest[DIGEST_SIZE]; /* of the key, the counts and the context */
} Header;

static Header make_header(const char *key, const XpuNodeCounts *counts, const guint8 *data, gsize size)
{
  g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
  Header header = {.magic = "gst-xpu context 1", .counts = *counts};
  g_checksum_update(sum, (const guchar *)key, -1);
  g_checksum_update(sum, (const guchar *)counts, sizeof *counts);
  g_checksum_update(sum, data, (gssize)size);
  g_checksum_get_digest(sum, header.digest, &(gsize){DIGEST_SIZE});
  return header;
}

/* Not by its inode, so that a cache that was filled when a container's image was built holds in its runs. */
static void add_library(GString *text, const char *path)
{
  struct stat status;
  if (stat(path, &status) == 0)
    g_string_append_printf(text, " %jd %jd", (intmax_t)status.st_size, (intmax_t)status.st_mtime);
}

char *xpu_context_key(const XpuOrt *ort, const XpuProvider *provider, GBytes *model)
{
  g_autoptr(GString) software = g_string_new(ort->version);
  g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, model);
  g_autofree char *settings = xpu_provider_key(provider);
  add_library(software, ort->path);
  for (char **plugin = ort->plugins; *plugin; plugin++)
    add_library(software, *plugin);
  return xpu_cache_key("context", software->str, settings, digest, NULL);
}

static char *path_in_cache(const char *name)
{
  g_autofree char *cache = xpu_cache_folder();
  return g_build_filename(cache, "contexts", name, NULL);
}

GBytes *xpu_context_load(const char *key, XpuNodeCounts *counts)
{
  g_autofree char *path = path_in_cache(key);
  g_autoptr(GBytes) entry = xpu_file_read(path, NULL);
  if (!entry || g_bytes_get_size(entry) <= sizeof(Header))
    return NULL;
  gsize size;
  const Header *stored = g_bytes_get_data(entry, &size);
  Header expected = make_header(key, &stored->counts, (const guint8 *)(stored + 1), size - sizeof *stored);
  if (memcmp(&expected, stored, sizeof expected) != 0)
    return NULL;
  utime(path, NULL); /* The time is that of the last use. */
  *counts = stored->counts;
  return g_bytes_new_from_bytes(entry, sizeof *stored, size - sizeof *stored);
}

char *xpu_context_draft_new(void)
{
  g_autofree char *all = path_in_cache(""), *folder = path_in_cache("draft-XXXXXX");
  return g_mkdir_with_parents(all, 0700) == 0 && g_mkdtemp(folder)
             ? g_build_filename(folder, "context.onnx", NULL)
             : NULL;
}

static void remove_draft(const char *folder)
{
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_unlink(path);
  }
  g_rmdir(folder);
}

/* Removes the context that was used longest ago if there are too many bytes of them, and then returns TRUE.
 * On the way it removes the drafts of processes that were killed. */
static gboolean make_room(void)
{
  g_autofree char *folder = path_in_cache(""), *oldest = NULL;
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  gint64 total = 0, oldest_use = G_MAXINT64;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = path_in_cache(name);
    struct stat status;
    if (lstat(path, &status) != 0)
      continue;
    if (S_ISDIR(status.st_mode) && g_str_has_prefix(name, "draft-") &&
        status.st_mtime < time(NULL) - DRAFT_LIFE_S)
      remove_draft(path);
    if (strspn(name, "0123456789abcdef") != KEY_LENGTH)
      continue;
    total += status.st_size;
    if (status.st_mtime < oldest_use) {
      oldest_use = status.st_mtime;
      g_free(oldest);
      oldest = g_steal_pointer(&path);
    }
  }
  return total > XPU_MAX_CONTEXT_BYTES && oldest && g_unlink(oldest) == 0;
}

static void store(const char *key, const XpuNodeCounts *counts, GBytes *context)
{
  g_autofree char *path = path_in_cache(key);
  g_autoptr(GError) error = NULL;
  gsize size;
  const guint8 *data = g_bytes_get_data(context, &size);
  Header header = make_header(key, counts, data, size);
  g_autoptr(GByteArray) entry = g_byte_array_sized_new(sizeof header + size);
  g_byte_array_append(g_byte_array_append(entry, (const guint8 *)&header, sizeof header), data, size);
  if (!g_file_set_contents_full(path, (const char *)entry->data, entry->len, G_FILE_SET_CONTENTS_CONSISTENT,
                                0600, &error))
    GST_WARNING("a compiled model cannot be kept: %s", error->message);
  while (make_room())
    continue;
}

void xpu_context_draft_finish(char *draft, const char *key, const XpuNodeCounts *counts)
{
  g_autofree char *path = draft, *folder = g_path_get_dirname(draft);
  g_autoptr(GBytes) context = key ? xpu_file_read(path, NULL) : NULL;
  if (context && g_bytes_get_size(context))
    store(key, counts, context);
  remove_draft(folder);
}
