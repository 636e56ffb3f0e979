#include "frames/light.h"

#include "base/glsl.h"
#include "base/log.h"
#include "frames/light-glsl.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

/* In cd/m^2. BT.2408 puts SDR's white at the first, and takes HLG to be shown with the second, at which most
 * PQ is mastered too. */
enum { REFERENCE_WHITE = 203, USUAL_PEAK = 1000, PQ_PEAK = 10000 };

static const struct {
  const char *name; /* in light.glsl */
  int peak;
} CURVES[] = {
    [XPU_CURVE_SDR] = {"sdr", REFERENCE_WHITE},
    [XPU_CURVE_PQ] = {"pq", PQ_PEAK},
    [XPU_CURVE_HLG] = {"hlg", USUAL_PEAK},
};

XpuLight xpu_light_from_colorimetry(const GstVideoColorimetry *colorimetry)
{
  GstVideoColorPrimaries primaries = colorimetry->primaries;
  GstVideoColorPrimaries of_hdr = primaries ? primaries : GST_VIDEO_COLOR_PRIMARIES_BT2020;
  if (colorimetry->transfer == GST_VIDEO_TRANSFER_SMPTE2084)
    return (XpuLight){.curve = XPU_CURVE_PQ, .primaries = of_hdr, .peak = USUAL_PEAK};
  if (colorimetry->transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67)
    return (XpuLight){.curve = XPU_CURVE_HLG, .primaries = of_hdr};
  /* SDR's other primaries are near BT.709's, and mostly what GStreamer guessed from the size. */
  return (XpuLight){.primaries = primaries == GST_VIDEO_COLOR_PRIMARIES_BT2020 ? primaries : 0};
}

void xpu_light_read_peak(XpuLight *light, const GstCaps *caps)
{
  GstVideoContentLightLevel content;
  GstVideoMasteringDisplayInfo display;
  guint peak = 0;
  if (light->curve != XPU_CURVE_PQ)
    return;
  /* Encoders write 0 for what they do not know. */
  if (gst_video_content_light_level_from_caps(&content, caps))
    peak = content.max_content_light_level;
  if (!peak && gst_video_mastering_display_info_from_caps(&display, caps))
    peak = display.max_display_mastering_luminance / 10000;
  if (peak)
    light->peak = (int)CLAMP(peak, REFERENCE_WHITE, PQ_PEAK);
  GST_DEBUG("PQ frames are taken to reach %d cd/m^2, and their caps %s", light->peak,
            peak ? "say so" : "do not say");
}

void xpu_light_label_as_sdr(GstVideoInfo *info)
{
  if (!xpu_light_from_colorimetry(&info->colorimetry).curve)
    return;
  gboolean is_yuv = GST_VIDEO_INFO_IS_YUV(info);
  gst_video_colorimetry_from_string(&info->colorimetry,
                                    is_yuv ? GST_VIDEO_COLORIMETRY_BT709 : GST_VIDEO_COLORIMETRY_SRGB);
  if (GST_VIDEO_INFO_IS_GRAY(info))
    info->colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_UNKNOWN;
}

gboolean xpu_light_differs(const XpuLight *from, const XpuLight *to)
{
  return from->curve != to->curve || (from->curve && from->primaries != to->primaries);
}

typedef struct {
  double at[3][3];
} Matrix;

static Matrix invert(const Matrix *m)
{
  Matrix result;
  double determinant = 0;
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 3; j++)
      result.at[j][i] = m->at[(i + 1) % 3][(j + 1) % 3] * m->at[(i + 2) % 3][(j + 2) % 3] -
                        m->at[(i + 1) % 3][(j + 2) % 3] * m->at[(i + 2) % 3][(j + 1) % 3];
  for (int j = 0; j < 3; j++)
    determinant += m->at[0][j] * result.at[j][0];
  for (int i = 0; i < 9; i++)
    result.at[i / 3][i % 3] /= determinant;
  return result;
}

/* From linear red, green and blue to CIE XYZ. White is taken for D65, so that greys stay grey. */
static Matrix to_xyz(GstVideoColorPrimaries primaries)
{
  const GstVideoColorPrimariesInfo *usual =
                                       gst_video_color_primaries_get_info(GST_VIDEO_COLOR_PRIMARIES_BT709),
                                   *p = primaries ? gst_video_color_primaries_get_info(primaries) : usual;
  Matrix m = {{{p->Rx, p->Gx, p->Bx},
               {p->Ry, p->Gy, p->By},
               {1 - p->Rx - p->Ry, 1 - p->Gx - p->Gy, 1 - p->Bx - p->By}}};
  const Matrix back = invert(&m);
  const double white[3] = {usual->Wx / usual->Wy, 1, (1 - usual->Wx - usual->Wy) / usual->Wy};
  for (int j = 0; j < 3; j++)
    for (int i = 0; i < 3; i++)
      m.at[i][j] *= back.at[j][0] * white[0] + back.at[j][1] * white[1] + back.at[j][2] * white[2];
  return m;
}

static void print_gamut_change(GString *source, GstVideoColorPrimaries from, GstVideoColorPrimaries to)
{
  const Matrix there = to_xyz(from), target = to_xyz(to), back = invert(&target);
  g_string_append(source, "  light = max(light * mat3(");
  for (int i = 0; i < 9; i++) {
    double sum = 0;
    for (int k = 0; k < 3; k++)
      sum += back.at[i / 3][k] * there.at[k][i % 3];
    g_string_append_printf(source, "%s%s", xpu_glsl_float((float)sum).text, i < 8 ? ", " : "), 0.0);\n");
  }
}

void xpu_light_print_conversion(GString *source, const char *name, const XpuLight *from, const XpuLight *to)
{
  if (!xpu_light_differs(from, to)) {
    g_string_append_printf(source, "vec3 %s(vec3 xpu_values) { return xpu_values; }\n", name);
    return;
  }
  int peak = from->peak ? from->peak : CURVES[from->curve].peak, room = CURVES[to->curve].peak;
  GST_DEBUG("%s takes %s of up to %d cd/m^2 to %s", name, CURVES[from->curve].name, peak,
            CURVES[to->curve].name);
  g_string_append_printf(source,
                         "%svec3 %s(vec3 values)\n{\n  vec3 light = xpu_from_%s(clamp(values, 0.0, 1.0));\n",
                         LIGHT_GLSL, name, CURVES[from->curve].name);
  if (from->primaries != to->primaries)
    print_gamut_change(source, from->primaries, to->primaries);
  if (peak > room)
    g_string_append_printf(source, "  light = xpu_tone_map(light, %d.0, %d.0);\n", peak, room);
  g_string_append_printf(source, "  return xpu_to_%s(min(light, %d.0));\n}\n", CURVES[to->curve].name, room);
}
