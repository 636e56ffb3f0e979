/* A labels file's rules do not suit an alphabet, in which "#", a comma and a space are all symbols. */
#include "decoders/alphabet.h"

#include "base/error.h"
#include "base/file.h"
#include "decoders/labels.h"
#include "decoders/names.h"

#define METADATA_KEY "character" /* as in RapidOCR's exports of PaddleOCR */

static gboolean names_blank(const char *symbol)
{
  static const char *const NAMES[] = {XPU_BLANK, "[blank]", "blank", "<blk>", "[ctcblank]", NULL};
  g_autofree char *lower = g_ascii_strdown(symbol, -1);
  return g_strv_contains(NAMES, lower);
}

static void add_characters(const char *line, GPtrArray *symbols)
{
  for (const char *at = line; *at; at = g_utf8_next_char(at))
    g_ptr_array_add(symbols, g_strndup(at, g_utf8_next_char(at) - at));
}

static gboolean add_line(char *line, guint number, GPtrArray *symbols, GError **error)
{
  /* Taking it either way would shift every symbol after it, in a file where the other was meant. */
  if (!*line)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "line %u is empty. Write <space> or " XPU_BLANK " if it is one of those, or else remove it.", number);
  g_strstrip(line);
  if (strpbrk(line, " \t"))
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "line %u has a space in it. An alphabet has one symbol a line, with no numbers.", number);
  gboolean is_space = !*line || !g_ascii_strcasecmp(line, "<space>");
  g_ptr_array_add(symbols, g_strdup(is_space ? " " : line));
  return TRUE;
}

/* An alphabet in one line may begin with a bracket too. */
static gboolean is_json_list(const char *text)
{
  text += strspn(text, " \t\n");
  if (*text != '[')
    return FALSE;
  text += 1 + strspn(text + 1, " \t\n");
  return text[0] == '"' && text[1] && text[1] != '\n';
}

gboolean xpu_alphabet_parse(const char *text, GPtrArray *symbols, GError **error)
{
  g_autofree char *doubt = NULL;
  if (is_json_list(text))
    return xpu_names_parse(text, symbols, &doubt, error);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  guint first = 0, end = g_strv_length(lines);
  while (first < end && !*lines[first])
    first++;
  while (end > first && !*lines[end - 1])
    end--;
  if (first == end)
    return xpu_fail(error, XPU_ERROR_INVALID, "has no symbols. It needs one a line.");
  if (end - first == 1) {
    add_characters(lines[first], symbols);
    return TRUE;
  }
  for (guint i = first; i < end; i++)
    if (!add_line(lines[i], i + 1, symbols, error))
      return FALSE;
  return TRUE;
}

gboolean xpu_alphabet_is_in_metadata(const XpuNetwork *network)
{
  return xpu_network_metadata(network, METADATA_KEY) != NULL;
}

GArray *xpu_alphabet_load(const XpuNetwork *network, const char *path, GError **error)
{
  if (!path && !xpu_alphabet_is_in_metadata(network)) {
    xpu_network_fail(network, error,
                     "has no alphabet in its metadata. Set labels-file to a file with one symbol a line.");
    return NULL;
  }
  g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *name = g_filename_display_name(path ? path : xpu_network_path(network));
  g_autofree char *text = path ? xpu_file_read_text(path, error)
                               : g_utf8_make_valid(xpu_network_metadata(network, METADATA_KEY), -1);
  if (text && xpu_alphabet_parse(text, symbols, error))
    return xpu_labels_from_names(symbols);
  g_prefix_error(error, path ? "%s: " : "%s: the alphabet in its metadata: ", name);
  return NULL;
}

/* Both return the alphabet's length when there is none. */
static guint find_blank(const GArray *alphabet)
{
  guint at = 0;
  while (at < alphabet->len && !names_blank(g_quark_to_string(g_array_index(alphabet, GQuark, at))))
    at++;
  return at;
}

static guint find_space(const GArray *alphabet)
{
  GQuark space = g_quark_from_static_string(" ");
  guint at = 0;
  while (at < alphabet->len && g_array_index(alphabet, GQuark, at) != space)
    at++;
  return at;
}

/* PaddleOCR's dictionaries leave out both: its blank comes first, and its space last. */
gboolean xpu_alphabet_fits(const GArray *alphabet, gint64 n_classes)
{
  if (find_blank(alphabet) < alphabet->len)
    return n_classes == alphabet->len;
  return n_classes == alphabet->len + 1 ||
         (n_classes == alphabet->len + 2 && find_space(alphabet) == alphabet->len);
}

void xpu_alphabet_complete(GArray *alphabet, gint64 n_classes)
{
  guint blank = find_blank(alphabet);
  if (blank < alphabet->len)
    g_array_index(alphabet, GQuark, blank) = 0;
  else
    g_array_prepend_vals(alphabet, &(GQuark){0}, 1);
  if (alphabet->len < n_classes)
    g_array_append_vals(alphabet, &(GQuark){g_quark_from_static_string(" ")}, 1);
}
