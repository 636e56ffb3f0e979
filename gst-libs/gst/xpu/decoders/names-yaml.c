/* A flat list or dictionary of names, in YAML or as Python prints it, which is nearly the same. */
#include "base/error.h"
#include "decoders/names.h"

#include <yaml.h>

typedef struct {
  yaml_parser_t parser;
  yaml_event_t event; /* the last */
  GPtrArray *names;
  GError *error; /* about a name */
} Reader;

static yaml_event_type_t next(Reader *reader)
{
  yaml_event_delete(&reader->event);
  return yaml_parser_parse(&reader->parser, &reader->event) ? reader->event.type : YAML_NO_EVENT;
}

static char *scalar(const Reader *reader)
{
  return reader->event.type == YAML_SCALAR_EVENT ? (char *)reader->event.data.scalar.value : NULL;
}

static gboolean read_names(Reader *reader)
{
  yaml_event_type_t start = next(reader);
  gboolean has_keys = start == YAML_MAPPING_START_EVENT;
  if (!has_keys && start != YAML_SEQUENCE_START_EVENT)
    return FALSE;
  while (next(reader) == YAML_SCALAR_EVENT) {
    gint64 number = reader->names->len;
    if (has_keys && (!g_ascii_string_to_signed(scalar(reader), 10, 0, G_MAXINT64, &number, NULL) ||
                     next(reader) != YAML_SCALAR_EVENT))
      return FALSE;
    if (!xpu_names_put(reader->names, number, g_strdelimit(scalar(reader), "\n\r\t", ' '), &reader->error))
      return FALSE;
  }
  return reader->event.type == (has_keys ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT);
}

/* The names come after @n_events others. @text begins on line @first_line of its file. */
static gboolean parse(const char *text, guint first_line, int n_events, GPtrArray *names, GError **error)
{
  Reader reader = {.names = names};
  yaml_parser_initialize(&reader.parser);
  yaml_parser_set_input_string(&reader.parser, (const guchar *)text, strlen(text));
  for (int i = 0; i < n_events; i++)
    next(&reader);
  gboolean is_read = read_names(&reader);
  const char *problem = reader.parser.problem;
  /* A string that never ends is noticed only at the end of the text, so its start is what helps. */
  yaml_mark_t mark =
      reader.parser.error == YAML_SCANNER_ERROR ? reader.parser.context_mark : reader.parser.problem_mark;
  guint line = first_line + (problem ? mark.line : reader.event.start_mark.line);
  for (gsize i = 0; reader.parser.error == YAML_READER_ERROR && i < reader.parser.problem_offset; i++)
    line += text[i] == '\n'; /* Such an error has no mark. */
  if (reader.error)
    g_propagate_prefixed_error(error, reader.error, "line %u ", line);
  else if (!is_read)
    xpu_fail(error, XPU_ERROR_INVALID, "line %u cannot be read: %s", line,
             problem ? problem : "it needs a list of names, or a number for each name");
  yaml_event_delete(&reader.event);
  yaml_parser_delete(&reader.parser);
  return is_read;
}

/* Only in YAML's double quotes does a backslash mean what it does in Python. */
static char *quote_doubly(const char *python)
{
  GString *yaml = g_string_new(NULL);
  char quote = 0;  /* that the string at hand began with */
  char before = 0; /* the last outside a string that is not blank */
  for (const char *c = python; *c; c++) {
    gboolean opens = !quote && (*c == '\'' || *c == '"') && before && strchr("[{,:", before);
    if (!quote && *c == '#' && c > python && g_ascii_isspace(c[-1])) {
      c += strcspn(c, "\n") - 1;
    } else if (quote && *c == '\\' && c[1]) {
      c++;
      g_string_append_printf(yaml, "%s%c", *c == '\'' ? "" : "\\", *c);
    } else if (opens || (quote && *c == quote)) {
      g_string_append(yaml, opens ? " \"" : "\""); /* YAML needs a space after a key's colon. */
      quote = (char)(opens ? *c : 0);
      before = *c;
    } else {
      g_string_append_printf(yaml, "%s%c", quote && *c == '"' ? "\\" : "", *c);
      before = (char)(g_ascii_isspace(*c) ? before : *c);
    }
  }
  return g_string_free(yaml, FALSE);
}

static char *replace(const char *text, const char *pattern, const char *replacement)
{
  g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

/* In YAML a line that is indented further goes on with the name before it, and one that is indented less ends
 * the list. Someone who types a flat list means neither, so every entry gets the same indentation. */
static char *tidy_list(const char *text)
{
  g_autofree char *indented = replace(text, "^([ \t]+|(?=-\\s|\\d))", " ");
  return g_strdelimit(replace(indented, "^( \\d+|\\W?names\\W? *):(?=[^\\s\\d])", "\\1: "), "\t", ' ');
}

gboolean xpu_names_parse_python(const char *text, GPtrArray *names, GError **error)
{
  enum { STREAM_AND_DOCUMENT = 2 };
  g_autofree char *yaml = g_strdelimit(quote_doubly(text), "\t", ' ');
  return parse(yaml, 1, STREAM_AND_DOCUMENT, names, error);
}

gboolean xpu_names_parse_yaml(const char *text, const char *key, GPtrArray *names, GError **error)
{
  enum { STREAM_DOCUMENT_MAPPING_AND_KEY = 4 };
  g_autofree char *yaml = tidy_list(key);
  guint line = 1;
  for (const char *c = text; c < key; c++)
    line += *c == '\n';
  return parse(yaml, line, STREAM_DOCUMENT_MAPPING_AND_KEY, names, error);
}
