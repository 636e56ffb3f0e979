/* Times many tilings of each distinct convolution and product in some models, and prints one CSV row for each.
 * fit_cost.py fits the constants of codegen/cost.c to the rows. A kernel runs in its place in the model, so it
 * finds the caches as the layer before leaves them.
 *
 *   tile-sweep TILES_PER_LAYER MODEL... > tiles.csv */
#include "base/parallel.h"
#include "codegen/codegen.h"
#include "runtime/network.h"
#include "runtime/workspace.h"

#include <math.h>

enum { RUNS = 5, WARM_UP_US = G_USEC_PER_SEC / 2 };

typedef struct {
  XpuProduct product;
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

static int by_cost(gconstpointer a, gconstpointer b)
{
  double x = ((const XpuTile *)a)->cost, y = ((const XpuTile *)b)->cost;
  return (x > y) - (x < y);
}

/* Keeps the cost model's favourites, and a random choice of those that follow, to show where it is wrong. */
static void thin_out(GArray *tiles, guint count)
{
  g_autoptr(GRand) random = g_rand_new_with_seed(tiles->len);
  for (guint i = 0, seen[7][9][9] = {0}; i < tiles->len; i++) {
    XpuTile *t = &g_array_index(tiles, XpuTile, i);
    t->cost *= 1 + 0.08 * sqrt(seen[t->kind][t->tm][t->tn]++) + 0.2 * g_rand_double(random);
  }
  g_array_sort(tiles, by_cost);
  g_array_set_size(tiles, MIN(tiles->len, 3 * count));
  while (tiles->len > count)
    g_array_remove_index(tiles, g_rand_int_range(random, (int)count / 2, (int)tiles->len));
  for (guint i = 0; i < tiles->len; i++) {
    XpuTile *t = &g_array_index(tiles, XpuTile, i);
    if (xpu_tile_streams(t))
      t->lab = (int[]){0, 1, 4}[g_rand_int_range(random, 0, 3)] | 2 * g_rand_boolean(random);
  }
}

/* Steps that would get the same kernel are one layer. */
static void find_layers(Sweep *sweep, GHashTable *layers)
{
  GError *error = NULL;
  for (guint i = 0; i < sweep->plan->steps->len; i++) {
    XpuProduct product;
    if (!xpu_product_of(sweep->plan, sweep->plan->steps->pdata[i], &product))
      continue;
    g_autoptr(XpuShader) usual = xpu_codegen(sweep->plan, sweep->plan->steps->pdata[i], NULL, &error);
    check(usual != NULL, &error);
    Layer *layer = g_hash_table_lookup(layers, usual->source);
    if (!layer) {
      layer = g_memdup2(&(Layer){product, xpu_tiles_list(&product, &sweep->plan->limits), i}, sizeof *layer);
      thin_out(layer->tiles, sweep->n_rounds);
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
    if (choices)
      tiles[i] = g_array_index(choices, XpuTile, round < choices->len ? round : 0);
  }
  sweep->rounds[round] = xpu_model_from_plan(sweep->device, sweep->plan, tiles, error);
  return sweep->rounds[round] != NULL;
}

static void print_row(const Sweep *sweep, const Layer *layer, const XpuTile *tile, double microseconds)
{
  const XpuProduct *product = &layer->product;
  g_autofree char *variant = xpu_tile_describe(tile), *name = g_path_get_basename(sweep->path);
  g_print("%s:%u,%u,%dx%dx%d,%s,%g,%g", name, layer->first_step, layer->n_steps, (int)product->m,
          (int)product->n, (int)product->k, variant, microseconds, tile->cost);
  /*LAB*/
  XpuTileShape shape = xpu_tile_shape(product, tile, &sweep->plan->limits);
  const XpuStep *step = sweep->plan->steps->pdata[layer->first_step];
  g_print(",%ld,%ld,%ld,%ld,%ld,%ld,%ld,%ld,%ld", product->taps, product->node->window.stride[0], shape.workgroups, shape.steps, shape.lines, shape.bands, shape.slices,
  step->read_bytes, xpu_layout_content_bytes(&step->layout));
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
      print_row(sweep, layer, &g_array_index(layer->tiles, XpuTile, round), least_us[i] / layer->n_steps);
  }
}

static void sweep_model(XpuDevice *device, const char *path, guint n_rounds)
{
  GError *error = NULL;
  guint n_inputs;
  g_autoptr(XpuNetwork) network = xpu_network_open(path, &error);
  check(network != NULL, &error);
  XpuShape shape = xpu_network_inputs(network, &n_inputs)->shape;
  g_assert_cmpuint(n_inputs, ==, 1);
  check(xpu_network_specialise(network, &shape, NULL, &error), &error);
  g_autoptr(XpuPlan) plan = xpu_network_plan(network, device, XPU_PRECISION_FP16, &error);
  check(plan != NULL, &error);

  g_autoptr(GHashTable) layers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, layer_free);
  g_autofree Layer **layer_of = g_new0(Layer *, plan->steps->len);
  g_autoptr(GPtrArray) rounds = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_model_unref);
  g_ptr_array_set_size(rounds, (int)n_rounds);
  Sweep sweep = {device, path, plan, layer_of, (XpuModel **)rounds->pdata, n_rounds};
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
  if (argc < 3) {
    g_printerr("Usage: tile-sweep TILES_PER_LAYER MODEL...\n");
    return 2;
  }
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, &error);
  check(device != NULL, &error);
  for (int i = 2; i < argc; i++)
    sweep_model(device, argv[i], CLAMP(g_ascii_strtoull(argv[1], NULL, 10), 2, 1000));
  return 0;
}
