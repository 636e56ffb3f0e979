#include "model/layer-race.h"

#include "base/log.h"
#include "base/numbers.h"
#include "model/crosscheck.h"
#include "model/fitting.h"
#include "model/measure.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* The first runs of a kernel may be slow for the driver's own reasons. */
enum { ROUNDS = 7, TRIAL_ROUNDS = 2, HOPELESS_RATIO = 2 };
/* A prime, so that no row of a tensor is like another. */
enum { NOISE_PERIOD = 65521 };
/* More than `tune` asks for, since other work on the device makes the times noisier. */
static const double LEAST_GAIN = 0.05;
/* A frame that arrives during a run waits for it. */
static const gint64 LONGEST_RUN = 50 * XPU_MILLISECOND;

typedef struct {
  XpuModel *model;      /* NULL when it is out of the race */
  gint64 times[ROUNDS]; /* ascending */
} Runner;

typedef struct {
  const XpuLayerRace *race;
  Runner *runners; /* by tile */
  XpuWorkspace *workspace;
} Field;

static void field_clear(Field *field)
{
  for (guint i = 0; i < field->race->tiles->len; i++)
    xpu_model_unref(field->runners[i].model);
  g_free(field->runners);
  xpu_workspace_free(field->workspace);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Field, field_clear)

static gboolean pause_after(const Field *field, gint64 start, GError **error)
{
  return field->race->pause(xpu_now() - start, field->race->data, error);
}

static void drop(Runner *runner, const char *reason)
{
  GST_INFO("\"%s\": %s %s", runner->model->kernels[0].name, runner->model->kernels[0].variant, reason);
  g_clear_pointer(&runner->model, xpu_model_unref);
}

static int count_spills(const Runner *runner)
{
  return xpu_gpu_pipeline_info(runner->model->kernels[0].kernel->pipeline)->spills;
}

static gboolean compile_runners(Field *field, GError **error)
{
  const XpuLayerRace *race = field->race;
  for (guint i = 0; i < race->tiles->len; i++) {
    Runner *runner = &field->runners[i];
    g_autoptr(GError) fault = NULL;
    if (!race->pause(0, race->data, error))
      return FALSE;
    runner->model = xpu_model_from_step(race->device, race->plan, race->step,
                                        &g_array_index(race->tiles, XpuTile, i), &fault);
    if (fault && (i == 0 || !xpu_error_is_refusal(fault))) {
      g_propagate_error(error, g_steal_pointer(&fault));
      return FALSE;
    }
    /* It could hold the device many times as long, which is too much to risk beside streams. */
    if (runner->model && count_spills(runner) > count_spills(field->runners))
      drop(runner, "spills");
  }
  return TRUE;
}

static XpuStore store_of(const XpuPlan *plan, const XpuAllocation *allocation)
{
  for (guint i = 0; i < plan->ir->nodes->len; i++)
    if (plan->values[i].allocation == allocation)
      return plan->values[i].layout.store;
  g_assert_not_reached();
}

/* From 0 to 1, which any function takes. Integers may be indices, so they are 0. */
static void write_noise(GRand *random, XpuStore store, void *memory, gint64 bytes)
{
  gint64 period = MIN(bytes, (gint64)NOISE_PERIOD * xpu_store_bytes(store));
  for (gint64 i = 0; i < period / xpu_store_bytes(store); i++) {
    float value = store == XPU_STORE_INT32 ? 0 : (float)g_rand_double(random);
    if (store == XPU_STORE_FLOAT16)
      ((guint16 *)memory)[i] = xpu_half_from_float(value);
    else if (store == XPU_STORE_INT8)
      ((guint8 *)memory)[i] = (guint8)(value * G_MAXUINT8);
    else
      ((float *)memory)[i] = value;
  }
  for (gint64 done = period; done < bytes; done += period)
    memcpy((char *)memory + done, memory, MIN(period, bytes - done));
}

