/* PQ and HLG against the formulas of BT.2100, BT.2390 and BT.2087, and the levels of BT.2408. */
#include "pictures.h"

#include <glib/gstdio.h>
#include <math.h>

#define SIZE "video/x-raw,width=32,height=24"
#define PQ ",colorimetry=bt2100-pq"
#define HLG ",colorimetry=bt2100-hlg"
#define MASTERED_AT_4000 ",mastering-display-info=35400:14600:8500:39850:6550:2300:15635:16450:40000000:50"
#define MATTE "xpufilter model-file=%s/identity-grey.onnx effect="

enum { WIDTH = INPUT_WIDTH, HEIGHT = INPUT_HEIGHT, PIXELS = WIDTH * HEIGHT };

static const double M1 = 0.1593017578125, M2 = 78.84375, C1 = 0.8359375, C2 = 18.8515625, C3 = 18.6875;

static double pq_eotf(double value)
{
  return 10000 * pow(MAX(pow(value, 1 / M2) - C1, 0) / (C2 - C3 * pow(value, 1 / M2)), 1 / M1);
}

static double pq_inverse_eotf(double light)
{
  return pow((C1 + C2 * pow(light / 10000, M1)) / (1 + C3 * pow(light / 10000, M1)), M2);
}

static void hlg_eotf(double rgb[3])
{
  const double a = 0.17883277, b = 1 - 4 * a, c = 0.5 - a * log(4 * a);
  for (int i = 0; i < 3; i++)
    rgb[i] = rgb[i] <= 0.5 ? rgb[i] * rgb[i] / 3 : (exp((rgb[i] - c) / a) + b) / 12;
  double luminance = 0.2627 * rgb[0] + 0.6780 * rgb[1] + 0.0593 * rgb[2];
  for (int i = 0; i < 3; i++)
    rgb[i] *= 1000 * pow(luminance, 1.2 - 1);
}

static double eetf(double light, double peak, double target)
{
  double e1 = pq_inverse_eotf(MIN(light, peak)) / pq_inverse_eotf(peak);
  double most = pq_inverse_eotf(target) / pq_inverse_eotf(peak), ks = 1.5 * most - 0.5,
         t = (e1 - ks) / (1 - ks);
  double e2 = e1 < ks ? e1
                      : (2 * pow(t, 3) - 3 * t * t + 1) * ks + (pow(t, 3) - 2 * t * t + t) * (1 - ks) +
                            (-2 * pow(t, 3) + 3 * t * t) * most;
  return pq_eotf(e2 * pq_inverse_eotf(peak));
}

/* From a pixel of a frame to linear light, with BT.2020's primaries. */
static void to_light(const GstVideoInfo *info, const double yuv[3], double rgb[3])
{
  rgb[0] = yuv[0] + 1.4746 * yuv[2];
  rgb[2] = yuv[0] + 1.8814 * yuv[1];
  rgb[1] = (yuv[0] - 0.2627 * rgb[0] - 0.0593 * rgb[2]) / 0.6780;
  for (int i = 0; i < 3; i++)
    rgb[i] = CLAMP(rgb[i], 0, 1);
  if (info->colorimetry.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67)
    hlg_eotf(rgb);
  else
    for (int i = 0; i < 3; i++)
      rgb[i] = pq_eotf(rgb[i]);
}

/* To linear SDR, from 0 to 1. */
static void to_sdr(const GstVideoInfo *info, double peak, const double yuv[3], double sdr[3])
{
  static const double TO_BT709[3][3] = {
      {1.6605, -0.5876, -0.0728}, {-0.1246, 1.1329, -0.0083}, {-0.0182, -0.1006, 1.1187}};
  double rgb[3], most = 1e-9;
  to_light(info, yuv, rgb);
  for (int i = 0; i < 3; i++) {
    sdr[i] = MAX(TO_BT709[i][0] * rgb[0] + TO_BT709[i][1] * rgb[1] + TO_BT709[i][2] * rgb[2], 0);
    most = MAX(most, sdr[i]);
  }
  for (int i = 0; i < 3; i++)
    sdr[i] *= eetf(most, peak, 203) / most / 203;
}

