#include "model/candidates.h"

#include "model/fitting.h"
#include "model/tuning-cache.h"

/* Leaves *@tile, which is the cost model's, if that fits. */
static gboolean find_untuned(XpuDevice *device, const XpuPlan *plan, const XpuStep *step, const XpuGemm *gemm,
                             XpuTile *tile, GError **error)
{
  g_autoptr(XpuShader) usual = xpu_codegen(plan, step, NULL, error);
  if (!usual)
    return FALSE;
  g_autofree char *key = xpu_tuning_cache_key(device, usual);
  g_auto(XpuFit) fit = {0};
  gboolean is_recalled = xpu_fit_recall(key, gemm, &plan->limits, &fit.tile);
  if (!is_recalled && !xpu_fit_tile(device, plan, step, usual, &fit, error))
    return FALSE;
  if (is_recalled || fit.shader)
    *tile = fit.tile;
  return TRUE;
}

GArray *xpu_candidates_list(XpuDevice *device, const XpuPlan *plan, const XpuStep *step, guint count,
                            GError **error)
{
  XpuGemm gemm;
  xpu_gemm_of(plan, step, &gemm);
  g_autoptr(GArray) likely = xpu_tiles_worth_trying(&gemm, &plan->limits, G_MAXUINT);
  const XpuTile *cheapest = &g_array_index(likely, XpuTile, 0);
  XpuTile untuned = *cheapest;
  if (!find_untuned(device, plan, step, &gemm, &untuned, error))
    return NULL;
  gboolean cheapest_fits =
      gemm.is_large || xpu_tiles_are_same(&untuned, cheapest); /* That has rivals, and no spills. */
  GArray *tiles = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof untuned), &untuned, 1);
  for (guint i = 0; i < likely->len && tiles->len < count; i++) {
    const XpuTile *tile = &g_array_index(likely, XpuTile, i);
    /* What is heavier than a tile that did not fit will not fit either. That tile itself may yet be the
     * fastest, if it spills little. */
    gboolean is_hopeless =
        !cheapest_fits && i > 0 && xpu_tile_is_as_light(&gemm, cheapest, tile, &plan->limits);
    if (!is_hopeless && !xpu_tiles_are_same(tile, &untuned))
      g_array_append_vals(tiles, tile, 1);
  }
  return tiles;
}
