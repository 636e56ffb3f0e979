/* The GLSL that reads and writes a frame's pixels. Its format is compiled in; its size, strides, crop and
 * field are parameters. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/frames-glsl.h"
#include "frames/samples.h"

enum { STORE_WIDTH = 32, STORE_HEIGHT = 4 };

static void declare_planes(XpuAssembly *assembly, const char *name, const XpuFrame *frame, XpuUse use)
{
  const GstVideoRectangle *visible = &frame->visible;
  g_byte_array_append(assembly->key, (const guint8 *)&frame->format, sizeof frame->format);
  xpu_assembly_words(assembly, "uvec2", xpu_hidden_name(name, "window", -1).text, "",
                     (guint32[]){visible->x | visible->y << 16, visible->w | visible->h << 16}, 2);
  for (int i = 0; i < (int)xpu_frame_pixels(&frame->format)->n_planes; i++) {
    xpu_assembly_array(assembly, frame->format.as_images ? NULL : "uint",
                       xpu_hidden_name(name, "plane", i).text, frame->planes[i], use);
    if (!frame->format.as_images)
      xpu_assembly_words(assembly, "uvec2", xpu_hidden_name(name, "rows", i).text, "",
                         (guint32[]){frame->offsets[i], frame->strides[i]}, 2);
  }
  xpu_assembly_expand(assembly, "ivec2 $_size() { return ivec2(@window.y & 0xffffu, @window.y >> 16); }\n",
                      name);
  if (frame->format.scan == XPU_SCAN_PROGRESSIVE)
    return;
  xpu_assembly_words(assembly, "uvec2", xpu_hidden_name(name, "fields", -1).text, "",
                     (guint32[]){frame->fields.current, frame->fields.chroma_rows}, 2);
  /* store.glsl sets it, for the frames that its pixels are made from. */
  xpu_assembly_print(assembly,
                     "#ifndef XPU_HAS_FIELDS\n#define XPU_HAS_FIELDS\nint xpu_stored_field = -1;\n#endif\n");
}

static void declare_colours(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format,
                            gboolean to_samples)
{
  double rows[3][4];
  xpu_frame_colour_matrix(format, to_samples, rows);
  xpu_assembly_print(assembly, "const float xpu_%s_OPAQUE = %s;\nconst mat3x4 xpu_%s_COLOURS = mat3x4(", name,
                     xpu_glsl_float(xpu_samples_opaque(format)).text, name);
  for (int i = 0; i < 12; i++)
    xpu_assembly_print(assembly, "%s%s", xpu_glsl_float((float)rows[i / 4][i % 4]).text,
                       i < 11 ? ", " : ");\n");
}

void xpu_assembly_read_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame)
{
  const XpuFrameFormat *format = &frame->format;
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  declare_planes(assembly, name, frame, XPU_READS);
  if (!assembly->source)
    return;
  declare_colours(assembly, name, format, FALSE);
  xpu_light_print_conversion(assembly->source, xpu_hidden_name(name, "to_working", -1).text, &format->light,
                             &format->working);
  xpu_light_print_conversion(assembly->source, xpu_hidden_name(name, "from_graphics", -1).text,
                             &(XpuLight){0}, &format->working);
  xpu_assembly_print(assembly,
                     "const uvec2 xpu_%s_SHIFT = uvec2(%u, %u);\nconst vec2 xpu_%s_SITE = vec2(%s, %s);\n"
                     "const bool xpu_%s_CLAMPS = %s, xpu_%s_IS_ALONE = %s;\n",
                     name, pixels->w_sub[1], pixels->h_sub[1], name,
                     format->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED ? "0.0" : "0.5",
                     format->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED ? "0.0" : "0.5", name,
                     format->is_scratch ? "false" : "true", name,
                     format->scan == XPU_SCAN_ONE_FIELD ? "true" : "false");
  xpu_samples_declare(assembly, name, format);
  xpu_assembly_expand(assembly, READ_GLSL, name);
  xpu_assembly_expand(assembly, format->scan == XPU_SCAN_PROGRESSIVE ? ROWS_GLSL : FIELDS_GLSL, name);
}