/* Greys from black to the brightest in the first rows, and then colours. Blocks of 2x2 are flat. */
static GstBuffer *make_chart(const GstVideoInfo *info)
{
  g_auto(Picture) chart = picture_new(WIDTH, HEIGHT);
  for (int i = 0; i < PIXELS; i++) {
    int block = i / WIDTH / 2 * (WIDTH / 2) + i % WIDTH / 2;
    chart.pixels[i][0] = block % 48 / 47.0;
    chart.pixels[i][1] = block < 48 ? 0 : 0.15 * sin(block * 1.7);
    chart.pixels[i][2] = block < 48 ? 0 : 0.15 * cos(block * 2.9);
  }
  return pack_frame(info, &chart, 0);
}

/* Within half a level of 255. The matrix above has four decimals, which shows in what is nearly black. */
static void assert_tone_mapped(const Picture *got, const GstVideoInfo *info, GstBuffer *frame, double peak)
{
  g_auto(Picture) chart = unpack_frame(info, frame);
  for (int i = 0; i < PIXELS; i++) {
    double sdr[3];
    to_sdr(info, peak, chart.pixels[i], sdr);
    for (int c = 0; c < 3; c++) {
      double value = got->pixels[i][c], wanted = pow(sdr[c], 1 / 2.4);
      double blur = 2e-4 * MAX(sdr[0], MAX(sdr[1], sdr[2]));
      if (!(fabs(value - wanted) <= 0.55 / 255 || fabs(pow(value, 2.4) - sdr[c]) <= blur))
        ck_abort_msg("colour %d of pixel %d is %g, not %g", c, i, value, wanted);
    }
  }
}

static const struct {
  const char *caps;
  double peak;
} SOURCES[] = {
    {SIZE ",format=Y444_10LE" HLG, 1000},
    {SIZE ",format=Y444_10LE" PQ, 1000},
    {SIZE ",format=Y444_12LE" PQ MASTERED_AT_4000 ",content-light-level=(string)0:0", 4000},
    {SIZE ",format=Y444_10LE" PQ MASTERED_AT_4000 ",content-light-level=(string)600:200", 600},
};

#if HAS_TENSORS
GST_START_TEST(model_sees_sdr)
{
  GstHarness *harness = make_harness_in(NULL, __i__ ? SHOWS_INPUT " graph-file=%s/gain.xpu" : SHOWS_INPUT);
  for (guint i = 0; i < (__i__ ? 1 : G_N_ELEMENTS(SOURCES)); i++) {
    GstVideoInfo info = parse_caps(SOURCES[i].caps);
    g_autoptr(GstBuffer) chart = make_chart(&info);
    gst_harness_set_src_caps_str(harness, SOURCES[i].caps);
    g_auto(Picture) seen = push_to_model(harness, gst_buffer_ref(chart));
    assert_tone_mapped(&seen, &info, chart, SOURCES[i].peak);
  }
  free_harness(harness);
}
GST_END_TEST;
#endif

static const char *const TO_SDR[][2] = {
    {"xpufilter", "video/x-raw,format=RGB"},
    {"xpufilter", "video/x-raw,format=GBR_10LE,colorimetry=sRGB"},
    {"xpuoverlay", "video/x-raw,format=RGBx,colorimetry={1:1:14:7,sRGB}"},
    {"xpufilter model-file=%s/identity.onnx std=255 output-std=255", "video/x-raw,format=GBR_10LE"},
};

