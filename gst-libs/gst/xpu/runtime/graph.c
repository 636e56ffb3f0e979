#include "runtime/nodes.h"
#include "runtime/queue.h"

static guint count_views(const XpuModel *model)
{
  return model->n_inputs + model->n_outputs + 1;
}

void xpu_recording_forget(XpuRecording *recording)
{
  g_clear_pointer(&recording->commands[0], xpu_gpu_commands_free);
  g_clear_pointer(&recording->commands[1], xpu_gpu_commands_free);
  g_clear_pointer(&recording->clock, xpu_gpu_clock_free);
  g_clear_pointer(&recording->arena, xpu_buffer_unref);
  g_clear_pointer(&recording->alarms, xpu_buffer_unref);
  recording->running = NULL;
}

static void recording_free(gpointer data)
{
  XpuRecording *recording = data;
  xpu_recording_forget(recording);
  for (guint i = 0; i < count_views(recording->model); i++)
    xpu_buffer_unref(recording->views[i].buffer);
  xpu_model_unref(recording->model);
  g_free(recording->views);
  g_free(recording);
}

static void node_clear(gpointer data)
{
  XpuWork *node = data;
  xpu_kernel_unref(node->kernel);
  g_free(node->parameters);
  if (node->task)
    node->engine->unref_task(node->task);
}

static void access_clear(gpointer access)
{
  xpu_buffer_unref(xpu_access_buffer(access));
}

XpuGraph *xpu_graph_new(XpuDevice *device)
{
  XpuGraph *graph = g_new0(XpuGraph, 1);
  graph->device = xpu_device_ref(device);
  graph->nodes = g_array_new(FALSE, FALSE, sizeof(XpuWork));
  graph->accesses = g_array_new(FALSE, FALSE, sizeof(XpuAccess));
  g_array_set_clear_func(graph->nodes, node_clear);
  g_array_set_clear_func(graph->accesses, access_clear);
  graph->recordings = g_ptr_array_new_with_free_func(recording_free);
  graph->stretches = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_gpu_commands_free);
  return graph;
}

XpuGraph *xpu_graph_new_uncounted(XpuDevice *device)
{
  XpuGraph *graph = xpu_graph_new(device);
  graph->is_uncounted = TRUE;
  return graph;
}

void xpu_graph_free(XpuGraph *graph)
{
  if (!graph)
    return;
  if (g_atomic_int_get(&graph->running))
    xpu_run_wait(graph->run, NULL);
  xpu_run_unref(graph->run);
  g_clear_pointer(&graph->segments, g_ptr_array_unref);
  g_ptr_array_unref(graph->stretches);
  xpu_gpu_commands_free(graph->uploads);
  g_ptr_array_unref(graph->recordings);
  g_array_unref(graph->nodes);
  g_array_unref(graph->accesses);
  xpu_gpu_clock_free(graph->clock);
  xpu_buffer_unref(graph->parameters);
  xpu_buffer_unref(graph->backup);
  xpu_device_unref(graph->device);
  g_free(graph);
}

void xpu_graph_reset(XpuGraph *graph)
{
  g_assert(!g_atomic_int_get(&graph->running));
  g_array_set_size(graph->nodes, 0);
  g_array_set_size(graph->accesses, 0);
  for (guint i = 0; i < graph->recordings->len; i++)
    ((XpuRecording *)graph->recordings->pdata[i])->is_used = FALSE;
  while (graph->n_segments)
    xpu_graph_reset(xpu_graph_segment(graph, --graph->n_segments));
  graph->has_segments = graph->has_alarms = FALSE;
  graph->n_models = graph->n_uploads = 0;
  graph->copied_bytes = 0;
  graph->prepared = FALSE;
}

guint xpu_graph_count_nodes(const XpuGraph *graph)
{
  return graph->nodes->len;
}

static XpuWork *add_node(XpuGraph *graph, XpuWorkKind kind)
{
  g_assert(!g_atomic_int_get(&graph->running));
  g_array_append_vals(
      graph->nodes, &(XpuWork){.kind = kind, .engine = &XPU_GPU_ENGINE, .first_access = graph->accesses->len},
      1);
  graph->prepared = FALSE;
  return xpu_graph_node(graph, graph->nodes->len - 1);
}

/* To the last node. */
static void add_access(XpuGraph *graph, XpuView view, gboolean writes, gboolean reads_too)
{
  g_assert(view.buffer->device == graph->device && view.offset + view.size <= view.buffer->size);
  g_array_append_vals(graph->accesses,
                      &(XpuAccess){xpu_buffer_ref(view.buffer), view.offset, view.size, writes, reads_too},
                      1);
  xpu_graph_node(graph, graph->nodes->len - 1)->n_accesses++;
  graph->has_segments |= view.buffer->sharing && !graph->is_segment;
}

void xpu_graph_add_kernel(XpuGraph *graph, const XpuLaunch *launch)
{
  XpuKernel *kernel = launch->kernel;
  XpuWork *node = add_node(graph, XPU_WORK_KERNEL);
  node->kernel = xpu_kernel_ref(kernel);
  node->parameters = g_memdup2(launch->parameters, kernel->parameter_bytes);
  node->jobs = launch->jobs;
  node->is_indirect = launch->counts.buffer != NULL;
  memcpy(node->grid, launch->grid, sizeof node->grid);
  for (guint i = 0; i < kernel->n_bindings; i++)
    add_access(graph, launch->bindings[i], (kernel->written >> i & 1) != 0, (kernel->updated >> i & 1) != 0);
  if (node->is_indirect)
    add_access(graph, launch->counts, FALSE, FALSE);
}

