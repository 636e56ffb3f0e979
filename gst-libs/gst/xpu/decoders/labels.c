#include "decoders/labels.h"

#include "base/error.h"
#include "base/file.h"
#include "base/maxima.h"
#include "decoders/names.h"

GArray *xpu_labels_from_names(const GPtrArray *names)
{
  GArray *labels = g_array_new(FALSE, FALSE, sizeof(GQuark));
  for (guint i = 0; i < names->len; i++) {
    GQuark label = names->pdata[i] ? g_quark_from_string(names->pdata[i]) : xpu_labels_get(labels, i);
    g_array_append_val(labels, label);
  }
  return labels;
}

GArray *xpu_labels_load(const char *path, char **doubt, GError **error)
{
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *text = xpu_file_read_text(path, error), *name = g_filename_display_name(path),
                  *unclear = NULL;
  if (!text || !xpu_names_parse(text, names, &unclear, error) ||
      (!names->len && !xpu_fail(error, XPU_ERROR_INVALID, "has no labels. It needs one label a line."))) {
    g_prefix_error(error, "%s: ", name);
    return NULL;
  }
  *doubt = unclear ? g_strdup_printf("%s: %s", name, unclear) : NULL;
  return xpu_labels_from_names(names);
}

void xpu_labels_fill(GArray *labels, guint n_classes)
{
  while (labels->len < n_classes) {
    GQuark label = xpu_labels_get(labels, labels->len);
    g_array_append_val(labels, label);
  }
}

void xpu_labels_fill_to_named(GArray *labels, const char *names)
{
  g_auto(GStrv) wanted = g_strsplit(names ? names : "", ",", -1);
  guint64 number;
  for (char **name = wanted; *name; name++)
    if (g_ascii_string_to_unsigned(g_strstrip(*name), 10, 0, XPU_MAX_CLASSES - 1, &number, NULL))
      xpu_labels_fill(labels, number + 1);
}

GQuark xpu_labels_background(void)
{
  return g_quark_from_static_string("background");
}

GQuark xpu_labels_get(const GArray *labels, guint class_index)
{
  char number[16];
  if (class_index < labels->len)
    return g_array_index(labels, GQuark, class_index);
  g_snprintf(number, sizeof number, "%u", class_index);
  return g_quark_from_string(number);
}

guint32 *xpu_labels_select(const GArray *labels, const char *names, GError **error)
{
  g_auto(GStrv) wanted = g_strsplit(names ? names : "", ",", -1);
  g_autofree guint32 *kept = g_new(guint32, labels->len + 1);
  for (guint i = 0; i <= labels->len; i++)
    kept[i] = !*wanted;
  for (char **name = wanted; *name; name++) {
    GQuark label = g_quark_try_string(g_strstrip(*name));
    gboolean found = FALSE;
    for (guint i = 0; i < labels->len; i++)
      if (g_array_index(labels, GQuark, i) == label)
        kept[i] = found = TRUE;
    if (!found) {
      xpu_fail(error, XPU_ERROR_INVALID, "keep-labels names \"%s\", which is not one of the model's labels",
               *name);
      return NULL;
    }
  }
  return g_steal_pointer(&kept);
}

guint xpu_labels_first_dropped(const guint32 *kept, guint n_flags)
{
  for (guint i = 0; i < n_flags; i++)
    if (!kept[i])
      return i;
  return G_MAXUINT;
}
