#include "decoders/labels-lines.h"

#include "base/error.h"
#include "base/maxima.h"

enum { NO_BREAK_SPACE = 0xa0, BYTE_ORDER_MARK = 0xfeff };

static const char *text_of(const GArray *lines, guint index)
{
  return index < lines->len ? g_array_index(lines, XpuLabelLine, index).text : "";
}

static guint number_of(const GArray *lines, guint index)
{
  return g_array_index(lines, XpuLabelLine, index).number;
}

gboolean xpu_labels_is_comment(const char *text)
{
  gsize hashes = strspn(text, "#");
  const char *after = text + (hashes ? hashes : *text == ';');
  gboolean has_words = after > text && strspn(after, " \t") && !strchr("\n", after[strspn(after, " \t")]);
  return has_words || hashes > 2 || (g_str_has_prefix(text, "//") && !strchr("\n", text[2]));
}

/* A byte-order mark stays in the middle of files that were joined. */
static gboolean is_blank(const char *at)
{
  return g_unichar_isspace(g_utf8_get_char(at)) || g_utf8_get_char(at) == BYTE_ORDER_MARK;
}

/* Without the blanks round it, or a comment after it. */
static char *trim(const char *start, const char *end)
{
  GString *line = g_string_new(NULL);
  gboolean is_quoted = FALSE;
  while (start < end && is_blank(start))
    start = g_utf8_next_char(start);
  for (const char *c = start; c < end; c = g_utf8_next_char(c)) {
    is_quoted ^= *c == '"';
    /* In "7: # sign", what follows the number is the label. */
    if (!is_quoted && g_ascii_isspace(*c) && c[1] == '#' && c[2] == ' ' &&
        start + strspn(start, "0123456789:,; \t") < c)
      end = c;
  }
  while (start < end && is_blank(g_utf8_prev_char(end)))
    end = g_utf8_prev_char(end);
  for (const char *c = start; c < end; c = g_utf8_next_char(c))
    g_string_append_unichar(line, g_utf8_get_char(c) == NO_BREAK_SPACE ? ' ' : g_utf8_get_char(c));
  return g_string_free(line, FALSE);
}

static void line_clear(gpointer data)
{
  g_free(((XpuLabelLine *)data)->text);
}

static GArray *read_lines(const char *text)
{
  GArray *lines = g_array_new(FALSE, FALSE, sizeof(XpuLabelLine));
  XpuLabelLine line = {0};
  g_array_set_clear_func(lines, line_clear);
  /* One more than there can be labels is enough for the error. */
  for (const char *start = text; *start && lines->len <= XPU_MAX_CLASSES + XPU_MAX_HEADING_LINES;) {
    const char *end = start + strcspn(start, "\n");
    g_autofree char *trimmed = trim(start, end);
    start = end + (*end != '\0');
    line.number++;
    /* A spreadsheet writes an empty row as its separators or as an empty cell, and Excel may name the
     * separator. */
    gboolean is_empty =
        !*trimmed || (trimmed[1] && !trimmed[strspn(trimmed, ",;\t")]) || g_str_equal(trimmed, "\"\"") ||
        (line.number == 1 && g_str_has_prefix(trimmed, "sep=") && strlen(trimmed) <= strlen("sep=;"));
    line.follows_gap |= is_empty;
    if (is_empty || xpu_labels_is_comment(trimmed))
      continue;
    line.text = g_steal_pointer(&trimmed);
    g_array_append_val(lines, line);
    line.follows_gap = FALSE;
  }
  return lines;
}

/* With two columns, an empty row is one separator, which in a plain list is a label. */
static GArray *without_empty_rows(const GArray *lines)
{
  GArray *rows = g_array_new(FALSE, FALSE, sizeof(XpuLabelLine));
  for (guint i = 0; i < lines->len; i++)
    if (text_of(lines, i)[strspn(text_of(lines, i), ",;")])
      g_array_append_val(rows, g_array_index(lines, XpuLabelLine, i));
  return rows;
}

