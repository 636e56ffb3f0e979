/* xpuinfer's preprocessing against a floating-point formula. GStreamer's own converter is too coarse to be
 * the oracle, so only its description of where samples lie is used. */
#include "elements.h"

#include <math.h>

enum { PIXELS = INPUT_WIDTH * INPUT_HEIGHT };

typedef struct {
  const char *caps;
  double kr, kb;
  gboolean full_range, cosited;
} Colour;

static const Colour COLOURS[] = {
    {",colorimetry=bt601,chroma-site=jpeg", 0.299, 0.114, FALSE, FALSE},
    {",colorimetry=bt709,chroma-site=mpeg2", 0.2126, 0.0722, FALSE, TRUE},
    {",colorimetry=1:4:7:1,chroma-site=jpeg", 0.299, 0.114, TRUE, FALSE},
    {",colorimetry=bt2020,chroma-site=mpeg2", 0.2627, 0.0593, FALSE, TRUE},
};

static const char *const FORMATS[] = {"NV12",  "I420", "P010_10LE", "YUY2", "RGBA", "BGRA", "ARGB",
                                      "ABGR",  "RGBx", "BGRx",      "xRGB", "xBGR", "RGB",  "BGR",
                                      "GRAY8", "NV21", "YV12",      "UYVY", "Y42B", "Y444"};

typedef struct {
  GstVideoFrame frame;
  GstVideoRectangle visible;
  const Colour *colour;
} Picture;

static double sample_at(const GstVideoFrame *frame, int component, int x, int y)
{
  const guint8 *at = GST_VIDEO_FRAME_COMP_DATA(frame, component);
  if (GST_VIDEO_FRAME_FORMAT(frame) == GST_VIDEO_FORMAT_P010_10LE && component == 2)
    at = GST_VIDEO_FRAME_COMP_DATA(frame, 1) + 2; /* GStreamer's table says 1 */
  at += (gssize)y * GST_VIDEO_FRAME_COMP_STRIDE(frame, component) +
        (gssize)x * GST_VIDEO_FRAME_COMP_PSTRIDE(frame, component);
  return GST_VIDEO_FRAME_COMP_DEPTH(frame, component) == 8 ? *at : ((at[0] | at[1] << 8) >> 6) / 4.0;
}

/* @x and @y are in pixels of the visible part. The result is on an 8-bit scale. */
static double interpolate(const Picture *picture, int component, double x, double y)
{
  const GstVideoRectangle *visible = &picture->visible;
  int across = 1 << picture->frame.info.finfo->w_sub[component],
      down = 1 << picture->frame.info.finfo->h_sub[component];
  int left = visible->x / across, right = (visible->x + visible->w - 1) / across;
  int top = visible->y / down, bottom = (visible->y + visible->h - 1) / down;
  x = CLAMP((visible->x + x - (picture->colour->cosited ? 0 : (across - 1) / 2.0)) / across, left, right);
  y = CLAMP((visible->y + y - (down - 1) / 2.0) / down, top, bottom);
  double sum = 0;
  for (int row = (int)y; row <= MIN((int)y + 1, bottom); row++)
    for (int column = (int)x; column <= MIN((int)x + 1, right); column++)
      sum +=
          (1 - fabs(x - column)) * (1 - fabs(y - row)) * sample_at(&picture->frame, component, column, row);
  return sum;
}

static void expected_rgb(const Picture *picture, double x, double y, double rgb[3])
{
  const Colour *colour = picture->colour;
  for (int i = 0; i < 3; i++)
    rgb[i] = interpolate(picture, GST_VIDEO_INFO_IS_GRAY(&picture->frame.info) ? 0 : i, x, y);
  if (!GST_VIDEO_INFO_IS_YUV(&picture->frame.info))
    return;
  double top = GST_VIDEO_FRAME_COMP_DEPTH(&picture->frame, 0) == 8 ? 255 : 1023 / 4.0;
  double luma = colour->full_range ? rgb[0] * 255 / top : (rgb[0] - 16) * 255 / 219;
  double u = (rgb[1] - 128) * 255 / (colour->full_range ? top : 224),
         v = (rgb[2] - 128) * 255 / (colour->full_range ? top : 224);
  rgb[0] = luma + 2 * (1 - colour->kr) * v;
  rgb[2] = luma + 2 * (1 - colour->kb) * u;
  rgb[1] = (luma - colour->kr * rgb[0] - colour->kb * rgb[2]) / (1 - colour->kr - colour->kb);
  for (int i = 0; i < 3; i++)
    rgb[i] = CLAMP(rgb[i], 0, 255);
}

