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

/* The frame's pixels that the request reads, or 0 if it only samples a few of them. */
static double count_read_pixels(const XpuRequest *request, const XpuLayout *input)
{
  const XpuFrame *frame = &request->frame;
  XpuAffine back = xpu_placement_to_pixels(&request->placement, frame->visible.w, frame->visible.h);
  XpuPictureAxes axes;
  xpu_picture_axes(&input->shape, &axes);
  double pixels_for_a_sample = fabs(back.xx * back.yy - back.xy * back.yx);
  double samples = (double)(input->shape.dims[axes.width] * input->shape.dims[axes.height]);
  if (pixels_for_a_sample > MOST_PIXELS_FOR_A_SAMPLE &&
      !request->decoding->description->setup.preprocessing.antialiases)
    return 0;
  double pixels = MIN(samples * pixels_for_a_sample, (double)frame->visible.w * frame->visible.h);
  /* Small crops that are enlarged wait for the bus with each sample, while a copy is made alongside. */
  return request->is_part ? MAX(pixels, samples) : pixels;
}

/* The room that the request's frame takes, or 0 if it is read where it is. */
static gint64 count_staged_bytes(const XpuRequest *request, const XpuModel *model, double read_pixels)
{
  const XpuFrame *frame = &request->frame;
  gint64 bytes = 0, pixels = MAX(request->whole_pixels, (gint64)frame->visible.w * frame->visible.h);
  for (guint i = 0; i < XPU_MAX_PLANES && frame->planes[i].buffer; i++) {
    const XpuBuffer *buffer = frame->planes[i].buffer;
    if (!buffer->data || buffer->is_foreign || buffer->sharing)
      return 0;
    bytes += xpu_round_up(frame->planes[i].size, xpu_pool_alignment(model->device->pool));
  }
  return 2 * read_pixels >= (double)pixels ? bytes : 0;
}

/* The crops or tiles of one frame share one copy of it. */
typedef struct {
  guint first;        /* the first request that has the same frame */
  double read_pixels; /* for that one: by all of them */
  gint64 offset, bytes;
} Staging;

static guint find_first(XpuRequest *const *requests, guint index)
{
  const XpuView *planes = requests[index]->frame.planes;
  guint first = 0;
  while (memcmp(requests[first]->frame.planes, planes, XPU_MAX_PLANES * sizeof *planes) != 0)
    first++;
  return first;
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
  g_autofree Staging *plan = g_new0(Staging, count);
  gint64 total = 0;
  for (guint i = 0; i < count; i++)
    frames[i] = requests[i]->frame;
  for (guint i = 0; may_upload && i < count; i++) {
    plan[i].first = find_first(requests, i);
    plan[plan[i].first].read_pixels += count_read_pixels(requests[i], &model->inputs[0].layout);
  }
  for (guint i = 0; may_upload && i < count; i++) {
    gint64 bytes = count_staged_bytes(requests[i], model, plan[i].read_pixels);
    plan[i].offset = total;
    plan[i].bytes = total + bytes <= MOST_STAGED_BYTES ? bytes : 0;
    total += plan[i].bytes;
  }
  if (!total || !xpu_buffer_reserve(batch->staging, model->device, total, XPU_PLACE_DEVICE, NULL))
    return frames;
  GST_LOG("%" G_GINT64_FORMAT " bytes are uploaded ahead of the batch", total);
  (*batch->staging)->is_scratch = TRUE;
  for (guint i = 0; i < count; i++)
    if (plan[i].bytes)
      upload(batch->graph, &frames[i], *batch->staging, plan[i].offset);
    else if (plan[i].first != i)
      memcpy(frames[i].planes, frames[plan[i].first].planes, sizeof frames[i].planes);
  return frames;
}
