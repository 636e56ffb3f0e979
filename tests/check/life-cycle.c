/* Every element at once, through all that can happen to a pipeline. */
#include "faults.h"
#include "pipelines.h"

#include <glib/gstdio.h>
#include <sys/wait.h>

static guint count_files(void)
{
  g_autoptr(GDir) files = g_dir_open("/proc/self/fd", 0, NULL);
  guint count = 0;
  while (g_dir_read_name(files))
    count++;
  return count;
}

/* The validation layer fails the test if a device that is destroyed has objects left, and the leaks tracer
 * does if GStreamer has any at the end. */
GST_START_TEST(restarts_leave_nothing)
{
  g_autoptr(Player) player = player_new(EVERY_ELEMENT, -1);
  guint files = 0, cycles = g_getenv("XPU_TEST_SANITIZED") ? 20 : 200;
  for (guint cycle = 0; cycle < cycles; cycle++) {
    player_set_state(player, GST_STATE_PLAYING);
    player_wait_for_frames(player, 1 + cycle % 3);
    player_set_state(player, GST_STATE_NULL);
    files = cycle ? files : count_files();
    fail_unless_equals_int(read_tally(OPEN_DEVICES), 0);
  }
  /* After the first cycle, a driver's thread may still have been writing its cache. */
  g_assert_cmpuint(count_files(), <=, files);
}
GST_END_TEST;

/* An interned name would stay for ever, and cameras that reconnect bring new ones. */
GST_START_TEST(a_stream_leaves_its_name_only_in_the_trace)
{
  g_autofree char *path = NULL, *trace = NULL;
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
  g_autoptr(Player) player = player_new(DETECT " name=passing", 2);
  g_autoptr(GstElement) runtime = gst_bin_get_by_name(GST_BIN(player->pipeline), "runtime");
  g_object_set(runtime, "trace-file", path, NULL);
  gst_element_set_locked_state(runtime, TRUE);
  gst_element_set_state(runtime, GST_STATE_PLAYING);
  for (int run = 0; run < 2; run++)
    fail_if(player_finish(player));
  gst_element_set_state(runtime, GST_STATE_NULL);
  fail_unless(g_file_get_contents(path, &trace, NULL, NULL) && g_unlink(path) == 0);
  g_auto(GStrv) round_headings = g_strsplit(trace, "{\"name\":\"passing\"}", -1);
  g_auto(GStrv) round_frames = g_strsplit(trace, "\"ph\":\"b\"", -1);
  fail_unless_equals_int(g_strv_length(round_headings), 1 + 1);
  fail_unless_equals_int(g_strv_length(round_frames), 4 + 1);
  fail_if(g_quark_try_string("passing"));
}
GST_END_TEST;

GST_START_TEST(state_may_change_at_any_moment)
{
  g_autoptr(Player) player = player_new(EVERY_ELEMENT, 30);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  fail_if(player_finish(player));
  g_autofree char *expected = g_strdup(g_checksum_get_string(player->pixels));
  for (int i = 0; i < 120; i++) {
    int state = g_rand_int_range(random, GST_STATE_NULL, GST_STATE_PLAYING + 2);
    player_set_state(player, MIN(state, GST_STATE_PLAYING));
    g_usleep(g_rand_boolean(random) ? 0 : 1 << g_rand_int_range(random, 6, 18));
  }
  player_set_state(player, GST_STATE_READY);
  fail_if(player_finish(player));
  fail_unless_equals_string(g_checksum_get_string(player->pixels), expected);
}
GST_END_TEST;

static void seek(Player *player, double rate, int start, int stop)
{
  fail_unless(gst_element_seek(player->pipeline, rate, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                               GST_SEEK_TYPE_SET, start * GST_SECOND,
                               stop < 0 ? GST_SEEK_TYPE_NONE : GST_SEEK_TYPE_SET, stop * GST_SECOND));
}

GST_START_TEST(seeks_forwards_and_backwards_lose_no_frame)
{
  g_autoptr(Player) player = player_new(EVERY_ELEMENT, -1);
  g_autoptr(Player) plain = player_new("identity", -1);
  Player *both[] = {player, plain};
  for (int i = 0; i < 2; i++) {
    player_set_state(both[i], GST_STATE_PLAYING);
    player_wait_for_frames(both[i], 1);
    for (int j = 0; j < 40; j++) {
      seek(both[i], j % 3 ? 1 : -1, j, 1000 + j);
      player_wait_for_frames(both[i], j % 4);
    }
    seek(both[i], __i__ ? -1 : 1, 3, 5);
    fail_if(player_finish(both[i]));
  }
  fail_unless(plain->times->len >= 20);
  fail_unless_equals_int(player->times->len, plain->times->len);
  fail_if(memcmp(player->times->data, plain->times->data, plain->times->len * sizeof(GstClockTime)));
}
GST_END_TEST;