/* Puts @name without quotes round it, or a separator after it. */
static gboolean put_bare(GPtrArray *names, gint64 number, const char *name, guint line, GError **error)
{
  g_autofree char *copy = g_strdup(name);
  for (gsize length = strlen(copy); length > 1 && strchr(",; \t", copy[length - 1]); length--)
    copy[length - 1] = '\0';
  g_auto(GStrv) fields = xpu_labels_split(copy, '\n');
  gboolean is_quoted = strlen(copy) > 2 && (*copy == '"' || *copy == '\'');
  const char *closing = is_quoted ? strchr(copy + 1, *copy) : NULL;
  if (closing && closing[1] && strchr(",;|", closing[1 + strspn(closing + 1, " ")]))
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u has several names. Give each label a line of its own.",
                    line);
  return xpu_labels_put(names, number, is_quoted ? fields[0] : copy, line, error);
}

/* "1. dog" and "1) dog" count from 1, as lists in documents do. */
static gboolean is_ordinal_mark(const char *mark)
{
  return (*mark == '.' || *mark == ')') && g_ascii_isspace(mark[1]);
}

/* The name in "7: dog", or in "7 dog" where that @may_be_bare, or else NULL. "12:30" and "1,000" are names.
 */
static const char *after_number(const char *line, gboolean may_be_bare, gint64 *number)
{
  const char *digits = line + (*line == '"'), *end = digits + strspn(digits, "0123456789");
  gboolean has_number = end > digits && (digits == line || *end == '"');
  end += has_number && digits > line;
  const char *mark = end + strspn(end, " ");
  gboolean has_mark = (*mark && strchr(":,;=|\t", *mark) && (*mark == '\t' || !g_ascii_isdigit(mark[1]))) ||
                      is_ordinal_mark(mark) || (may_be_bare && mark > end && g_str_has_prefix(mark, "- "));
  const char *name = mark + has_mark + strspn(mark + has_mark, " \t");
  *number = g_ascii_strtoll(digits, NULL, 10);
  return has_number && (has_mark || (may_be_bare && mark > end)) ? name : NULL;
}

/* A number and a space may begin a name, as in "50 km/h", unless the first two are 0 and 1. */
static gboolean starts_numbering(const GArray *lines, guint index)
{
  gint64 first, second;
  guint next = index + 1;
  while (*text_of(lines, next) == '#')
    next++;
  if (after_number(text_of(lines, index), FALSE, &first))
    return index == 0 || (first <= 1 && after_number(text_of(lines, next), FALSE, &second));
  return after_number(text_of(lines, index), TRUE, &first) && first == 0 &&
         after_number(text_of(lines, next), TRUE, &second) && second == 1;
}

