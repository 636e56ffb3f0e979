#include "vision/batch.h"

#include "base/numbers.h"

gboolean xpu_batch_init(XpuBatch *batch, XpuModel *model, GError **error)
{
  *batch = (XpuBatch){xpu_graph_new(model->device), xpu_workspace_new(model, error)};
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
  g_clear_pointer(&batch->lists, xpu_buffer_unref);
}

gint64 xpu_request_result_bytes(const XpuRequest *request, const XpuModel *model)
{
  gint64 bytes = 0;
  for (guint i = 0; i < model->n_outputs; i++)
    bytes += xpu_layout_content_bytes(&model->outputs[i].layout);
  return request->selector ? xpu_selector_result_bytes(request->selector, &request->thresholds) : bytes;
}

typedef struct {
  const XpuBatch *batch;
  const XpuBatchKernels *kernels;
  XpuGraph *graph; /* NULL to only compile */
  gint64 list_room;
} Writer;

static gboolean add_kernel(const Writer *writer, XpuVariants *variants, XpuAssembler *assembler,
                           gconstpointer job, GError **error)
{
  XpuAssembly assembly;
  if (!xpu_assemble(variants, assembler, job, &assembly, error))
    return FALSE;
  if (writer->graph)
    xpu_graph_add_kernel(writer->graph, &assembly.launch);
  return TRUE;
}

static XpuSelection selection_of(const Writer *writer, const XpuRequest *request, guint index)
{
  return (XpuSelection){
      request->selector,
      request->thresholds,
      request->placement,
      writer->batch->workspace,
      index,
      {writer->batch->lists, index * writer->list_room, xpu_selector_list_bytes(request->selector)},
      request->results ? xpu_buffer_view(request->results) : (XpuView){0}};
}

static gboolean add_input(const Writer *writer, const XpuRequest *request, guint index, GError **error)
{
  const XpuWorkspace *workspace = writer->batch->workspace;
  XpuPreprocess job = {&request->frame,     request->steps,
                       request->placement,  &workspace->model->inputs[0].layout,
                       workspace->views[0], index};
  if (request->selector && writer->graph)
    xpu_graph_add_fill(writer->graph,
                       (XpuView){writer->batch->lists, index * writer->list_room, sizeof(XpuCandidates)}, 0);
  return add_kernel(writer, writer->kernels->preprocess, xpu_preprocess_assemble, &job, error);
}

static gboolean add_step(const Writer *writer, const XpuRequest *request, guint index, XpuSelectionStep step,
                         GError **error)
{
  XpuAssembler *assembler = request->selector ? xpu_selector_step(request->selector, step) : NULL;
  if (!assembler)
    return TRUE;
  XpuSelection selection = selection_of(writer, request, index);
  return add_kernel(writer, step == XPU_STEP_SUPPRESS ? writer->kernels->suppress : writer->kernels->decode,
                    assembler, &selection, error);
}

static gboolean add_decoding(const Writer *writer, const XpuRequest *request, guint index, GError **error)
{
  const XpuWorkspace *workspace = writer->batch->workspace;
  if (request->selector)
    return add_step(writer, request, index, XPU_STEP_DECODE, error);
  gint64 offset = 0;
  for (guint i = 0; writer->graph && i < workspace->model->n_outputs; i++) {
    XpuView output = xpu_workspace_output(workspace, i);
    gint64 bytes = xpu_layout_content_bytes(&workspace->model->outputs[i].layout) / workspace->model->batch;
    if (bytes)
      xpu_graph_add_copy(writer->graph, (XpuView){request->results, offset, bytes},
                         (XpuView){output.buffer, output.offset + index * bytes, bytes});
    offset += bytes;
  }
  return TRUE;
}

static gboolean add_suppression(const Writer *writer, const XpuRequest *request, guint index, GError **error)
{
  return add_step(writer, request, index, XPU_STEP_SUPPRESS, error);
}

static gboolean add_details(const Writer *writer, const XpuRequest *request, guint index, GError **error)
{
  return add_step(writer, request, index, XPU_STEP_DETAIL, error);
}

/* Stage by stage, so that each is behind one barrier. */
static gboolean add_stages(const Writer *writer, const XpuRequest *const *requests, guint count,
                           GError **error)
{
  static gboolean (*const STAGES[])(const Writer *, const XpuRequest *, guint,
                                    GError **) = {add_input, add_decoding, add_suppression, add_details};
  const XpuWorkspace *workspace = writer->batch->workspace;
  for (guint stage = 0; stage < G_N_ELEMENTS(STAGES); stage++) {
    if (STAGES[stage] == add_decoding && writer->graph)
      xpu_graph_add_model(writer->graph, workspace->model, workspace->views, FALSE);
    for (guint i = 0; i < count; i++)
      if (!STAGES[stage](writer, requests[i], i, error))
        return FALSE;
  }
  return TRUE;
}

gboolean xpu_batch_compile(const XpuBatch *batch, const XpuBatchKernels *kernels, const XpuRequest *request,
                           GError **error)
{
  /* The batch may be in use, and only its workspace never changes. */
  return add_stages(&(Writer){&(XpuBatch){.workspace = batch->workspace}, kernels}, &request, 1, error);
}

gboolean xpu_batch_write(XpuBatch *batch, const XpuBatchKernels *kernels, XpuRequest *const *requests,
                         guint count, GError **error)
{
  const XpuModel *model = batch->workspace->model;
  Writer writer = {batch, kernels, batch->graph};
  for (guint i = 0; i < count; i++)
    if (requests[i]->selector)
      writer.list_room = MAX(writer.list_room, xpu_round_up(xpu_selector_list_bytes(requests[i]->selector),
                                                            xpu_pool_alignment(model->device->pool)));
  xpu_graph_reset(batch->graph);
  if (writer.list_room) {
    if (!xpu_buffer_reserve(&batch->lists, model->device, writer.list_room * model->batch, XPU_PLACE_DEVICE,
                            error))
      return FALSE;
    batch->lists->is_scratch = TRUE;
  }
  return add_stages(&writer, (const XpuRequest *const *)requests, count, error);
}
