/* Labels in columns, as spreadsheets, pandas and Markdown write them. */
#include "base/error.h"
#include "decoders/labels-lines.h"
#include "decoders/names.h"

enum { NONE = -1, MAX_COLUMNS = 64 };

/* What columns are called, in letters alone, and the likeliest first. */
static const char *const NAME_HEADINGS[] = {"displayname",  "name",   "classname", "labelname",
                                            "categoryname", "names",  "label",     "class",
                                            "category",     "labels", "classes",   NULL};
static const char *const NUMBER_HEADINGS[] = {"classid", "classindex", "labelid", "categoryid",
                                              "id",      "index",      "idx",     "number",
                                              "no",      "class",      "label",   NULL};

typedef struct {
  const GArray *lines;
  char separator;
  GPtrArray *rows; /* the fields of each line */
  guint first;     /* of the rows that have a label */
  int n_columns;
  guint64 numbers, words; /* a bit for each column that has only whole numbers, and for each that has words */
} Table;

gboolean xpu_labels_put(GPtrArray *names, gint64 number, const char *name, guint line, GError **error)
{
  gboolean is_put = xpu_names_put(names, number, name, error);
  if (!is_put)
    g_prefix_error(error, "line %u ", line);
  return is_put;
}

/* Appends what is between the quotes at @start, and returns what follows. NULL unless they enclose a field.
 */
static const char *unquote(const char *start, char separator, GString *field)
{
  for (const char *c = start + 1; *c; c++) {
    const char *after = c + 1 + (*c == *start ? strspn(c + 1, " ") : 0);
    if (*c == *start && (!*after || *after == separator))
      return after;
    if (*c == '"' && *start == '"' && c[1] != '"')
      break;
    c += (*c == *start || *c == '\\') && c[1] == *start;
    g_string_append_c(field, *c);
  }
  return NULL;
}

GStrv xpu_labels_split(const char *line, char separator)
{
  g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
  g_autoptr(GString) field = g_string_new(NULL);
  for (const char *at = line;; at++) {
    at += strspn(at, " ");
    const char *end = *at == '"' || *at == '\'' ? unquote(at, separator, g_string_truncate(field, 0)) : NULL;
    if (!end) {
      end = at + strcspn(at, (char[]){separator, 0});
      g_string_append_len(g_string_truncate(field, 0), at, end - at);
    }
    g_strv_builder_add(fields, g_strstrip(field->str));
    at = end;
    if (!*at)
      return g_strv_builder_end(fields);
  }
}

static gboolean is_whole_number(const char *field)
{
  return *field && !field[strspn(field, "0123456789")];
}

/* Rather than a number of any kind, or a colour. */
static gboolean is_word(const char *field)
{
  return field[strspn(field, "0123456789.,+- ")] && *field != '#';
}

static const char *cell(const Table *table, guint row, int column)
{
  return ((char **)table->rows->pdata[row])[column];
}

static guint line_of(const Table *table, guint row)
{
  return g_array_index(table->lines, XpuLabelLine, row).number;
}

static gboolean is_full(const Table *table, guint row)
{
  return (int)g_strv_length(table->rows->pdata[row]) == table->n_columns;
}

static guint64 find_columns(const Table *table, guint row, gboolean (*test)(const char *field))
{
  guint64 columns = 0;
  for (int i = 0; i < table->n_columns; i++)
    columns |= (guint64)test(cell(table, row, i)) << i;
  return columns;
}

/* The column among @columns that @row gives one of the @headings. */
static int find_heading(const Table *table, guint row, const char *const *headings, guint64 columns)
{
  for (; is_full(table, row) && *headings; headings++)
    for (int i = 0; i < table->n_columns; i++) {
      g_autoptr(GString) letters = g_string_new(NULL);
      for (const char *c = cell(table, row, i); *c; c++)
        if (g_ascii_isalpha(*c))
          g_string_append_c(letters, g_ascii_tolower(*c));
      if (columns >> i & 1 && g_str_equal(letters->str, *headings))
        return i;
    }
  return NONE;
}

