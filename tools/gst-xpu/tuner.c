/* Each round compiles the whole model with another tile in every layer, so a kernel is timed on its real
 * operands, with the caches as the layer before leaves them. */
#include "tuner.h"

#include "base/log.h"
#include "base/parallel.h"
#include "model/candidates.h"
#include "model/crosscheck.h"
#include "model/fitting.h"
#include "model/measure.h"
#include "model/tuning-cache.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* The best of many noisy times was partly lucky, so the usual tile and the leaders run again. */
enum { FINAL_ROUNDS = 4 };
static const double LEAST_GAIN = 0.03; /* that is not taken for noise */

typedef struct {
  XpuTile tile;
  double total_ms;
  guint runs;
  gboolean is_refused;
} Candidate;

typedef struct {
  XpuTunedLayer result;
  char *key;
  const XpuStep *step;   /* the first */
  Candidate *candidates; /* the usual one first */
  guint n_candidates;
  Candidate *current;
} Layer;

typedef struct {
  XpuDevice *device;
  const XpuPlan *plan;
  const XpuTunerOptions *options;
  GPtrArray *layers;
  Layer **layer_of; /* by step, or NULL */
  guint n_rounds;
  XpuWorkspace *workspace;
} Tuner;

static void layer_free(gpointer data)
{
  Layer *layer = data;
  g_free(layer->key);
  g_free(layer->candidates);
  g_free(layer);
}

static gboolean find_layers(Tuner *tuner, GError **error)
{
  g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < tuner->plan->steps->len; i++) {
    const XpuStep *step = tuner->plan->steps->pdata[i];
    XpuGemm gemm;
    if (!xpu_gemm_of(tuner->plan, step, &gemm))
      continue;
    g_autoptr(XpuShader) usual = xpu_codegen(tuner->plan, step, NULL, error);
    if (!usual)
      return FALSE;
    g_autofree char *key = xpu_tuning_cache_key(tuner->device, usual);
    Layer *layer = g_hash_table_lookup(known, key);
    if (!layer) {
      layer = g_memdup2(&(Layer){{gemm.node}, g_steal_pointer(&key), step}, sizeof *layer);
      g_ptr_array_add(tuner->layers, layer);
      g_hash_table_insert(known, layer->key, layer);
    }
    layer->result.n_steps++;
    tuner->layer_of[i] = layer;
  }
  return TRUE;
}

static gboolean nominate(guint index, gpointer data, GError **error)
{
  const Tuner *tuner = data;
  Layer *layer = tuner->layers->pdata[index];
  g_autoptr(GArray) tiles =
      xpu_candidates_list(tuner->device, tuner->plan, layer->step, tuner->options->n_candidates, error);
  if (!tiles)
    return FALSE;
  layer->n_candidates = tiles->len;
  layer->current = layer->candidates = g_new0(Candidate, tiles->len);
  for (guint i = 0; i < tiles->len; i++)
    layer->candidates[i].tile = g_array_index(tiles, XpuTile, i);
  return TRUE;
}

static gboolean compile_candidate(guint index, gpointer data, GError **error)
{
  const Tuner *tuner = data;
  const Layer *layer = tuner->layers->pdata[index % tuner->layers->len];
  guint round = index / tuner->layers->len;
  if (round == 0 || round >= layer->n_candidates) /* The usual one was compiled to see that it fits. */
    return TRUE;
  Candidate *candidate = &layer->candidates[round];
  g_autoptr(XpuShader) shader = xpu_codegen(tuner->plan, layer->step, &candidate->tile, error);
  if (!shader)
    return FALSE;
  g_autoptr(GError) fault = NULL;
  g_autoptr(XpuKernel) kernel = xpu_step_compile(tuner->device, layer->step, shader, &fault);
  candidate->is_refused = xpu_error_is_refusal(fault);
  if (candidate->is_refused)
    GST_INFO("\"%s\" is refused with %s, which is not timed", layer->result.node->name, shader->variant);
  else if (fault)
    g_propagate_error(error, g_steal_pointer(&fault));
  return kernel || candidate->is_refused;
}

