/* Times many tilings of each distinct convolution and product in some models, and prints one CSV row for
 * each. fit_cost.py fits a table of codegen/cost-terms.c to the rows: that of register tiles where the device
 * has them, and with GST_XPU_DISABLE=matrix-order that of the staged kinds, and with cooperative-matrix that
 * of the plain ones. A kernel runs in its place in the model, so it finds the caches as the layer before
 * leaves them.
 *
 *   tile-sweep [--large|--products] TILES_PER_LAYER MODEL[@BATCH]... > tiles.csv
 *
 * Large layers have tables of their own, one pair for products in fp16 and one for the rest in each of fp16
 * and int8. So it sweeps one of those kinds or the others, and the models should all be of one precision. */
#include "base/parallel.h"
#include "codegen/codegen.h"
#include "model/compile.h"
#include "model/network.h"
#include "model/workspace.h"

#include <math.h>

enum { RUNS = 5, WARM_UP_US = G_USEC_PER_SEC / 2 };

static gboolean sweeps_large, sweeps_products;

typedef struct {
  XpuGemm gemm;
  GArray *tiles;
  guint first_step, n_steps;
} Layer;

/* Round i runs the model with tile i in each layer. */
typedef struct {
  XpuDevice *device;
  const char *path;
  XpuPlan *plan;
  Layer **layer_of; /* by step, or NULL */
  XpuModel **rounds;
  guint n_rounds;
} Sweep;

static void check(gboolean succeeded, GError *const *error)
{
  if (!succeeded)
    g_error("%s", (*error)->message);
}

static void layer_free(gpointer layer)
{
  g_array_unref(((Layer *)layer)->tiles);
  g_free(layer);
}

/* Steps that would get the same kernel are one layer. Those of a quantised model all differ in their scales,
 * and large ones are slow to compile, so of these only the first of each size is swept. */
static void find_layers(Sweep *sweep, GHashTable *layers)
{
  GError *error = NULL;
  g_autoptr(GHashTable) sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < sweep->plan->steps->len; i++) {
    XpuGemm gemm;
    if (!xpu_gemm_of(sweep->plan, sweep->plan->steps->pdata[i], &gemm) || gemm.is_large != sweeps_large ||
        xpu_gemm_is_large_product(&gemm) != sweeps_products)
      continue;
    g_autoptr(XpuShader) usual = xpu_codegen(sweep->plan, sweep->plan->steps->pdata[i], NULL, &error);
    check(usual != NULL, &error);
    Layer *layer = g_hash_table_lookup(layers, usual->source);
    char *size =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                        gemm.m, gemm.n, gemm.k, gemm.bytes);
    if (!g_hash_table_add(sizes, size) && !layer && (gemm.in_bytes || gemm.is_large))
      continue;
    if (!layer) {
      layer =
          g_memdup2(&(Layer){gemm, xpu_tiles_worth_trying(&gemm, &sweep->plan->limits, sweep->n_rounds), i},
                    sizeof *layer);
      g_hash_table_insert(layers, g_strdup(usual->source), layer);
    }
    layer->n_steps++;
    sweep->layer_of[i] = layer;
  }
}

static gboolean compile_round(guint round, gpointer data, GError **error)
{
  Sweep *sweep = data;
  g_autofree XpuTile *tiles = g_new0(XpuTile, sweep->plan->steps->len);
  for (guint i = 0; i < sweep->plan->steps->len; i++) {
    const GArray *choices = sweep->layer_of[i] ? sweep->layer_of[i]->tiles : NULL;
    XpuGemm gemm;
    if (choices) {
      tiles[i] = g_array_index(choices, XpuTile, round < choices->len ? round : 0);
    } else if (xpu_gemm_of(sweep->plan, sweep->plan->steps->pdata[i], &gemm)) {
      g_autoptr(GArray) usual = xpu_tiles_list(&gemm, &sweep->plan->limits);
      tiles[i] = g_array_index(usual, XpuTile, 0);
    }
  }
  sweep->rounds[round] = xpu_model_from_plan(sweep->device, sweep->plan, tiles, error);
  return sweep->rounds[round] != NULL;
}

