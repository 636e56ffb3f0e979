#include "model/fitting.h"

#include "base/cache.h"
#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "model/tuning-cache.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

enum { MAX_RETRIES = 4, MAX_RIVALS = 3, VECTOR_REGISTERS = 4, REFUSED = G_MAXINT };
/* A tile that is only a little lighter would mostly spill too, and waste a try. */
static const double FEWER_REGISTERS = 0.8, FEWER_PRODUCTS = 0.5;

static const char *name_of(const XpuStep *step)
{
  return (step->anchor ? step->anchor : step->root)->name;
}

gint64 xpu_step_traffic_bytes(const XpuStep *step, const XpuShader *shader)
{
  return (gint64)g_bytes_get_size(shader->constants) + step->read_bytes +
         xpu_layout_content_bytes(&step->layout);
}

XpuKernel *xpu_step_compile(XpuDevice *device, const XpuStep *step, const XpuShader *shader, GError **error)
{
  double jobs = xpu_gpu_jobs(device->gpu, shader->flops, xpu_step_traffic_bytes(step, shader));
  XpuGpuProgram program = {.source = shader->source,
                           .n_bindings = shader->n_bindings,
                           .subgroup_size = shader->subgroup_size,
                           .is_long = jobs > 1};
  return xpu_kernel_new(device, name_of(step), &program, 1, error);
}

gboolean xpu_error_is_refusal(const GError *error)
{
  return g_error_matches(error, XPU_ERROR, XPU_ERROR_UNSUPPORTED);
}

/* Of one invocation. */
typedef struct {
  double registers; /* for its sums, and the operands that it fetches ahead */
  double products;  /* in one step. That is unrolled, and a compiler loads their operands early. */
} Weight;

static Weight weigh(const XpuGemm *gemm, const XpuTile *tile, const XpuLimits *limits)
{
  XpuTileShape shape = xpu_tile_shape(gemm, tile, limits);
  double results = (double)shape.rows * shape.columns / shape.threads;
  gint64 vectors = (shape.a_vectors + shape.b_vectors) * (1 + tile->prefetches);
  return (Weight){.registers = results * tile->wk + (double)(VECTOR_REGISTERS * vectors),
                  .products = results * (double)xpu_div_up(gemm->k, shape.steps)};
}

gboolean xpu_tile_is_as_light(const XpuGemm *gemm, const XpuTile *tile, const XpuTile *other,
                              const XpuLimits *limits)
{
  Weight own = weigh(gemm, tile, limits), most = weigh(gemm, other, limits);
  return own.registers <= most.registers && own.products <= most.products;
}

/* The cheapest of @tiles that is much lighter than @last. For the last try, or if there is none, the
 * lightest. NULL when none is lighter at all. */
static const XpuTile *find_lighter(GArray *tiles, const XpuGemm *gemm, const XpuLimits *limits,
                                   const XpuTile *last, gboolean is_last_try)
{
  Weight before = weigh(gemm, last, limits), least = before;
  const XpuTile *lightest = NULL;
  for (guint i = 0; i < tiles->len; i++) {
    const XpuTile *tile = &g_array_index(tiles, XpuTile, i);
    Weight own = weigh(gemm, tile, limits);
    if (!is_last_try && own.registers <= FEWER_REGISTERS * before.registers &&
        own.products <= FEWER_PRODUCTS * before.products)
      return tile;
    if (own.registers < least.registers ||
        (own.registers == least.registers && own.products < least.products)) {
      least = own;
      lightest = tile;
    }
  }
  return lightest;
}

void xpu_fit_clear(XpuFit *fit)
{
  g_clear_pointer(&fit->kernel, xpu_kernel_unref);
  g_clear_pointer(&fit->shader, xpu_shader_free);
}

static int count_spills(const XpuFit *fit)
{
  return fit->kernel ? xpu_gpu_pipeline_info(fit->kernel->pipeline)->spills : REFUSED;
}

/* A refusal leaves @fit with no kernel, and is no failure. The first goes to *@refusal. */
static gboolean attempt(XpuDevice *device, const XpuStep *step, const XpuShader *shader, XpuFit *fit,
                        GError **refusal, GError **error)
{
  g_autoptr(GError) fault = NULL;
  fit->kernel = xpu_step_compile(device, step, shader, &fault);
  if (fault && !xpu_error_is_refusal(fault)) {
    g_propagate_error(error, g_steal_pointer(&fault));
    return FALSE;
  }
  if (fault)
    GST_DEBUG("\"%s\" is refused with %s", name_of(step), shader->variant);
  else if (count_spills(fit))
    GST_DEBUG("\"%s\" has %d spills with %s", name_of(step), count_spills(fit), shader->variant);
  if (!*refusal)
    *refusal = g_steal_pointer(&fault);
  return TRUE;
}

