#include "model/origin.h"

static void edit_clear(gpointer data)
{
  XpuEdit *edit = data;
  g_clear_pointer(&edit->list, g_array_unref);
  g_clear_pointer(&edit->values, g_ptr_array_unref);
}

XpuNetworkOrigin *xpu_network_origin_new(const char *path, const char *identity, XpuProvider *provider)
{
  XpuNetworkOrigin origin = {.source.path = g_canonicalize_filename(path, NULL),
                             .identity = g_strdup(identity),
                             .provider = xpu_provider_ref(provider),
                             .edits = g_array_new(FALSE, FALSE, sizeof(XpuEdit))};
  g_array_set_clear_func(origin.edits, edit_clear);
  return g_memdup2(&origin, sizeof origin);
}

XpuNetworkOrigin *xpu_network_origin_copy(const XpuNetworkOrigin *origin)
{
  XpuNetworkOrigin *copy = xpu_network_origin_new(origin->source.path, origin->identity, origin->provider);
  for (guint i = 0; i < origin->edits->len; i++)
    xpu_network_origin_add(copy, g_array_index(origin->edits, XpuEdit, i));
  return copy;
}

void xpu_network_origin_free(XpuNetworkOrigin *origin)
{
  if (!origin)
    return;
  g_array_unref(origin->edits);
  xpu_provider_unref(origin->provider);
  g_free(origin->identity);
  g_free(origin->source.path);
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

static void hash_shape(GChecksum *sum, const XpuShape *shape)
{
  g_checksum_update(sum, (const guchar *)xpu_shape_text(shape).text, -1);
}

static void hash_edit(GChecksum *sum, const XpuEdit *edit)
{
  const guint numbers[] = {edit->kind, edit->number, edit->place, edit->list ? edit->list->len : 0};
  g_checksum_update(sum, (const guchar *)numbers, sizeof numbers);
  for (guint i = 0; edit->list && i < edit->list->len; i++)
    if (edit->kind == XPU_EDIT_SPECIALISE)
      hash_shape(sum, &g_array_index(edit->list, XpuShape, i));
    else
      g_checksum_update(sum, (const guchar *)&g_array_index(edit->list, guint, i), sizeof(guint));
  for (guint i = 0; edit->values && i < edit->values->len; i++) {
    g_autoptr(GBytes) raw = edit->values->pdata[i] ? xpu_tensor_to_raw(edit->values->pdata[i]) : NULL;
    if (!raw)
      continue;
    g_checksum_update(sum, (const guchar *)&i, sizeof i);
    g_checksum_update(sum, g_bytes_get_data(raw, NULL), (gssize)g_bytes_get_size(raw));
  }
}

char *xpu_network_origin_key(const XpuNetworkOrigin *origin)
{
  g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(sum, (const guchar *)origin->identity, -1);
  g_autofree char *provider = origin->provider ? xpu_provider_key(origin->provider) : g_strdup("");
  g_checksum_update(sum, (const guchar *)provider, -1);
  for (guint i = 0; i < origin->edits->len; i++) {
    const XpuEdit *edit = &g_array_index(origin->edits, XpuEdit, i);
    if (edit->kind != XPU_EDIT_LEAVE_OPEN) /* which only allows the shapes that specialising then gives */
      hash_edit(sum, edit);
  }
  return g_strdup(g_checksum_get_string(sum));
}