static void drop_refused(Layer *layer)
{
  guint kept = 0;
  for (guint i = 0; i < layer->n_candidates; i++)
    if (!layer->candidates[i].is_refused)
      layer->candidates[kept++] = layer->candidates[i];
  layer->n_candidates = kept;
}

static guint count_rounds(const Tuner *tuner)
{
  guint most = 0;
  for (guint i = 0; i < tuner->layers->len; i++)
    most = MAX(most, ((const Layer *)tuner->layers->pdata[i])->n_candidates);
  return most;
}

/* With all the kernels in the cache, the rounds follow one another closely, and the device stays warm. */
static gboolean gather_candidates(Tuner *tuner, GError **error)
{
  if (!xpu_parallel_for(tuner->layers->len, nominate, tuner, error) ||
      !xpu_parallel_for(tuner->layers->len * count_rounds(tuner), compile_candidate, tuner, error))
    return FALSE;
  for (guint i = 0; i < tuner->layers->len; i++)
    drop_refused(tuner->layers->pdata[i]);
  tuner->n_rounds = count_rounds(tuner);
  return TRUE;
}

static XpuModel *compile(const Tuner *tuner, gboolean usual, GError **error)
{
  g_autofree XpuTile *tiles = g_new0(XpuTile, tuner->plan->steps->len + 1);
  for (guint i = 0; i < tuner->plan->steps->len; i++)
    if (tuner->layer_of[i])
      tiles[i] = (usual ? tuner->layer_of[i]->candidates : tuner->layer_of[i]->current)->tile;
  return xpu_model_from_plan(tuner->device, tuner->plan, tiles, error);
}

static double mean_ms(const Candidate *candidate)
{
  return candidate->total_ms / candidate->runs;
}

/* Of those that ran again, or of those that did not. The usual one if there is none. */
static Candidate *fastest(const Layer *layer, gboolean ran_again)
{
  Candidate *best = NULL;
  for (Candidate *next = layer->candidates; next < layer->candidates + layer->n_candidates; next++)
    if ((next->runs > 1) == ran_again && (!best || mean_ms(next) < mean_ms(best)))
      best = next;
  return best ? best : layer->candidates;
}

static gboolean run_round(Tuner *tuner, guint round, GError **error)
{
  for (guint i = 0; i < tuner->layers->len; i++) {
    Layer *layer = tuner->layers->pdata[i];
    layer->current = round > tuner->n_rounds ? fastest(layer, FALSE)
                                             : &layer->candidates[round < layer->n_candidates ? round : 0];
    layer->current->runs++;
  }
  g_autoptr(XpuModel) model = compile(tuner, FALSE, error);
  if (!model)
    return FALSE;
  if (round == 0 && !((tuner->workspace = xpu_workspace_new(model, error)) &&
                      xpu_workspace_write_noise(tuner->workspace, error)))
    return FALSE;
  g_autofree double *times = xpu_measure_kernels(model, round ? tuner->workspace : NULL, error);
  for (guint i = 0; times && i < model->n_kernels; i++)
    if (tuner->layer_of[i])
      tuner->layer_of[i]->current->total_ms += times[i];
  return times != NULL;
}

static void choose_winner(Layer *layer)
{
  Candidate *usual = layer->candidates, *best = fastest(layer, TRUE);
  layer->result.usual = usual->tile;
  layer->result.usual_ms = mean_ms(usual);
  layer->result.fastest = best->tile;
  layer->result.fastest_ms = mean_ms(best);
  layer->current = mean_ms(best) < (1 - LEAST_GAIN) * mean_ms(usual) ? best : usual;
}

