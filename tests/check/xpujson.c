#include "elements.h"

#include <glib/gstdio.h>
#include <locale.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char *path; /* an empty file for each test */

static void make_file(void)
{
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
}

static void remove_file(void)
{
  fail_unless(g_remove(path) == 0);
  g_free(path);
}

/* With @lines, it also makes a harness on the json pad. */
static GstHarness *make_writer(const char *location, const char *emit, GstHarness **lines)
{
  g_autoptr(GstBus) bus = gst_bus_new();
  g_autoptr(GstElement) element =
      gst_object_ref_sink(gst_element_factory_make_full("xpujson", "location", location, NULL));
  gst_util_set_object_arg(G_OBJECT(element), "emit", emit);
  gst_element_set_bus(element, bus);
  if (lines)
    *lines = gst_harness_new_with_element(element, NULL, "json");
  GstHarness *harness = gst_harness_new_with_element(element, "sink", "src");
  gst_harness_set_live(harness, FALSE);
  set_format(harness, GST_VIDEO_FORMAT_GRAY8, 8, 4, "");
  return harness;
}

static char *read_file(void)
{
  char *text;
  fail_unless(g_file_get_contents(path, &text, NULL, NULL));
  return text;
}

/* @wanted has 'T' for each time, and single quotes. */
static void expect_text(const char *text, const char *wanted)
{
  g_autoptr(GRegex) time = g_regex_new("\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d\\.\\d{3}Z", 0, 0, NULL);
  g_autofree char *timeless = g_regex_replace_literal(time, text, -1, 0, "T", 0, NULL);
  fail_unless_equals_string(g_strdelimit(timeless, "\"", '\''), wanted);
}

static void expect_whole_lines(guint count)
{
  g_autofree char *text = read_file();
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  fail_unless_equals_int(g_strv_length(lines), count + 1);
  fail_unless_equals_string(lines[count], "");
  for (guint i = 0; i < count; i++)
    fail_unless(g_str_has_prefix(lines[i], "{\"version\"") && g_str_has_suffix(lines[i], "]}"));
}

static char *pull_line(GstHarness *lines, GstClockTime pts)
{
  g_autoptr(GstBuffer) line = gst_harness_pull(lines);
  char *text = g_malloc0(gst_buffer_get_size(line) + 1);
  gst_buffer_extract(line, 0, text, gst_buffer_get_size(line));
  fail_unless_equals_uint64(GST_BUFFER_PTS(line), pts);
  return text;
}

static void expect_events(GstHarness *lines, const char *names)
{
  g_auto(GStrv) wanted = g_strsplit(names, " ", -1);
  for (char **name = wanted; *name; name++) {
    g_autoptr(GstEvent) event = gst_harness_pull_event(lines);
    fail_unless_equals_string(GST_EVENT_TYPE_NAME(event), *name);
  }
}

static void flush(GstHarness *harness, GstClockTime start)
{
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.start = start;
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
}

static GstBuffer *mark(GstBuffer *frame, gboolean inferred)
{
  return add_mark(frame, inferred ? XPU_COVERAGE_FULL : XPU_COVERAGE_BETWEEN, 0);
}

/* Each digit of @tracks is an id. After it, "o" gives it an object at x = @pts, and "x" marks it lost. */
static GstBuffer *make_tracked_frame(int pts, const char *tracks)
{
  GstBuffer *frame = gst_buffer_new();
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(frame);
  GstAnalyticsMtd track = {0}, object;
  GST_BUFFER_PTS(frame) = pts;
  for (const char *c = tracks; *c; c++) {
    if (g_ascii_isdigit(*c))
      gst_analytics_relation_meta_add_tracking_mtd(meta, *c - '0', 0, &track);
    if (*c == 'x')
      gst_analytics_tracking_mtd_set_lost(&track);
    if (*c == 'o' && gst_analytics_relation_meta_add_od_mtd(meta, 0, pts, 0, 1, 1, 1, &object))
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, object.id, track.id);
  }
  return frame;
}

