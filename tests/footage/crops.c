/* A crop that has another shape than the caps, as a shared window has, keeps its shape on the screen. */
#include "elements.h"

enum { WIDTH = 64, HEIGHT = 32, SQUARE = 8 };

#define CAPS "video/x-raw,format=GRAY8,width=64,height=32"

static const char *const ELEMENTS[] = {"xpuoverlay", "xpufilter", "xpufilter graph-file=%s/gain.xpu"};

/* It has a white square in the corner of the crop. */
static GstBuffer *make_window(GstVideoRectangle window)
{
  GstBuffer *frame = gst_buffer_new_wrapped(g_malloc0((gsize)WIDTH * HEIGHT), (gsize)WIDTH * HEIGHT);
  GstVideoCropMeta *crop = gst_buffer_add_video_crop_meta(frame);
  *crop = (GstVideoCropMeta){crop->meta, window.x, window.y, window.w, window.h};
  for (int y = window.y; y < window.y + SQUARE; y++)
    gst_buffer_memset(frame, y * WIDTH + window.x, 255, SQUARE);
  return frame;
}

/* Checks the output's size, and that the square is still one when it is shown. */
static void expect_output(GstHarness *harness, GstVideoRectangle window, int width, int height)
{
  g_autoptr(GstBuffer) result = gst_harness_push_and_pull(harness, make_window(window));
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  GstVideoInfo info;
  GstVideoFrame frame;
  int wide = 0, high = 0;
  fail_unless(gst_video_info_from_caps(&info, caps) &&
              gst_video_frame_map(&frame, &info, result, GST_MAP_READ));
  fail_unless(info.width == width && info.height == height, "the output is %dx%d", info.width, info.height);
  const guint8 *pixels = frame.data[0];
  for (int x = 0; x < width; x++)
    wide += pixels[x] > 127;
  for (gsize y = 0; y < (gsize)height; y++)
    high += pixels[y * frame.info.stride[0]] > 127;
  gst_video_frame_unmap(&frame);
  fail_unless_equals_int(high, SQUARE * height / window.h);
  fail_unless_equals_int(wide * info.par_n, high * info.par_d);
}

GST_START_TEST(output_has_the_size_of_each_window)
{
  GstHarness *harness = make_harness_in(NULL, ELEMENTS[__i__]);
  gst_harness_set_caps_str(harness, CAPS, "video/x-raw,format=GRAY8");
  expect_output(harness, (GstVideoRectangle){0, 0, 32, 32}, 32, 32);
  expect_output(harness, (GstVideoRectangle){5, 3, 51, 13}, 51, 13);
  /* This has the caps' shape, as in a zoom. */
  expect_output(harness, (GstVideoRectangle){8, 4, WIDTH / 2, HEIGHT / 2}, WIDTH, HEIGHT);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(pixels_change_shape_where_the_size_is_fixed)
{
  GstHarness *harness = make_harness_in(NULL, ELEMENTS[__i__]);
  gst_harness_set_caps_str(harness, CAPS, CAPS);
  expect_output(harness, (GstVideoRectangle){16, 0, 32, 32}, WIDTH, HEIGHT);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(crop_outside_the_frame_is_one_error)
{
  GstHarness *harness = make_harness_in(NULL, "xpufilter");
  g_autoptr(GstBus) bus = gst_bus_new();
  gst_element_set_bus(harness->element, bus);
  gst_harness_set_caps_str(harness, CAPS, "video/x-raw");
  fail_unless_equals_int(gst_harness_push(harness, make_window((GstVideoRectangle){0, 0, 20, 30000})),
                         GST_FLOW_ERROR);
  expect_one_error(harness->element, "does not hold its visible part, 20x30000");
  free_harness(harness);
}
GST_END_TEST;

static Suite *crops_suite(void)
{
  Suite *suite = suite_create("crops");
  TCase *cases = tcase_create("crops");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, output_has_the_size_of_each_window, 0, G_N_ELEMENTS(ELEMENTS));
  tcase_add_loop_test(cases, pixels_change_shape_where_the_size_is_fixed, 0, 2);
  tcase_add_test(cases, crop_outside_the_frame_is_one_error);
  return suite;
}

GST_CHECK_MAIN(crops)
