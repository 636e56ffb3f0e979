/* The GLSL that reads and writes a frame's pixels. Its format is compiled in; its size, strides and crop are
 * parameters. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/assembly.h"
#include "frames/frames-glsl.h"

enum { STORE_WIDTH = 32, STORE_HEIGHT = 4 };

typedef struct {
  char text[96];
} Name;

/* What users' code has no business with is named apart from it. */
static Name hidden(const char *name, const char *suffix, int number)
{
  Name result;
  if (number < 0)
    g_snprintf(result.text, sizeof result.text, "xpu_%s_%s", name, suffix);
  else
    g_snprintf(result.text, sizeof result.text, "xpu_%s_%s%d", name, suffix, number);
  return result;
}

static void declare_planes(XpuAssembly *assembly, const char *name, const XpuFrame *frame, XpuUse use)
{
  const GstVideoRectangle *visible = &frame->visible;
  g_byte_array_append(assembly->key, (const guint8 *)&frame->format, sizeof frame->format);
  xpu_assembly_words(assembly, "uvec2", hidden(name, "window", -1).text, "",
                     (guint32[]){visible->x | visible->y << 16, visible->w | visible->h << 16}, 2);
  for (int i = 0; i < (int)xpu_frame_pixels(&frame->format)->n_planes; i++) {
    xpu_assembly_array(assembly, frame->format.as_images ? NULL : "uint", hidden(name, "plane", i).text,
                       frame->planes[i], use);
    if (!frame->format.as_images)
      xpu_assembly_words(assembly, "uvec2", hidden(name, "rows", i).text, "",
                         (guint32[]){frame->offsets[i], frame->strides[i]}, 2);
  }
  xpu_assembly_expand(assembly, "ivec2 $_size() { return ivec2(@window.y & 0xffffu, @window.y >> 16); }\n",
                      name);
}

static void declare_colours(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format,
                            gboolean to_samples)
{
  double rows[3][4];
  xpu_frame_colour_matrix(format, to_samples, rows);
  xpu_assembly_print(assembly, "const mat3x4 xpu_%s_COLOURS = mat3x4(", name);
  for (int i = 0; i < 12; i++)
    xpu_assembly_print(assembly, "%s%s", xpu_glsl_float((float)rows[i / 4][i % 4]).text,
                       i < 11 ? ", " : ");\n");
}

/* In bytes. GStreamer's table has P010's second chroma sample at 1, which is in the middle of the first. */
static guint sample_offset(const GstVideoFormatInfo *pixels, guint component)
{
  return xpu_round_up(pixels->poffset[component], xpu_div_up(pixels->bits, 8));
}

/* An expression for one component at "at", which counts that component's own samples. */
static void print_sample(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format,
                         guint component)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  if (component >= pixels->n_components) {
    xpu_assembly_print(assembly, "%s", component == 3 ? "255.0" : "0.0");
    return;
  }
  int plane = (int)pixels->plane[component], bytes = (int)xpu_div_up(pixels->bits, 8);
  int texel_bytes = xpu_plane_image(pixels, plane, 1, 1).texel_bytes;
  Name data = hidden(name, "plane", plane), rows = hidden(name, "rows", plane);
  g_autofree char *column = g_strdup_printf("(at.x * %du + %uu)", pixels->pixel_stride[component],
                                            sample_offset(pixels, component));
  if (format->as_images)
    xpu_assembly_print(assembly, "XPU_TEXEL(%s, %s, %du, %du)", data.text, column, texel_bytes, bytes);
  else
    xpu_assembly_print(assembly, "%s(%s, %s.x + at.y * %s.y, %s, %d)",
                       format->is_scratch     ? "XPU_HALF"
                       : format->is_unaligned ? "XPU_UNALIGNED"
                                              : "XPU_ALIGNED",
                       data.text, rows.text, rows.text, column, bytes);
  if (format->is_scratch)
    xpu_assembly_print(assembly, "%s", component == 3 ? " * 255.0" : "");
  else
    xpu_assembly_print(assembly, " >> %u", pixels->shift[component]);
}