GST_START_TEST(sdr_output_is_mapped_and_says_so)
{
  GstHarness *harness = make_harness_in(NULL, TO_SDR[__i__][0]);
  GstVideoInfo output, info = parse_caps(SOURCES[2].caps);
  g_autoptr(GstBuffer) chart = make_chart(&info);
  gst_harness_set_sink_caps_str(harness, TO_SDR[__i__][1]);
  gst_harness_set_src_caps_str(harness, SOURCES[2].caps);
  g_auto(Picture) got = push_frame(harness, gst_buffer_ref(chart), &output);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  assert_tone_mapped(&got, &info, chart, SOURCES[2].peak);
  fail_unless(output.colorimetry.primaries == GST_VIDEO_COLOR_PRIMARIES_BT709 &&
              (output.colorimetry.transfer == GST_VIDEO_TRANSFER_BT709 ||
               output.colorimetry.transfer == GST_VIDEO_TRANSFER_SRGB));
  fail_if(gst_structure_has_field(fields, "mastering-display-info") ||
          gst_structure_has_field(fields, "content-light-level"));
  free_harness(harness);
}
GST_END_TEST;

static const char *const KEEP_HDR[] = {"xpufilter", "xpuoverlay", MATTE "background-blur strength=0",
                                       "xpufilter graph-file=" GRAPHS "/blur.xpu params=p,sigma=0.1"};

GST_START_TEST(hdr_output_is_unchanged)
{
  static const char CAPS[] = SIZE ",format=GBR_10LE,colorimetry=1:1:14:7" MASTERED_AT_4000;
  GstHarness *harness = make_harness_in(NULL, KEEP_HDR[__i__]);
  GstVideoInfo output, info = parse_caps(CAPS);
  GstBuffer *noise = make_noise(info.size, 0);
  g_auto(Picture) sent = unpack_frame(&info, noise);
  gst_harness_set_sink_caps_str(
      harness, "video/x-raw(memory:XpuMemory),format=RGBA; video/x-raw,format={RGB,BGR10A2_LE}");
  gst_harness_set_src_caps_str(harness, CAPS);
  g_auto(Picture) got = push_frame(harness, noise, &output);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  fail_unless(gst_video_colorimetry_is_equal(&output.colorimetry, &info.colorimetry) &&
              gst_structure_has_field(gst_caps_get_structure(caps, 0), "mastering-display-info"));
  for (int i = 0; i < 3 * PIXELS; i++)
    if (got.pixels[i / 3][i % 3] != sent.pixels[i / 3][i % 3])
      ck_abort_msg("colour %d of pixel %d has changed", i % 3, i / 3);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(matte_comes_of_sdr_and_is_not_mapped)
{
  GstHarness *harness = make_harness_in(NULL, MATTE "alpha std=255 output-std=255");
  GstVideoInfo output, info = parse_caps(SOURCES[1].caps);
  GstBuffer *chart = make_chart(&info);
  g_auto(Picture) sent = unpack_frame(&info, chart);
  gst_harness_set_sink_caps_str(harness, __i__ ? "video/x-raw,format=RGBA" : "video/x-raw");
  gst_harness_set_src_caps_str(harness, SOURCES[1].caps);
  g_auto(Picture) got = push_frame(harness, chart, &output);
  fail_unless_equals_int(output.colorimetry.transfer,
                         __i__ ? GST_VIDEO_TRANSFER_SRGB : GST_VIDEO_TRANSFER_SMPTE2084);
  for (int i = 0; i < 6 * WIDTH; i++) { /* the greys */
    double sdr[3];
    to_sdr(&info, 1000, sent.pixels[i], sdr);
    fail_unless(fabs(got.pixels[i][3] - pow(sdr[1], 1 / 2.4)) < 1.0 / 255);
  }
  free_harness(harness);
}
GST_END_TEST;

/* BT.2408 has white at 58% in PQ and 75% in HLG, and 18% grey at 38% in both. */
static const struct {
  const char *from;
  double value;
  const char *to;
  double wanted;
} LEVELS[] = {
    {",colorimetry=bt709", 1, PQ, 0.58},
    {",colorimetry=bt709", 1, HLG, 0.75},
    {HLG, 0.75, PQ, 0.58},
    {HLG, 0.38, PQ, 0.38},
    {PQ, 0.58, HLG, 0.75},
    {PQ, 0.38, ",colorimetry=bt709", 0.42},
};

GST_START_TEST(reference_levels_meet)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  for (guint i = 0; i < G_N_ELEMENTS(LEVELS); i++) {
    g_autofree char *in = g_strconcat(SIZE ",format=I420_10LE", LEVELS[i].from, NULL);
    g_autofree char *out = g_strconcat(SIZE ",format=P010_10LE", LEVELS[i].to, NULL);
    GstVideoInfo output, info = parse_caps(in);
    g_auto(Picture) flat = picture_new(WIDTH, HEIGHT);
    for (int j = 0; j < PIXELS; j++)
      flat.pixels[j][0] = LEVELS[i].value;
    gst_harness_set_sink_caps_str(harness, out);
    gst_harness_set_src_caps_str(harness, in);
    g_auto(Picture) got = push_frame(harness, pack_frame(&info, &flat, 0), &output);
    fail_unless(fabs(got.pixels[0][0] - LEVELS[i].wanted) < 0.006 && !got.pixels[0][1] && !got.pixels[0][2],
                "%s to %s gives %g", in, out, got.pixels[0][0]);
  }
  free_harness(harness);
}
GST_END_TEST;

