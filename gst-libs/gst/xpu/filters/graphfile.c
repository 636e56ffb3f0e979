#include "filters/graphfile.h"

#include "base/error.h"
#include "base/file.h"
#include "filters/statements.h"

enum { VERSION = 1 };

struct XpuGraphFile {
  char *path, *folder;
  GPtrArray *statements;
};

static void statement_free(gpointer data)
{
  XpuStatement *statement = data;
  if (statement->loaded)
    statement->kind->unload(statement->loaded);
  g_free(statement->path);
  g_ptr_array_unref(statement->words);
  gst_structure_free(statement->options);
  g_free(statement);
}

void xpu_graph_file_free(XpuGraphFile *file)
{
  if (!file)
    return;
  g_ptr_array_unref(file->statements);
  g_free(file->path);
  g_free(file->folder);
  g_free(file);
}

static const XpuStatementKind *find_kind(const char *keyword, GError **error)
{
  g_autoptr(GString) known = g_string_new(NULL);
  for (const XpuStatementKind *kind = XPU_STATEMENT_KINDS; kind->keyword; kind++) {
    if (g_str_equal(keyword, kind->keyword))
      return kind;
    g_string_append_printf(known, "%s%s", known->len ? ", " : "", kind->keyword);
  }
  xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is not one of %s", keyword, known->str);
  return NULL;
}

static gboolean add_word(XpuStatement *statement, const char *word, GError **error)
{
  const char *equals = strchr(word, '=');
  if (!equals) {
    g_ptr_array_insert(statement->words, (int)statement->words->len - 1, g_strdup(word));
    return TRUE;
  }
  g_autofree char *name = g_strndup(word, equals - word);
  if (!statement->kind->takes_options || !g_regex_match_simple("^[A-Za-z][A-Za-z0-9_-]*$", name, 0, 0) ||
      gst_structure_has_field(statement->options, name))
    return xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is not expected, or is given twice. The form is: %s %s",
                    word, statement->kind->keyword, statement->kind->form);
  gst_structure_set(statement->options, name, G_TYPE_STRING, equals + 1, NULL);
  return TRUE;
}

static gboolean parse_statement(XpuGraphFile *file, XpuDevice *device, char **words, int line, GError **error)
{
  const XpuStatementKind *kind = find_kind(*words++, error);
  if (!kind)
    return FALSE;
  if (file->statements->len == XPU_MAX_STATEMENTS)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the file has more than the limit of %d statements",
                    XPU_MAX_STATEMENTS);
  XpuStatement *statement = g_new(XpuStatement, 1);
  *statement = (XpuStatement){
      kind, line,        NULL, g_ptr_array_new_with_free_func(g_free), gst_structure_new_empty("options"),
      NULL, file->folder};
  g_ptr_array_add(file->statements, statement);
  g_ptr_array_add(statement->words, NULL);
  if (kind->takes_file && *words)
    statement->path = xpu_file_in(file->folder, *words++);
  for (; *words; words++)
    if (!add_word(statement, *words, error))
      return FALSE;
  if (statement->words->len - 1 < kind->least_words || statement->words->len - 1 > kind->most_words)
    return xpu_fail(error, XPU_ERROR_INVALID, "the form is: %s %s", kind->keyword, kind->form);
  return !kind->load || (statement->loaded = kind->load(statement, device, error));
}

static gboolean check_version(char **words, GError **error)
{
  guint64 version = 0;
  if (g_strv_length(words) != 2 || !g_str_equal(words[0], "version") ||
      !g_ascii_string_to_unsigned(words[1], 10, 1, G_MAXINT, &version, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "a graph file begins with the line: version %d", VERSION);
  return version <= VERSION ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "version %s needs a newer gst-xpu. This one reads version %d.", words[1], VERSION);
}

/* Text from a web page has no-break spaces between its words. In quotes, one may be part of a file's name. */
static char *plain_spaces(char *line)
{
  char quote = 0;
  for (char *c = line; *c; c++) {
    if (*c == quote || (!quote && (*c == '"' || *c == '\'')))
      quote = (char)(quote ? 0 : *c);
    else if (!quote && !strncmp(c, "\u00a0", 2))
      c[0] = c[1] = ' ';
  }
  return g_strdelimit(line, "\t", ' ');
}

static gboolean parse_line(XpuGraphFile *file, XpuDevice *device, const char *text, int line,
                           gboolean *has_version, GError **error)
{
  g_autoptr(GError) fault = NULL;
  g_auto(GStrv) words = NULL;
  if (strlen(text) > XPU_MAX_STATEMENT_BYTES)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "the line is longer than the limit of %d bytes",
                    XPU_MAX_STATEMENT_BYTES);
  /* Only the shell's quotes and comments: nothing is expanded. It takes a last comment for unfinished without
   * a newline. */
  g_autofree char *whole = g_strconcat(text, "\n", NULL);
  if (!g_shell_parse_argv(whole, NULL, &words, &fault))
    return fault->code == G_SHELL_ERROR_EMPTY_STRING ||
           xpu_fail(error, XPU_ERROR_INVALID, "a quote is not closed");
  if (*has_version)
    return parse_statement(file, device, words, line, error);
  return (*has_version = check_version(words, error));
}

XpuGraphFile *xpu_graph_file_load(XpuDevice *device, const char *path, GError **error)
{
  g_autofree char *text = xpu_file_read_text(path, error);
  if (!text) {
    g_prefix_error(error, "%s: ", path);
    return NULL;
  }
  XpuGraphFile *file = g_memdup2(&(XpuGraphFile){g_strdup(path), g_path_get_dirname(path),
                                                 g_ptr_array_new_with_free_func(statement_free)},
                                 sizeof *file);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  gboolean has_version = FALSE;
  for (int i = 0; file && lines[i]; i++)
    if (!parse_line(file, device, plain_spaces(lines[i]), i + 1, &has_version, error)) {
      g_prefix_error(error, "%s:%d: ", path, i + 1);
      g_clear_pointer(&file, xpu_graph_file_free);
    }
  return file;
}

static gboolean check_input(const XpuFilterBuilder *builder, GError **error)
{
  return !(xpu_recipe_use(builder->recipe, "input") & XPU_WRITES) ||
         xpu_fail(error, XPU_ERROR_INVALID, "the frame \"input\" is upstream's, so it cannot be written");
}

gboolean xpu_graph_file_add(const XpuGraphFile *file, XpuFilterBuilder *builder, GError **error)
{
  int line = 1;
  for (guint i = 0; i < file->statements->len; i++) {
    const XpuStatement *statement = file->statements->pdata[i];
    line = statement->line;
    if (!statement->kind->add(statement, builder, error) || !check_input(builder, error)) {
      g_prefix_error(error, "%s:%d: ", file->path, line);
      return FALSE;
    }
  }
  return (xpu_recipe_frame(builder->recipe, "output") &&
          xpu_recipe_use(builder->recipe, "output") & XPU_WRITES) ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s:%d: the file ends, and nothing has written the frame \"output\"", file->path, line);
}