void xpu_assembly_read_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame)
{
  const XpuFrameFormat *format = &frame->format;
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  declare_planes(assembly, name, frame, XPU_READS);
  if (!assembly->source)
    return;
  declare_colours(assembly, name, format, FALSE);
  xpu_assembly_print(assembly,
                     "%sconst uvec2 xpu_%s_SHIFT = uvec2(%u, %u);\nconst vec2 xpu_%s_SITE = vec2(%s, %s);\n"
                     "const bool xpu_%s_CLAMPS = %s;\n",
                     SAMPLES_GLSL, name, pixels->w_sub[1], pixels->h_sub[1], name,
                     format->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED ? "0.0" : "0.5",
                     format->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED ? "0.0" : "0.5", name,
                     format->is_scratch ? "false" : "true");
  /* Luma and alpha, and then the two that may be subsampled. */
  static const guint PAIRS[2][2] = {{0, 3}, {1, 2}};
  for (int i = 0; i < 2; i++) {
    xpu_assembly_print(assembly, "vec2 %s(uvec2 at) { return vec2(", hidden(name, "pair", i).text);
    print_sample(assembly, name, format, PAIRS[i][0]);
    xpu_assembly_print(assembly, ", ");
    print_sample(assembly, name, format, PAIRS[i][1]);
    xpu_assembly_print(assembly, "); }\n");
  }
  xpu_assembly_expand(assembly, READ_GLSL, name);
}

void xpu_assembly_write_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame)
{
  g_assert(frame->format.is_scratch);
  declare_planes(assembly, name, frame, XPU_WRITES);
  xpu_assembly_expand(assembly, WRITE_GLSL, name);
}

static void print_table(XpuAssembly *assembly, const char *name, const guint *values)
{
  xpu_assembly_print(assembly, "const ivec4 XPU_%s = ivec4(%u, %u, %u, %u);\n", name, values[0], values[1],
                     values[2], values[3]);
}

/* The narrowest block that makes whole words in every plane. */
static int block_width(const GstVideoFormatInfo *pixels)
{
  int width = 1 << pixels->w_sub[1];
  for (guint plane = 0; plane < pixels->n_planes; plane++)
    while (xpu_plane_row_bytes(pixels, plane, width) % 4)
      width *= 2;
  return width;
}

void xpu_assembly_store_frame(XpuAssembly *assembly, const XpuFrame *frame)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(&frame->format);
  int width = block_width(pixels), height = 1 << pixels->h_sub[1];
  guint words[4] = {0}, offsets[4] = {0};
  g_assert(!frame->format.as_images && !frame->format.is_unaligned);
  declare_planes(assembly, "xpu_out", frame, XPU_WRITES);
  assembly->launch.grid[0] = xpu_div_up(frame->visible.w, (gint64)width * STORE_WIDTH);
  assembly->launch.grid[1] = xpu_div_up(frame->visible.h, (gint64)height * STORE_HEIGHT);
  assembly->launch.grid[2] = 1;
  if (!assembly->source)
    return;
  for (guint i = 0; i < pixels->n_planes; i++)
    words[i] = xpu_plane_row_bytes(pixels, i, width) / 4;
  for (guint i = 0; i < pixels->n_components; i++)
    offsets[i] = sample_offset(pixels, i);
  declare_colours(assembly, "target", &frame->format, TRUE);
  xpu_glsl_define_all(assembly->source, (XpuGlslDefine[]){{"XPU_GROUP_WIDTH", STORE_WIDTH},
                                                          {"XPU_GROUP_HEIGHT", STORE_HEIGHT},
                                                          {"XPU_BLOCK_WIDTH", width},
                                                          {"XPU_BLOCK_HEIGHT", height},
                                                          {"XPU_PLANES", pixels->n_planes},
                                                          {"XPU_COMPONENTS", pixels->n_components},
                                                          {"XPU_DEPTH", pixels->depth[0]},
                                                          {"XPU_BITS", xpu_round_up(pixels->bits, 8)},
                                                          {"XPU_IS_SCRATCH", frame->format.is_scratch},
                                                          {"XPU_MOST_WORDS", MAX(words[0], words[1])},
                                                          {0}});
  print_table(assembly, "PLANE", pixels->plane);
  print_table(assembly, "STEP", (const guint *)pixels->pixel_stride);
  print_table(assembly, "OFFSET", offsets);
  print_table(assembly, "SHIFT_X", pixels->w_sub);
  print_table(assembly, "SHIFT_Y", pixels->h_sub);
  print_table(assembly, "WORDS", words);
  xpu_assembly_print(assembly, "%s", STORE_GLSL);
}