/* Gives each plane an odd stride and offset, and a memory of its own. */
static GstBuffer *make_padded_noise(const GstVideoInfo *info, int width, int height)
{
  GstVideoInfo whole;
  GstBuffer *buffer = gst_buffer_new();
  gst_video_info_set_format(&whole, GST_VIDEO_INFO_FORMAT(info), width, height);
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(&whole); i++) {
    whole.stride[i] += 7;
    whole.offset[i] = gst_buffer_get_size(buffer) + 3;
    buffer = gst_buffer_append(buffer, make_noise(3 + (gsize)whole.stride[i] * (height + i), i));
  }
  gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_INFO_FORMAT(info), width, height,
                                 GST_VIDEO_INFO_N_PLANES(&whole), whole.offset, whole.stride);
  return buffer;
}

/* The frame must land on @placed, with @pad round it. Takes @buffer. */
static void check_frame(GstHarness *harness, const GstVideoInfo *info, const Colour *colour,
                        GstBuffer *buffer, GstVideoRectangle placed, double pad)
{
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, buffer);
  g_autofree float *tensor = read_tensor(result, (gsize)3 * PIXELS);
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(result);
  Picture picture = {.visible = {0, 0, info->width, info->height}, .colour = colour};
  if (crop)
    picture.visible = (GstVideoRectangle){(int)crop->x, (int)crop->y, (int)crop->width, (int)crop->height};
  fail_unless(gst_video_frame_map(&picture.frame, info, result, GST_MAP_READ));
  for (int i = 0; i < PIXELS; i++) {
    int x = i % INPUT_WIDTH - placed.x, y = i / INPUT_WIDTH - placed.y;
    double rgb[3] = {pad, pad, pad};
    if (x >= 0 && x < placed.w && y >= 0 && y < placed.h)
      expected_rgb(&picture, (x + 0.5) * picture.visible.w / placed.w - 0.5,
                   (y + 0.5) * picture.visible.h / placed.h - 0.5, rgb);
    for (int c = 0; c < 3; c++)
      if (!(fabs(tensor[c * PIXELS + i] - rgb[c]) <= 0.25))
        ck_abort_msg("%s %dx%d%s: channel %d at %d,%d is %g, not %g", GST_VIDEO_INFO_NAME(info), info->width,
                     info->height, colour->caps, c, x, y, tensor[c * PIXELS + i], rgb[c]);
  }
  gst_video_frame_unmap(&picture.frame);
}

/* The models give their input back, so the tensor is the preprocessed frame. */
static GstHarness *make_raw_harness(const char *model, const char *properties)
{
  g_autofree char *all =
      g_strconcat(strstr(properties, "std=") ? "" : "std=1 ", "decoder=none ", properties, NULL);
  return make_harness(model, all);
}

static const GstVideoRectangle WHOLE = {0, 0, INPUT_WIDTH, INPUT_HEIGHT};

GST_START_TEST(format_at_any_size)
{
  static const int sizes[][2] = {{1, 1}, {33, 17}, {854, 480}, {5, 300}, {1366, 768}, {1919, 1079}};
  GstVideoFormat format = gst_video_format_from_string(FORMATS[__i__]);
  gboolean is_yuv = GST_VIDEO_FORMAT_INFO_IS_YUV(gst_video_format_get_info(format));
  GstHarness *harness = make_raw_harness("identity", "");
  for (guint i = 0; i < G_N_ELEMENTS(sizes) * (is_yuv ? G_N_ELEMENTS(COLOURS) : 1); i++) {
    const int *size = sizes[i % G_N_ELEMENTS(sizes)];
    const Colour *colour = &COLOURS[i / G_N_ELEMENTS(sizes)];
    GstVideoInfo info = set_format(harness, format, size[0], size[1], is_yuv ? colour->caps : "");
    check_frame(harness, &info, colour, make_noise(info.size, 0), WHOLE, 0);

    GstBuffer *padded = make_padded_noise(&info, size[0] + 9, size[1] + 6);
    GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(padded);
    crop->x = 4 + i % 2;
    crop->y = 2 + i / 2 % 2;
    crop->width = size[0];
    crop->height = size[1];
    check_frame(harness, &info, colour, padded, WHOLE, 0);
  }
  free_harness(harness);
}
GST_END_TEST;

