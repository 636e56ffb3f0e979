#include "runtime/origin.h"

static void edit_clear(gpointer data)
{
  XpuEdit *edit = data;
  g_clear_pointer(&edit->list, g_array_unref);
  g_clear_pointer(&edit->values, g_ptr_array_unref);
}

XpuNetworkOrigin *xpu_network_origin_new(const char *path, const char *identity)
{
  XpuNetworkOrigin origin = {.path = g_canonicalize_filename(path, NULL),
                             .identity = g_strdup(identity),
                             .edits = g_array_new(FALSE, FALSE, sizeof(XpuEdit))};
  g_array_set_clear_func(origin.edits, edit_clear);
  return g_memdup2(&origin, sizeof origin);
}

XpuNetworkOrigin *xpu_network_origin_copy(const XpuNetworkOrigin *origin)
{
  XpuNetworkOrigin *copy = xpu_network_origin_new(origin->path, origin->identity);
  for (guint i = 0; i < origin->edits->len; i++)
    xpu_network_origin_add(copy, g_array_index(origin->edits, XpuEdit, i));
  return copy;
}

void xpu_network_origin_free(XpuNetworkOrigin *origin)
{
  if (!origin)
    return;
  g_array_unref(origin->edits);
  g_free(origin->identity);
  g_free(origin->path);
  g_free(origin);
}

void xpu_network_origin_add(XpuNetworkOrigin *origin, XpuEdit edit)
{
  for (guint i = origin->edits->len; edit.kind == XPU_EDIT_SPECIALISE && i-- > 0;)
    if (g_array_index(origin->edits, XpuEdit, i).kind != XPU_EDIT_LEAVE_OPEN)
      g_array_remove_index(origin->edits, i);
  if (edit.list)
    g_array_ref(edit.list);
  if (edit.values)
    g_ptr_array_ref(edit.values);
  g_array_append_val(origin->edits, edit);
}