/* What a detector, a tracker and two classifiers of other makes would leave. */
static GstBuffer *make_annotated_frame(void)
{
  GstBuffer *frame = gst_buffer_new();
  GstAnalyticsRelationMeta *meta = gst_buffer_add_analytics_relation_meta(frame);
  GstAnalyticsMtd dog, other, track, breed, scene;
  GQuark breeds[] = {g_quark_from_string("husky"), g_quark_from_string("malamute")};
  GST_BUFFER_PTS(frame) = 40 * GST_MSECOND;
  gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("dog"), 1, 2, 3, 4, 0.86F, &dog);
  gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string("\"é\"\n\\\xff"), 0, 0, 1, 1, NAN, &other);
  gst_analytics_relation_meta_add_tracking_mtd(meta, 7, 0, &track);
  gst_analytics_relation_meta_add_cls_mtd(meta, 2, (float[]){0.25F, 0.5F}, breeds, &breed);
  gst_analytics_relation_meta_add_one_cls_mtd(meta, 0.4F, g_quark_from_string("porch"), &scene);
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, dog.id, track.id);
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_CONTAIN, dog.id, breed.id);
  return frame;
}

GST_START_TEST(lines_have_the_documented_form)
{
  fail_unless(setlocale(LC_NUMERIC, "de_DE.UTF-8"), "the de_DE.UTF-8 locale is not installed");
  GstHarness *harness = make_writer(path, "frames", NULL);
  gst_harness_push(harness, gst_buffer_new());
  g_object_set(harness->element, "stream-name", "front \"door\"", NULL);
  gst_harness_push(harness, make_annotated_frame());
  fail_unless_equals_int(gst_harness_buffers_received(harness), 2);

  g_autofree char *text = read_file(); /* while the element still runs */
  expect_text(
      text,
      "{'version':1,'frame':0,'time':'T','width':8,'height':4,'inferred':false,'objects':[]}\n"
      "{'version':1,'stream':'front \\'door\\'','frame':1,'pts':40000000,'time':'T','width':8,'height':4,"
      "'inferred':true,'objects':[{'label':'dog','confidence':0.86,'box':[1,2,3,4],'track':7,"
      "'classes':[{'label':'malamute','confidence':0.5},{'label':'husky','confidence':0.25}]},"
      "{'label':'\\'é\\'\\n\\\\\uFFFD','confidence':null,'box':[0,0,1,1]}],"
      "'classes':[{'label':'porch','confidence':0.4}]}\n");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(full_disk_is_an_error)
{
  GstHarness *harness = make_writer("/dev/full", "frames", NULL);
  fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new()), GST_FLOW_ERROR);
  expect_one_error(harness->element, "/dev/full: cannot be written: No space left");
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(line_that_does_not_fit_is_taken_back)
{
  GstHarness *harness = make_writer(path, "frames", NULL);
  for (int i = 0; i < 1000; i++) /* until the file is larger than the test's own log */
    gst_harness_push(harness, make_annotated_frame());
  g_autofree char *before = read_file();
  struct rlimit limit;
  fail_unless(getrlimit(RLIMIT_FSIZE, &limit) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(before) + 20, limit.rlim_max});
  GstFlowReturn flow = gst_harness_push(harness, make_annotated_frame());
  setrlimit(RLIMIT_FSIZE, &limit);
  fail_unless_equals_int(flow, GST_FLOW_ERROR);
  fail_unless_equals_int(gst_harness_push(harness, make_annotated_frame()), GST_FLOW_ERROR);
  expect_one_error(harness->element, "cannot be written: File too large");
  expect_whole_lines(1000);
  free_harness(harness);
}
GST_END_TEST;

static GstPadProbeReturn die_at_fifth(GstPad *pad, GstPadProbeInfo *info, gpointer count)
{
  if (++*(int *)count == 5)
    kill(getpid(), SIGKILL);
  return GST_PAD_PROBE_OK;
}

GST_START_TEST(killed_process_leaves_every_passed_frames_line)
{
  int count = 0, status;
  pid_t child = fork();
  if (!child) {
    GstHarness *harness = make_writer(path, "frames", NULL);
    gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, die_at_fifth, &count, NULL);
    for (int i = 0; i < 10; i++)
      gst_harness_push(harness, make_annotated_frame());
    _exit(0);
  }
  fail_unless(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  expect_whole_lines(5);
}
GST_END_TEST;