void xpu_graph_add_copy(XpuGraph *graph, XpuView to, XpuView from)
{
  g_assert(to.size == from.size);
  add_node(graph, XPU_WORK_COPY);
  add_access(graph, to, TRUE, FALSE);
  add_access(graph, from, FALSE, FALSE);
  graph->copied_bytes += from.size;
}

void xpu_graph_add_upload(XpuGraph *graph, XpuView to, XpuView from)
{
  xpu_graph_add_copy(graph, to, from);
  xpu_graph_node(graph, graph->nodes->len - 1)->kind = XPU_WORK_UPLOAD;
  graph->n_uploads++;
}

void xpu_graph_add_copy_to_image(XpuGraph *graph, XpuBuffer *image, XpuView from, gint64 stride)
{
  add_node(graph, XPU_WORK_COPY_TO_IMAGE)->number = stride;
  add_access(graph, xpu_buffer_view(image), TRUE, FALSE);
  add_access(graph, from, FALSE, FALSE);
  graph->copied_bytes += from.size;
}

void xpu_graph_add_fill(XpuGraph *graph, XpuView view, guint32 word)
{
  add_node(graph, XPU_WORK_FILL)->number = word;
  add_access(graph, view, TRUE, FALSE);
}

static XpuRecording *find_recording(XpuGraph *graph, XpuModel *model, const XpuView *views)
{
  gsize bytes = count_views(model) * sizeof *views;
  for (guint i = 0; i < graph->recordings->len; i++) {
    XpuRecording *recording = graph->recordings->pdata[i];
    if (!recording->is_used && recording->model == model && !memcmp(recording->views, views, bytes))
      return recording;
  }
  XpuRecording *recording =
      g_memdup2(&(XpuRecording){xpu_model_ref(model), g_memdup2(views, bytes)}, sizeof *recording);
  for (guint i = 0; i < count_views(model); i++)
    xpu_buffer_ref(views[i].buffer);
  g_ptr_array_add(graph->recordings, recording);
  return recording;
}

static void add_session(XpuGraph *graph, XpuModel *model, const XpuView *views)
{
  gboolean is_cpu = xpu_provider_is_cpu(xpu_session_provider(model->session));
  xpu_graph_add_task(graph, is_cpu ? &XPU_CPU_ENGINE : &XPU_PROVIDER_ENGINE, model, NULL, 0, 0);
  for (guint i = 0; i < model->n_inputs + model->n_outputs; i++) {
    g_assert(views[i].buffer->data);
    add_access(graph, views[i], i >= model->n_inputs, FALSE);
  }
}

void xpu_graph_add_model(XpuGraph *graph, XpuModel *model, const XpuView *views, gboolean timed)
{
  if (model->session) {
    add_session(graph, model, views);
    return;
  }
  XpuWork *node = add_node(graph, XPU_WORK_MODEL);
  node->recording = find_recording(graph, model, views);
  node->recording->is_used = TRUE;
  node->always_timed = timed;
  graph->n_models++;
  graph->has_alarms |= xpu_model_current(model)->alarm_bytes > 0;
  for (guint i = 0; i < count_views(model); i++)
    add_access(graph, views[i], i >= model->n_inputs, FALSE);
}

void xpu_graph_add_task(XpuGraph *graph, const XpuEngine *engine, gpointer task, const XpuView *views,
                        guint n_views, guint written)
{
  XpuWork *node = add_node(graph, XPU_WORK_TASK);
  node->engine = engine;
  node->task = engine->ref_task(task);
  graph->has_segments = TRUE;
  for (guint i = 0; i < n_views; i++)
    add_access(graph, views[i], (written >> i & 1) != 0, FALSE);
}

void xpu_graph_add_node_of(XpuGraph *segment, const XpuGraph *graph, guint index)
{
  const XpuWork *source = xpu_graph_node(graph, index);
  XpuWork *node = add_node(segment, source->kind);
  *node = *source;
  if (node->kind == XPU_WORK_UPLOAD) /* A segment is submitted with no regard to the GPU's other queue. */
    node->kind = XPU_WORK_COPY;
  node->first_access = segment->accesses->len;
  node->n_accesses = 0;
  if (node->kernel)
    node->parameters = g_memdup2(node->parameters, xpu_kernel_ref(node->kernel)->parameter_bytes);
  if (node->task)
    node->engine->ref_task(node->task);
  for (guint i = 0; i < source->n_accesses; i++) {
    const XpuAccess *access = xpu_graph_access(graph, source->first_access + i);
    add_access(segment, (XpuView){xpu_access_buffer(access), access->offset, access->size}, access->writes,
               access->reads_too);
  }
  segment->n_models += node->kind == XPU_WORK_MODEL;
  segment->has_alarms |= node->kind == XPU_WORK_MODEL && graph->has_alarms;
  if (node->kind == XPU_WORK_COPY || node->kind == XPU_WORK_COPY_TO_IMAGE)
    segment->copied_bytes += xpu_graph_access(graph, source->first_access + 1)->size;
}

XpuRun *xpu_graph_submit(XpuGraph *graph, const XpuSubmission *submission, GError **error)
{
  g_assert(!g_atomic_int_get(&graph->running));
  return xpu_graph_prepare(graph, error)
             ? xpu_queue_submit(graph->device->queue, graph, submission ? submission : &(XpuSubmission){0},
                                error)
             : NULL;
}

gboolean xpu_graph_run(XpuGraph *graph, GError **error)
{
  g_autoptr(XpuRun) run = xpu_graph_submit(graph, NULL, error);
  return run && xpu_run_wait(run, error);
}
