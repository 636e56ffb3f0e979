/* Each pixel format against GStreamer's own unpacking, to the last bit. The frames are noise, also in their
 * unused bits. */
#define _GNU_SOURCE
#include "../check/disable.h"
#include "pictures.h"

#include <drm_fourcc.h>
#include <gst/allocators/allocators.h>
#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#if GST_CHECK_VERSION(1, 28, 0)
#define NEWER_WRITTEN " GRAY10_LE16 Y216_LE Y416_LE BGR10x2_LE RGB10x2_LE"
#define NEWER_READ " NV16_10LE40"
#elif GST_CHECK_VERSION(1, 26, 0)
#define NEWER_WRITTEN " GRAY10_LE16 Y216_LE Y416_LE"
#define NEWER_READ ""
#else
#define NEWER_WRITTEN ""
#define NEWER_READ ""
#endif

/* check/pixels.c and test_filter.py have the commonest 8-bit ones. */
#define WRITTEN                                                                                              \
  "P010_10LE NV16 NV61 NV24 YVYU VUYA AYUV GBR RGBP BGRP I420_10LE I422_10LE Y444_10LE GBR_10LE Y210 Y410 "  \
  "BGR10A2_LE RGB10A2_LE P012_LE I420_12LE I422_12LE Y444_12LE GBR_12LE Y212_LE Y412_LE P016_LE Y444_16LE "  \
  "GBR_16LE RGBA64_LE RGBA64_BE ARGB64 GRAY16_LE GRAY16_BE" NEWER_WRITTEN
#define ONLY_READ                                                                                            \
  "NV12_4L4 NV12_16L32S NV12_32L32 NV12_64Z32 NV12_8L128 NV12_10LE40 NV12_10LE40_4L4 NV12_10BE_8L128 "       \
  "MT2110T MT2110R NV12_10LE32 NV16_10LE32 GRAY10_LE32 v210" NEWER_READ

/* The larger has several rows of the tallest tiles, in chroma too, and an odd number of those that zigzag. */
enum { ODD_WIDTH = 37, ODD_HEIGHT = 21, WIDE = 144, TALL = 270 };
static const GstVideoRectangle CROP = {5, 3, WIDE - 8, TALL - 5};

static const GstVideoFormatInfo *pixels_named(const char *name)
{
  return gst_video_format_get_info(gst_video_format_from_string(name));
}

/* A format with the same kind of components, and all their bits. */
static const char *partner_of(const char *name)
{
  const GstVideoFormatInfo *pixels = pixels_named(name);
  if (GST_VIDEO_FORMAT_INFO_IS_RGB(pixels))
    return g_str_equal(name, "RGBA64_LE") ? "ARGB64" : "RGBA64_LE";
  if (GST_VIDEO_FORMAT_INFO_IS_GRAY(pixels))
    return g_str_equal(name, "GRAY16_LE") ? "GRAY16_BE" : "GRAY16_LE";
  if (GST_VIDEO_FORMAT_INFO_HAS_ALPHA(pixels))
    return g_str_equal(name, "AYUV") ? "VUYA" : "AYUV";
  return g_str_equal(name, "Y444_16LE") ? "Y412_LE" : "Y444_16LE";
}

static char *describe(const char *name, int width, int height)
{
  gboolean is_yuv = GST_VIDEO_FORMAT_INFO_IS_YUV(pixels_named(name));
  return g_strdup_printf("video/x-raw,format=%s,width=%d,height=%d%s", name, width, height,
                         is_yuv ? ",colorimetry=bt709,chroma-site=jpeg" : "");
}

/* Bilinear between the samples of the visible part, at a pixel of that. */
static double upsample(const Picture *picture, const GstVideoFormatInfo *pixels, GstVideoRectangle visible,
                       int c, int x, int y)
{
  int across = 1 << pixels->w_sub[c], down = 1 << pixels->h_sub[c];
  int left = visible.x / across, right = (visible.x + visible.w - 1) / across;
  int top = visible.y / down, bottom = (visible.y + visible.h - 1) / down;
  double u = CLAMP((visible.x + x - (across - 1) / 2.0) / across, left, right);
  double v = CLAMP((visible.y + y - (down - 1) / 2.0) / down, top, bottom), sum = 0;
  for (int row = (int)v; row <= MIN((int)v + 1, bottom); row++)
    for (int column = (int)u; column <= MIN((int)u + 1, right); column++)
      sum +=
          (1 - fabs(u - column)) * (1 - fabs(v - row)) * picture_at(picture, column * across, row * down)[c];
  return sum;
}

