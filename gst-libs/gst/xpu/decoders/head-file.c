#include "decoders/head-file.h"

#include "base/error.h"
#include "base/maxima.h"

enum { MAX_NESTING = 32 };

static const struct {
  const char *name;
  gint64 least, most, usual;
} PRAGMAS[XPU_N_PRAGMAS] = {
    [XPU_PRAGMA_CANDIDATES] = {"candidates", 1, G_MAXINT32, 0},
    [XPU_PRAGMA_CLASSES] = {"classes", 1, XPU_MAX_CLASSES, 0},
    [XPU_PRAGMA_KEYPOINTS] = {"keypoints", 0, G_MAXINT16, 0},
    [XPU_PRAGMA_ORIENTED] = {"oriented", 0, 1, 0},
    [XPU_PRAGMA_SUPPRESS] = {"suppress", 0, 1, 1},
};

/* The operators of one precedence, from the loosest. */
static const char *const LEVELS[] = {"+-", "*/"};

typedef struct {
  const char *at;
  GHashTable *constants;
  int nesting;
} Scanner;

static gboolean parse_level(Scanner *self, guint level, gint64 *value, GError **error);

static gboolean is_word(char c)
{
  return g_ascii_isalnum(c) || c == '_';
}

static char peek(Scanner *self)
{
  while (g_ascii_isspace(*self->at))
    self->at++;
  return *self->at;
}

/* Empty when no word comes next. */
static char *take_word(Scanner *self)
{
  peek(self);
  const char *start = self->at;
  while (is_word(*self->at))
    self->at++;
  return g_strndup(start, self->at - start);
}

static gboolean take(Scanner *self, const char *word)
{
  g_autofree char *found = take_word(self);
  return g_str_equal(found, word);
}

static gboolean parse_operand(Scanner *self, gint64 *value, GError **error)
{
  if (peek(self) == '(') {
    self->at++;
    if (++self->nesting > MAX_NESTING)
      return xpu_fail(error, XPU_ERROR_INVALID, "brackets nest more than %d deep", MAX_NESTING);
    if (!parse_level(self, 0, value, error))
      return FALSE;
    if (peek(self) != ')')
      return xpu_fail(error, XPU_ERROR_INVALID, "a bracket is not closed");
    self->nesting--;
    self->at++;
    return TRUE;
  }
  g_autofree char *word = take_word(self);
  const gint64 *constant = g_hash_table_lookup(self->constants, word);
  if (constant)
    *value = *constant;
  if (constant || g_ascii_string_to_signed(word, 10, 0, G_MAXINT32, value, NULL))
    return TRUE;
  return xpu_fail(
      error, XPU_ERROR_INVALID,
      "\"%s\" stands where a whole number, WIDTH, HEIGHT or one of the model's dimensions must, such "
      "as DIM_0_1 for axis 1 of output 0",
      *word ? word : self->at);
}

static gboolean apply(char symbol, gint64 *value, gint64 operand, GError **error)
{
  switch (symbol) {
  case '+': *value += operand; break;
  case '-': *value -= operand; break;
  case '*': *value *= operand; break;
  default:
    if (!operand)
      return xpu_fail(error, XPU_ERROR_INVALID, "it divides by 0");
    *value /= operand;
  }
  return ABS(*value) <= G_MAXINT32 || xpu_fail(error, XPU_ERROR_INVALID, "a number grows beyond 32 bits");
}

static gboolean parse_level(Scanner *self, guint level, gint64 *value, GError **error)
{
  if (level == G_N_ELEMENTS(LEVELS))
    return parse_operand(self, value, error);
  if (!parse_level(self, level + 1, value, error))
    return FALSE;
  while (peek(self) && strchr(LEVELS[level], *self->at)) {
    char symbol = *self->at++;
    gint64 operand = 0;
    if (!parse_level(self, level + 1, &operand, error) || !apply(symbol, value, operand, error))
      return FALSE;
  }
  return TRUE;
}