GST_START_TEST(skipped_frame_is_not_inferred_though_it_has_boxes)
{
  GstHarness *harness = make_writer(path, "frames", NULL);
  GstBuffer *skipped = mark(make_tracked_frame(5, "1o"), FALSE);
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(skipped);
  GstAnalyticsClsMtd make;
  gst_analytics_relation_meta_add_one_cls_mtd(meta, 0.5F, g_quark_from_string("van"), &make);
  gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, 1, make.id);
  gst_harness_push(harness, mark(gst_buffer_new(), TRUE));
  gst_harness_push(harness, skipped);
  g_autofree char *text = read_file();
  expect_text(
      text, "{'version':1,'stream':'door','frame':0,'time':'T','width':8,'height':4,'inferred':true,"
            "'objects':[]}\n"
            "{'version':1,'stream':'door','frame':1,'pts':5,'time':'T','width':8,'height':4,'inferred':false,"
            "'objects':[{'confidence':1,'box':[5,0,1,1],'track':1,"
            "'classes':[{'label':'van','confidence':0.5}]}]}\n");
  free_harness(harness);
}
GST_END_TEST;

#define EVENT(frame, pts, event, x, id)                                                                      \
  "{'version':1,'frame':" #frame ",'pts':" #pts ",'time':'T','width':8,'height':4,'event':" event            \
  ",'objects':[{'confidence':1,'box':[" #x ",0,1,1],'track':" #id "}]}\n"