/* The brightest colour that the element draws on a black frame. */
static double find_brightest(const char *line, const char *caps)
{
  GstHarness *harness = make_harness_in(NULL, line);
  GstVideoInfo output, info = parse_caps(caps);
  GstBuffer *frame = make_flat_frame(&info, 0);
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame),
                                         g_quark_from_string("cat"), 4, 4, 20, 16, 1,
                                         &(GstAnalyticsODMtd){0});
  gst_harness_set_caps_str(harness, caps, caps);
  g_auto(Picture) got = push_frame(harness, frame, &output);
  double most = 0;
  for (int i = 0; i < 3 * PIXELS; i++)
    most = MAX(most, got.pixels[i / 3][i % 3]);
  free_harness(harness);
  return most;
}

/* Here with BT.709's primaries, so that each colour stays on its own. */
GST_START_TEST(graphics_are_no_brighter_than_reference_white)
{
  g_autofree char *folder = g_dir_make_tmp(NULL, NULL), *path = g_build_filename(folder, "white.ppm", NULL);
  g_autofree char *replace =
      g_strconcat(MATTE "background-replace output-std=255 background-file=", path, NULL);
  const char *line = __i__ ? replace : "xpuoverlay draw-labels=false line-width=3";
  g_autofree char *white = g_strnfill((gsize)3 * 16 * 16, '\xff');
  g_autofree char *picture = g_strconcat("P6\n16 16\n255\n", white, NULL);
  fail_unless(g_file_set_contents(path, picture, -1, NULL));
  double sdr = find_brightest(line, SIZE ",format=GBR_10LE,colorimetry=sRGB");
  double hdr = find_brightest(line, SIZE ",format=GBR_10LE,colorimetry=1:1:14:1");
  fail_unless(sdr > 0.5 && fabs(hdr - pq_inverse_eotf(203 * pow(sdr, 2.4))) < 0.002, "%g and %g", sdr, hdr);
  fail_unless(g_remove(path) == 0 && g_rmdir(folder) == 0);
}
GST_END_TEST;

static Suite *hdr_suite(void)
{
  Suite *suite = suite_create("hdr");
  TCase *cases = tcase_create("hdr");
  suite_add_tcase(suite, cases);
#if HAS_TENSORS
  tcase_add_loop_test(cases, model_sees_sdr, 0, 2);
#endif
  tcase_add_loop_test(cases, sdr_output_is_mapped_and_says_so, 0, G_N_ELEMENTS(TO_SDR));
  tcase_add_loop_test(cases, hdr_output_is_unchanged, 0, G_N_ELEMENTS(KEEP_HDR));
  tcase_add_loop_test(cases, matte_comes_of_sdr_and_is_not_mapped, 0, 2);
  tcase_add_test(cases, reference_levels_meet);
  tcase_add_loop_test(cases, graphics_are_no_brighter_than_reference_white, 0, 2);
  return suite;
}

GST_CHECK_MAIN(hdr)
