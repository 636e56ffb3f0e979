#include "infer/batch.h"

#include "base/numbers.h"
#include "infer/repack.h"
#include "infer/uploads.h"

enum { ROW_BYTES = XPU_PREPROCESS_ROW_WORDS * sizeof(guint32) };

void xpu_batch_kernels_init(XpuBatchKernels *kernels, XpuDevice *device)
{
  kernels->preprocess = xpu_variants_new(device, "preprocess", FALSE);
  kernels->repack = xpu_variants_new(device, "repack", FALSE);
  for (XpuDecodeStage stage = 0; stage < XPU_N_DECODE_STAGES; stage++) {
    const char *name = stage == XPU_DECODE_SUPPRESS ? "suppress" : "decode";
    kernels->stages[stage] = xpu_variants_new(device, name, FALSE);
    kernels->users_stages[stage] = xpu_variants_new(device, name, TRUE);
  }
}

void xpu_batch_kernels_clear(XpuBatchKernels *kernels)
{
  xpu_variants_free(kernels->preprocess);
  xpu_variants_free(kernels->repack);
  for (XpuDecodeStage stage = 0; stage < XPU_N_DECODE_STAGES; stage++) {
    xpu_variants_free(kernels->stages[stage]);
    xpu_variants_free(kernels->users_stages[stage]);
  }
}

gboolean xpu_batch_init(XpuBatch *batch, XpuModel *model, GError **error)
{
  *batch = (XpuBatch){.graph = xpu_graph_new(model->device),
                      .workspace = xpu_workspace_new(model, error),
                      .requests = g_ptr_array_new()};
  if (!batch->workspace)
    return FALSE;
  /* The model also computes the places that a batch leaves empty, and junk in them might overflow. */
  g_autoptr(XpuGraph) clearing = xpu_graph_new_uncounted(model->device);
  xpu_graph_add_fill(clearing, batch->workspace->views[0], 0);
  if (model->batch > 1 && !xpu_graph_run(clearing, error))
    return FALSE;
  xpu_graph_add_model(batch->graph, model, batch->workspace->views, FALSE);
  return xpu_graph_prepare(batch->graph, error);
}

void xpu_batch_clear(XpuBatch *batch)
{
  g_clear_pointer(&batch->graph, xpu_graph_free);
  g_clear_pointer(&batch->workspace, xpu_workspace_free);
  g_clear_pointer(&batch->scratch, xpu_buffer_unref);
  g_clear_pointer(&batch->rows, xpu_buffer_unref);
  g_clear_pointer(&batch->table, xpu_buffer_unref);
  g_clear_pointer(&batch->gathered, xpu_buffer_unref);
  g_clear_pointer(&batch->requests, g_ptr_array_unref);
}

static gint64 scratch_bytes(const XpuRequest *request)
{
  const XpuResultKind *kind = xpu_decoding_kind(request->decoding);
  return kind->scratch_bytes ? kind->scratch_bytes(request->decoding) : 0;
}

static gint64 gathered_bytes(const XpuRequest *request)
{
  const XpuResultKind *kind = xpu_decoding_kind(request->decoding);
  return kind->is_gathered ? kind->result_bytes(request->decoding, 1) : 0;
}

static gboolean can_bind(const XpuModel *model, const XpuPort *port)
{
  return port->layout.bytes <= xpu_device_info(model->device)->limits.max_binding_bytes;
}

static XpuView state_view(const XpuRequest *request, const XpuModel *model, guint state)
{
  return (XpuView){request->states[state], 0, xpu_port_dense_bytes(&model->inputs[1 + state])};
}

/* In all of these, a batch with no graph only compiles. A model that has state has no batch but of 1. */
static gboolean add_states(const XpuBatch *batch, const XpuBatchKernels *kernels, GError **error)
{
  const XpuRequest *request = batch->requests->pdata[0];
  const XpuWorkspace *workspace = batch->workspace;
  const XpuModel *model = workspace->model;
  for (guint i = 1; i < model->n_inputs; i++) {
    XpuRepack repack = {.layout = &model->inputs[i].layout,
                        .own = workspace->views[i],
                        .dense = state_view(request, model, i - 1),
                        .to_model = TRUE};
    if (repack.dense.size && request->resets_states && batch->graph)
      xpu_graph_add_fill(batch->graph, repack.dense, 0);
    if (repack.dense.size &&
        !xpu_assemble_into(batch->graph, kernels->repack, xpu_repack_assemble, &repack, error))
      return FALSE;
  }
  return TRUE;
}