/* Subsampled output is the mean of its pixels. */
static double expect(const Picture *picture, const GstVideoInfo *input, GstVideoRectangle visible,
                     const GstVideoInfo *output, int c, int x, int y)
{
  int across = 1 << output->finfo->w_sub[c], down = 1 << output->finfo->h_sub[c];
  double sum = 0;
  for (int i = 0; i < across * down; i++)
    sum += upsample(picture, input->finfo, visible, c, MIN(x - x % across + i % across, visible.w - 1),
                    MIN(y - y % down + i / across, visible.h - 1));
  return sum / (across * down);
}

/* @sent is taken, and has the same pixels as @plain. */
static void compare(GstHarness *harness, const GstVideoInfo *input, GstBuffer *plain, GstBuffer *sent,
                    GstVideoRectangle visible)
{
  GstVideoInfo output;
  g_auto(Picture) from = unpack_frame(input, plain), to = push_frame(harness, sent, &output);
  for (int c = 0; c < 4; c++) {
    /* Half a step for rounding, or a whole one for a sample that is brighter than the fewer bits can be. */
    double tolerance =
        (output.finfo->depth[0] < input->finfo->depth[0] ? 1.01 : 0.55) * sample_step(&output, c);
    if (c == 3 ? !GST_VIDEO_INFO_HAS_ALPHA(&output) : c >= (int)output.finfo->n_components)
      continue;
    double error = 0;
    for (int y = 0; y < visible.h; y++)
      for (int x = 0; x < visible.w; x++) {
        double got = picture_at(&to, x, y)[c], wanted = expect(&from, input, visible, &output, c, x, y);
        error += fabs(got - wanted) / sample_step(&output, c);
        if (!(fabs(got - wanted) <= tolerance))
          ck_abort_msg("%s to %s: component %d at %d,%d is %g, not %g", input->finfo->name,
                       output.finfo->name, c, x, y, got, wanted);
      }
    fail_unless(error / (visible.w * visible.h) < 0.35, "%s is not rounded", output.finfo->name);
  }
}

static void convert_whole(GstHarness *harness, const char *from, const char *to, int width, int height)
{
  g_autofree char *in = describe(from, width, height), *out = describe(to, width, height);
  GstVideoInfo info = parse_caps(in);
  g_autoptr(GstBuffer) noise = make_noise(info.size, 1);
  gst_harness_set_sink_caps_str(harness, out);
  gst_harness_set_src_caps_str(harness, in);
  compare(harness, &info, noise, gst_buffer_ref(noise), (GstVideoRectangle){0, 0, width, height});
}

/* lavapipe takes a memfd for a dma-buf. */
static GstBuffer *share(GstBuffer *frame, gsize offset)
{
  g_autoptr(GstAllocator) allocator = gst_dmabuf_allocator_new();
  gsize size = gst_buffer_get_size(frame);
  g_autofree char *bytes = g_malloc0(offset + size);
  int fd = memfd_create("frame", MFD_CLOEXEC);
  gst_buffer_extract(frame, 0, bytes + offset, size);
  fail_unless(write(fd, bytes, offset + size) == (gssize)(offset + size) && ftruncate(fd, 1 << 20) == 0);
  GstMemory *memory = gst_dmabuf_allocator_alloc(allocator, fd, offset + size);
  gst_memory_resize(memory, (gssize)offset, size);
  GstBuffer *shared = gst_buffer_copy(frame);
  gst_buffer_replace_all_memory(shared, memory);
  return shared;
}

/* NULL where GStreamer has no name for it. */
static char *drm_format_of(GstVideoFormat format)
{
  guint64 modifier = DRM_FORMAT_MOD_LINEAR;
#if GST_CHECK_VERSION(1, 26, 0)
  guint32 fourcc = gst_video_dma_drm_format_from_gst_format(format, &modifier);
#else
  guint32 fourcc = gst_video_dma_drm_fourcc_from_format(format);
#endif
  return fourcc == DRM_FORMAT_INVALID ? NULL : gst_video_dma_drm_fourcc_to_string(fourcc, modifier);
}