void xpu_assembly_write_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame)
{
  g_assert(frame->format.pixels == GST_VIDEO_FORMAT_RGBA64_LE);
  declare_planes(assembly, name, frame, XPU_WRITES);
  xpu_assembly_print(assembly, "#define xpu_%s_pack %s\n", name,
                     frame->format.is_scratch ? "packHalf2x16" : "packUnorm2x16");
  xpu_assembly_expand(assembly, WRITE_GLSL, name);
}

static void print_table(XpuAssembly *assembly, const char *name, const guint *values)
{
  xpu_assembly_print(assembly, "const ivec4 XPU_%s = ivec4(%u, %u, %u, %u);\n", name, values[0], values[1],
                     values[2], values[3]);
}

/* Where each component goes in a block's words, in bits. */
static void print_places(XpuAssembly *assembly, const GstVideoFormatInfo *pixels)
{
  XpuSampleLayout layout = xpu_sample_layout(pixels);
  gboolean is_whole = layout.kind == XPU_SAMPLES_WHOLE;
  guint bits[GST_VIDEO_MAX_COMPONENTS];
  for (guint i = 0; i < GST_VIDEO_MAX_COMPONENTS; i++) {
    layout.first[i] *= is_whole ? 8 : 1;
    layout.step[i] *= is_whole ? 8 : 1;
    bits[i] = is_whole ? xpu_round_up(pixels->bits, 8) : pixels->depth[i];
  }
  xpu_glsl_define(assembly->source, "XPU_UNUSED_BITS", layout.shift);
  xpu_glsl_define(assembly->source, "XPU_IS_BIG_ENDIAN", layout.is_big_endian);
  print_table(assembly, "PLANE", pixels->plane);
  print_table(assembly, "FIRST", layout.first);
  print_table(assembly, "STEP", layout.step);
  print_table(assembly, "BITS", bits);
  print_table(assembly, "DEPTH", pixels->depth);
  print_table(assembly, "SHIFT_X", pixels->w_sub);
  print_table(assembly, "SHIFT_Y", pixels->h_sub);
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
  const XpuFrameFormat *format = &frame->format;
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  int width = block_width(pixels), height = 1 << pixels->h_sub[1];
  gboolean is_interlaced = format->scan != XPU_SCAN_PROGRESSIVE;
  gboolean has_both_fields = format->scan == XPU_SCAN_INTERLEAVED && !frame->fields.only_current;
  gint64 blocks_down = xpu_div_up(frame->visible.h, height << is_interlaced) << has_both_fields;
  guint words[4] = {0};
  g_assert(!format->as_images && !format->is_unaligned);
  declare_planes(assembly, "xpu_out", frame, XPU_WRITES);
  xpu_assembly_key(assembly, has_both_fields);
  assembly->launch.grid[0] = xpu_div_up(frame->visible.w, (gint64)width * STORE_WIDTH);
  assembly->launch.grid[1] = xpu_div_up(blocks_down, STORE_HEIGHT);
  assembly->launch.grid[2] = 1;
  if (!assembly->source)
    return;
  for (guint i = 0; i < pixels->n_planes; i++)
    words[i] = xpu_plane_row_bytes(pixels, i, width) / 4;
  declare_colours(assembly, "target", format, TRUE);
  xpu_light_print_conversion(assembly->source, "xpu_target_from_working", &format->working, &format->light);
  xpu_glsl_define_all(assembly->source,
                      (XpuGlslDefine[]){{"XPU_GROUP_WIDTH", STORE_WIDTH},
                                        {"XPU_GROUP_HEIGHT", STORE_HEIGHT},
                                        {"XPU_BLOCK_WIDTH", width},
                                        {"XPU_BLOCK_HEIGHT", height},
                                        {"XPU_PLANES", pixels->n_planes},
                                        {"XPU_COMPONENTS", xpu_format_components(pixels)},
                                        {"XPU_IS_SCRATCH", format->is_scratch},
                                        {"XPU_IS_INTERLACED", is_interlaced},
                                        {"XPU_IS_INTERLEAVED", format->scan == XPU_SCAN_INTERLEAVED},
                                        {"XPU_HAS_BOTH_FIELDS", has_both_fields},
                                        {"XPU_MOST_WORDS", MAX(words[0], words[1])},
                                        {0}});
  print_places(assembly, pixels);
  print_table(assembly, "WORDS", words);
  xpu_assembly_print(assembly, "%s", STORE_GLSL);
}