/* After "#pragma xpu". @given has a bit for each that came before. */
static gboolean parse_pragma(XpuHeadFile *file, Scanner *scanner, guint *given, GError **error)
{
  g_autofree char *word = take_word(scanner);
  XpuPragma pragma = 0;
  while (pragma < XPU_N_PRAGMAS && !g_str_equal(word, PRAGMAS[pragma].name))
    pragma++;
  if (pragma == XPU_N_PRAGMAS)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "#pragma xpu goes on with candidates, classes, keypoints, oriented or suppress");
  if (*given >> pragma & 1)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s is given twice", word);
  *given |= 1U << pragma;
  gint64 *value = &file->values[pragma];
  if (!parse_level(scanner, 0, value, error))
    return FALSE;
  if (peek(scanner))
    return xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is not expected. A pragma has +, -, *, / and brackets.",
                    scanner->at);
  return (*value >= PRAGMAS[pragma].least && *value <= PRAGMAS[pragma].most) ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s comes to %" G_GINT64_FORMAT ", but must be from %" G_GINT64_FORMAT
                  " to %" G_GINT64_FORMAT,
                  word, *value, PRAGMAS[pragma].least, PRAGMAS[pragma].most);
}

/* Up to @end, or to the end of the text. */
static void blank(char *start, const char *end)
{
  for (; *start && start != end; start++)
    *start = *start == '\n' ? '\n' : ' ';
}

static void blank_comments(char *text)
{
  for (char *at = text; *at; at++) {
    gboolean opens = at[0] == '/' && at[1] == '*';
    const char *end = opens ? strstr(at + 2, "*/") : NULL;
    if (opens && !end) /* which the compiler reports */
      return;
    if (end)
      blank(at, end + 2);
    else if (at[0] == '/' && at[1] == '/')
      blank(at, strchr(at, '\n'));
    else if (g_str_has_prefix(at, "\u00a0")) /* Code from a web page has no-break spaces. */
      blank(at, g_utf8_next_char(at));
  }
}

static gboolean parse_line(XpuHeadFile *file, char *line, GHashTable *constants, guint *given, GError **error)
{
  g_autofree char *text = g_strndup(line, strcspn(line, "\n"));
  Scanner scanner = {.at = text, .constants = constants};
  if (peek(&scanner) != '#')
    return TRUE;
  scanner.at++;
  g_autofree char *directive = take_word(&scanner);
  gboolean is_ours = g_str_equal(directive, "pragma") && take(&scanner, "xpu");
  if (is_ours || g_str_equal(directive, "version"))
    blank(line, strchr(line, '\n'));
  return !is_ours || parse_pragma(file, &scanner, given, error);
}

static gboolean check_whole(const XpuHeadFile *file, const char *name, GError **error)
{
  static const char *const FOREIGN[] = {"uniform", "buffer", "shared", "main"};
  for (guint i = 0; i < G_N_ELEMENTS(FOREIGN); i++) {
    int line = xpu_head_file_find(file, FOREIGN[i]);
    if (line)
      return xpu_fail(
          error, XPU_ERROR_INVALID,
          "%s:%d: \"%s\" has no place in a decoder, which is a function that reads output_0() and so on",
          name, line, FOREIGN[i]);
  }
  if (!xpu_head_file_find(file, "decode"))
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it needs void decode(uint index, inout Object object)",
                    name);
  if (!file->values[XPU_PRAGMA_CANDIDATES])
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "%s: it needs to say how many candidates there are, as in #pragma xpu candidates DIM_0_1",
                    name);
  if (file->values[XPU_PRAGMA_KEYPOINTS] && !xpu_head_file_find(file, "keypoint"))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "%s: it has keypoints, so it needs vec3 keypoint(uint index, uint point)", name);
  return TRUE;
}

gboolean xpu_head_file_parse(XpuHeadFile *file, const char *name, const char *text, GHashTable *constants,
                             GError **error)
{
  guint given = 0;
  int number = 1;
  file->code = g_strdup(text);
  for (XpuPragma pragma = 0; pragma < XPU_N_PRAGMAS; pragma++)
    file->values[pragma] = PRAGMAS[pragma].usual;
  blank_comments(file->code);
  for (char *line = file->code; *line; number++) {
    if (!parse_line(file, line, constants, &given, error)) {
      g_prefix_error(error, "%s:%d: ", name, number);
      return FALSE;
    }
    line += strcspn(line, "\n");
    line += *line == '\n';
  }
  return check_whole(file, name, error);
}

void xpu_head_file_clear(XpuHeadFile *file)
{
  g_clear_pointer(&file->code, g_free);
}

int xpu_head_file_find(const XpuHeadFile *file, const char *word)
{
  gsize length = strlen(word);
  int line = 1;
  for (const char *at = file->code; *at; at++) {
    line += *at == '\n';
    if ((at == file->code || !is_word(at[-1])) && !strncmp(at, word, length) && !is_word(at[length]))
      return line;
  }
  return 0;
}
