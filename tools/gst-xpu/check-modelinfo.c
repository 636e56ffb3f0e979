#include "check-modelinfo.h"

#include "base/error.h"
#include "base/file.h"

/* The number of the last line that has @key in the main section, or 0. */
static guint find_line(const XpuModelinfo *info, const char *key)
{
  guint number = 0;
  for (guint i = 0; info->lines && i < info->lines->len; i++) {
    const XpuModelinfoLine *line = &g_array_index(info->lines, XpuModelinfoLine, i);
    if (g_str_equal(line->section, XPU_MODELINFO_GROUP) && g_str_equal(line->key, key))
      number = line->number;
  }
  return number;
}

/* As the file at @beside must name it. */
static char *relate(const char *path, const char *beside)
{
  g_autofree char *whole = g_canonicalize_filename(path, NULL), *parent = g_path_get_dirname(beside);
  g_autofree char *folder = g_canonicalize_filename(parent, NULL), *prefix = g_strconcat(folder, "/", NULL);
  return g_strdup(whole + (g_str_has_prefix(whole, prefix) ? strlen(prefix) : 0));
}

char *save_modelinfo(const XpuInferenceOptions *options, const char *const *settings, GError **error)
{
  const XpuModelinfo *info = &options->modelinfo;
  g_autofree char *path =
      info->path ? g_strdup(info->path) : g_strconcat(options->model_file, ".modelinfo", NULL);
  /* It is edited as text, since GKeyFile would drop or refuse some of the comments. */
  g_autofree char *before =
      info->path ? xpu_file_read_text(path, error) : g_strdup("[" XPU_MODELINFO_GROUP "]\nversion=1.0");
  if (!before)
    return NULL;
  g_auto(GStrv) lines = g_strsplit(before, "\n", -1);
  guint n_lines = g_strv_length(lines);
  g_autoptr(GString) added = g_string_new(find_line(info, "xpu-version") ? NULL : "xpu-version=1.0\n");
  for (; *settings; settings += 2) {
    g_autofree char *key = g_strconcat("xpu-", settings[0], NULL);
    g_autofree char *value =
        g_str_has_suffix(key, "-file") ? relate(settings[1], path) : g_strdup(settings[1]);
    g_autofree char *line = g_strconcat(key, "=", value, NULL);
    guint number = find_line(info, key);
    if (number && number <= n_lines)
      g_set_str(&lines[number - 1], line);
    else
      g_string_append_printf(added, "%s\n", line);
  }
  guint last_version = info->path ? MAX(find_line(info, "version"), find_line(info, "xpu-version")) : n_lines;
  g_autoptr(GString) after = g_string_new(NULL);
  for (guint i = 0; i < n_lines && (*lines[i] || i + 1 < n_lines); i++)
    g_string_append_printf(after, "%s\n%s", lines[i], i + 1 == last_version ? added->str : "");
  return g_file_set_contents(path, after->str, -1, error) ? g_steal_pointer(&path) : NULL;
}
