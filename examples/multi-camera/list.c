#include "list.h"

#include <gst/gst.h>

/* Names reach the output and the metrics, so they leave out the two parts that may hold a password. */
static char *name_after(const char *uri)
{
  const char *scheme_end = strstr(uri, "://"), *rest = scheme_end ? scheme_end + strlen("://") : uri;
  const char *at = strrchr(rest, '@');
  rest = at ? at + 1 : rest;
  return g_strndup(rest, strcspn(rest, "?"));
}

static void listing_free(gpointer data)
{
  Listing *listing = data;
  g_free(listing->uri);
  watched_clear(&listing->zones);
  g_free(listing);
}

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(GHashTable *cameras, const char *line, const char *folder)
{
  g_auto(GStrv) words = g_regex_split_simple("\\s+", line, 0, 0);
  guint count = g_strv_length(words);
  const char *uri = words[count > 1];
  /* Any word but the URI may reach the log, so none may be a URI with its password. */
  if (count > 3 || !gst_uri_is_valid(uri) || (count > 1 && strstr(words[0], "://")) ||
      (count == 3 && strpbrk(words[2], ":@")))
    return "is not \"URI\", \"NAME URI\" or \"NAME URI ZONES\", as in \"door rtsp://192.0.2.1/stream "
           "door.zones\"";
  Listing *listing = g_new0(Listing, 1);
  listing->uri = g_strdup(uri);
  if (count == 3)
    listing->zones.path =
        g_path_is_absolute(words[2]) ? g_strdup(words[2]) : g_build_filename(folder, words[2], NULL);
  if (!g_hash_table_insert(cameras, count > 1 ? g_strdup(words[0]) : name_after(uri), listing))
    return "has the name of an earlier camera. Put a name of its own before the URI";
  return NULL;
}

GHashTable *list_parse(const char *text, const char *path, GError **error)
{
  if (!g_utf8_validate(text, -1, NULL)) {
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "is not UTF-8 text");
    return NULL;
  }
  g_autoptr(GHashTable) cameras = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, listing_free);
  g_autofree char *folder = g_path_get_dirname(path);
  g_auto(GStrv) lines =
      g_regex_split_simple("\\R", g_str_has_prefix(text, "\uFEFF") ? g_utf8_next_char(text) : text, 0, 0);
  for (int i = 0; lines[i]; i++) {
    const char *line = g_strstrip(lines[i]),
               *fault = *line && *line != '#' ? add_line(cameras, line, folder) : NULL;
    if (fault) {
      g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "line %d %s", i + 1, fault);
      return NULL;
    }
  }
  return g_steal_pointer(&cameras);
}