static GstHarness *harness_for(const char *elements)
{
  g_autoptr(GString) line = g_string_new(elements);
  g_string_replace(line, "%s", g_getenv("XPU_TEST_MODELS"), 0);
  return gst_harness_new_parse(line->str);
}

#define WITHOUT_HISTORY                                                                                      \
  DETECT " ! " CASCADE " ! xpujson location=/dev/null ! xpuoverlay ! " FILTER " ! xputrack"

GST_START_TEST(caps_grow_shrink_and_change_format)
{
  static const struct {
    GstVideoFormat format;
    int width, height;
  } CAPS[] = {{GST_VIDEO_FORMAT_NV12, 32, 24},   {GST_VIDEO_FORMAT_NV12, 400, 300},
              {GST_VIDEO_FORMAT_RGBA, 400, 300}, {GST_VIDEO_FORMAT_RGBA, 1, 1},
              {GST_VIDEO_FORMAT_YUY2, 132, 18},  {GST_VIDEO_FORMAT_NV12, 32, 24}};
  GstHarness *harness = harness_for(WITHOUT_HISTORY);
  for (guint i = 0; i < 3 * G_N_ELEMENTS(CAPS); i++) {
    GstVideoInfo info = set_format(harness, CAPS[i / 3].format, CAPS[i / 3].width, CAPS[i / 3].height, "");
    fail_unless_equals_int(gst_harness_push(harness, make_noise(info.size, i)), GST_FLOW_OK);
  }
  for (guint i = 0; i < G_N_ELEMENTS(CAPS); i++) {
    GstHarness *fresh = harness_for(WITHOUT_HISTORY);
    GstVideoInfo info = set_format(fresh, CAPS[i].format, CAPS[i].width, CAPS[i].height, "");
    for (guint j = 3 * i; j < 3 * i + 3; j++) {
      g_autoptr(GstBuffer) expected = gst_harness_push_and_pull(fresh, make_noise(info.size, j));
      g_autoptr(GstBuffer) got = gst_harness_pull(harness);
      fail_unless(same_bytes(got, expected), "frame %u differs", j);
    }
    free_harness(fresh);
  }
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(new_frame_rate_compiles_nothing)
{
  GstHarness *harness = harness_for(EVERY_ELEMENT " ! xpufilter model-file=%s/recurrent.onnx");
  int made = 0;
  for (int rate = 1; rate < 4; rate++) {
    g_autofree char *field = g_strdup_printf(",framerate=%d/1", rate);
    GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_NV12, 64, 48, field);
    gst_buffer_unref(gst_harness_push_and_pull(harness, make_noise(info.size, 0)));
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
    fail_unless(gst_video_info_from_caps(&info, caps) && info.fps_n == rate);
    made = made ? made : read_tally(PIPELINES_MADE);
  }
  fail_unless_equals_int(read_tally(PIPELINES_MADE), made);
  free_harness(harness);
}
GST_END_TEST;

static GstPadProbeReturn spell(GstPad *pad, GstPadProbeInfo *probe, gpointer text)
{
  if (GST_IS_BUFFER(probe->data))
    g_string_append_c(text, gst_buffer_get_size(probe->data) ? 'F' : '0');
  else if (GST_EVENT_TYPE(probe->data) == GST_EVENT_GAP)
    g_string_append_c(text, '-');
  return GST_PAD_PROBE_OK;
}

/* F is a frame, 0 an empty buffer, and - a gap. The first has not even caps. */
static const char *const STREAMS[] = {"", "-", "0", "-0FF-F00F--F0"};

GST_START_TEST(gaps_empty_buffers_and_eos_keep_their_places)
{
  GstHarness *harness = harness_for(EVERY_ELEMENT);
  g_autoptr(GString) seen = g_string_new(NULL);
  GstVideoInfo info = {0};
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, spell, seen, NULL);
  if (*STREAMS[__i__])
    info = set_format(harness, GST_VIDEO_FORMAT_I420, 64, 48, "");
  for (const char *item = STREAMS[__i__]; *item; item++)
    fail_unless(*item == '-' ? gst_harness_push_event(harness, gst_event_new_gap(0, GST_SECOND))
                             : gst_harness_push(harness, *item == 'F' ? make_noise(info.size, 0)
                                                                      : gst_buffer_new()) == GST_FLOW_OK);
  fail_unless(gst_harness_push_event(harness, gst_event_new_eos()));
  for (gboolean has_ended = FALSE; !has_ended;) {
    g_autoptr(GstEvent) event = gst_harness_pull_event(harness);
    has_ended = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
  }
  fail_unless_equals_string(seen->str, STREAMS[__i__]);
  free_harness(harness);
}
GST_END_TEST;