static GstCaps *describe_dma_buf(const char *plain, const char *drm_format)
{
  GstCaps *caps = gst_caps_from_string(plain);
  gst_caps_set_simple(caps, "format", G_TYPE_STRING, "DMA_DRM", "drm-format", G_TYPE_STRING, drm_format,
                      NULL);
  gst_caps_set_features(caps, 0, gst_caps_features_from_string(GST_CAPS_FEATURE_MEMORY_DMABUF));
  return caps;
}

/* As a hardware decoder gives it: cropped, in a dma-buf, and under DMA_DRM caps where there are such. */
static void convert_cropped(GstHarness *harness, GstXpuRuntime *runtime, const char *name, gsize offset,
                            const char *path)
{
  g_autofree char *whole = describe(name, WIDE, TALL), *in = describe(name, CROP.w, CROP.h);
  g_autofree char *out = describe(partner_of(name), CROP.w, CROP.h);
  GstVideoInfo info = parse_caps(whole);
  g_autofree char *drm_format = drm_format_of(info.finfo->format);
  g_autoptr(GstBuffer) noise = make_noise(info.size, 2);
  gst_buffer_add_video_meta_full(noise, 0, info.finfo->format, WIDE, TALL, info.finfo->n_planes, info.offset,
                                 info.stride);
  GstBuffer *sent = share(noise, offset);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(sent);
  *crop = (GstVideoCropMeta){crop->meta, CROP.x, CROP.y, CROP.w, CROP.h};
  gst_harness_set_sink_caps_str(harness, out);
  gst_harness_set_src_caps(harness, drm_format ? describe_dma_buf(in, drm_format) : gst_caps_from_string(in));
  compare(harness, &info, noise, sent, CROP);
  g_autoptr(GstStructure) stream = stream_stats(runtime, harness);
  fail_unless_equals_string(gst_structure_get_string(stream, "memory-path"), path);
}

GST_START_TEST(formats_are_read)
{
  g_auto(GStrv) names = g_strsplit(WRITTEN " " ONLY_READ, " ", -1);
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, "xpufilter");
  for (char **name = names; *name; name++) {
    /* GStreamer unpacks only whole tiles of these. */
    int width = g_str_has_prefix(*name, "MT2110") ? 48 : ODD_WIDTH;
    convert_whole(harness, *name, partner_of(*name), width, ODD_HEIGHT);
    convert_cropped(harness, runtime, *name, 0, "dma-buf");
  }
  convert_cropped(harness, runtime, "Y410", 3, "dma-buf");
  convert_cropped(harness, runtime, "I420_10LE", 1, "dma-buf");
  convert_cropped(harness, runtime, "NV12_10LE40_4L4", 1, "dma-buf");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(formats_are_written)
{
  g_auto(GStrv) names = g_strsplit(WRITTEN, " ", -1);
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  for (char **name = names; *name; name++)
    convert_whole(harness, partner_of(*name), *name, ODD_WIDTH, ODD_HEIGHT);
  free_harness(harness);
}
GST_END_TEST;

/* This is the way to the tiled frames of VA's decoders. */
GST_START_TEST(formats_are_read_as_textures)
{
  static const char *const NAMES[] = {"P012_LE", "Y210", "Y410", "Y412_LE"};
  disable("linear-buffers");
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  GstHarness *harness = make_harness_in(runtime, "xpufilter");
  for (guint i = 0; i < G_N_ELEMENTS(NAMES); i++)
    convert_cropped(harness, runtime, NAMES[i], 0, "dma-buf-image");
  free_harness(harness);
  disable("");
}
GST_END_TEST;

GST_START_TEST(tiles_are_counted_from_a_drm_pitch)
{
  g_autofree char *in = describe("NV12_10LE40_4L4", WIDE, TALL), *out = describe("Y444_16LE", WIDE, TALL);
  GstVideoInfo info = parse_caps(in);
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  g_autoptr(GstBuffer) noise = make_noise(info.size, 3);
  GstBuffer *sent = share(noise, 0);
  gst_buffer_add_video_meta_full(sent, 0, GST_VIDEO_FORMAT_DMA_DRM, WIDE, TALL, 2, info.offset,
                                 (int[GST_VIDEO_MAX_PLANES]){WIDE * 10 / 8, WIDE * 10 / 8});
  gst_harness_set_caps_str(harness, in, out);
  compare(harness, &info, noise, sent, (GstVideoRectangle){0, 0, WIDE, TALL});
  free_harness(harness);
}
GST_END_TEST;

