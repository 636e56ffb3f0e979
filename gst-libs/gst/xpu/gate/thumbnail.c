#include "gate/thumbnail.h"

#include "base/numbers.h"
#include "frames/access.h"
#include "frames/assembly.h"
#include "gate/gate-glsl.h"

/* A thumbnail's pixel stands for at least so many of the frame's each way, or it would be as noisy as they.
 */
enum { TILE = 8, LEAST_SHRINK = 6 };

struct XpuThumbnailer {
  XpuDevice *device;
  XpuVariants *kernels;
  XpuGraph *graph;
  XpuFrameAccess access;
  XpuBuffer *output;
  guint32 size[2];
  XpuThumbnail result;
};

XpuThumbnailer *xpu_thumbnailer_new(XpuDevice *device)
{
  XpuThumbnailer *self = g_new0(XpuThumbnailer, 1);
  self->device = xpu_device_ref(device);
  self->kernels = xpu_variants_new(device, "motion thumbnail", FALSE);
  self->graph = xpu_graph_new(device);
  return self;
}

void xpu_thumbnailer_free(XpuThumbnailer *self)
{
  if (!self)
    return;
  xpu_graph_free(self->graph);
  xpu_frame_access_clear(&self->access);
  xpu_buffer_unref(self->output);
  xpu_variants_free(self->kernels);
  xpu_device_unref(self->device);
  g_free(self);
}

static void assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuThumbnailer *self = data;
  xpu_assembly_array(assembly, "uint", "thumbnail", xpu_buffer_view(self->output), XPU_WRITES);
  xpu_assembly_words(assembly, "uvec2", "size", "", self->size, 2);
  xpu_assembly_read_frame(assembly, "frame", &self->access.frame);
  xpu_assembly_print(assembly, "#define TILE %d\n%s", TILE, THUMBNAIL_GLSL);
  assembly->launch.grid[0] = xpu_div_up(self->size[0], TILE);
  assembly->launch.grid[1] = xpu_div_up(self->size[1], TILE);
  assembly->launch.grid[2] = 1;
}

static gboolean shrink(XpuThumbnailer *self, GError **error)
{
  const GstVideoRectangle *visible = &self->access.frame.visible;
  self->size[0] = CLAMP(visible->w / LEAST_SHRINK, 1, XPU_THUMBNAIL_SIDE);
  self->size[1] = CLAMP(visible->h / LEAST_SHRINK, 1, XPU_THUMBNAIL_SIDE);
  if (!xpu_buffer_reserve(&self->output, self->device, sizeof self->result.pixels, XPU_PLACE_HOST, error) ||
      !xpu_assemble_into(self->graph, self->kernels, assemble, self, error) ||
      !xpu_graph_run(self->graph, error))
    return FALSE;
  self->result.count = self->size[0] * self->size[1];
  memcpy(self->result.pixels, self->output->data, self->result.count * sizeof self->result.pixels[0]);
  return TRUE;
}

const XpuThumbnail *xpu_thumbnailer_run(XpuThumbnailer *self, const XpuVideo *video, GstBuffer *frame,
                                        XpuStream *stream, GError **error)
{
  gboolean is_done = xpu_frame_access_begin(&self->access, self->device, video, frame, FALSE, error) &&
                     xpu_stream_count_transfer(stream, &self->access.transfer, FALSE, error) &&
                     shrink(self, error);
  xpu_graph_reset(self->graph);
  xpu_frame_access_end(&self->access);
  return is_done ? &self->result : NULL;
}
