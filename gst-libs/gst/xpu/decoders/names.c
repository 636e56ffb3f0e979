#include "decoders/names.h"

#include "base/error.h"
#include "decoders/labels-lines.h"

#include <string.h>

/* A first label such as "[blank]" opens nothing. */
static gboolean opens_collection(const char *bracket)
{
  if (*bracket != '[' && *bracket != '{')
    return FALSE;
  char first = bracket[1 + strspn(bracket + 1, " \t\n")];
  return first && strchr(*bracket == '[' ? "\"'[]{" : "\"'}0123456789", first);
}

/* Where the top-level key "names" starts, or NULL. */
static const char *find_yaml_names(const char *text)
{
  g_autoptr(GRegex) key = g_regex_new("^[\"']?names[\"']? *:", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  int start = 0;
  return g_regex_match(key, text, 0, &match) && g_match_info_fetch_pos(match, 0, &start, NULL) ? text + start
                                                                                               : NULL;
}

/* Blanks out the comments at the top, and any "CLASSES =" before a list, so that the lines keep their
 * numbers. Returns where the rest starts. */
static const char *clear_preamble(char *text)
{
  char *at = text + strspn(text, " \t\n");
  for (;;) {
    const char *closing = g_str_has_prefix(at, "/*") ? strstr(at, "*/") : NULL;
    const char *name_end = at + strspn(at, G_CSET_A_2_Z G_CSET_a_2_z "_"),
               *equals = name_end + strspn(name_end, " ");
    const char *end = at;
    if (closing)
      end = closing + strlen("*/");
    else if (xpu_labels_is_comment(at))
      end = at + strcspn(at, "\n");
    else if (name_end > at && *equals == '=' && opens_collection(equals + 1 + strspn(equals + 1, " ")))
      end = equals + 1;
    if (end == at)
      return at;
    for (; at < end; at++)
      *at = *at == '\n' ? '\n' : ' ';
    at += strspn(at, " \t\n");
  }
}

gboolean xpu_names_parse(const char *typed, GPtrArray *names, char **doubt, GError **error)
{
  g_autofree char *text = g_strdup(typed);
  const char *start = clear_preamble(text);
  if (g_str_has_prefix(start, "```") || g_str_has_prefix(start, "<?xml")) {
    guint line = 1;
    for (const char *c = text; c < start; c++)
      line += *c == '\n';
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u %s", line,
                    *start == '<' ? "begins XML. Write one label a line."
                                  : "is a Markdown fence. Remove that.");
  }
  if (xpu_labels_is_map(start))
    return xpu_labels_parse_map(text, names, error);
  if (!opens_collection(start)) {
    const char *key = find_yaml_names(text);
    return key ? xpu_names_parse_yaml(text, key, names, error)
               : xpu_labels_parse_lines(text, names, doubt, error);
  }
  char first = start[1 + strspn(start + 1, " \t\n")];
  return first == '\'' || g_ascii_isdigit(first) ? xpu_names_parse_python(text, names, error)
                                                 : xpu_names_parse_json(text, names, error);
}
