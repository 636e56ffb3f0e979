/* motion-threshold, from the comparison of two thumbnails to what comes out of xpuinfer. */
#include "elements.h"

#include "analytics/geometry.h"
#include "analytics/objects.h"
#include "gate/gate.h"
#include "gate/stillness.h"

#include <math.h>

enum { WIDTH = 192, HEIGHT = 144, N_PIXELS = XPU_THUMBNAIL_SIDE * XPU_THUMBNAIL_SIDE };

/* A ramp from black to beyond white, whose first pixels may be covered. */
static XpuThumbnail *make_thumbnail(double gain, guint n_covered, const guint8 *cover)
{
  XpuThumbnail *picture = g_new0(XpuThumbnail, 1);
  picture->count = N_PIXELS;
  for (guint i = 0; i < N_PIXELS; i++)
    for (guint c = 0; c < 3; c++)
      picture->pixels[i][c] =
          i < n_covered ? cover[c] : (guint8)MIN(gain * (N_PIXELS - i) * 290 / N_PIXELS, 255);
  return picture;
}

GST_START_TEST(change_is_the_part_that_exposure_does_not_explain)
{
  static const guint8 GREY[] = {100, 100, 100}, AS_BRIGHT[] = {160, 70, 100};
  g_autofree XpuThumbnail *room = make_thumbnail(1, 0, NULL), *lit = make_thumbnail(1.6, 0, NULL);
  for (int percent = 85; percent <= 115; percent += 15)
    for (guint covered = 0; covered < N_PIXELS / 2; covered = 10 * covered + 33) {
      g_autofree XpuThumbnail *later = make_thumbnail(percent / 100.0, covered, GREY);
      fail_unless_equals_float(xpu_thumbnail_change(room, later), (double)covered / N_PIXELS);
    }
  fail_unless(xpu_thumbnail_change(room, lit) > 0.5);
  g_autofree XpuThumbnail *grey = make_thumbnail(1, 96, GREY), *red = make_thumbnail(1, 96, AS_BRIGHT);
  fail_unless_equals_float(xpu_thumbnail_change(grey, red), 1.0 / 96);
  g_autofree XpuThumbnail *night = make_thumbnail(0, 0, NULL), *torch = make_thumbnail(0, 96, GREY);
  fail_unless_equals_float(xpu_thumbnail_change(night, torch), 1.0 / 96);
}
GST_END_TEST;

typedef struct {
  GstHarness *harness;
  GstVideoInfo info;
  GRand *random;
  GstClockTime time, step;
} Camera;

static Camera start_camera(GstXpuRuntime *runtime, const char *properties, GstClockTime step)
{
  g_autofree char *line =
      g_strconcat("xpuinfer model-file=%s/one-box.onnx motion-threshold=0.01 ", properties, NULL);
  GstHarness *harness = make_harness_in(runtime, line);
  return (Camera){.harness = harness,
                  .info = set_format(harness, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, ""),
                  .random = g_rand_new_with_seed(1),
                  .step = step};
}

static void camera_clear(Camera *camera)
{
  free_harness(camera->harness);
  g_rand_free(camera->random);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Camera, camera_clear)

/* A chequered wall, with noise of 8 levels in brightness and 4 in colour, and a black square of this @side.
 */
static GstBuffer *shoot(Camera *camera, double light, int side)
{
  guint8 *bytes = g_malloc(camera->info.size);
  for (int i = 0; i < (int)camera->info.size; i++) {
    int x = i % WIDTH, y = i / WIDTH;
    double noise = g_rand_double_range(camera->random, -14, 14);
    double level = x < side && y < side ? 0 : light * (80 + 60 * ((x / 8 + y / 8) % 2));
    bytes[i] = (guint8)(y < HEIGHT ? 16 + level + noise : 128 + noise / 2);
  }
  GstBuffer *frame = gst_buffer_new_wrapped(bytes, camera->info.size);
  GST_BUFFER_PTS(frame) = camera->time;
  camera->time += camera->step;
  return gst_harness_push_and_pull(camera->harness, frame);
}

/* @wanted has "I" for each frame that is inferred, "." for one that only has the box, and "-" for the rest.
 */