/* How many requests from @first on are parts of one frame that have the same kernel. */
static guint count_parts(const XpuBatch *batch, guint first)
{
  XpuRequest *const *requests = (XpuRequest **)batch->requests->pdata;
  const XpuRequest *a = requests[first];
  const XpuModel *model = batch->workspace->model;
  guint end = first + 1;
  for (; a->is_part && can_bind(model, model->inputs) && end < batch->requests->len; end++) {
    const XpuRequest *b = requests[end];
    if (a->decoding != b->decoding || a->antialiases != b->antialiases ||
        memcmp(a->frame.planes, b->frame.planes, sizeof a->frame.planes) != 0 ||
        memcmp(&a->frame.format, &b->frame.format, sizeof a->frame.format) != 0)
      break;
  }
  return end - first;
}

static gboolean add_pictures(const XpuBatch *batch, const XpuBatchKernels *kernels, const XpuFrame *frames,
                             guint first, guint count, GError **error)
{
  XpuRequest *const *requests = (XpuRequest **)batch->requests->pdata;
  g_autofree XpuPreprocess *jobs = g_new(XpuPreprocess, count);
  for (guint i = first; i < first + count; i++)
    jobs[i - first] = (XpuPreprocess){.frame = &frames[i],
                                      .steps = &requests[i]->decoding->description->setup.preprocessing,
                                      .placement = requests[i]->placement,
                                      .edges = requests[i]->edges,
                                      .layout = &batch->workspace->model->inputs[0].layout,
                                      .input = batch->workspace->views[0],
                                      .index = i,
                                      .first = first,
                                      .count = count};
  if (!requests[first]->is_part)
    return xpu_assemble_into(batch->graph, kernels->preprocess, xpu_preprocess_assemble, jobs, error);
  XpuPreprocessMany many = {
      .jobs = jobs,
      .count = count,
      .table = {batch->table, (gint64)first * ROW_BYTES, (gint64)count * ROW_BYTES},
      .rows = batch->graph ? (guint32 *)batch->rows->data + (gsize)first * XPU_PREPROCESS_ROW_WORDS : NULL};
  return xpu_assemble_into(batch->graph, kernels->preprocess, xpu_preprocess_assemble_many, &many, error);
}

static void add_model(const XpuBatch *batch)
{
  const XpuRequest *request = batch->requests->pdata[0];
  const XpuInputs *inputs = &request->decoding->description->inputs;
  const XpuWorkspace *workspace = batch->workspace;
  xpu_graph_add_model(batch->graph, workspace->model, workspace->views, FALSE);
  for (guint i = 0; i < inputs->n_states; i++) {
    XpuView kept = state_view(request, workspace->model, i);
    XpuView next = xpu_workspace_output(workspace, inputs->state_outputs[i]);
    next.size = kept.size;
    if (kept.size)
      xpu_graph_add_copy(batch->graph, kept, next);
  }
}

/* How many requests from @first on one dispatch decodes. */
static guint count_gathered(const XpuBatch *batch, guint first)
{
  XpuRequest *const *requests = (XpuRequest **)batch->requests->pdata;
  const XpuDecoding *decoding = requests[first]->decoding;
  const XpuModel *model = batch->workspace->model;
  guint end = first + 1;
  if (xpu_decoding_kind(decoding)->is_gathered &&
      can_bind(model, &model->outputs[decoding->description->head.sources[0]]))
    while (end < batch->requests->len && requests[end]->decoding == decoding)
      end++;
  return end - first;
}

static XpuView results_view(const XpuBatch *batch, guint first, guint count)
{
  const XpuRequest *request = batch->requests->pdata[first];
  if (xpu_decoding_kind(request->decoding)->is_gathered)
    return (XpuView){batch->gathered, first * batch->result_room, count * batch->result_room};
  return request->results ? xpu_buffer_view(request->results) : (XpuView){0};
}