static gboolean reads_as_heading(const char *line)
{
  return g_regex_match_simple(
      "^\\W*(name|label|class|category)\\W*$|\\w:$|(\\b|_)(names|labels|classes|categories|"
      "label.?map|(class|label|display).?name|(id|index)\\W+(name|label|class))\\b",
      line, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The lines before @first are headings. */
static gboolean parse_numbered(const GArray *lines, guint first, GPtrArray *names, GError **error)
{
  gint64 number;
  const char *line = text_of(lines, first);
  after_number(line, TRUE, &number);
  gint64 origin = number == 1 && is_ordinal_mark(line + 1);
  if (first && number != origin && !reads_as_heading(text_of(lines, 0))) /* It may be meant for class 0. */
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "line %u has no class number, though line %u has. Give it one, or begin it with \"# \" if "
        "it is no label.",
        number_of(lines, 0), number_of(lines, first));
  for (guint i = first; i < lines->len; i++) {
    const char *name = after_number(text_of(lines, i), TRUE, &number);
    if (!name && *text_of(lines, i) == '#')
      continue;
    if (!name)
      return xpu_fail(error, XPU_ERROR_INVALID, "line %u has no class number, though the first has",
                      number_of(lines, i));
    if (!put_bare(names, number - origin, name, number_of(lines, i), error))
      return FALSE;
  }
  return TRUE;
}

/* Of "n01440764 tench, Tinca tinca", the name is "tench". NULL for any other line. */
static char *after_synset(const char *line)
{
  enum { ID_LENGTH = 9 };
  static const char MARKS[] = " \t:,;\"";
  if (*line != 'n' || strspn(line + 1, "0123456789") != ID_LENGTH - 1 || !strspn(line + ID_LENGTH, MARKS))
    return NULL;
  const char *name = line + ID_LENGTH + strspn(line + ID_LENGTH, MARKS);
  return g_strchomp(g_strndup(name, strcspn(name, ",\"")));
}

static gboolean has_capital(const char *text)
{
  return strpbrk(text, G_CSET_A_2_Z) != NULL;
}

/* Whether the first line is written as a title is, and set off from the rest by a gap or by its capitals. */
static gboolean stands_apart(const GArray *lines)
{
  guint n_gaps = 0, after_gap = 0, n_capitalised = 0;
  for (guint i = 1; i < lines->len; i++) {
    after_gap = g_array_index(lines, XpuLabelLine, i).follows_gap ? i : after_gap;
    n_gaps += g_array_index(lines, XpuLabelLine, i).follows_gap;
    n_capitalised += has_capital(text_of(lines, i));
  }
  gboolean has_words = strchr(text_of(lines, 0), ' ') != NULL;
  gboolean is_only_capital = has_capital(text_of(lines, 0)) && !n_capitalised;
  gboolean has_gap = n_gaps == 1 && after_gap < XPU_MAX_HEADING_LINES && 2 * after_gap < lines->len;
  return has_words + is_only_capital + has_gap >= 2;
}

/* Whether a plain list's first line may be a title or a header, which would move every label by one. */
static gboolean may_have_heading(const GArray *lines)
{
  const char *first = text_of(lines, 0), *second = text_of(lines, 1);
  guint64 count;
  if (lines->len < 2)
    return FALSE;
  gboolean is_underlined = strlen(second) > 2 && !second[strspn(second, "-=")];
  gboolean counts_rest = !g_ascii_isdigit(*second) &&
                         g_ascii_string_to_unsigned(first, 10, lines->len - 1, lines->len - 1, &count, NULL);
  return is_underlined || counts_rest || stands_apart(lines) || reads_as_heading(first);
}

/* Whether every line from @first on begins with @prefix. */
static gboolean all_begin_with(const GArray *lines, guint first, const char *prefix)
{
  for (guint i = first; i < lines->len; i++)
    if (!g_str_has_prefix(text_of(lines, i), prefix))
      return FALSE;
  return lines->len > first;
}

static gboolean parse_plain(const GArray *lines, GPtrArray *names, char **doubt, GError **error)
{
  gboolean has_bullets =
      all_begin_with(lines, lines->len > 2, "- ") || all_begin_with(lines, lines->len > 2, "* ");
  gboolean has_tags = all_begin_with(lines, 0, "#");
  if (may_have_heading(lines) || (has_bullets && *text_of(lines, 0) != *text_of(lines, lines->len - 1)))
    *doubt = g_strdup_printf("line %u looks like a heading. Remove it, or begin it with \"# \". If it is a "
                             "label, number the lines, as in \"0: name\".",
                             number_of(lines, 0));
  for (guint i = 0; i < lines->len; i++) {
    const char *line = text_of(lines, i);
    g_autofree char *synset = after_synset(line);
    const char *separator = synset || *line == '"' ? NULL : strpbrk(line + 1, ";\t");
    if (!*doubt && *line == '#' && line[1] && !has_tags)
      *doubt =
          g_strdup_printf("line %u may be a comment or a label. Put a space after the # of a comment, or "
                          "quotes round a label.",
                          number_of(lines, i));
    if (!*doubt && separator && separator[strspn(separator, "; \t")])
      *doubt = g_strdup_printf("line %u seems to have several labels. Give each a line of its own, or put "
                               "quotes round this one.",
                               number_of(lines, i));
    line += has_bullets && strchr("-*", *line) && line[1] == ' ' ? 2 : 0;
    if (!put_bare(names, names->len, synset ? synset : line, number_of(lines, i), error))
      return FALSE;
  }
  return TRUE;
}

/* As DeepStream's classifiers have them. Sets *@is_list, and does nothing more unless it has a separator. */
static gboolean parse_one_line(const XpuLabelLine *line, GPtrArray *names, gboolean *is_list, GError **error)
{
  g_autofree char *text = g_strdup(line->text);
  gsize length = strlen(text);
  if (strchr("[({", *text) && strchr("])}", text[length - 1]))
    text[0] = text[length - 1] = ' ';
  *is_list = FALSE;
  if (g_regex_match_simple("^\\W*(class.?)?(id|index)\\W+(class.?|display.?)?(name|label|class)\\W*$", text,
                           G_REGEX_CASELESS | G_REGEX_RAW, 0))
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u is a table's header, and no labels follow it",
                    line->number);
  for (const char *separator = ";\t|,"; *separator && !*is_list; separator++) {
    g_auto(GStrv) fields = xpu_labels_split(text, *separator);
    *is_list = fields[1] && *fields[1];
    for (char **field = fields; *is_list && *field && (**field || field[1]); field++)
      if (!xpu_labels_put(names, names->len, *field, line->number, error))
        return FALSE;
  }
  return TRUE;
}