/* The labels' rows are those at the end that are like the last. FALSE when that leaves more than headings. */
static gboolean find_rows(Table *table)
{
  guint last = table->rows->len - 1;
  table->numbers = find_columns(table, last, is_whole_number);
  for (table->first = last; table->first > 0 && is_full(table, table->first - 1); table->first--) {
    guint64 shared = table->numbers & find_columns(table, table->first - 1, is_whole_number);
    if (table->numbers && !shared)
      break;
    table->numbers = shared;
  }
  /* With no numbers, only its words tell the header from a row. */
  for (guint row = table->first; !table->numbers && row < MIN(last, XPU_MAX_HEADING_LINES); row++)
    if (find_heading(table, row, NAME_HEADINGS, G_MAXUINT64) != NONE) {
      table->first = row + 1;
      break;
    }
  for (guint row = table->first; row <= last; row++)
    table->words |= find_columns(table, row, is_word);
  for (guint row = 0; row < table->first; row++)
    if (row == XPU_MAX_HEADING_LINES || is_whole_number(cell(table, row, 0)))
      return FALSE;
  return TRUE;
}

static int only_column(guint64 columns)
{
  return columns && !(columns & (columns - 1)) ? __builtin_ctzll(columns) : NONE;
}

static gint64 number_in(const Table *table, guint row, int column)
{
  return g_ascii_strtoll(cell(table, row, column), NULL, 10);
}

/* With no header: the first column, or one that counts the rows. Others may be colours or amounts. */
static int guess_number_column(const Table *table)
{
  for (int i = 0; i < table->n_columns; i++) {
    if (!(table->numbers >> i & 1))
      continue;
    gint64 start = number_in(table, table->first, i);
    gboolean counts = start <= 1;
    for (guint row = table->first; counts && row < table->rows->len; row++)
      counts = number_in(table, row, i) == start + row - table->first;
    if (counts || !((table->words | table->numbers) & (((guint64)1 << i) - 1)))
      return i;
  }
  return NONE;
}

static gboolean read_table(const Table *table, GPtrArray *names, gboolean *is_table, GError **error)
{
  int name = NONE, number = NONE;
  for (guint row = 0; row < table->first && name == NONE; row++) {
    number = find_heading(table, row, NUMBER_HEADINGS, table->numbers);
    name = find_heading(table, row, NAME_HEADINGS, number == NONE ? table->words : ~((guint64)1 << number));
  }
  gboolean has_header = name != NONE;
  name = has_header ? name : only_column(table->words);
  number = number == NONE ? guess_number_column(table) : number;
  const char *text = g_array_index(table->lines, XpuLabelLine, table->first).text;
  /* Names have these in them too: "tench, Tinca tinca" and "ratio 16:9". */
  gboolean may_be_name = strchr(":=", table->separator) || (table->separator == ',' && strstr(text, ", "));
  gboolean is_clear = name != NONE && (has_header || number != NONE || only_column(table->numbers) == NONE);
  gboolean has_columns = has_header || (table->words && (table->numbers || name == NONE));
  *is_table = has_columns && (!may_be_name || has_header || (is_clear && number != NONE));
  if (!*is_table)
    return TRUE;
  if (!is_clear)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "line %u has several columns. Put a header above them that calls the labels \"name\", and "
        "any class numbers \"id\".",
        line_of(table, table->first));
  if (table->first && !has_header && (number == NONE || number_in(table, table->first, number) != 0))
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "line %u lacks the columns of line %u. Give it those, or begin it with \"# \" if it is no label.",
        line_of(table, 0), line_of(table, table->first));
  for (guint row = table->first; row < table->rows->len; row++)
    if (!xpu_labels_put(names, number == NONE ? names->len : number_in(table, row, number),
                        cell(table, row, name), line_of(table, row), error))
      return FALSE;
  return TRUE;
}

gboolean xpu_labels_parse_table(const GArray *lines, GPtrArray *names, gboolean *is_table, GError **error)
{
  *is_table = FALSE;
  for (const char *separator = "\t|;,:="; *separator && !*is_table; separator++) {
    g_auto(GStrv) last =
        xpu_labels_split(g_array_index(lines, XpuLabelLine, lines->len - 1).text, *separator);
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    Table table = {lines, *separator, rows, .n_columns = (int)g_strv_length(last)};
    if (table.n_columns < 2 || table.n_columns > MAX_COLUMNS)
      continue;
    for (guint i = 0; i < lines->len; i++)
      g_ptr_array_add(rows, xpu_labels_split(g_array_index(lines, XpuLabelLine, i).text, *separator));
    /* A last label with a comma in it makes no table. */
    gboolean has_rows =
        find_rows(&table) && (table.first + 1 < rows->len || (table.first && is_full(&table, 0)));
    if (has_rows && !read_table(&table, names, is_table, error))
      return FALSE;
  }
  return TRUE;
}
