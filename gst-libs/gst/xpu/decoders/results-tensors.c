/* The model's outputs themselves, one after another. */
#include "decoders/decoding.h"

static gint64 result_bytes(const XpuDecoding *decoding, gint64 count)
{
  const XpuModel *model = decoding->description->setup.model;
  gint64 bytes = 0;
  for (guint i = 0; i < model->n_outputs; i++)
    bytes += xpu_layout_content_bytes(&model->outputs[i].layout);
  return bytes;
}

static gboolean add_stage(const XpuDecodeJob *job, XpuDecodeStage stage, GError **error)
{
  const XpuModel *model = job->workspace->model;
  gint64 offset = 0;
  for (guint i = 0; stage == XPU_DECODE_READ && job->graph && i < model->n_outputs; i++) {
    XpuView output = xpu_workspace_output(job->workspace, i);
    gint64 bytes = xpu_layout_content_bytes(&model->outputs[i].layout) / model->batch;
    if (bytes)
      xpu_graph_add_copy(job->graph, (XpuView){job->results.buffer, offset, bytes},
                         (XpuView){output.buffer, output.offset + job->index * bytes, bytes});
    offset += bytes;
  }
  return TRUE;
}

static XpuCoverage read_tensors(const XpuDecoding *decoding, const void *results,
                                const XpuResultOrigin *origin, GArray *findings)
{
  const XpuDescription *description = decoding->description;
  XpuAffine to_frame = xpu_placement_to_pixels(&origin->placement, origin->box.w, origin->box.h);
  GPtrArray *tensors = xpu_findings_add(findings, origin->parent)->tensors = g_ptr_array_new();
  return xpu_tensor_group_read(description->tensors, description->setup.model, results, &to_frame,
                               &origin->box, tensors)
             ? XPU_COVERAGE_FULL
             : XPU_COVERAGE_NOT_FINITE;
}

const XpuResultKind XPU_RESULTS_TENSORS = {
    .may_be_objects = TRUE,
    .newer_meta = "tensor",
    .result_bytes = result_bytes,
    .add_stage = add_stage,
    .read = read_tensors,
};
