#include "model/modelinfo-lines.h"

#include "base/error.h"

static void line_clear(gpointer data)
{
  g_ref_string_release(((XpuModelinfoLine *)data)->section);
  g_free(((XpuModelinfoLine *)data)->key);
}

static gboolean is_comment(const char *line)
{
  return *line == '#' || *line == ';' || g_str_has_prefix(line, "//");
}

/* Cuts any comment off the heading in @line. */
static gboolean read_heading(char *line, guint number, char **section, GError **error)
{
  char *end = strchr(line, ']');
  const char *rest = end ? end + 1 + strspn(end + 1, " \t") : NULL;
  if (!rest || (*rest && !is_comment(rest)))
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u is no section's heading, such as [modelinfo]", number);
  end[1] = '\0';
  g_clear_pointer(section, g_ref_string_release);
  *section = g_ref_string_new_len(line + 1, end - line - 1);
  return TRUE;
}

static gboolean read_key(const char *line, guint number, char *section, GArray *lines, GError **error)
{
  const char *equals = strchr(line, '=');
  if (!equals || equals == line)
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u is not KEY=VALUE, a [section] or a # comment", number);
  if (!section)
    return xpu_fail(error, XPU_ERROR_INVALID, "line %u comes before any section. Put [modelinfo] above it.",
                    number);
  XpuModelinfoLine found = {number, g_ref_string_acquire(section),
                            g_strchomp(g_strndup(line, equals - line))};
  g_array_append_val(lines, found);
  return TRUE;
}

char *xpu_modelinfo_read_lines(const char *text, GArray **lines, GError **error)
{
  g_auto(GStrv) all = g_strsplit(text, "\n", -1);
  g_autoptr(GRefString) section = NULL;
  *lines = g_array_new(FALSE, FALSE, sizeof(XpuModelinfoLine));
  g_array_set_clear_func(*lines, line_clear);
  for (guint i = 0; all[i]; i++) {
    /* Web pages have no-break spaces, which GKeyFile would take for part of a key. */
    for (char *at = all[i]; (at = strstr(at, "\u00a0"));)
      at[0] = at[1] = ' ';
    char *line = g_strstrip(all[i]);
    if (is_comment(line))
      *line = '\0';
    if (*line && !(*line == '[' ? read_heading(line, i + 1, &section, error)
                                : read_key(line, i + 1, section, *lines, error)))
      return NULL;
  }
  return g_strjoinv("\n", all);
}