/* All the runners have one arena. */
static gboolean write_operands(Field *field, GError **error)
{
  const XpuLayerRace *race = field->race;
  XpuModel *model = field->runners[0].model;
  g_autoptr(GRand) random = g_rand_new_with_seed(0);
  if (!(field->workspace = xpu_workspace_new(model, error)))
    return FALSE;
  for (guint i = 0; i < race->step->reads->len; i++) {
    const XpuModelBinding *operand = &model->kernels[0].bindings[1 + i];
    g_autoptr(XpuBuffer) staging = xpu_buffer_new_staging(race->device, operand->size, error);
    if (!staging)
      return FALSE;
    write_noise(random, store_of(race->plan, race->step->reads->pdata[i]), staging->data, operand->size);
    g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(race->device);
    xpu_graph_add_copy(graph, (XpuView){field->workspace->buffer, operand->offset, operand->size},
                       xpu_buffer_view(staging));
    gint64 start = xpu_now();
    if (!xpu_graph_run(graph, error) || !pause_after(field, start, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean run_round(Field *field, guint round, GError **error)
{
  for (Runner *runner = field->runners; runner < field->runners + field->race->tiles->len; runner++) {
    gint64 start = xpu_now(), time;
    if (!runner->model)
      continue;
    if (!xpu_measure_once(runner->model, field->workspace, &time, error) || !pause_after(field, start, error))
      return FALSE;
    guint place = round;
    for (; place > 0 && runner->times[place - 1] > time; place--)
      runner->times[place] = runner->times[place - 1];
    runner->times[place] = time;
  }
  return TRUE;
}

/* Returns whether any rival is left. */
static gboolean drop_hopeless(Field *field)
{
  gint64 untuned = field->runners[0].times[0];
  gboolean has_rivals = FALSE;
  for (Runner *runner = field->runners + 1; runner < field->runners + field->race->tiles->len; runner++) {
    if (runner->model && runner->times[0] > MIN(HOPELESS_RATIO * untuned, LONGEST_RUN))
      drop(runner, "takes too long");
    has_rivals |= runner->model != NULL;
  }
  return has_rivals;
}

static gint64 median(const Runner *runner)
{
  return runner->times[ROUNDS / 2];
}

/* Other work only ever adds to a time, so a true winner also has the better best time. */
static Runner *find_leader(const Field *field)
{
  Runner *untuned = field->runners, *leader = untuned;
  for (Runner *runner = untuned + 1; runner < untuned + field->race->tiles->len; runner++)
    if (runner->model && (double)median(runner) < (1 - LEAST_GAIN) * (double)median(untuned) &&
        runner->times[0] < untuned->times[0] && median(runner) < median(leader))
      leader = runner;
  return leader;
}

static gboolean compare(const Field *field, const Runner *rival, double *difference, GError **error)
{
  const XpuModel *untuned = field->runners[0].model;
  XpuDevice *device = field->race->device;
  gint64 start = xpu_now();
  g_autoptr(XpuBuffer) alarms =
      xpu_buffer_new(device, MAX(untuned->alarm_bytes, rival->model->alarm_bytes), XPU_PLACE_DEVICE, error);
  if (!alarms)
    return FALSE;
  XpuLaunch wanted = xpu_model_launch(untuned, 0, field->workspace->views, alarms),
            got = xpu_model_launch(rival->model, 0, field->workspace->views, alarms);
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(device);
  xpu_graph_add_fill(graph, got.bindings[0], G_MAXUINT32); /* The race has left the right result there. */
  return xpu_graph_run(graph, error) &&
         xpu_crosscheck_step(field->race->step, &wanted, &got, difference, error) &&
         pause_after(field, start, error);
}

gboolean xpu_layer_race(const XpuLayerRace *race, guint *winner, GError **error)
{
  g_auto(Field) field = {.race = race, .runners = g_new0(Runner, race->tiles->len)};
  *winner = 0;
  if (!compile_runners(&field, error) || !write_operands(&field, error))
    return FALSE;
  for (guint round = 0; round < ROUNDS; round++) {
    if (round == TRIAL_ROUNDS && !drop_hopeless(&field))
      return TRUE;
    if (!run_round(&field, round, error))
      return FALSE;
  }
  for (Runner *leader; (leader = find_leader(&field)) != field.runners;) {
    double difference;
    if (!compare(&field, leader, &difference, error))
      return FALSE;
    if (xpu_crosscheck_tolerates(difference, race->plan->options.fp16)) {
      GST_INFO("\"%s\": %s takes %.1f us instead of %.1f", leader->model->kernels[0].name,
               leader->model->kernels[0].variant, (double)median(leader) / 1e3,
               (double)median(field.runners) / 1e3);
      *winner = leader - field.runners;
      break;
    }
    drop(leader, "gives another result");
  }
  return TRUE;
}
