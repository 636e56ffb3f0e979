#include "infer/preprocess.h"

#include "base/glsl.h"
#include "base/numbers.h"
#include "infer/infer-glsl.h"

enum { TILE_WIDTH = 32, TILE_HEIGHT = 4 };

static void declare_parameters(XpuAssembly *assembly, const XpuPreprocess *job)
{
  const GstVideoRectangle *from = &job->frame->visible;
  XpuAffine back = xpu_placement_to_pixels(&job->placement, from->w, from->h);
  xpu_assembly_floats(assembly, "to_frame",
                      (float[]){(float)back.xx, (float)back.yx, (float)back.xy, (float)back.yy}, 4);
  xpu_assembly_floats(assembly, "origin", (float[]){(float)job->placement.x0, (float)job->placement.y0}, 2);
  xpu_assembly_floats(assembly, "mean", job->steps->mean, 3);
  xpu_assembly_floats(assembly, "std", job->steps->std, 3);
  xpu_assembly_floats(assembly, "pad_value", &(float){(float)job->steps->pad_value}, 1);
}

void xpu_preprocess_assemble(XpuAssembly *assembly, gconstpointer data)
{
  static const char *const ELEMENTS[][2] = {[XPU_STORE_FLOAT32] = {"float", "vec4"},
                                            [XPU_STORE_FLOAT16] = {"float16_t", "uvec2"},
                                            [XPU_STORE_INT32] = {"int", "ivec4"}};
  const XpuPreprocess *job = data;
  const XpuLayout *layout = job->layout;
  const gint64 *dims = layout->shape.dims;
  XpuPictureAxes axes;
  xpu_picture_axes(&layout->shape, &axes);
  gboolean stores_vectors = layout->inner_axis == axes.channels && layout->inner_room == 4;
  const XpuGlslDefine defines[] = {{"TILE_WIDTH", TILE_WIDTH},
                                   {"TILE_HEIGHT", TILE_HEIGHT},
                                   {"WIDTH", dims[axes.width]},
                                   {"HEIGHT", dims[axes.height]},
                                   {"CHANNELS", dims[axes.channels]},
                                   {"X_STRIDE", layout->strides[axes.width]},
                                   {"Y_STRIDE", layout->strides[axes.height]},
                                   {"CHANNEL_STRIDE", layout->strides[axes.channels]},
                                   {"STORES_HALVES", layout->store == XPU_STORE_FLOAT16},
                                   {"STORES_INTEGERS", layout->store == XPU_STORE_INT32},
                                   {"STORES_VECTORS", stores_vectors},
                                   {"BGR", job->steps->order == XPU_ORDER_BGR},
                                   {0}};
  for (const XpuGlslDefine *define = defines; define->name; define++)
    xpu_assembly_key(assembly, define->value);
  if (assembly->source)
    xpu_glsl_define_all(assembly->source, defines);
  xpu_assembly_print(assembly, "#extension GL_EXT_shader_16bit_storage : require\n#define ELEMENT %s\n",
                     ELEMENTS[layout->store][stores_vectors]);

  /* Binding only this frame's part lets the frames of a batch be read at once. */
  gint64 element = xpu_store_bytes(layout->store), first = job->index * layout->strides[0] * element;
  gint64 end = job->index + 1 < dims[0] ? first + layout->strides[0] * element : layout->bytes;
  gint64 skipped = first - first % xpu_pool_alignment(job->input.buffer->device->pool);
  xpu_assembly_array(
      assembly, "ELEMENT", "tensor",
      (XpuView){job->input.buffer, job->input.offset + skipped, xpu_round_up(end, 4) - skipped}, XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "start", "", &(guint32){(first - skipped) / element}, 1);
  declare_parameters(assembly, job);
  xpu_assembly_read_frame(assembly, "frame", job->frame);
  xpu_assembly_print(assembly, "%s", PREPROCESS_GLSL);
  assembly->launch.grid[0] = xpu_div_up(dims[axes.width], TILE_WIDTH);
  assembly->launch.grid[1] = xpu_div_up(dims[axes.height], TILE_HEIGHT);
  assembly->launch.grid[2] = 1;
}