#define START(frame, pts, id) EVENT(frame, pts, "'track-start'", pts, id)
#define END(frame, pts, id, first, last)                                                                     \
  EVENT(frame, pts, "'track-end','first_pts':" #first ",'last_pts':" #last, last, id)

GST_START_TEST(each_track_starts_and_ends_once)
{
  GstHarness *harness = make_writer(path, "tracks", NULL);
  gst_harness_push(harness, make_tracked_frame(0, "1o 2"));
  gst_harness_push(harness, make_tracked_frame(10, "1o 2o 3o"));
  gst_harness_push(harness, gst_buffer_new());
  gst_harness_push(harness, mark(make_tracked_frame(30, "1o 2o 3o"), FALSE));
  gst_harness_push(harness, make_tracked_frame(40, "1 2 3o"));
  gst_harness_push(harness, make_tracked_frame(50, "1x 3"));
  flush(harness, 0);
  gst_harness_push(harness, make_tracked_frame(7, "3o"));
  gst_harness_push_event(harness, gst_event_new_eos());
  g_autofree char *text = read_file();
  expect_text(text, START(0, 0, 1) START(1, 10, 2) START(1, 10, 3) END(5, 50, 1, 0, 10) END(5, 50, 2, 10, 10)
                        END(5, 50, 3, 10, 40) START(6, 7, 3) END(6, 7, 3, 7, 7));
  flush(harness, 0);
  gst_harness_push(harness, make_tracked_frame(8, "4o"));
  free_harness(harness);
  g_autofree char *after_stop = read_file();
  expect_text(after_stop + strlen(text), START(7, 8, 4) END(7, 8, 4, 8, 8));
}
GST_END_TEST;

GST_START_TEST(pad_is_a_stream_of_its_own)
{
  GstHarness *lines, *harness = make_writer(NULL, "tracks", &lines);
  gst_harness_push(harness, make_tracked_frame(0, ""));
  gst_harness_push(harness, make_tracked_frame(10, "1o"));
  g_autofree char *start = pull_line(lines, 10);
  expect_events(lines, "stream-start caps segment gap");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(lines->sinkpad);
  g_autofree char *id = gst_pad_get_stream_id(lines->sinkpad),
                  *video_id = gst_pad_get_stream_id(harness->sinkpad);
  fail_unless(gst_structure_has_name(gst_caps_get_structure(caps, 0), "application/x-ndjson"));
  fail_if(g_str_equal(id, video_id));

  flush(harness, 500);
  gst_harness_push(harness, make_tracked_frame(500, "2o"));
  gst_harness_push_event(harness, gst_event_new_eos());
  expect_events(lines, "flush-start flush-stop stream-start");
  g_autofree char *end = pull_line(lines, 500), *next = pull_line(lines, 500), *last = pull_line(lines, 500);
  g_autofree char *text = g_strconcat(start, end, next, last, NULL);
  expect_text(text, START(1, 10, 1) END(1, 10, 1, 10, 10) START(2, 500, 2) END(2, 500, 2, 500, 500));
  expect_events(lines, "caps segment eos");
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(lines->sinkpad, GST_EVENT_SEGMENT, 0);
  const GstSegment *segment;
  gst_event_parse_segment(event, &segment);
  fail_unless_equals_uint64(segment->start, 500);
  gst_harness_teardown(lines);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(pad_comes_and_goes_while_playing)
{
  GstHarness *harness = make_writer(path, "frames", NULL);
  for (int i = 0; i < 3; i++) {
    fail_unless_equals_int(gst_harness_push(harness, make_annotated_frame()), GST_FLOW_OK);
    GstHarness *lines = gst_harness_new_with_element(harness->element, NULL, "json");
    fail_unless_equals_int(gst_harness_push(harness, make_annotated_frame()), GST_FLOW_OK);
    g_autofree char *line = pull_line(lines, 40 * GST_MSECOND), *text = read_file();
    fail_unless(g_str_has_prefix(line, "{") && g_str_has_suffix(text, line));
    expect_events(lines, "stream-start caps segment");
    gst_harness_teardown(lines);
  }
  expect_whole_lines(6);
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(lines_that_go_nowhere_are_an_error)
{
  GstHarness *lines, *harness = make_writer(NULL, "frames", &lines);
  gst_harness_teardown(lines);
  fail_unless_equals_int(gst_harness_push(harness, gst_buffer_new()), GST_FLOW_ERROR);
  expect_one_error(harness->element, "Set location, or link the json pad");
  gst_element_set_state(harness->element, GST_STATE_READY);
  fail_unless_equals_int(gst_element_set_state(harness->element, GST_STATE_PAUSED), GST_STATE_CHANGE_FAILURE);
  expect_one_error(harness->element, "Set location, or link the json pad");
  free_harness(harness);
}
GST_END_TEST;

#define OLD_LINE "{\"version\":1,\"objects\":[]}\n"

static const struct {
  gboolean is_live;
  const char *append, *before;
  guint n_kept;
} HISTORIES[] = {
    {TRUE, "auto", OLD_LINE OLD_LINE, 2}, {TRUE, "auto", OLD_LINE "{\"vers", 1}, {TRUE, "auto", "{\"vers", 0},
    {FALSE, "auto", OLD_LINE, 0},         {FALSE, "true", OLD_LINE "{", 1},      {TRUE, "false", OLD_LINE, 0},
};

GST_START_TEST(live_source_appends_and_a_file_replaces)
{
  fail_unless(g_file_set_contents(path, HISTORIES[__i__].before, -1, NULL));
  GstHarness *harness = make_writer(path, "frames", NULL);
  gst_harness_set_live(harness, HISTORIES[__i__].is_live);
  gst_util_set_object_arg(G_OBJECT(harness->element), "append", HISTORIES[__i__].append);
  g_autofree char *untouched = read_file();
  fail_unless_equals_string(untouched, HISTORIES[__i__].before);
  gst_harness_push(harness, make_annotated_frame());
  free_harness(harness);
  expect_whole_lines(HISTORIES[__i__].n_kept + 1);
}
GST_END_TEST;

GST_START_TEST(capture_time_is_the_camera_s_or_follows_the_timestamp)
{
  g_autoptr(GstCaps) ntp = gst_caps_new_empty_simple("timestamp/x-ntp");
  GstHarness *lines, *harness = make_writer(NULL, "frames", &lines);
  gst_harness_set_live(harness, TRUE);
  gst_harness_set_time(harness, 3600 * GST_SECOND);
  GstBuffer *stamped = make_tracked_frame(0, "");
  gst_buffer_add_reference_timestamp_meta(stamped, ntp, G_GUINT64_CONSTANT(3155673600250) * GST_MSECOND, -1);
  gst_harness_push(harness, stamped);
  gint64 before = g_get_real_time();
  gst_harness_push(harness, make_tracked_frame(0, ""));
  g_autofree char *first = pull_line(lines, 0), *second = pull_line(lines, 0);
  fail_unless(strstr(first, "\"capture_time\":\"2000-01-01T00:00:00.250Z\""), "%s", first);
  g_autofree char *text = g_strndup(strstr(second, "capture_time") + strlen("capture_time\":\""), 24);
  g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
  gint64 hour_later = (g_date_time_to_unix(time) + 3600) * G_USEC_PER_SEC;
  fail_unless(hour_later > before - 2 * G_TIME_SPAN_SECOND && hour_later <= g_get_real_time(), "%s", second);
  gst_harness_teardown(lines);
  free_harness(harness);
}
GST_END_TEST;

static GstElement *make_pipeline(const char *emit, const char *location)
{
  GstElement *pipeline = gst_parse_launch("videotestsrc num-buffers=100 ! video/x-raw,width=8,height=4 ! "
                                          "xpujson name=j ! fakesink j.json ! filesink name=f",
                                          NULL);
  g_autoptr(GstElement) writer = gst_bin_get_by_name(GST_BIN(pipeline), "j");
  gst_util_set_object_arg(G_OBJECT(writer), "emit", emit);
  gst_child_proxy_set(GST_CHILD_PROXY(pipeline), "f::location", location, NULL);
  return pipeline;
}

static void expect_state(GstElement *pipeline, GstState state)
{
  gst_element_set_state(pipeline, state);
  fail_unless_equals_int(gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                         GST_STATE_CHANGE_SUCCESS);
}

static GstMessageType play_out(GstElement *pipeline)
{
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE,
                                                             GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  expect_state(pipeline, GST_STATE_NULL);
  return GST_MESSAGE_TYPE(message);
}

GST_START_TEST(two_sinks_preroll_seek_and_restart_without_queues)
{
  g_autoptr(GstElement) frames = make_pipeline("frames", path), tracks = make_pipeline("tracks", path);
  expect_state(tracks, GST_STATE_PAUSED); /* though there is no line to preroll on */
  for (int i = 0; i < 20; i++) {
    fail_unless(gst_element_seek_simple(tracks, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, i * GST_SECOND));
    expect_state(tracks, GST_STATE_PAUSED);
  }
  fail_unless_equals_int(play_out(tracks), GST_MESSAGE_EOS);
  for (int i = 0; i < 2; i++) {
    expect_state(frames, GST_STATE_PAUSED);
    expect_state(frames, GST_STATE_READY);
    fail_unless_equals_int(play_out(frames), GST_MESSAGE_EOS);
    expect_whole_lines(100);
  }
}
GST_END_TEST;

static const struct {
  const char *source;
  GstMessageType end;
} EMPTY_RUNS[] = {
    {"videotestsrc ! xpuinfer model-file=/no/such.onnx", GST_MESSAGE_ERROR},
    {"videotestsrc ! video/x-raw,width=8,height=4 ! identity error-after=1", GST_MESSAGE_ERROR},
    {"videotestsrc num-buffers=0", GST_MESSAGE_EOS},
};

GST_START_TEST(run_with_no_line_replaces_the_file_only_if_it_ends_well)
{
  g_autofree char *line =
      g_strdup_printf("%s ! xpujson location=%s ! fakesink", EMPTY_RUNS[__i__].source, path);
  g_autoptr(GstElement) pipeline = gst_parse_launch(line, NULL);
  fail_unless(g_file_set_contents(path, OLD_LINE, -1, NULL));
  fail_unless_equals_int(play_out(pipeline), EMPTY_RUNS[__i__].end);
  g_autofree char *text = read_file();
  fail_unless_equals_string(text, EMPTY_RUNS[__i__].end == GST_MESSAGE_EOS ? "" : OLD_LINE);
}
GST_END_TEST;

GST_START_TEST(failing_sink_of_lines_stops_the_pipeline)
{
  g_autoptr(GstElement) pipeline = make_pipeline("frames", "/dev/full");
  fail_unless_equals_int(play_out(pipeline), GST_MESSAGE_ERROR);
}
GST_END_TEST;

static Suite *xpujson_suite(void)
{
  Suite *suite = suite_create("xpujson");
  TCase *cases = tcase_create("xpujson");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, make_file, remove_file);
  tcase_add_test(cases, lines_have_the_documented_form);
  tcase_add_test(cases, full_disk_is_an_error);
  tcase_add_test(cases, line_that_does_not_fit_is_taken_back);
  tcase_add_test(cases, killed_process_leaves_every_passed_frames_line);
  tcase_add_test(cases, skipped_frame_is_not_inferred_though_it_has_boxes);
  tcase_add_test(cases, each_track_starts_and_ends_once);
  tcase_add_test(cases, pad_is_a_stream_of_its_own);
  tcase_add_test(cases, pad_comes_and_goes_while_playing);
  tcase_add_test(cases, lines_that_go_nowhere_are_an_error);
  tcase_add_test(cases, two_sinks_preroll_seek_and_restart_without_queues);
  tcase_add_loop_test(cases, live_source_appends_and_a_file_replaces, 0, G_N_ELEMENTS(HISTORIES));
  tcase_add_test(cases, capture_time_is_the_camera_s_or_follows_the_timestamp);
  tcase_add_loop_test(cases, run_with_no_line_replaces_the_file_only_if_it_ends_well, 0,
                      G_N_ELEMENTS(EMPTY_RUNS));
  tcase_add_test(cases, failing_sink_of_lines_stops_the_pipeline);
  return suite;
}

GST_CHECK_MAIN(xpujson)
