#include "decoders/modelinfo-keys.h"

#include "decoders/options.h"

enum { LONGEST_KEY = 32 };

static const char *const UPSTREAM_KEYS[] = {"version", "group-id",   "id",     "type", "dims",
                                            "dir",     "dims-order", "ranges", NULL};
/* Ours that are no options, and what other tools call our settings. */
static const char *const OTHER_NAMES[][2] = {
    {"value", "xpu-value"},
    {"labels", "xpu-labels-file"},
    {"labelspath", "xpu-labels-file"},
    {"labelfilepath", "xpu-labels-file"},
    {"size", "xpu-input-size"},
    {"imgsz", "xpu-input-size"},
    {"resize", "xpu-resize-mode"},
    {"order", "xpu-channel-order"},
    {"colororder", "xpu-channel-order"},
    {"colorformat", "xpu-channel-order"},
    {"colorspace", "xpu-channel-order"},
    {"offset", "xpu-mean"},
    {"imagemean", "xpu-mean"},
    {"inputmean", "xpu-mean"},
    {"meanvalues", "xpu-mean"},
    {"scale", "xpu-std"},
    {"stddev", "xpu-std"},
    {"imagestd", "xpu-std"},
    {"inputstd", "xpu-std"},
    {"scalevalues", "xpu-std"},
    {"inputrange", "ranges"},
};

/* Its letters and digits, in lower case. */
static char *squeeze(const char *key)
{
  GString *letters = g_string_new(NULL);
  for (; *key && letters->len < LONGEST_KEY; key++)
    if (g_ascii_isalnum(*key))
      g_string_append_c(letters, g_ascii_tolower(*key));
  return g_string_free(letters, FALSE);
}

/* Whether one letter more, fewer or changed, or two swapped, makes them the same. Short words only differ by
 * a plural, or else "uid" would be a slip for "id". */
static gboolean is_slip_for(const char *typed, const char *key)
{
  g_autofree char *meant = squeeze(key);
  const char *a = typed, *b = meant;
  for (; *a && *a == *b; a++)
    b++;
  if (strlen(meant) < 4)
    return !*b && (!*a || g_str_equal(a, "s"));
  return g_str_equal(a, b) || (*a && g_str_equal(a + 1, b)) || (*b && g_str_equal(a, b + 1)) ||
         (*a && *b &&
          (g_str_equal(a + 1, b + 1) || (a[0] == b[1] && a[1] == b[0] && g_str_equal(a + 2, b + 2))));
}

/* The key that @key is meant to be, or NULL. */
static char *find_meant(const char *key)
{
  g_autofree char *letters = squeeze(key);
  gboolean has_prefix = g_str_has_prefix(letters, "xpu");
  const char *name = letters + (has_prefix ? strlen("xpu") : 0), *option;
  if (is_slip_for(letters, "xpu-version"))
    return g_strdup("xpu-version");
  for (guint i = 0; (option = xpu_inference_option_name(i)); i++) {
    g_autofree char *own = g_strconcat("xpu-", option, NULL);
    if (is_slip_for(name, option) || is_slip_for(letters, own))
      return g_steal_pointer(&own);
  }
  for (const char *const *upstream = UPSTREAM_KEYS; *upstream; upstream++)
    if (is_slip_for(name, *upstream))
      return g_strdup(*upstream);
  for (guint i = 0; i < G_N_ELEMENTS(OTHER_NAMES); i++)
    if (is_slip_for(name, OTHER_NAMES[i][0]))
      return g_strdup(OTHER_NAMES[i][1]);
  return NULL;
}

gboolean xpu_modelinfo_check_keys(const XpuModelinfo *info, GError **error)
{
  gboolean has_group = g_key_file_has_group(info->keys, XPU_MODELINFO_GROUP);
  for (guint i = 0; i < info->lines->len; i++) {
    const XpuModelinfoLine *line = &g_array_index(info->lines, XpuModelinfoLine, i);
    g_autofree char *section = squeeze(line->section);
    if (!has_group && is_slip_for(section, XPU_MODELINFO_GROUP))
      return xpu_modelinfo_fail(info, error,
                                "line %u is in [%s], which must be written [" XPU_MODELINFO_GROUP "]",
                                line->number, line->section);
    /* Those with our prefix are all checked as they are read. */
    gboolean is_checked = g_strv_contains(UPSTREAM_KEYS, line->key) || g_str_has_prefix(line->key, "xpu-");
    g_autofree char *meant = is_checked ? NULL : find_meant(line->key);
    if (meant)
      return xpu_modelinfo_fail(
          info, error, "line %u: %s is not a key. Write %s, if that is what it means, or remove the line.",
          line->number, line->key, meant);
  }
  return TRUE;
}