static gboolean check_winners(Tuner *tuner, XpuModel *untuned, GError **error)
{
  g_autoptr(XpuModel) tuned = compile(tuner, FALSE, error);
  g_autofree gboolean *compares = g_new0(gboolean, tuner->plan->steps->len + 1);
  for (guint i = 0; i < tuner->plan->steps->len; i++) {
    const Layer *layer = tuner->layer_of[i];
    compares[i] = layer && layer->current != layer->candidates && layer->step == tuner->plan->steps->pdata[i];
  }
  g_autofree double *differences =
      tuned ? xpu_crosscheck(tuner->plan, compares, untuned, tuned, error) : NULL;
  for (guint i = 0; differences && i < tuned->n_kernels; i++) {
    Layer *layer = tuner->layer_of[i];
    if (layer && !xpu_crosscheck_tolerates(differences[i], tuned->fp16)) {
      layer->result.is_rejected = TRUE;
      layer->current = layer->candidates;
    }
  }
  return differences != NULL;
}

/* Kernels that win alone may lose where they share the device with a branch beside them. */
static gboolean race_models(Tuner *tuner, XpuModel *untuned, XpuTuning *tuning, GError **error)
{
  XpuTiming before, after;
  g_autoptr(XpuModel) tuned = compile(tuner, FALSE, error);
  if (!tuned || !xpu_measure_model(untuned, &before, error) || !xpu_measure_model(tuned, &after, error))
    return FALSE;
  tuning->tuned_ms = tuning->untuned_ms = before.median_ms;
  for (guint i = 0; after.median_ms < before.median_ms && i < tuner->layers->len; i++) {
    Layer *layer = tuner->layers->pdata[i];
    layer->result.is_changed = layer->current != layer->candidates;
    tuning->tuned_ms = layer->result.is_changed ? after.median_ms : tuning->tuned_ms;
  }
  return TRUE;
}

static gboolean search(Tuner *tuner, XpuTuning *tuning, GError **error)
{
  tuner->options->progress(0, tuner->options->n_candidates + FINAL_ROUNDS + 1);
  if (!gather_candidates(tuner, error))
    return FALSE;
  guint rounds = tuner->layers->len ? tuner->n_rounds + FINAL_ROUNDS : 0;
  for (guint round = 0; round < rounds; round++) {
    tuner->options->progress(round, rounds + 1);
    if (!run_round(tuner, round, error))
      return FALSE;
  }
  tuner->options->progress(rounds, rounds + 1);
  for (guint i = 0; i < tuner->layers->len; i++)
    choose_winner(tuner->layers->pdata[i]);
  g_autoptr(XpuModel) untuned = compile(tuner, TRUE, error);
  return untuned && check_winners(tuner, untuned, error) && race_models(tuner, untuned, tuning, error);
}

gboolean xpu_tune(XpuDevice *device, const XpuPlan *plan, const XpuTunerOptions *options, XpuTuning *tuning,
                  GError **error)
{
  g_autoptr(GPtrArray) layers = g_ptr_array_new_with_free_func(layer_free);
  g_autofree Layer **layer_of = g_new0(Layer *, plan->steps->len + 1);
  g_autoptr(GArray) results = g_array_new(FALSE, FALSE, sizeof(XpuTunedLayer));
  Tuner tuner = {device, plan, options, layers, layer_of};
  gboolean has_winners =
      xpu_tuning_cache_is_writable(error) && find_layers(&tuner, error) && search(&tuner, tuning, error);
  xpu_workspace_free(tuner.workspace);
  if (!has_winners)
    return FALSE;
  for (guint i = 0; i < layers->len; i++) {
    const Layer *layer = layers->pdata[i];
    const XpuTunedLayer *result = &layer->result;
    if (!xpu_tuning_cache_store(layer->key, result->is_changed ? &result->fastest : &result->usual, error))
      return FALSE;
    g_array_append_vals(results, result, 1);
  }
  tuning->layers = g_steal_pointer(&results);
  return TRUE;
}