static void expect_frames(Camera *camera, int side, const char *wanted)
{
  g_autoptr(GString) got = g_string_new(NULL);
  while (got->len < strlen(wanted)) {
    g_autoptr(GstBuffer) frame = shoot(camera, 1, side);
    XpuMark mark = first_mark(frame);
    fail_unless_equals_int(xpu_objects_count(frame), mark.n_objects);
    g_string_append_c(got, xpu_mark_is_inferred(&mark) ? 'I' : "-."[mark.n_objects]);
  }
  fail_unless_equals_string(got->str, wanted);
}

GST_START_TEST(model_runs_for_a_change_and_every_three_seconds)
{
  g_autoptr(GstXpuRuntime) runtime = gst_xpu_runtime_new();
  g_auto(Camera) camera = start_camera(runtime, "", GST_SECOND / 2);
  expect_frames(&camera, 0, "II.....I..");
  expect_frames(&camera, 12, ".."); /* half a percent */
  expect_frames(&camera, 24, "II.");
  g_autoptr(GstStructure) stats = stream_stats(runtime, camera.harness);
  fail_unless(count_in(stats, "skipped-still") == 10 && count_in(stats, "frames-in") == 15);
  flush_harness(camera.harness);
  expect_frames(&camera, 24, "II.");
  camera.time = 0;
  expect_frames(&camera, 24, "I.");
  g_object_set(camera.harness->element, "motion-threshold", 0.0, NULL);
  expect_frames(&camera, 24, "III");
  g_object_set(camera.harness->element, "motion-threshold", 0.01, "inference-interval", 2, NULL);
  expect_frames(&camera, 24, "-I-I....");
  expect_frames(&camera, 0, ".I-I..");
}
GST_END_TEST;

GST_START_TEST(frames_just_after_a_change_are_not_judged)
{
  g_auto(Camera) camera = start_camera(NULL, "", GST_SECOND / 25);
  expect_frames(&camera, 0, "IIII..");
  expect_frames(&camera, 24, "I");
  expect_frames(&camera, 0, "IIIIII.");
}
GST_END_TEST;

GST_START_TEST(noise_and_dusk_are_no_motion_and_the_track_goes_on)
{
  g_auto(Camera) camera = start_camera(NULL, "", GST_SECOND / 5);
  GstHarness *tracker = gst_harness_new("xputrack");
  set_format(tracker, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, "");
  for (int i = 0; i < 70; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(tracker, shoot(&camera, pow(0.99, i), 0));
    g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
    XpuMark mark = first_mark(frame);
    fail_unless(xpu_mark_is_inferred(&mark) == (i == 0 || i % 15 == 1), "frame %d", i);
    fail_unless(objects.count == 1 && objects.items[0].track == (i > 0), "frame %d", i);
  }
  free_harness(tracker);
}
GST_END_TEST;

/* The overlay must change the pixels at the centre of the box. Takes the @frame. */
static void expect_hidden(GstHarness *overlay, GstBuffer *frame, gboolean hides_corner)
{
  g_autoptr(GstBuffer) hidden = gst_harness_push_and_pull(overlay, gst_buffer_ref(frame));
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_BOXES);
  const GstVideoRectangle *box = &objects.items->box;
  gsize centre = (box->y + box->h / 2) * WIDTH + box->x + box->w / 2, corner = WIDTH * HEIGHT - 8;
  guint8 before[8];
  gst_buffer_extract(frame, centre, before, sizeof before);
  fail_unless(gst_buffer_memcmp(hidden, centre, before, sizeof before));
  gst_buffer_extract(frame, corner, before, sizeof before);
  fail_unless_equals_int(gst_buffer_memcmp(hidden, corner, before, sizeof before) != 0, hides_corner);
  gst_buffer_unref(frame);
}