enum { CHOSEN_STATUS = 42 };

/* A frame that an application is still using. */
static GstMapInfo kept;

static void keep_a_frame(void)
{
  GstHarness *harness = gst_harness_new("xpufilter");
  gst_harness_set_src_caps_str(harness, "video/x-raw,format=RGBA,width=320,height=240");
  if (!gst_buffer_map(gst_harness_create_buffer(harness, 320UL * 240 * 4), &kept, GST_MAP_WRITE))
    g_error("the frame cannot be mapped");
}

/* Runs last, and gives the pipeline's threads time to trip over what the libraries have destroyed. */
static void linger(void)
{
  if (kept.data)
    memset(kept.data, 1, kept.size);
  g_usleep(300000);
}

/* While the first frame's kernels compile, or after some frames. */
static int exit_while_playing(guint moment)
{
  if (moment >= 4)
    unload_driver_at_exit();
  if (moment >= 8)
    keep_a_frame();
  Player *player = player_new(EVERY_ELEMENT, -1);
  gst_element_set_state(player->pipeline, GST_STATE_PLAYING);
  if (moment % 2)
    player_wait_for_frames(player, moment);
  else
    g_usleep(10000UL * moment);
  return CHOSEN_STATUS;
}

GST_START_TEST(process_may_exit_while_it_plays)
{
  g_autofree char *moment = g_strdup_printf("%d", __i__);
  g_auto(GStrv) variables = g_environ_unsetenv(g_get_environ(), "GST_TRACERS");
  int status = 0;
  variables = g_environ_unsetenv(variables, "VK_INSTANCE_LAYERS");
  variables = g_environ_setenv(variables, "ASAN_OPTIONS", "detect_leaks=0", TRUE);
  /* With no cache and with timestamps, a child spends seconds on measuring the device. One such is enough. */
  gboolean would_measure_again = __i__ % 2 == 0 && __i__ != 6;
  g_autofree char *disabled = g_strconcat("onnxruntime,", __i__ >= 10 ? "host-import," : "",
                                          would_measure_again ? "timestamps" : "", NULL);
  variables = g_environ_setenv(variables, "GST_XPU_DISABLE", disabled, TRUE);
  if (__i__ % 2 == 0) /* so that it has something to compile */
    variables = g_environ_setenv(g_environ_setenv(variables, "MESA_SHADER_CACHE_DISABLE", "true", TRUE),
                                 "GST_XPU_CACHE_DIR", "/dev/null", TRUE);
  fail_unless(g_spawn_sync(NULL, (char *[]){"/proc/self/exe", "--exit", moment, NULL}, variables, 0, NULL,
                           NULL, NULL, NULL, &status, NULL));
  fail_unless(WIFEXITED(status) && WEXITSTATUS(status) == CHOSEN_STATUS, "the status is %#x", status);
}
GST_END_TEST;

int main(int argc, char **argv)
{
  if (argc == 3 && g_str_equal(argv[1], "--exit")) {
    if (atexit(linger))
      return 1;
    gst_init(NULL, NULL);
    return exit_while_playing(g_ascii_strtoull(argv[2], NULL, 10));
  }
  gst_check_init(&argc, &argv);
  Suite *suite = suite_create("life cycle");
  TCase *cases = tcase_create("life cycle");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, restarts_leave_nothing);
  tcase_add_test(cases, a_stream_leaves_its_name_only_in_the_trace);
  tcase_add_test(cases, state_may_change_at_any_moment);
  tcase_add_loop_test(cases, seeks_forwards_and_backwards_lose_no_frame, 0, 2);
  tcase_add_test(cases, caps_grow_shrink_and_change_format);
  tcase_add_test(cases, new_frame_rate_compiles_nothing);
  tcase_add_loop_test(cases, gaps_empty_buffers_and_eos_keep_their_places, 0, G_N_ELEMENTS(STREAMS));
  tcase_add_loop_test(cases, process_may_exit_while_it_plays, 0, 14);
  return gst_check_run_suite(suite, "life cycle", __FILE__);
}