/* As the Raspberry Pi's decoder lays it out: each column has the luma's rows, the chroma's, and some to
 * spare. */
GST_START_TEST(columns_are_read)
{
  enum { COLUMN = 128, ROWS = 420, SIZE = 2 * COLUMN * ROWS };
  g_autofree char *in = describe("NV12", WIDE, TALL), *out = describe("Y444_16LE", WIDE, TALL);
  GstVideoInfo info = parse_caps(in);
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  g_autoptr(GstBuffer) noise = make_noise(info.size, 4);
  guint8 *bytes = g_malloc0(SIZE);
  for (gsize row = 0; row < TALL * 3 / 2; row++) {
    gst_buffer_extract(noise, row * WIDE, bytes + row * COLUMN, COLUMN);
    gst_buffer_extract(noise, row * WIDE + COLUMN, bytes + (ROWS + row) * COLUMN, WIDE - COLUMN);
  }
  g_autoptr(GstBuffer) columns = gst_buffer_new_wrapped(bytes, SIZE);
  GstVideoMeta *meta = gst_buffer_add_video_meta_full(columns, 0, GST_VIDEO_FORMAT_DMA_DRM, WIDE, TALL, 2,
                                                      (gsize[GST_VIDEO_MAX_PLANES]){0, (gsize)TALL * COLUMN},
                                                      (int[GST_VIDEO_MAX_PLANES]){ROWS, ROWS});
  gst_harness_set_sink_caps_str(harness, out);
  gst_harness_set_src_caps(harness, describe_dma_buf(in, "NV12:0x0700000000000004"));
  compare(harness, &info, noise, share(columns, 0), (GstVideoRectangle){0, 0, WIDE, TALL});
  compare(harness, &info, noise, gst_buffer_copy(columns), (GstVideoRectangle){0, 0, WIDE, TALL});
  meta->stride[0] = WIDE;
  fail_unless_equals_int(gst_harness_push(harness, share(columns, 0)), GST_FLOW_ERROR);
  expect_one_error(harness->element, "gives its columns 144 rows, which is too few for a height of 270");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(output_is_the_nearest_that_can_be_written)
{
  static const char *const CHOICES[][3] = {
      {"NV12_4L4", "video/x-raw", "NV12"},
      {"NV12_10LE40_4L4", "video/x-raw", "P010_10LE"},
      {"NV16_10LE32", "video/x-raw,format={NV16,P010_10LE,Y444_10LE,I422_10LE}", "I422_10LE"},
      {"I420_12LE", "video/x-raw,format={NV12,P010_10LE}", "P010_10LE"},
      {"I420_10LE", "video/x-raw,format={NV12,P016_LE}", "P016_LE"},
      {"NV12_32L32", "video/x-raw,format={NV12_32L32,P010_10LE,I420}", "I420"},
      {"RGBA", "video/x-raw,format={RGB10A2_LE,RGBA64_LE}", "RGBA64_LE"},
  };
  GstHarness *harness = make_harness_in(NULL, "xpuoverlay");
  for (guint i = 0; i < G_N_ELEMENTS(CHOICES); i++) {
    gst_harness_set_sink_caps_str(harness, CHOICES[i][1]);
    GstVideoInfo output, info = set_format(harness, gst_video_format_from_string(CHOICES[i][0]), 64, 32, "");
    g_auto(Picture) picture = push_frame(harness, make_flat_frame(&info, 0), &output);
    fail_unless_equals_string(output.finfo->name, CHOICES[i][2]);
  }
  free_harness(harness);
}
GST_END_TEST;

/* Frames of 128x64. */
static const struct {
  const char *name;
  GstVideoFormat in_meta;
  int stride, missing_bytes;
  const char *error;
} BAD_FRAMES[] = {
    {"NV12_4L4", 0, 0, 1, "a frame of 12287 bytes is too small for 128x64 NV12_4L4"},
    {"NV12_10LE40", 0, 0, 1, "too small for 128x64 NV12_10LE40"},
    {"NV12_10LE40", GST_VIDEO_FORMAT_NV12_10LE40, 128, 0, "stride of 128 bytes is too small for 128 pixels"},
    {"NV12_4L4", GST_VIDEO_FORMAT_NV12_4L4, 128, 0, "128x0 tiles, but 128x64 NV12_4L4 needs 32x16"},
    {"NV12_64Z32", GST_VIDEO_FORMAT_NV12_64Z32, GST_VIDEO_TILE_MAKE_STRIDE(3, 2), 0, "an even number across"},
    {"NV12_32L32", GST_VIDEO_FORMAT_DMA_DRM, 130, 0, "130 bytes is no row of NV12_32L32 tiles"},
};

GST_START_TEST(bad_frame_is_one_error)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  gst_harness_set_sink_caps_str(harness, "video/x-raw");
  GstVideoInfo info = set_format(harness, gst_video_format_from_string(BAD_FRAMES[__i__].name), 128, 64, "");
  GstBuffer *frame = make_noise(info.size - BAD_FRAMES[__i__].missing_bytes, 0);
  info.stride[0] = BAD_FRAMES[__i__].stride;
  if (BAD_FRAMES[__i__].in_meta)
    gst_buffer_add_video_meta_full(frame, 0, BAD_FRAMES[__i__].in_meta, 128, 64, 2, info.offset, info.stride);
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_ERROR);
  expect_one_error(harness->element, BAD_FRAMES[__i__].error);
  free_harness(harness);
}
GST_END_TEST;

