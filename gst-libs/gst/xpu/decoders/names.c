#include "decoders/names.h"

#include "base/error.h"

#include <string.h>

enum { NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

typedef struct {
  const char *next; /* NULL at the end */
  guint number;
  GString *line;
} Lines;

/* A byte-order mark stays in the middle of files that were joined. */
static gboolean is_blank(const char *at)
{
  return g_unichar_isspace(g_utf8_get_char(at)) || g_utf8_get_char(at) == BYTE_ORDER_MARK;
}

/* The next that is not empty, without the blanks round it, or NULL. */
static char *next_line(Lines *lines)
{
  while (lines->next) {
    const char *start = lines->next, *end = start + strcspn(start, "\n");
    lines->next = *end ? end + 1 : NULL;
    lines->number++;
    while (start < end && is_blank(start))
      start = g_utf8_next_char(start);
    while (start < end && is_blank(g_utf8_prev_char(end)))
      end = g_utf8_prev_char(end);
    g_string_truncate(lines->line, 0);
    for (const char *c = start; c < end; c = g_utf8_next_char(c))
      g_string_append_unichar(lines->line, g_utf8_get_char(c) == NO_BREAK_SPACE ? ' ' : g_utf8_get_char(c));
    if (lines->line->len)
      return lines->line->str;
  }
  return NULL;
}

/* The name in "7: dog", or in "7 dog" where that @may_be_bare, or else NULL. "12:30" and "1,000" are names.
 */
static const char *after_number(const char *line, gboolean may_be_bare, gint64 *number)
{
  const char *end = line + strspn(line, "0123456789"), *mark = end + strspn(end, " ");
  gboolean has_mark = *mark && strchr(":,;\t", *mark) && (*mark == '\t' || !g_ascii_isdigit(mark[1]));
  const char *name = mark + has_mark + strspn(mark + has_mark, " \t");
  *number = g_ascii_strtoll(line, NULL, 10);
  return end > line && (has_mark || (may_be_bare && mark > end)) ? name : NULL;
}

/* A number and a space may begin a name, as in "50 km/h", unless the first two are 0 and 1. */
static gboolean is_numbered(Lines lines)
{
  gint64 number;
  const char *line = next_line(&lines);
  if (!line || after_number(line, FALSE, &number))
    return line != NULL;
  return after_number(line, TRUE, &number) && number == 0 && (line = next_line(&lines)) &&
         after_number(line, TRUE, &number) && number == 1;
}

/* Of "n01440764 tench, Tinca tinca", the name is "tench". */
static const char *without_synset(char *line)
{
  enum { ID_LENGTH = 9 };
  if (*line != 'n' || strspn(line + 1, "0123456789") != ID_LENGTH - 1 || !strspn(line + ID_LENGTH, " \t:"))
    return line;
  line[strcspn(line, ",")] = '\0';
  return g_strchomp(line + ID_LENGTH + strspn(line + ID_LENGTH, " \t:"));
}

static gboolean parse_lines(const char *text, GPtrArray *names, GError **error)
{
  g_autoptr(GString) buffer = g_string_new(NULL);
  Lines lines = {text, 0, buffer};
  gboolean has_numbers = is_numbered(lines);
  for (char *line; (line = next_line(&lines));) {
    gint64 number = names->len;
    const char *name = has_numbers ? after_number(line, TRUE, &number) : without_synset(line);
    if (!name)
      return xpu_fail(error, XPU_ERROR_INVALID, "line %u has no class number, though the first has",
                      lines.number);
    if (!xpu_names_put(names, number, name, error)) {
      g_prefix_error(error, "line %u ", lines.number);
      return FALSE;
    }
  }
  return TRUE;
}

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

gboolean xpu_names_parse(const char *text, GPtrArray *names, GError **error)
{
  const char *start = text + strspn(text, " \t\n");
  if (g_str_has_prefix(start, "```") || g_str_has_prefix(start, "// ") || g_str_has_prefix(start, "/*"))
    return xpu_fail(error, XPU_ERROR_INVALID, "begins with a comment or a Markdown fence. Remove that.");
  if (!opens_collection(start)) {
    const char *key = find_yaml_names(text);
    return key ? xpu_names_parse_yaml(text, key, names, error) : parse_lines(text, names, error);
  }
  char first = start[1 + strspn(start + 1, " \t\n")];
  return first == '\'' || g_ascii_isdigit(first) ? xpu_names_parse_python(text, names, error)
                                                 : xpu_names_parse_json(text, names, error);
}