GST_START_TEST(hidden_area_grows_only_if_the_object_can_have_moved)
{
  g_auto(Camera) camera = start_camera(NULL, "", GST_SECOND / 2);
  g_object_set(camera.harness->element, "motion-threshold", 0.2, NULL);
  GstHarness *overlay =
      gst_harness_new_parse("xpuoverlay style=blur ! capsfilter caps=video/x-raw,format=NV12");
  set_format(overlay, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, "");
  for (int i = 0; i < 9; i++)
    expect_hidden(overlay, shoot(&camera, 1, 0), FALSE);
  /* Too little for the model to run, but as much as the object would change by leaving. */
  expect_hidden(overlay, shoot(&camera, 1, 60), TRUE);
  expect_hidden(overlay, shoot(&camera, 1, 0), FALSE);
  free_harness(overlay);
}
GST_END_TEST;

/* It is seen once and missed twice, and then the picture is still. */
GST_START_TEST(object_that_has_left_is_hidden_only_for_the_hold_time)
{
  enum { LAST_INFERRED = 2, STEP = GST_SECOND / 4 };
  GstHarness *overlay =
      gst_harness_new_parse("xpuoverlay style=blur ! capsfilter caps=video/x-raw,format=NV12");
  GstVideoInfo info = set_format(overlay, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, "");
  g_autoptr(GstBuffer) noise = make_noise(info.size, 1);
  g_autofree guint8 *bytes = g_malloc(info.size);
  gst_buffer_extract(noise, 0, bytes, info.size);
  xpu_stillness_register();
  for (GstClockTime i = 0; i < 7; i++) {
    GstBuffer *frame = gst_buffer_copy_deep(noise);
    GST_BUFFER_PTS(frame) = i * STEP;
    if (i == 0)
      gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame), 1, 10, 10, 40, 40,
                                             1, &(GstAnalyticsODMtd){0});
    XpuGeometry geometry = xpu_geometry_fresh(frame, WIDTH, HEIGHT);
    xpu_geometry_set(frame, &geometry);
    frame = add_mark(frame, i > LAST_INFERRED ? XPU_COVERAGE_BETWEEN : XPU_COVERAGE_FULL, i == 0);
    if (i > LAST_INFERRED)
      xpu_stillness_add(frame, first_mark(frame).element, (i - LAST_INFERRED) * STEP, 0);
    g_autoptr(GstBuffer) shown = gst_harness_push_and_pull(overlay, frame);
    fail_unless_equals_int(gst_buffer_memcmp(shown, 0, bytes, info.size) != 0, i * STEP <= GST_SECOND);
  }
  free_harness(overlay);
}
GST_END_TEST;

GST_START_TEST(repeated_box_is_no_face_that_lacks_its_keypoints)
{
  GstHarness *harness = make_harness("colours", "decoder=embedding inference-region=roi-list roi-fit=face");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, WIDTH, HEIGHT, "");
  GstBuffer *frame = add_mark(make_flat_frame(&info, 100), XPU_COVERAGE_BETWEEN, 1);
  gst_analytics_relation_meta_add_od_mtd(gst_buffer_add_analytics_relation_meta(frame), 1, 10, 10, 40, 40, 1,
                                         &(GstAnalyticsODMtd){0});
  fail_unless_equals_int(gst_harness_push(harness, frame), GST_FLOW_OK);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(bad_frame_is_one_error)
{
  g_auto(Camera) camera = start_camera(NULL, "", GST_SECOND);
  fail_unless_equals_int(gst_harness_push(camera.harness, make_noise(100, 1)), GST_FLOW_ERROR);
  expect_one_error(camera.harness->element, "frame");
}
GST_END_TEST;

static Suite *gate_suite(void)
{
  Suite *suite = suite_create("gate");
  TCase *cases = tcase_create("gate");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, change_is_the_part_that_exposure_does_not_explain);
  tcase_add_test(cases, model_runs_for_a_change_and_every_three_seconds);
  tcase_add_test(cases, frames_just_after_a_change_are_not_judged);
  tcase_add_test(cases, noise_and_dusk_are_no_motion_and_the_track_goes_on);
  tcase_add_test(cases, hidden_area_grows_only_if_the_object_can_have_moved);
  tcase_add_test(cases, object_that_has_left_is_hidden_only_for_the_hold_time);
  tcase_add_test(cases, repeated_box_is_no_face_that_lacks_its_keypoints);
  tcase_add_test(cases, bad_frame_is_one_error);
  return suite;
}

GST_CHECK_MAIN(gate)
