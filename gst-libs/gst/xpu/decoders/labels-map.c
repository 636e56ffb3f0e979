/* TensorFlow's label_map.pbtxt: item { id: 1 name: "/m/01g317" display_name: "person" } */
#include "base/error.h"
#include "decoders/labels-lines.h"

typedef GScanner Scanner;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scanner, g_scanner_destroy)

gboolean xpu_labels_is_map(const char *start)
{
  const char *after = g_str_has_prefix(start, "item") ? start + strlen("item") : "";
  return after[strspn(after, ": \t\n")] == '{';
}

static gboolean fail_here(Scanner *scanner, GError **error)
{
  return xpu_fail(error, XPU_ERROR_INVALID,
                  "line %u does not go on a label map's item { id: 1 name: \"dog\" }",
                  g_scanner_cur_line(scanner));
}

/* From after its brace. Messages within it, such as keypoints, have ids and labels of their own. */
static gboolean read_item(Scanner *scanner, GPtrArray *names, GError **error)
{
  g_autofree char *key = NULL, *name = NULL;
  gint64 number = -1;
  for (int depth = 1; depth > 0;) {
    GTokenType token = g_scanner_get_next_token(scanner);
    if (token == G_TOKEN_EOF || token == G_TOKEN_ERROR)
      return fail_here(scanner, error);
    depth += (token == G_TOKEN_LEFT_CURLY) - (token == G_TOKEN_RIGHT_CURLY);
    if (depth != 1)
      continue;
    gboolean names_it = !g_strcmp0(key, "display_name") || (!name && !g_strcmp0(key, "name"));
    if (token == G_TOKEN_IDENTIFIER)
      g_set_str(&key, scanner->value.v_identifier);
    else if (token == G_TOKEN_STRING && names_it)
      g_set_str(&name, scanner->value.v_string);
    else if (token == G_TOKEN_INT && !g_strcmp0(key, "id"))
      number = (gint64)MIN(scanner->value.v_int, G_MAXINT32);
    else if (token == '-' && !g_strcmp0(key, "id"))
      return fail_here(scanner, error);
  }
  return name && number >= 0 ? xpu_labels_put(names, number, name, g_scanner_cur_line(scanner), error)
                             : fail_here(scanner, error);
}

gboolean xpu_labels_parse_map(const char *text, GPtrArray *names, GError **error)
{
  g_autoptr(Scanner) scanner = g_scanner_new(NULL);
  scanner->config->cset_skip_characters = (char *)" \t\n:,;";
  g_scanner_input_text(scanner, text, strlen(text));
  while (g_scanner_get_next_token(scanner) != G_TOKEN_EOF) {
    if (scanner->token != G_TOKEN_IDENTIFIER || !g_str_equal(scanner->value.v_identifier, "item") ||
        g_scanner_get_next_token(scanner) != G_TOKEN_LEFT_CURLY)
      return fail_here(scanner, error);
    if (!read_item(scanner, names, error))
      return FALSE;
  }
  return TRUE;
}