/* Each request has @room bytes of the scratch memory. */
static gboolean add_stage(const XpuBatch *batch, const XpuBatchKernels *kernels, XpuDecodeStage stage,
                          gint64 room, GError **error)
{
  for (guint i = 0, count; i < batch->requests->len; i += count) {
    const XpuRequest *request = batch->requests->pdata[i];
    count = count_gathered(batch, i);
    gboolean is_users = request->decoding->description->head.file != NULL;
    XpuDecodeJob job = {.decoding = request->decoding,
                        .thresholds = request->thresholds,
                        .placement = request->placement,
                        .workspace = batch->workspace,
                        .index = i,
                        .count = count,
                        .scratch = {batch->scratch, i * room, scratch_bytes(request)},
                        .results = results_view(batch, i, count),
                        .graph = batch->graph,
                        .variants = is_users ? kernels->users_stages[stage] : kernels->stages[stage]};
    if (!xpu_decoding_kind(request->decoding)->add_stage(&job, stage, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean has_parts(const XpuBatch *batch)
{
  for (guint i = 0; i < batch->requests->len; i++)
    if (((XpuRequest *)batch->requests->pdata[i])->is_part)
      return TRUE;
  return FALSE;
}

static gboolean add_all(const XpuBatch *batch, const XpuBatchKernels *kernels, gint64 room, GError **error)
{
  g_autofree XpuFrame *frames = xpu_uploads_add(batch);
  gint64 table_bytes = (gint64)batch->requests->len * ROW_BYTES;
  if (batch->graph && has_parts(batch))
    xpu_graph_add_copy(batch->graph, (XpuView){batch->table, 0, table_bytes},
                       (XpuView){batch->rows, 0, table_bytes});
  if (!add_states(batch, kernels, error))
    return FALSE;
  for (guint i = 0, count; i < batch->requests->len; i += count) {
    count = count_parts(batch, i);
    if (!add_pictures(batch, kernels, frames, i, count, error))
      return FALSE;
  }
  for (XpuDecodeStage stage = 0; stage < XPU_N_DECODE_STAGES; stage++) {
    if (stage == XPU_DECODE_READ && batch->graph)
      add_model(batch);
    if (!add_stage(batch, kernels, stage, room, error))
      return FALSE;
  }
  return TRUE;
}

gboolean xpu_batch_compile(const XpuBatch *batch, const XpuBatchKernels *kernels, const XpuRequest *request,
                           GError **error)
{
  g_autoptr(GPtrArray) requests = g_ptr_array_new();
  g_ptr_array_add(requests, (gpointer)request);
  /* Only the batch's workspace never changes. */
  return add_all(&(XpuBatch){.workspace = batch->workspace, .requests = requests}, kernels, 0, error);
}

/* The batcher takes from each stream in turn. This brings together those that can share a dispatch. */
static int compare_requests(gconstpointer first, gconstpointer second)
{
  const XpuRequest *a = *(XpuRequest *const *)first, *b = *(XpuRequest *const *)second;
  if (a->decoding != b->decoding)
    return (guintptr)a->decoding < (guintptr)b->decoding ? -1 : 1;
  if (a->arrived != b->arrived)
    return a->arrived < b->arrived ? -1 : 1;
  return a->antialiases - b->antialiases;
}

/* Makes *@buffer hold @room bytes for each place of the batch. */
static gboolean reserve(const XpuBatch *batch, XpuBuffer **buffer, gint64 room, XpuPlace place,
                        GError **error)
{
  const XpuModel *model = batch->workspace->model;
  if (!room)
    return TRUE;
  if (!xpu_buffer_reserve(buffer, model->device, room * model->batch, place, error))
    return FALSE;
  (*buffer)->is_scratch = TRUE;
  return TRUE;
}

gboolean xpu_batch_write(XpuBatch *batch, const XpuBatchKernels *kernels, GError **error)
{
  gint64 alignment = xpu_pool_alignment(batch->workspace->model->device->pool);
  gint64 room = 0, row_room = has_parts(batch) ? ROW_BYTES : 0;
  batch->result_room = 0;
  for (guint i = 0; i < batch->requests->len; i++) {
    room = MAX(room, xpu_round_up(scratch_bytes(batch->requests->pdata[i]), alignment));
    batch->result_room =
        MAX(batch->result_room, xpu_round_up(gathered_bytes(batch->requests->pdata[i]), alignment));
  }
  if (row_room)
    g_ptr_array_sort(batch->requests, compare_requests);
  xpu_graph_reset(batch->graph);
  return reserve(batch, &batch->scratch, room, XPU_PLACE_DEVICE, error) &&
         reserve(batch, &batch->rows, row_room, XPU_PLACE_HOST, error) &&
         reserve(batch, &batch->table, row_room, XPU_PLACE_DEVICE, error) &&
         reserve(batch, &batch->gathered, batch->result_room, XPU_PLACE_HOST, error) &&
         add_all(batch, kernels, room, error);
}

void xpu_batch_hand_out(const XpuBatch *batch)
{
  for (guint i = 0; batch->result_room && i < batch->requests->len; i++) {
    const XpuRequest *request = batch->requests->pdata[i];
    memcpy(request->results->data, (const char *)batch->gathered->data + i * batch->result_room,
           gathered_bytes(request));
  }
}
