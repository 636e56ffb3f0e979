#include "model/modelinfo.h"

#include "base/error.h"
#include "base/file.h"
#include "model/modelinfo-lines.h"

gboolean xpu_modelinfo_fail(const XpuModelinfo *info, GError **error, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  g_autofree char *text = g_strdup_vprintf(format, args);
  va_end(args);
  g_autofree char *name = g_filename_display_name(info->path), *valid = g_utf8_make_valid(text, -1);
  return xpu_fail(error, XPU_ERROR_INVALID, "%s: %s", name, valid);
}

gboolean xpu_modelinfo_fail_at(const XpuModelinfo *info, const char *section, const char *key, GError **error,
                               const char *format, ...)
{
  va_list args;
  va_start(args, format);
  g_autofree char *text = g_strdup_vprintf(format, args);
  va_end(args);
  for (guint i = info->lines->len; i-- > 0;) { /* Of two, the later one counts. */
    const XpuModelinfoLine *line = &g_array_index(info->lines, XpuModelinfoLine, i);
    if (g_str_equal(line->section, section) && g_str_equal(line->key, key))
      return xpu_modelinfo_fail(info, error, "%s (line %u)", text, line->number);
  }
  return xpu_modelinfo_fail(info, error, "%s", text);
}

char *xpu_modelinfo_get(const XpuModelinfo *info, const char *section, const char *key)
{
  g_autofree char *value = info->keys ? g_key_file_get_value(info->keys, section, key, NULL) : NULL;
  if (!value)
    return NULL;
  /* A list's semicolon may follow a space too, but a number follows it. */
  g_autoptr(GRegex) form =
      g_regex_new("^\\s*(?|\"([^\"]*)\"|'([^']*)'|(.*?))(\\s+(#|//|;)\\s+(?![-+.\\d]+ *,).*)?\\s*$",
                  G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  return g_regex_match(form, value, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup(g_strstrip(value));
}

GStrv xpu_modelinfo_split(const char *text, const char *separator)
{
  GStrv parts = g_strsplit(text, separator, -1);
  guint count = g_strv_length(parts);
  for (guint i = 0; i < count; i++)
    g_strstrip(parts[i]);
  if (count && !*parts[count - 1])
    g_clear_pointer(&parts[count - 1], g_free);
  return parts;
}

gboolean xpu_modelinfo_parse_dims(const char *text, XpuShape *shape)
{
  g_auto(GStrv) parts = xpu_modelinfo_split(text, ",");
  for (shape->rank = 0; parts[shape->rank]; shape->rank++)
    if (shape->rank == XPU_MAX_RANK ||
        !g_ascii_string_to_signed(parts[shape->rank], 10, -1, G_MAXINT32, &shape->dims[shape->rank], NULL))
      return FALSE;
  return TRUE;
}

XpuShape xpu_modelinfo_dims(const XpuModelinfo *info, const char *section)
{
  g_autofree char *text = xpu_modelinfo_get(info, section, "dims");
  XpuShape shape = {0};
  return text && xpu_modelinfo_parse_dims(text, &shape) ? shape : (XpuShape){-1};
}

static char *find_file(const char *model)
{
  const char *dot = strrchr(model, '.');
  g_autofree char *stem = g_strndup(model, dot && !strchr(dot, '/') ? (gsize)(dot - model) : strlen(model));
  const char *stems[] = {model, stem};
  for (guint i = 0; i < G_N_ELEMENTS(stems); i++) {
    g_autofree char *path = g_strconcat(stems[i], ".modelinfo", NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
      return g_steal_pointer(&path);
  }
  return NULL;
}

/* A newer minor version only adds. */
gboolean xpu_modelinfo_check_version(const XpuModelinfo *info, const char *key, GError **error)
{
  g_autofree char *version = xpu_modelinfo_get(info, XPU_MODELINFO_GROUP, key);
  if (!version)
    return xpu_modelinfo_fail(info, error, "needs %s=1.0 in its [" XPU_MODELINFO_GROUP "] section", key);
  return g_str_equal(version, "1") || g_str_has_prefix(version, "1.") ||
         xpu_modelinfo_fail_at(info, XPU_MODELINFO_GROUP, key, error, "has %s=%s, but only 1.x can be read",
                               key, version);
}

gboolean xpu_modelinfo_open(XpuModelinfo *info, const char *model_file, GError **error)
{
  g_autoptr(GError) fault = NULL;
  info->path = model_file ? find_file(model_file) : NULL;
  if (!info->path)
    return TRUE;
  g_autofree char *typed = xpu_file_read_text(info->path, &fault);
  g_autofree char *text = typed ? xpu_modelinfo_read_lines(typed, &info->lines, &fault) : NULL;
  info->keys = g_key_file_new();
  return (text && g_key_file_load_from_data(info->keys, text, -1, G_KEY_FILE_NONE, &fault)) ||
         xpu_modelinfo_fail(info, error, "%s", fault->message);
}

void xpu_modelinfo_clear(XpuModelinfo *info)
{
  g_clear_pointer(&info->keys, g_key_file_unref);
  g_clear_pointer(&info->lines, g_array_unref);
  g_clear_pointer(&info->path, g_free);
}
