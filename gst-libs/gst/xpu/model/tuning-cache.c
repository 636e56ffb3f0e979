#include "model/tuning-cache.h"

#include "base/cache.h"
#include "base/error.h"

char *xpu_tuning_cache_key(const XpuDevice *device, const XpuShader *usual)
{
  return xpu_cache_key("winner", XPU_VERSION, xpu_gpu_identity(device->gpu), usual->source, NULL);
}

static gboolean names_tile(GBytes *entry, const XpuTile *tile)
{
  g_autofree char *name = xpu_tile_describe(tile);
  g_autoptr(GBytes) wanted = g_bytes_new_static(name, strlen(name));
  return entry && g_bytes_equal(entry, wanted);
}

gboolean xpu_tuning_cache_load(const char *key, const XpuGemm *gemm, const XpuLimits *limits, XpuTile *tile)
{
  g_autoptr(GBytes) entry = xpu_cache_load(key);
  g_autoptr(GArray) tiles = entry ? xpu_tiles_list(gemm, limits) : NULL;
  for (guint i = 0; tiles && i < tiles->len; i++) {
    *tile = g_array_index(tiles, XpuTile, i);
    if (names_tile(entry, tile))
      return TRUE;
  }
  return FALSE;
}

gboolean xpu_tuning_cache_store(const char *key, const XpuTile *tile, GError **error)
{
  g_autofree char *name = xpu_tile_describe(tile), *folder = xpu_cache_folder();
  xpu_cache_store(key, name, strlen(name));
  g_autoptr(GBytes) entry = xpu_cache_load(key);
  return names_tile(entry, tile) || xpu_fail(error, XPU_ERROR_FILE,
                                             "the cache %s cannot be written, so tuning would be lost. Set "
                                             "GST_XPU_CACHE_DIR to a folder that "
                                             "can.",
                                             folder);
}

gboolean xpu_tuning_cache_is_writable(GError **error)
{
  g_autofree char *key = xpu_cache_key("no layer", NULL);
  /* The entry must differ from that of the last try. */
  return xpu_tuning_cache_store(key, &(XpuTile){.bk = g_random_int_range(0, G_MAXINT)}, error);
}

void xpu_tuning_cache_forget(const char *key)
{
  static const char NO_TILE[] = "none";
  xpu_cache_store(key, NO_TILE, strlen(NO_TILE));
}
