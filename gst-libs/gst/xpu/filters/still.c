#include "filters/still.h"

#include "frames/access.h"
#include "frames/antialias.h"
#include "frames/decode.h"
#include "frames/memory-types.h"
#include "frames/tags.h"

#include <math.h>

static gboolean upload(XpuDevice *device, GstSample *sample, XpuFrame *frame, XpuBuffer **memory,
                       GError **error)
{
  XpuFrameAccess access = {0};
  XpuVideo video;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(device);
  gboolean done =
      xpu_video_from_caps(&video, gst_sample_get_caps(sample), error) &&
      xpu_frame_access_begin(&access, device, &video, gst_sample_get_buffer(sample), FALSE, error) &&
      (*memory = xpu_buffer_new(device, access.frame.planes[0].size, XPU_PLACE_DEVICE, error));
  if (done) {
    *frame = access.frame;
    frame->orientation = xpu_sample_orientation(sample);
    frame->planes[0] = xpu_buffer_view(*memory);
    xpu_graph_add_copy(graph, frame->planes[0], access.frame.planes[0]);
    done = xpu_graph_run(graph, error);
  }
  xpu_frame_access_clear(&access);
  return done;
}

gboolean xpu_still_load(XpuStill *still, XpuDevice *device, const char *path, GError **error)
{
  g_autoptr(GstSample) sample = xpu_decode_picture(path, error);
  return sample && upload(device, sample, &still->frame, &still->memory, error);
}

gboolean xpu_still_shrink(XpuStill *still, const XpuStill *original, double scale, GError **error)
{
  XpuDevice *device = original->memory->device;
  const GstVideoRectangle *size = &original->frame.visible;
  g_autoptr(XpuVariants) variants = xpu_variants_new(device, "antialias", FALSE);
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(device);
  if (!xpu_frame_init(&still->frame, &XPU_SCRATCH_FORMAT, (int)MAX(round(size->w * scale), 1),
                      (int)MAX(round(size->h * scale), 1), device, XPU_PLACE_DEVICE, &still->memory, error))
    return FALSE;
  still->frame.orientation = original->frame.orientation;
  XpuShrinking job = {.from = &original->frame, .to = &still->frame, .clamps = TRUE};
  return xpu_assemble_into(graph, variants, xpu_antialias_assemble, &job, error) &&
         xpu_graph_run(graph, error);
}