static void print_row(const Sweep *sweep, const Layer *layer, XpuTile timed, const XpuKernel *kernel,
                      double microseconds)
{
  const XpuTile *tile = &timed;
  timed.registers = xpu_gpu_pipeline_info(kernel->pipeline)->registers;
  const XpuGemm *gemm = &layer->gemm;
  g_autofree char *variant = xpu_tile_describe(tile), *name = g_path_get_basename(sweep->path);
  const XpuLimits *limits = &sweep->plan->limits;
  XpuTileShape shape = xpu_tile_shape(gemm, tile, limits);
  XpuTileWork work = xpu_tile_work(gemm, tile, &shape, limits);
  g_print("%s:%u,%dx%dx%d,%s,%u,%g,%g,%g,%g,%g,%d", name, layer->first_step, (int)gemm->m, (int)gemm->n,
          (int)gemm->k, variant, layer->n_steps, microseconds, xpu_tile_cost(gemm, tile, &shape, limits),
          work.subgroups, work.waves, work.bytes, tile->registers);
  for (int i = 0; i < XPU_N_COST_TERMS; i++)
    g_print(",%g", work.counts[i]);
  g_print("\n");
}

/* A GPU that idles drops its clocks, and takes a while to raise them again. */
static void run_round(const Sweep *sweep, guint round, const XpuWorkspace *workspace)
{
  GError *error = NULL;
  XpuModel *model = sweep->rounds[round];
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(sweep->device);
  g_autofree double *least_us = g_new0(double, model->n_kernels);
  xpu_graph_add_model(graph, model, workspace->views, TRUE);
  for (gint64 start = g_get_monotonic_time(); !round && g_get_monotonic_time() - start < WARM_UP_US;)
    check(xpu_graph_run(graph, &error), &error);
  for (int run = 0; run < RUNS; run++) {
    check(xpu_graph_run(graph, &error), &error);
    for (guint i = 0; i < model->n_kernels; i++)
      least_us[i] = fmin(run ? least_us[i] : INFINITY, (double)model->kernels[i].sampled_ns / 1e3);
  }
  for (guint i = model->n_kernels; i-- > 0;) {
    const Layer *layer = sweep->layer_of[i];
    if (layer && i != layer->first_step)
      least_us[layer->first_step] += least_us[i];
    else if (layer && round < layer->tiles->len)
      print_row(sweep, layer, g_array_index(layer->tiles, XpuTile, round), model->kernels[i].kernel,
                least_us[i] / layer->n_steps);
  }
}

static void sweep_model(XpuDevice *device, const char *argument, guint n_rounds)
{
  g_auto(GStrv) parts = g_strsplit(argument, "@", 2);
  const char *path = parts[0];
  GError *error = NULL;
  guint n_inputs;
  g_autoptr(XpuNetwork) network = xpu_network_open(path, &error);
  check(network != NULL, &error);
  XpuShape shape = xpu_network_inputs(network, &n_inputs)->shape;
  g_assert_cmpuint(n_inputs, ==, 1);
  check(xpu_network_specialise(network, &shape, NULL, &error), &error);
  xpu_network_bound_input(network, 0); /* as a picture is */
  check(!parts[1] || xpu_network_batch(network, g_ascii_strtoull(parts[1], NULL, 10), &error), &error);
  g_autoptr(XpuPlan) plan = xpu_network_plan(network, device, XPU_PRECISION_FP16, &error);
  check(plan != NULL, &error);

  g_autoptr(GHashTable) layers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, layer_free);
  g_autofree Layer **layer_of = g_new0(Layer *, plan->steps->len);
  g_autoptr(GPtrArray) rounds = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_model_unref);
  g_ptr_array_set_size(rounds, (int)n_rounds);
  Sweep sweep = {device, argument, plan, layer_of, (XpuModel **)rounds->pdata, n_rounds};
  find_layers(&sweep, layers);
  check(xpu_parallel_for(n_rounds, compile_round, &sweep, &error), &error);
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(sweep.rounds[0], &error);
  check(workspace && xpu_workspace_write_noise(workspace, &error), &error);
  for (guint round = 0; round < n_rounds; round++)
    run_round(&sweep, round, workspace);
}

int main(int argc, char **argv)
{
  GError *error = NULL;
  sweeps_products = argc > 1 && g_str_equal(argv[1], "--products");
  sweeps_large = sweeps_products || (argc > 1 && g_str_equal(argv[1], "--large"));
  argc -= sweeps_large;
  argv += sweeps_large;
  if (argc < 3) {
    g_printerr("Usage: tile-sweep [--large|--products] TILES_PER_LAYER MODEL[@BATCH]...\n");
    return 2;
  }
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, &error);
  check(device != NULL, &error);
  for (int i = 2; i < argc; i++)
    sweep_model(device, argv[i], CLAMP(g_ascii_strtoull(argv[1], NULL, 10), 2, 1000));
  return 0;
}
