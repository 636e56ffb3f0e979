#include "filters/still.h"

#include "frames/access.h"
#include "frames/decode.h"
#include "frames/memory-types.h"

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
    frame->planes[0] = xpu_buffer_view(*memory);
    xpu_graph_add_copy(graph, frame->planes[0], access.frame.planes[0]);
    done = xpu_graph_run(graph, error);
  }
  xpu_frame_access_clear(&access);
  return done;
}

gboolean xpu_still_load(XpuDevice *device, const char *path, XpuFrame *frame, XpuBuffer **memory,
                        GError **error)
{
  g_autoptr(GstSample) sample = xpu_decode_picture(path, error);
  return sample && upload(device, sample, frame, memory, error);
}
