#include "vision/preprocess.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "vision/vision-glsl.h"

enum { TILE_WIDTH = 32, TILE_HEIGHT = 4 };

char *xpu_preprocess_print(const float values[3], gint64 channels)
{
  GString *text = g_string_new(NULL);
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  for (int i = 0; i < channels; i++)
    g_string_append_printf(text, "%s%s", i ? "," : "",
                           g_ascii_formatd(number, sizeof number, "%.7g", values[i]));
  return g_string_free(text, FALSE);
}

gboolean xpu_preprocess_fits_half(const XpuPreprocessing *steps)
{
  for (int i = 0; i < 3; i++)
    if (MAX(fabsf(steps->mean[i]), fabsf(255 - steps->mean[i])) / fabsf(steps->std[i]) >=
        XPU_HALF_OVERFLOW - 1)
      return FALSE;
  return TRUE;
}

/* Letterboxes take whole pixels, as the OpenCV code that models are trained with gives. */
XpuPlacement xpu_preprocess_place(XpuResize resize, const XpuLayout *input, const GstVideoRectangle *visible,
                                  double pixel_aspect)
{
  XpuPictureAxes axes;
  xpu_picture_axes(&input->shape, &axes);
  double width = (double)input->shape.dims[axes.width], height = (double)input->shape.dims[axes.height];
  double aspect = visible->w * pixel_aspect / visible->h;
  XpuPlacement placement = {0, 0, width, height};
  if (resize == XPU_RESIZE_STRETCH)
    return placement;
  if ((aspect > width / height) == (resize == XPU_RESIZE_CROP))
    placement.width = MAX(round(height * aspect), 1);
  else
    placement.height = MAX(round(width / aspect), 1);
  if (resize != XPU_RESIZE_LETTERBOX_TOP_LEFT) {
    placement.x = trunc((width - placement.width) / 2);
    placement.y = trunc((height - placement.height) / 2);
  }
  return placement;
}

static void declare_parameters(XpuAssembly *assembly, const XpuPreprocess *job)
{
  const XpuPlacement *to = &job->placement;
  const GstVideoRectangle *from = &job->frame->visible;
  xpu_assembly_floats(assembly, "placement",
                      (float[]){(float)to->x, (float)to->y, (float)to->width, (float)to->height}, 4);
  xpu_assembly_floats(assembly, "scale",
                      (float[]){(float)(from->w / to->width), (float)(from->h / to->height)}, 2);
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

gboolean xpu_preprocess_parse(const char *property, const char *text, gboolean divides, gint64 channels,
                              float values[3], GError **error)
{
  if (!text || !*text)
    return TRUE;
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
  guint count = g_strv_length(parts);
  gboolean valid = count == 1 || count == channels;
  for (guint i = 0; valid && i < 3; i++) {
    char *part = g_strstrip(parts[i % count]), *end;
    values[i] = (float)g_ascii_strtod(part, &end);
    valid = *part && !*end && isfinite(values[i]) && (!divides || values[i] != 0);
  }
  return valid ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s=%s: this model needs one %snumber%s, with a point for decimals", property, text,
                  divides ? "non-zero " : "", channels == 3 ? ", or three between commas" : "");
}
