#include "infer/batch.h"

#include "base/numbers.h"
#include "infer/repack.h"
#include "infer/uploads.h"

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
  g_clear_pointer(&batch->requests, g_ptr_array_unref);
}

static gint64 scratch_bytes(const XpuRequest *request)
{
  const XpuResultKind *kind = xpu_decoding_kind(request->decoding);
  return kind->scratch_bytes ? kind->scratch_bytes(request->decoding) : 0;
}

static XpuView state_view(const XpuRequest *request, const XpuModel *model, guint state)
{
  return (XpuView){request->states[state], 0, xpu_port_dense_bytes(&model->inputs[1 + state])};
}

/* In all of these, a batch with no graph only compiles. A model that has state has no batch but of 1. */
static gboolean add_inputs(const XpuBatch *batch, const XpuBatchKernels *kernels, guint index,
                           const XpuFrame *frame, GError **error)
{
  const XpuRequest *request = batch->requests->pdata[index];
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
  XpuPreprocess job = {.frame = frame,
                       .steps = &request->decoding->description->setup.preprocessing,
                       .placement = request->placement,
                       .layout = &model->inputs[0].layout,
                       .input = workspace->views[0],
                       .index = index};
  return xpu_assemble_into(batch->graph, kernels->preprocess, xpu_preprocess_assemble, &job, error);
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

/* Each request has @room bytes of the scratch memory. */
static gboolean add_stage(const XpuBatch *batch, const XpuBatchKernels *kernels, XpuDecodeStage stage,
                          gint64 room, GError **error)
{
  for (guint i = 0; i < batch->requests->len; i++) {
    const XpuRequest *request = batch->requests->pdata[i];
    gboolean is_users = request->decoding->description->head.file != NULL;
    XpuDecodeJob job = {.decoding = request->decoding,
                        .thresholds = request->thresholds,
                        .placement = request->placement,
                        .workspace = batch->workspace,
                        .index = i,
                        .scratch = {batch->scratch, i * room, scratch_bytes(request)},
                        .results = request->results ? xpu_buffer_view(request->results) : (XpuView){0},
                        .graph = batch->graph,
                        .variants = is_users ? kernels->users_stages[stage] : kernels->stages[stage]};
    if (!xpu_decoding_kind(request->decoding)->add_stage(&job, stage, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean add_all(const XpuBatch *batch, const XpuBatchKernels *kernels, gint64 room, GError **error)
{
  g_autofree XpuFrame *frames = xpu_uploads_add(batch);
  for (guint i = 0; i < batch->requests->len; i++)
    if (!add_inputs(batch, kernels, i, &frames[i], error))
      return FALSE;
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

gboolean xpu_batch_write(XpuBatch *batch, const XpuBatchKernels *kernels, GError **error)
{
  const XpuModel *model = batch->workspace->model;
  gint64 room = 0;
  for (guint i = 0; i < batch->requests->len; i++)
    room = MAX(room, xpu_round_up(scratch_bytes(batch->requests->pdata[i]),
                                  xpu_pool_alignment(model->device->pool)));
  xpu_graph_reset(batch->graph);
  if (room) {
    if (!xpu_buffer_reserve(&batch->scratch, model->device, room * model->batch, XPU_PLACE_DEVICE, error))
      return FALSE;
    batch->scratch->is_scratch = TRUE;
  }
  return add_all(batch, kernels, room, error);
}
