/* Turns a graph into commands. Each model has commands of its own, which change only when its measured speed
 * calls for other jobs. The barriers and timestamps round them are in the stretches on either side, with the
 * other nodes. */
#include "base/numbers.h"
#include "runtime/fallback.h"
#include "runtime/segments.h"

/* Timing each kernel stops them from overlapping, so it is done to one run in this long. */
static const gint64 SAMPLING_PERIOD = 10 * XPU_SECOND;

typedef struct {
  XpuGraph *graph;
  XpuGpuCommands *commands; /* the stretch being recorded */
  guint n_stretches, n_timestamps;
  gint64 parameter_offset;
} Recorder;

static gint64 parameter_room(const XpuGraph *graph, const XpuWork *node)
{
  guint bytes = node->kernel ? node->kernel->parameter_bytes : 0;
  return xpu_parameters_need_buffer(bytes) ? xpu_round_up(bytes, xpu_pool_alignment(graph->device->pool)) : 0;
}

static gboolean begin_stretch(Recorder *recorder, GError **error)
{
  GPtrArray *stretches = recorder->graph->stretches;
  if (recorder->n_stretches == stretches->len) {
    XpuGpuCommands *commands = xpu_gpu_commands_new(recorder->graph->device->gpu, error);
    if (!commands)
      return FALSE;
    g_ptr_array_add(stretches, commands);
  }
  recorder->commands = stretches->pdata[recorder->n_stretches++];
  xpu_gpu_commands_begin(recorder->commands, FALSE);
  return TRUE;
}

static void stamp(Recorder *recorder)
{
  if (recorder->graph->clock)
    xpu_gpu_timestamp(recorder->commands, recorder->graph->clock, recorder->n_timestamps++);
}

static void transfer_foreign_buffers(const Recorder *recorder, gboolean takes)
{
  const XpuGraph *graph = recorder->graph;
  for (guint i = 0; i < graph->accesses->len; i++) {
    const XpuBuffer *buffer = xpu_access_buffer(xpu_graph_access(graph, i));
    gboolean is_first = buffer->is_foreign;
    for (guint j = 0; is_first && j < i; j++)
      is_first = xpu_graph_access(graph, j)->memory != buffer;
    if (is_first)
      xpu_gpu_transfer_ownership(recorder->commands, buffer->block.memory, takes);
  }
}

/* Writes the parameters that are too long to push, all behind one barrier. */
static void write_parameters(const Recorder *recorder)
{
  const XpuGraph *graph = recorder->graph;
  gint64 offset = 0;
  for (guint i = 0; i < graph->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(graph, i);
    if (!parameter_room(graph, node))
      continue;
    XpuGpuRange range = xpu_view_range(&(XpuView){graph->parameters, offset, node->kernel->parameter_bytes});
    xpu_gpu_update(recorder->commands, &range, node->parameters);
    offset += parameter_room(graph, node);
  }
  if (offset)
    xpu_gpu_barrier(recorder->commands, XPU_BARRIER_ALL);
}

/* Saves the bytes that the graph both needs and overwrites. A repeat puts them back instead. */
static gboolean record_backup(const Recorder *recorder, GError **error)
{
  XpuGraph *graph = recorder->graph;
  g_autoptr(GArray) views = xpu_fallback_list_overwritten(graph);
  gint64 size = 0;
  for (guint i = 0; i < views->len; i++)
    size += xpu_round_up(g_array_index(views, XpuView, i).size, 4);
  if (!size)
    return TRUE;
  if (!xpu_buffer_reserve(&graph->backup, graph->device, size, XPU_PLACE_DEVICE, error))
    return FALSE;
  gint64 offset = 0;
  for (guint i = 0; i < views->len; i++) {
    const XpuView *view = &g_array_index(views, XpuView, i);
    XpuGpuRange own = xpu_view_range(view),
                saved = xpu_view_range(&(XpuView){graph->backup, offset, view->size});
    xpu_gpu_copy(recorder->commands, graph->is_repeat ? &own : &saved, graph->is_repeat ? &saved : &own);
    offset += xpu_round_up(view->size, 4);
    if (graph->is_repeat || i + 1 == views->len) /* The views may overlap. */
      xpu_gpu_barrier(recorder->commands, XPU_BARRIER_ALL);
  }
  return TRUE;
}

