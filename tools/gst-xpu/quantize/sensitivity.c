#include "sensitivity.h"
#include "agreement.h"
#include "progress.h"
#include "qdq.h"

enum { MAX_TRIALS = 64, MAX_FRAMES = 2 };

/* The model is compiled once, with a switch on each quantiser. */
typedef struct {
  Runner *runner;
  XpuTensor *switches;
  GPtrArray *pictures;
  GPtrArray *exact; /* for each picture, the heads with every switch off */
  GArray *suspects;
} Trials;

/* Neighbouring suspects that were tried together. */
typedef struct {
  guint start, end;
  double harm;
} Group;

static gboolean try_group(const Trials *trials, Group *group, GError **error)
{
  for (guint i = 0; i < trials->suspects->len; i++)
    trials->switches->ints[g_array_index(trials->suspects, Suspect, i).signal->id] =
        i >= group->start && i < group->end;
  for (guint i = 0; i < trials->pictures->len; i++) {
    g_autoptr(GPtrArray) heads = runner_run(trials->runner, trials->pictures->pdata[i], error);
    const GPtrArray *exact = trials->exact->pdata[i];
    if (!heads)
      return FALSE;
    for (guint j = 0; j < heads->len; j++)
      group->harm += relative_squared_error(exact->pdata[j], heads->pdata[j]);
  }
  for (guint i = group->start; i < group->end; i++)
    g_array_index(trials->suspects, Suspect, i).harm = group->harm / (group->end - group->start);
  return TRUE;
}

/* Small errors add up, so halving the worst group again and again singles out the few that matter. */
static gboolean bisect(const Trials *trials, GError **error)
{
  Group groups[MAX_TRIALS / 2 + 1] = {{.end = trials->suspects->len}};
  guint n_splits = MIN(MAX_TRIALS / 2, trials->suspects->len - 1);
  g_auto(Progress) progress = progress_start("Finding sensitive layers", n_splits);
  for (guint count = 1; count <= n_splits; count++) {
    Group *worst = NULL;
    for (guint i = 0; i < count; i++)
      if (groups[i].end - groups[i].start > 1 && (!worst || groups[i].harm > worst->harm))
        worst = &groups[i];
    g_assert(worst);
    guint middle = (worst->start + worst->end) / 2;
    groups[count] = (Group){.start = middle, .end = worst->end};
    *worst = (Group){.start = worst->start, .end = middle};
    if (!try_group(trials, worst, error) || !try_group(trials, &groups[count], error))
      return FALSE;
    progress_step(&progress);
  }
  return TRUE;
}

static double layer_share(const Unit *unit, const Coverage *coverage)
{
  return unit && unit->kind == UNIT_LAYER && unit->is_integer
             ? layer_multiply_adds(&unit->layer) / coverage->integer_multiply_adds
             : 0;
}

static GArray *list_suspects(const Placement *placement)
{
  GArray *suspects = g_array_new(FALSE, FALSE, sizeof(Suspect));
  Coverage coverage = placement_coverage(placement);
  for (guint i = 0; i < placement->signals->len; i++) {
    Signal *signal = placement->signals->pdata[i];
    if (!signal_is_quantised(signal) || signal_governor(signal) != signal)
      continue;
    /* Leaving 8 bits and coming back is taken to cost as much as an average layer. */
    Suspect suspect = {signal, .cost = 1.0 / coverage.integer_layers + layer_share(signal->maker, &coverage)};
    for (guint j = 0; j < signal->takers->len; j++)
      suspect.cost += layer_share(signal->takers->pdata[j], &coverage);
    g_array_append_val(suspects, suspect);
  }
  return suspects;
}

/* These come before any sorting or thresholds, which would turn a small error into none or a large one. */
static GPtrArray *list_heads(const Placement *placement)
{
  GPtrArray *names = g_ptr_array_new();
  for (guint i = 0; i < placement->units->len; i++) {
    const Unit *unit = placement->units->pdata[i];
    if (unit->is_head)
      g_ptr_array_add(names, (char *)unit->layer.output->name);
  }
  if (!names->len)
    g_clear_pointer(&names, g_ptr_array_unref);
  return names;
}

static int compare_suspects(gconstpointer a, gconstpointer b)
{
  const Suspect *first = a, *second = b;
  double lead = second->harm / second->cost - first->harm / first->cost;
  return (lead > 0) - (lead < 0);
}

GArray *rank_suspects(const Placement *placement, const Feed *feed, const GPtrArray *frames, GError **error)
{
  g_autoptr(XpuTensor) switches = xpu_tensor_new(XPU_TYPE_BOOL, &XPU_SHAPE(placement->signals->len));
  ExtraInput input = {.value = switches};
  g_autoptr(Draft) draft = write_switched_qdq(placement, &input.name);
  g_autoptr(GPtrArray) heads = list_heads(placement);
  g_autoptr(Runner) runner = runner_new(draft, feed, heads, &input, error);
  if (!runner)
    return NULL;
  g_autoptr(GPtrArray) pictures = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref),
                       exact = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
  guint count = MIN(frames->len, MAX_FRAMES);
  for (guint i = 0; i < count; i++) {
    XpuTensor *picture = feed_preprocess(feed, frames->pdata[(2 * i + 1) * frames->len / (2 * count)], error);
    g_ptr_array_add(pictures, picture);
    GPtrArray *results = picture ? runner_run(runner, picture, error) : NULL;
    if (!results)
      return NULL;
    g_ptr_array_add(exact, results);
  }
  g_autoptr(GArray) suspects = list_suspects(placement);
  if (!bisect(&(Trials){runner, switches, pictures, exact, suspects}, error))
    return NULL;
  g_array_sort(suspects, compare_suspects);
  return g_steal_pointer(&suspects);
}
