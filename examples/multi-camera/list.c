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

/* Returns what is wrong with the line, or NULL. */
static const char *add_line(GHashTable *cameras, const char *line)
{
  g_auto(GStrv) words = g_regex_split_simple("\\s+", line, 0, 0);
  guint count = g_strv_length(words);
  const char *uri = words[count - 1];
  if (count > 2 || !gst_uri_is_valid(uri) || (count == 2 && strstr(words[0], "://")))
    return "is not \"URI\" or \"NAME URI\", as in \"door rtsp://192.0.2.1/stream\"";
  char *name = count == 2 ? g_strdup(words[0]) : name_after(uri);
  if (!g_hash_table_insert(cameras, name, g_strdup(uri)))
    return "has the name of an earlier camera. Put a name of its own before the URI";
  return NULL;
}

GHashTable *list_parse(const char *text, GError **error)
{
  if (!g_utf8_validate(text, -1, NULL)) {
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "is not UTF-8 text");
    return NULL;
  }
  g_autoptr(GHashTable) cameras = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  g_auto(GStrv) lines =
      g_regex_split_simple("\\R", g_str_has_prefix(text, "\uFEFF") ? g_utf8_next_char(text) : text, 0, 0);
  for (int i = 0; lines[i]; i++) {
    const char *line = g_strstrip(lines[i]), *fault = *line && *line != '#' ? add_line(cameras, line) : NULL;
    if (fault) {
      g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "line %d %s", i + 1, fault);
      return NULL;
    }
  }
  return g_steal_pointer(&cameras);
}
