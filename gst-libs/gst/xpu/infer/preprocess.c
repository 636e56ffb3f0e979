#include "infer/preprocess.h"

#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/antialias.h"
#include "infer/infer-glsl.h"

enum { TILE_WIDTH = 32, TILE_HEIGHT = 4 };

XpuPlacement xpu_preprocess_turn(const XpuFrame *frame, XpuPlacement upright)
{
  XpuAffine turn = xpu_orientation_to_upright(frame->orientation, 1, 1);
  return xpu_affine_join(&turn, &upright);
}

XpuPlacement xpu_preprocess_fit(const XpuFrame *frame, double aspect, const XpuPreprocessing *steps,
                                const XpuShape *input)
{
  double upright_aspect = frame->orientation & XPU_SIDEWAYS ? 1 / aspect : aspect;
  return xpu_preprocess_turn(frame, xpu_placement_fit(steps->resize, input, upright_aspect));
}

gboolean xpu_preprocess_antialiases(const XpuFrame *frame, const XpuPlacement *placement,
                                    const XpuPreprocessing *steps)
{
  XpuAffine back = xpu_placement_to_pixels(placement, frame->visible.w, frame->visible.h);
  return steps->antialiases && xpu_antialias_applies(&back);
}

static void declare_parameters(XpuAssembly *assembly, const XpuPreprocess *job, const XpuAffine *back)
{
  xpu_assembly_floats(assembly, "to_frame",
                      (float[]){(float)back->xx, (float)back->yx, (float)back->xy, (float)back->yy}, 4);
  xpu_assembly_floats(assembly, "origin", (float[]){(float)job->placement.x0, (float)job->placement.y0}, 2);
  xpu_assembly_floats(assembly, "mean", job->steps->mean, 3);
  xpu_assembly_floats(assembly, "std", job->steps->std, 3);
  xpu_assembly_floats(assembly, "pad_value", &(float){(float)job->steps->pad_value}, 1);
}

/* Ends the kernel, for an input of this @size. */
static void add_resizing(XpuAssembly *assembly, const XpuPreprocess *job, XpuSize size, gboolean antialiases)
{
  XpuAffine back = xpu_placement_to_pixels(&job->placement, job->frame->visible.w, job->frame->visible.h);
  declare_parameters(assembly, job, &back);
  xpu_assembly_read_frame(assembly, "frame", job->frame);
  if (antialiases) {
    xpu_assembly_print(assembly, "%s", PREPROCESS_GLSL);
    xpu_assembly_antialias(assembly, &(XpuResampling){.to_frame = back, .size = size, .clamps = TRUE});
    return;
  }
  XpuOrientation orientation = xpu_orientation_of(&back);
  XpuSize grid = xpu_orientation_turn_size(orientation, size.width, size.height);
  const GstVideoRectangle *shown = &job->edges.shown;
  xpu_assembly_words(assembly, "uvec2", "shown", "",
                     (guint32[]){shown->x | shown->y << 16, shown->w | shown->h << 16}, 2);
  xpu_assembly_words(assembly, "bool", "blends", "bool", &(guint32){job->edges.blends}, 1);
  xpu_assembly_words(assembly, "bool", "is_sideways", "bool", &(guint32){orientation & XPU_SIDEWAYS}, 1);
  xpu_assembly_print(assembly, "%s", PREPROCESS_GLSL);
  assembly->launch.grid[0] = xpu_div_up(grid.width, TILE_WIDTH);
  assembly->launch.grid[1] = xpu_div_up(grid.height, TILE_HEIGHT);
  assembly->launch.grid[2] = 1;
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
  gboolean antialiases = xpu_preprocess_antialiases(job->frame, &job->placement, job->steps);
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
                                   {"ANTIALIASES", antialiases},
                                   {0}};
  for (const XpuGlslDefine *define = defines; define->name; define++)
    xpu_assembly_key(assembly, define->value);
  if (assembly->source)
    xpu_glsl_define_all(assembly->source, defines);
  xpu_assembly_print(assembly, "#extension GL_EXT_shader_16bit_storage : require\n#define ELEMENT %s\n",
                     ELEMENTS[layout->store][stores_vectors]);

  /* Binding only this frame's part lets the frames of a batch be read at once. */
  gint64 element = xpu_store_bytes(layout->store), place_bytes = layout->strides[0] * element;
  gint64 first_place = job->count ? job->first : job->index, end_place = first_place + MAX(job->count, 1);
  gint64 first = first_place * place_bytes,
         end = end_place < dims[0] ? end_place * place_bytes : layout->bytes;
  gint64 skipped = first - first % xpu_pool_alignment(job->input.buffer->device->pool);
  xpu_assembly_array(
      assembly, "ELEMENT", "tensor",
      (XpuView){job->input.buffer, job->input.offset + skipped, xpu_round_up(end, 4) - skipped}, XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "start", "",
                     &(guint32){(job->index * place_bytes - skipped) / element}, 1);
  add_resizing(assembly, job, (XpuSize){(int)dims[axes.width], (int)dims[axes.height]}, antialiases);
}

void xpu_preprocess_assemble_many(XpuAssembly *assembly, gconstpointer data)
{
  const XpuPreprocessMany *many = data;
  xpu_assembly_key(assembly, -1);
  xpu_assembly_print(assembly, "struct Row { uint words[%d]; };\n", XPU_PREPROCESS_ROW_WORDS);
  xpu_assembly_array(assembly, "Row", "rows", many->table, XPU_READS);
  xpu_assembly_print(assembly, "#define xpu_words rows[gl_WorkGroupID.z].words\n");
  xpu_preprocess_assemble(assembly, many->jobs);
  g_assert(assembly->n_words <= XPU_PREPROCESS_ROW_WORDS);
  assembly->n_words = 0;
  assembly->launch.grid[2] = many->count;

  /* The grid is the largest that any needs, and the kernels pass over what lies beyond their own. */
  g_autoptr(GByteArray) key = g_byte_array_new();
  for (guint i = 0; many->rows && !assembly->source && i < many->count; i++) {
    XpuAssembly own = {.key = g_byte_array_set_size(key, 0)};
    xpu_preprocess_assemble(&own, &many->jobs[i]);
    memcpy(many->rows + (gsize)i * XPU_PREPROCESS_ROW_WORDS, own.words, own.n_words * sizeof *own.words);
    for (int axis = 0; axis < 2; axis++)
      assembly->launch.grid[axis] = MAX(assembly->launch.grid[axis], own.launch.grid[axis]);
  }
}
