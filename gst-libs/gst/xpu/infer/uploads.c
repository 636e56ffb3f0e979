#include "infer/uploads.h"

#include "base/log.h"
#include "base/numbers.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_BATCH)

/* On an H100, sampling 1080p for 640x360 takes as long as copying all of it. From a larger frame, sampling
 * reads much less than a copy would. */
enum { MOST_PIXELS_FOR_A_SAMPLE = 10 };
/* For each batch in flight. That is 40 frames of 1080p, and any more are read in place. */
enum { MOST_STAGED_BYTES = 128 << 20 };

static gboolean reads_most_of_frame(const XpuRequest *request, const XpuLayout *input)
{
  const XpuFrame *frame = &request->frame;
  XpuAffine back = xpu_placement_to_pixels(&request->placement, frame->visible.w, frame->visible.h);
  XpuPictureAxes axes;
  xpu_picture_axes(&input->shape, &axes);
  double pixels_for_a_sample = fabs(back.xx * back.yy - back.xy * back.yx);
  double samples = (double)(input->shape.dims[axes.width] * input->shape.dims[axes.height]);
  gboolean sees_most = 2 * samples * pixels_for_a_sample >= (double)frame->visible.w * frame->visible.h;
  return sees_most && (pixels_for_a_sample <= MOST_PIXELS_FOR_A_SAMPLE ||
                       request->decoding->description->setup.preprocessing.antialiases);
}

/* The room that the request's frame takes, or 0 if it is read where it is. */
static gint64 count_staged_bytes(const XpuRequest *request, const XpuModel *model)
{
  gint64 bytes = 0;
  for (guint i = 0; i < XPU_MAX_PLANES && request->frame.planes[i].buffer; i++) {
    const XpuBuffer *buffer = request->frame.planes[i].buffer;
    if (!buffer->data || buffer->is_foreign || buffer->sharing)
      return 0;
    bytes += xpu_round_up(request->frame.planes[i].size, xpu_pool_alignment(model->device->pool));
  }
  return reads_most_of_frame(request, &model->inputs[0].layout) ? bytes : 0;
}

static void upload(XpuGraph *graph, XpuFrame *frame, XpuBuffer *staging, gint64 offset)
{
  for (guint i = 0; i < XPU_MAX_PLANES && frame->planes[i].buffer; i++) {
    XpuView copy = {staging, offset, frame->planes[i].size};
    xpu_graph_add_upload(graph, copy, frame->planes[i]);
    frame->planes[i] = copy;
    offset += xpu_round_up(copy.size, xpu_pool_alignment(staging->device->pool));
  }
}

XpuFrame *xpu_uploads_add(const XpuBatch *batch)
{
  const XpuModel *model = batch->workspace->model;
  XpuRequest *const *requests = (XpuRequest **)batch->requests->pdata;
  guint count = batch->requests->len;
  XpuFrame *frames = g_new0(XpuFrame, count);
  /* Under a budget, the memory is for models. */
  gboolean may_upload = batch->staging && xpu_device_info(model->device)->uploads_apart &&
                        !xpu_runtime_settings(model->device->runtime).budget;
  g_autofree gint64 *offsets = g_new0(gint64, count + 1);
  for (guint i = 0; i < count; i++) {
    gint64 bytes = may_upload ? count_staged_bytes(requests[i], model) : 0;
    offsets[i + 1] = offsets[i] + (offsets[i] + bytes <= MOST_STAGED_BYTES ? bytes : 0);
    frames[i] = requests[i]->frame;
  }
  if (!offsets[count] ||
      !xpu_buffer_reserve(batch->staging, model->device, offsets[count], XPU_PLACE_DEVICE, NULL))
    return frames;
  GST_LOG("%" G_GINT64_FORMAT " bytes are uploaded ahead of the batch", offsets[count]);
  (*batch->staging)->is_scratch = TRUE;
  for (guint i = 0; i < count; i++)
    if (offsets[i + 1] > offsets[i])
      upload(batch->graph, &frames[i], *batch->staging, offsets[i]);
  return frames;
}