static gboolean has_odd_quote(const char *line)
{
  gboolean is_odd = FALSE;
  for (const char *c = line; (c = strchr(c, '"')); c++)
    is_odd = !is_odd;
  return is_odd && line[1];
}

/* A cell with a line break in it would pass for two rows. The quote of inches follows a digit. */
static gboolean check_quotes(const GArray *lines, GError **error)
{
  for (guint i = 0; i + 1 < lines->len; i++) {
    const char *line = text_of(lines, i), *quote = strrchr(line, '"');
    if (has_odd_quote(line) && quote[1] && (quote == line || strchr(",;\t", quote[-1])))
      return xpu_fail(error, XPU_ERROR_INVALID,
                      "line %u opens a quote and does not close it. Keep a label on one line.",
                      number_of(lines, i));
  }
  return TRUE;
}

gboolean xpu_labels_parse_lines(const char *text, GPtrArray *names, char **doubt, GError **error)
{
  enum { MOST_WORDS = 6 };
  g_autoptr(GArray) lines = read_lines(text), rows = without_empty_rows(lines);
  g_autofree char *synset = after_synset(text_of(lines, 0));
  gboolean is_read = FALSE;
  if (!check_quotes(lines, error))
    return FALSE;
  if (rows->len > 1 && !synset && !xpu_labels_parse_table(rows, names, &is_read, error))
    return FALSE;
  for (guint first = 0; !is_read && first <= XPU_MAX_HEADING_LINES; first++)
    if (starts_numbering(rows, first) &&
        !(rows->len == 1 && g_regex_match_simple("[,;].*[,;]", text_of(rows, 0), G_REGEX_RAW, 0)))
      return parse_numbered(rows, first, names, error);
  if (!is_read && lines->len == 1 && !synset) {
    g_auto(GStrv) words = g_strsplit(text_of(lines, 0), " ", MOST_WORDS + 1);
    if (!parse_one_line(&g_array_index(lines, XpuLabelLine, 0), names, &is_read, error))
      return FALSE;
    if (!is_read && g_strv_length(words) > MOST_WORDS)
      *doubt = g_strdup_printf("line %u seems to have all the labels. Give each a line of its own.",
                               number_of(lines, 0));
  }
  return is_read || parse_plain(lines, names, doubt, error);
}