static const char *const REFUSED[][2] = {
    {"video/x-raw,format=A420", "the pixel format A420 is not supported. Put videoconvert in front of ours"},
    {"video/x-raw(memory:DMABuf),format=DMA_DRM,drm-format=NV12:0x0100000000000004",
     "cannot read dma-bufs with the drm-format NV12:0x0100000000000004"},
    {"video/x-raw,format=NV12,interlace-mode=fields", "interlace-mode=fields is not supported"},
};

/* The caps come when it plays, and after frames that were taken. */
GST_START_TEST(refused_caps_of_an_application_are_named)
{
  g_autoptr(GstElement) pipeline = gst_object_ref_sink(
      gst_parse_launch("appsrc name=source caps=video/x-raw,format=GRAY8,width=8,height=8 ! queue ! "
                       "xpufilter name=ours ! fakesink",
                       NULL));
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  g_autoptr(GstCaps) caps = gst_caps_from_string(REFUSED[__i__][0]);
  g_autoptr(GstBuffer) frame = make_noise(256, 0);
  g_autoptr(GError) error = NULL;
  GstFlowReturn flow;
  gst_caps_set_simple(caps, "width", G_TYPE_INT, 8, "height", G_TYPE_INT, 8, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_signal_emit_by_name(source, "push-buffer", frame, &flow);
  fail_unless_equals_int(gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                         GST_STATE_CHANGE_SUCCESS);
  g_object_set(source, "caps", caps, NULL);
  g_signal_emit_by_name(source, "push-buffer", frame, &flow);
  g_signal_emit_by_name(source, "end-of-stream", &flow);
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                             GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
  fail_unless_equals_string(GST_MESSAGE_SRC_NAME(message), "ours");
  gst_message_parse_error(message, &error, NULL);
  fail_unless(strstr(error->message, REFUSED[__i__][1]), "it says: %s", error->message);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST;

static Suite *layouts_suite(void)
{
  Suite *suite = suite_create("layouts");
  TCase *cases = tcase_create("layouts");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, formats_are_read);
  tcase_add_test(cases, formats_are_written);
  if (g_file_test("/dev/udmabuf", G_FILE_TEST_EXISTS)) /* Without it, lavapipe imports no images. */
    tcase_add_test(cases, formats_are_read_as_textures);
  tcase_add_test(cases, tiles_are_counted_from_a_drm_pitch);
  tcase_add_test(cases, columns_are_read);
  tcase_add_test(cases, output_is_the_nearest_that_can_be_written);
  tcase_add_loop_test(cases, bad_frame_is_one_error, 0, G_N_ELEMENTS(BAD_FRAMES));
  tcase_add_loop_test(cases, refused_caps_of_an_application_are_named, 0, G_N_ELEMENTS(REFUSED));
  return suite;
}

GST_CHECK_MAIN(layouts)