static void record_kernel(Recorder *recorder, const XpuWork *node, XpuGpuRange *ranges)
{
  const XpuKernel *kernel = node->kernel;
  XpuGpuRange counts = ranges[kernel->n_bindings];
  if (parameter_room(recorder->graph, node))
    ranges[kernel->n_bindings] = xpu_view_range(
        &(XpuView){recorder->graph->parameters, recorder->parameter_offset, kernel->parameter_bytes});
  recorder->parameter_offset += parameter_room(recorder->graph, node);
  if (node->is_indirect)
    xpu_gpu_dispatch_indirect(recorder->commands, kernel->pipeline, ranges, node->parameters, &counts);
  else if (node->jobs > 0)
    xpu_gpu_dispatch_long(recorder->commands, kernel->pipeline, ranges, node->grid, node->jobs);
  else
    xpu_gpu_dispatch(recorder->commands, kernel->pipeline, ranges, node->parameters, node->grid);
}

static gboolean record_node(Recorder *recorder, const XpuWork *node, GError **error)
{
  XpuGpuRange ranges[XPU_MAX_BINDINGS + 1] = {0};
  for (guint i = 0; node->kind != XPU_WORK_MODEL && i < node->n_accesses; i++) {
    const XpuAccess *access = xpu_graph_access(recorder->graph, node->first_access + i);
    ranges[i] = xpu_view_range(&(XpuView){xpu_access_buffer(access), access->offset, access->size});
  }
  switch (node->kind) {
  case XPU_WORK_KERNEL: record_kernel(recorder, node, ranges); break;
  case XPU_WORK_COPY: xpu_gpu_copy(recorder->commands, &ranges[0], &ranges[1]); break;
  case XPU_WORK_UPLOAD: xpu_gpu_copy(recorder->graph->uploads, &ranges[0], &ranges[1]); break;
  case XPU_WORK_COPY_TO_IMAGE:
    xpu_gpu_copy_to_image(recorder->commands, ranges[0].memory, &ranges[1], node->number);
    break;
  case XPU_WORK_FILL: xpu_gpu_fill(recorder->commands, &ranges[0], node->number); break;
  case XPU_WORK_TASK: g_assert_not_reached();
  case XPU_WORK_MODEL:
    stamp(recorder);
    if (!xpu_gpu_commands_end(recorder->commands, error) || !begin_stretch(recorder, error))
      return FALSE;
    stamp(recorder);
    break;
  }
  return TRUE;
}

static gboolean begin_uploads(XpuGraph *graph, GError **error)
{
  graph->uploads = graph->uploads ? graph->uploads : xpu_gpu_uploads_new(graph->device->gpu, error);
  if (graph->uploads)
    xpu_gpu_commands_begin(graph->uploads, FALSE);
  return graph->uploads != NULL;
}

static gboolean record_stretches(XpuGraph *graph, GError **error)
{
  g_autoptr(XpuHazards) hazards = xpu_hazards_new();
  Recorder recorder = {graph};
  gboolean writes_to_host = graph->has_alarms;
  int level = 0;
  if (!begin_stretch(&recorder, error) || (graph->n_uploads && !begin_uploads(graph, error)))
    return FALSE;
  stamp(&recorder);
  transfer_foreign_buffers(&recorder, TRUE);
  write_parameters(&recorder);
  if (graph->has_alarms && !record_backup(&recorder, error))
    return FALSE;
  for (guint i = 0; i < graph->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(graph, i);
    /* The stretches wait for all uploads, so those need no barrier. */
    int own_level =
        node->kind == XPU_WORK_UPLOAD
            ? level
            : xpu_hazards_add(hazards, xpu_graph_access(graph, node->first_access), node->n_accesses, level);
    if (own_level > level)
      xpu_gpu_barrier(recorder.commands, XPU_BARRIER_ALL);
    level = own_level;
    if (!record_node(&recorder, node, error))
      return FALSE;
  }
  for (guint i = 0; i < graph->accesses->len; i++)
    writes_to_host |=
        xpu_graph_access(graph, i)->writes && xpu_access_buffer(xpu_graph_access(graph, i))->data;
  if (writes_to_host)
    xpu_gpu_barrier(recorder.commands, XPU_BARRIER_HOST);
  transfer_foreign_buffers(&recorder, FALSE);
  stamp(&recorder);
  return xpu_gpu_commands_end(recorder.commands, error) &&
         (!graph->n_uploads || xpu_gpu_commands_end(graph->uploads, error));
}

