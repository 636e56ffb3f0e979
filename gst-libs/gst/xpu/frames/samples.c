#include "frames/samples.h"

#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/samples-glsl.h"

XpuHiddenName xpu_hidden_name(const char *name, const char *suffix, int number)
{
  XpuHiddenName result;
  if (number < 0)
    g_snprintf(result.text, sizeof result.text, "xpu_%s_%s", name, suffix);
  else
    g_snprintf(result.text, sizeof result.text, "xpu_%s_%s%d", name, suffix, number);
  return result;
}

float xpu_samples_opaque(const XpuFrameFormat *format)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  return format->is_scratch || !GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels)
             ? 1
             : (float)((1 << pixels->depth[3]) - 1);
}

static void declare_unpacking(XpuAssembly *assembly, const char *name, const GstVideoFormatInfo *pixels,
                              int plane)
{
  XpuHiddenName data = xpu_hidden_name(name, "plane", plane);
  xpu_assembly_print(assembly, "#define XPU_PLANE_WORDS %s\n#define XPU_PLANE_ROWS %s\n", data.text,
                     xpu_hidden_name(name, "rows", plane).text);
  xpu_glsl_define_all(assembly->source,
                      (XpuGlslDefine[]){{"XPU_WHOLE", XPU_SAMPLES_WHOLE},
                                        {"XPU_THREE_A_WORD", XPU_SAMPLES_THREE_A_WORD},
                                        {"XPU_RUN_ON_BE", XPU_SAMPLES_RUN_ON_BE},
                                        {"XPU_SPLIT_TILED", XPU_SAMPLES_SPLIT_TILED},
                                        {"XPU_SPLIT_RASTER", XPU_SAMPLES_SPLIT_RASTER},
                                        {"XPU_KIND", xpu_sample_layout(pixels).kind},
                                        {"XPU_TILE_BYTES", GST_VIDEO_FORMAT_INFO_TILE_STRIDE(pixels, plane)},
                                        {"XPU_TILE_ROWS", GST_VIDEO_FORMAT_INFO_TILE_HEIGHT(pixels, plane)},
                                        {"XPU_ZIGZAGS", pixels->tile_mode == GST_VIDEO_TILE_MODE_ZFLIPZ_2X2},
                                        {0}});
  xpu_assembly_expand(assembly, UNPACK_GLSL, data.text);
}

/* An expression for the byte or two of a whole sample, or else for the word of its pixel. */
static char *write_load(const char *name, const XpuFrameFormat *format, guint component)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  const XpuSampleLayout layout = xpu_sample_layout(pixels);
  int plane = (int)pixels->plane[component];
  const XpuGpuImage texel = xpu_plane_image(pixels, plane, 1, 1);
  XpuHiddenName data = xpu_hidden_name(name, "plane", plane), rows = xpu_hidden_name(name, "rows", plane);
  const char *way = format->is_unaligned ? "XPU_UNALIGNED" : "XPU_ALIGNED";
  g_autofree char *row = g_strdup_printf("%s.x + at.y * %s.y", rows.text, rows.text);
  g_autofree char *column =
      g_strdup_printf("(at.x * %uu + %uu)", layout.step[component], layout.first[component]);
  if (xpu_format_is_only_read(pixels))
    return g_strdup_printf("%s_unpack(uvec2(%s, at.y))", data.text, column);
  if (layout.kind == XPU_SAMPLES_IN_WORD)
    return format->as_images ? g_strdup_printf("XPU_TEXEL_WORD(%s)", data.text)
                             : g_strdup_printf("%s_WORD(%s, %s)", way, data.text, row);
  if (format->as_images)
    return g_strdup_printf("XPU_TEXEL(%s, %s, %du, %du)", data.text, column, texel.texel_bytes,
                           texel.sample_bytes);
  return g_strdup_printf("%s(%s, %s, %s, %d)", format->is_scratch ? "XPU_HALF" : way, data.text, row, column,
                         texel.sample_bytes);
}

/* An expression for one component at "at", which counts that component's own samples. */
static void print_sample(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format,
                         guint component)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  const XpuSampleLayout layout = xpu_sample_layout(pixels);
  if (component >= xpu_format_components(pixels)) {
    xpu_assembly_print(assembly, "%s", component == 3 ? "1.0" : "0.0");
    return;
  }
  g_autofree char *load = write_load(name, format, component);
  guint depth = pixels->depth[component];
  if (format->is_scratch || xpu_format_is_only_read(pixels))
    xpu_assembly_print(assembly, "%s", load);
  else if (layout.kind == XPU_SAMPLES_IN_WORD)
    xpu_assembly_print(assembly, "bitfieldExtract(%s, %u, %u)", load, layout.first[component], depth);
  else if (layout.is_big_endian)
    xpu_assembly_print(assembly, "XPU_SWAPPED(%s)", load);
  else if ((layout.shift + depth) % 8) /* The bits above it may hold anything. */
    xpu_assembly_print(assembly, "bitfieldExtract(%s, 0, %u)", load, depth);
  else
    xpu_assembly_print(assembly, "%s >> %u", load, layout.shift);
}

void xpu_samples_declare(XpuAssembly *assembly, const char *name, const XpuFrameFormat *format)
{
  static const guint PAIRS[2][2] = {{0, 3}, {1, 2}};
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(format);
  xpu_assembly_print(assembly, "%s", SAMPLES_GLSL);
  for (int i = 0; i < (int)pixels->n_planes && xpu_format_is_only_read(pixels); i++)
    declare_unpacking(assembly, name, pixels, i);
  for (int i = 0; i < 2; i++) {
    xpu_assembly_print(assembly, "vec2 %s(uvec2 at) { return vec2(", xpu_hidden_name(name, "pair", i).text);
    print_sample(assembly, name, format, PAIRS[i][0]);
    xpu_assembly_print(assembly, ", ");
    print_sample(assembly, name, format, PAIRS[i][1]);
    xpu_assembly_print(assembly, "); }\n");
  }
}