static void exchange(XpuFit *a, XpuFit *b)
{
  XpuFit first = *a;
  *a = *b;
  *b = first;
}

static gboolean try_lighter_tiles(XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                                  const XpuGemm *gemm, XpuFit *best, GError **refusal, GError **error)
{
  g_autoptr(GArray) tiles = xpu_tiles_list(gemm, &plan->limits);
  const XpuTile *tile = &g_array_index(tiles, XpuTile, 0);
  best->tile = *tile;
  for (int retry = 1; retry <= MAX_RETRIES && count_spills(best); retry++) {
    tile = find_lighter(tiles, gemm, &plan->limits, tile, retry == MAX_RETRIES);
    if (!tile)
      break;
    g_auto(XpuFit) next = {.shader = xpu_codegen(plan, step, tile, error), .tile = *tile};
    if (!next.shader || !attempt(device, step, next.shader, &next, refusal, error))
      return FALSE;
    if (count_spills(&next) < count_spills(best))
      exchange(best, &next);
  }
  return TRUE;
}

static int count_registers(const XpuFit *fit)
{
  return fit->kernel ? xpu_gpu_pipeline_info(fit->kernel->pipeline)->registers : 0;
}

/* A large GEMM's speed turns on how many workgroups a unit has registers for, which the cost model can
 * only guess. So while the driver's count makes another tile look faster, that one is compiled too. */
static gboolean try_rival_tiles(XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                                const XpuGemm *gemm, XpuFit *best, GError **error)
{
  static const double WORTH_COMPILING = 0.98;
  g_autoptr(GError) refusal = NULL;
  g_autoptr(GArray) tiles = xpu_tiles_list(gemm, &plan->limits);
  XpuTile *all = (XpuTile *)tiles->data;
  xpu_tiles_learn_registers(tiles, 0, count_registers(best), gemm, &plan->limits);
  best->tile = all[0];
  for (int i = 0; i < MAX_RIVALS; i++) {
    XpuTile *rival = xpu_tiles_cheapest(tiles);
    if (rival->cost >= WORTH_COMPILING * best->tile.cost)
      break;
    g_auto(XpuFit) next = {.shader = xpu_codegen(plan, step, rival, error)};
    if (!next.shader || !attempt(device, step, next.shader, &next, &refusal, error))
      return FALSE;
    xpu_tiles_learn_registers(tiles, rival - all, count_registers(&next), gemm, &plan->limits);
    rival->cost = count_spills(&next) ? INFINITY : rival->cost;
    next.tile = *rival;
    GST_DEBUG("\"%s\" takes %d registers with %s", name_of(step), rival->registers, next.shader->variant);
    if (next.tile.cost < best->tile.cost)
      exchange(best, &next);
  }
  return TRUE;
}

static char *fit_key(const char *layer_key)
{
  return xpu_cache_key("fit", layer_key, NULL);
}

static void remember(XpuDevice *device, const XpuShader *usual, const XpuTile *tile)
{
  g_autofree char *layer_key = xpu_tuning_cache_key(device, usual), *key = fit_key(layer_key);
  xpu_tuning_cache_store(key, tile, NULL);
}

gboolean xpu_fit_tile(XpuDevice *device, const XpuPlan *plan, const XpuStep *step, const XpuShader *usual,
                      XpuFit *fit, GError **error)
{
  g_autoptr(GError) refusal = NULL;
  *fit = (XpuFit){0};
  if (!attempt(device, step, usual, fit, &refusal, error))
    return FALSE;
  int first_spills = count_spills(fit);
  XpuGemm gemm;
  xpu_gemm_of(plan, step, &gemm);
  if (!first_spills && gemm.is_large && count_registers(fit)) {
    if (!try_rival_tiles(device, plan, step, &gemm, fit, error))
      return FALSE;
    remember(device, usual, &fit->tile);
  }
  if (!first_spills)
    return TRUE;
  if (!try_lighter_tiles(device, plan, step, &gemm, fit, &refusal, error))
    return FALSE;
  if (!fit->kernel) {
    g_propagate_error(error, g_steal_pointer(&refusal));
    return FALSE;
  }
  remember(device, usual, &fit->tile);
  GST_INFO("\"%s\" %s with %s, so it takes %s, which has %d spills", name_of(step),
           first_spills == REFUSED ? "is refused" : "spills", usual->variant,
           (fit->shader ? fit->shader : usual)->variant, count_spills(fit));
  return TRUE;
}

gboolean xpu_fit_recall(const char *layer_key, const XpuGemm *gemm, const XpuLimits *limits, XpuTile *tile)
{
  g_autofree char *key = fit_key(layer_key);
  return xpu_tuning_cache_load(key, gemm, limits, tile);
}