static const struct {
  const char *properties;
  int width, height;
  const char *caps;
  GstVideoRectangle placed;
} FITTINGS[] = {
    {"resize-mode=letterbox pad-value=114", 200, 100, "", {0, 4, 32, 16}},
    {"resize-mode=letterbox pad-value=114", 50, 110, "", {10, 0, 11, 24}},
    {"resize-mode=letterbox pad-value=114", 100, 100, ",pixel-aspect-ratio=2/1", {0, 4, 32, 16}},
    {"resize-mode=letterbox pad-value=114", 4000, 1, "", {0, 11, 32, 1}},
    {"resize-mode=letterbox-top-left pad-value=114", 200, 100, "", {0, 0, 32, 16}},
    {"resize-mode=crop", 200, 100, "", {-8, 0, 48, 24}},
    {"resize-mode=crop", 100, 200, "", {0, -20, 32, 64}},
};

GST_START_TEST(frame_is_fitted)
{
  GstHarness *harness = make_raw_harness("identity", FITTINGS[__i__].properties);
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_BGRx, FITTINGS[__i__].width,
                                 FITTINGS[__i__].height, FITTINGS[__i__].caps);
  check_frame(harness, &info, COLOURS, make_noise(info.size, 0), FITTINGS[__i__].placed, 114);
  free_harness(harness);
}
GST_END_TEST;

static const struct {
  const char *model, *properties;
  int channels;
  float wanted[3];
} INPUTS[] = {
    {"identity", "mean=10,20,30 std=2,4,-5", 3, {95, 20, -4}},
    {"identity", "channel-order=bgr mean=10,20,30", 3, {40, 80, 170}},
    {"identity-conv", "precision=fp32", 3, {200, 100, 50}},
    {"identity-conv", "precision=fp16 mean=1.5", 3, {198.5F, 98.5F, 48.5F}},
    {"identity-nhwc-uint8", "", 3, {200, 100, 50}},
    {"identity-grey", "precision=fp16", 1, {124.2F}},
    {"identity-dynamic", "input-size=32x24", 3, {200, 100, 50}},
};

GST_START_TEST(input_is_laid_out_and_normalised)
{
  GstHarness *harness = make_raw_harness(INPUTS[__i__].model, INPUTS[__i__].properties);
  set_format(harness, GST_VIDEO_FORMAT_RGBA, 1, 1, "");
  g_autoptr(GstBuffer) result =
      gst_harness_push_and_pull(harness, gst_buffer_new_memdup((guint8[]){200, 100, 50, 7}, 4));
  g_autofree float *tensor = read_tensor(result, (gsize)INPUTS[__i__].channels * PIXELS);
  for (int i = 0; i < INPUTS[__i__].channels * PIXELS; i++)
    if (!(fabsf(tensor[i] - INPUTS[__i__].wanted[i / PIXELS]) < 0.07))
      ck_abort_msg("element %d is %g", i, tensor[i]);
  free_harness(harness);
}
GST_END_TEST;

static Suite *pixels_suite(void)
{
  Suite *suite = suite_create("pixels");
  TCase *cases = tcase_create("pixels");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, format_at_any_size, 0, G_N_ELEMENTS(FORMATS));
  tcase_add_loop_test(cases, frame_is_fitted, 0, G_N_ELEMENTS(FITTINGS));
  tcase_add_loop_test(cases, input_is_laid_out_and_normalised, 0, G_N_ELEMENTS(INPUTS));
  return suite;
}

GST_CHECK_MAIN(pixels)