static gboolean record_model(XpuRecording *recording, gboolean timed, GError **error)
{
  const XpuModel *model = recording->running;
  XpuGpu *gpu = model->device->gpu;
  int speed = g_atomic_int_get(&model->speed), change = speed - recording->speeds[timed];
  recording->speeds[timed] = speed;
  if (recording->commands[timed] &&
      (!change || xpu_gpu_commands_scale(recording->commands[timed], ldexp(1, -change))))
    return TRUE;
  g_clear_pointer(&recording->commands[timed], xpu_gpu_commands_free);
  if (timed && !recording->clock && !(recording->clock = xpu_gpu_clock_new(gpu, model->n_kernels + 1, error)))
    return FALSE;
  XpuGpuCommands *commands = xpu_gpu_commands_new(gpu, error);
  if (!commands)
    return FALSE;
  xpu_gpu_commands_begin(commands, FALSE);
  guint n_ports = model->n_inputs + model->n_outputs;
  g_autofree XpuView *views = g_memdup2(recording->views, (n_ports + 1) * sizeof *views);
  if (recording->arena)
    views[n_ports] = xpu_buffer_view(recording->arena);
  xpu_model_record(model, speed, commands, views, recording->alarms, timed ? recording->clock : NULL);
  if (!xpu_gpu_commands_end(commands, error))
    g_clear_pointer(&commands, xpu_gpu_commands_free);
  recording->commands[timed] = commands;
  return commands != NULL;
}

static gboolean claim_sample(const XpuGraph *graph, XpuModel *model)
{
  XpuRuntime *runtime = graph->device->runtime;
  XPU_LOCKED(&runtime->lock);
  gint64 now = xpu_now();
  if (!graph->clock || !model->shared || !runtime->settings.is_observed || now < model->next_sample)
    return FALSE;
  model->next_sample = now + SAMPLING_PERIOD;
  return TRUE;
}

static gboolean make_room(XpuGraph *graph, GError **error)
{
  XpuDevice *device = graph->device;
  gint64 parameter_bytes = 0;
  guint n_timestamps =
      xpu_device_info(device)->has_timestamps && !graph->is_uncounted ? 2 + 2 * graph->n_models : 0;
  xpu_graph_drop_unused_recordings(graph);
  for (guint i = 0; i < graph->nodes->len; i++)
    parameter_bytes += parameter_room(graph, xpu_graph_node(graph, i));
  if (n_timestamps > graph->n_timestamps) {
    xpu_gpu_clock_free(graph->clock);
    graph->clock = xpu_gpu_clock_new(device->gpu, n_timestamps, error);
    graph->n_timestamps = graph->clock ? n_timestamps : 0;
  }
  return n_timestamps <= graph->n_timestamps &&
         (!parameter_bytes ||
          xpu_buffer_reserve(&graph->parameters, device, parameter_bytes, XPU_PLACE_DEVICE, error));
}

gboolean xpu_graph_prepare(XpuGraph *graph, GError **error)
{
  if (graph->has_segments)
    return xpu_graph_prepare_segments(graph, error);
  graph->prepared = graph->prepared || (make_room(graph, error) && record_stretches(graph, error));
  for (guint i = 0; graph->prepared && graph->n_models && i < graph->nodes->len; i++) {
    XpuWork *node = xpu_graph_node(graph, i);
    if (node->recording && !(xpu_fallback_prepare(graph, node->recording, error) &&
                             record_model(node->recording, node->always_timed, error)))
      return FALSE;
  }
  return graph->prepared;
}

void xpu_graph_list_commands(XpuGraph *graph, gboolean may_sample, GPtrArray *commands)
{
  guint n_stretches = 0;
  if (graph->clock)
    xpu_gpu_clock_reset(graph->clock);
  if (graph->n_uploads)
    g_ptr_array_insert(commands, 0, graph->uploads);
  g_ptr_array_add(commands, graph->stretches->pdata[n_stretches++]);
  for (guint i = 0; n_stretches <= graph->n_models; i++) {
    XpuWork *node = xpu_graph_node(graph, i);
    if (!node->recording)
      continue;
    node->timed = node->always_timed || (may_sample && claim_sample(graph, node->recording->running) &&
                                         record_model(node->recording, TRUE, NULL));
    if (node->timed)
      xpu_gpu_clock_reset(node->recording->clock);
    g_ptr_array_add(commands, node->recording->commands[node->timed]);
    g_ptr_array_add(commands, graph->stretches->pdata[n_stretches++]);
  }
}
