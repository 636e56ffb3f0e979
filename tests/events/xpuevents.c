/* xpuevents with made-up tracks, and what xpujson and xpuoverlay make of its results. A frame is 400 pixels
 * square and lasts 0.1 s. A box is 40 pixels square, so the margin is 6. */
#include "elements.h"

#include "analytics/findings.h"
#include "analytics/metadata.h"
#include "analytics/objects.h"
#include "analytics/settle.h"
#include "monitor/formats.h"

#include <glib/gstdio.h>
#include <json-glib/json-glib.h>

enum { SIDE = 400, BOX = 40 };

#define PORCH "[zone porch]\npoints=0.25,0.5;0.75,0.5;0.75,1;0.25,1\n"
#define GATE "[line gate]\npoints=0.5,0.25;0.5,0.75\n"
#define STREET "[ignore street]\npoints=0,0;1,0;1,0.25;0,0.25\n"
#define JSON " ! xpujson emit=events location=out.jsonl"

/* At the middle of its bottom edge. */
typedef struct {
  guint64 track; /* 0 for none */
  int x, y;      /* both 0 for a track that has no object */
  const char *label;
  gboolean has_ended;
} Thing;

static char *folder;
static GstHarness *harness;
static GstElement *element;
static GstXpuRuntime *runtime;
static GstClockTime now;

static void write_zones(const char *groups)
{
  g_autofree char *text = g_strconcat("[zones]\nversion=1\n", groups, NULL);
  fail_unless(g_file_set_contents_full("a.zones", text, -1, G_FILE_SET_CONTENTS_NONE, 0666, NULL));
}

static void enter_folder(void)
{
  folder = g_dir_make_tmp(NULL, NULL);
  fail_unless(folder && g_chdir(folder) == 0);
}

static void finish(void)
{
  g_clear_pointer(&harness, free_harness);
  gst_clear_object(&element);
  gst_clear_object(&runtime);
}

static void leave_folder(void)
{
  finish();
  (void)g_remove("a.zones");
  (void)g_remove("out.jsonl");
  fail_unless(g_chdir("/") == 0 && g_rmdir(folder) == 0);
  g_free(folder);
}

/* @more follows the element in a launch line. */
static void start(const char *groups, const char *more)
{
  g_autofree char *line = g_strconcat("xpuevents name=events zones-file=a.zones ", more, NULL);
  g_autoptr(GstBus) bus = gst_bus_new();
  finish();
  write_zones(groups);
  g_autoptr(GstElement) bin = gst_object_ref_sink(gst_parse_bin_from_description(line, TRUE, NULL));
  runtime = gst_xpu_runtime_new();
  g_autoptr(GstContext) context = gst_xpu_runtime_to_context(runtime);
  gst_element_set_bus(bin, bus);
  gst_element_set_context(bin, context);
  element = gst_bin_get_by_name(GST_BIN(bin), "events");
  harness = gst_harness_new_with_element(bin, "sink", "src");
  set_format(harness, GST_VIDEO_FORMAT_GRAY8, SIDE, SIDE, "");
  now = 0;
}

static void add_thing(GArray *findings, const Thing *thing)
{
  XpuFinding *finding = xpu_findings_add(findings, XPU_NO_ENTRY);
  finding->is_object = thing->x || thing->y;
  finding->label = g_quark_from_string(thing->label ? thing->label : "person");
  finding->confidence = 0.5F;
  finding->box = (GstVideoRectangle){thing->x - BOX / 2, thing->y - BOX, BOX, BOX};
  finding->has_track = thing->track != 0;
  finding->track = (XpuTrackInfo){.id = thing->track, .has_ended = thing->has_ended};
}

/* Takes both. */
static void push_findings(GstBuffer *frame, GArray *findings, XpuCoverage coverage)
{
  xpu_findings_attach(findings, frame);
  g_array_unref(findings);
  XpuGeometry geometry = xpu_geometry_fresh(frame, SIDE, SIDE);
  geometry.n_objects = coverage == XPU_COVERAGE_FULL ? xpu_objects_count(frame) : 0;
  xpu_geometry_set(frame, &geometry);
  GST_BUFFER_PTS(frame) = now;
  now += GST_SECOND / 10;
  assert_equals_int(gst_harness_push(harness, add_mark(frame, coverage, geometry.n_objects)), GST_FLOW_OK);
}

static GstBuffer *make_black(void)
{
  return gst_buffer_new_wrapped(g_malloc0((gsize)SIDE * SIDE), (gsize)SIDE * SIDE);
}

static void push_things(GstBuffer *frame, XpuCoverage coverage, const Thing *things)
{
  GArray *findings = xpu_findings_new();
  for (; things->track || things->x; things++)
    add_thing(findings, things);
  push_findings(frame, findings, coverage);
}

#define PUSH(...) push_things(make_black(), XPU_COVERAGE_FULL, (Thing[]){__VA_ARGS__, {0}})
#define PREDICT(...) push_things(make_black(), XPU_COVERAGE_BETWEEN, (Thing[]){__VA_ARGS__, {0}})

/* Track 1 goes through these places at the height @y, up to a 0. */
#define WALK(y, ...)                                                                                         \
  for (const int *at = (int[]){__VA_ARGS__, 0}; *at; at++)                                                   \
  PUSH({1, *at, y})

/* The messages since the last call, as in "#1 zone-enter porch 1, #1 line-cross gate left 1". */
static void expect(const char *expected)
{
  g_autoptr(GString) seen = g_string_new(NULL);
  for (GstMessage *message; (message = gst_bus_pop(GST_ELEMENT_BUS(harness->element)));
       gst_message_unref(message)) {
    fail_if(GST_MESSAGE_TYPE(message) & (GST_MESSAGE_ERROR | GST_MESSAGE_WARNING));
    if (!gst_message_has_name(message, "xpu-event"))
      continue;
    const GstStructure *event = gst_message_get_structure(message);
    const char *direction = gst_structure_get_string(event, "direction");
    assert_equals_string(gst_structure_get_string(event, "stream"), "door");
    g_string_append_printf(seen, "%s#%d %s %s%s%s %d", seen->len ? ", " : "", (int)count_in(event, "track"),
                           gst_structure_get_string(event, "event"),
                           gst_structure_get_string(event, direction ? "line" : "zone"), direction ? " " : "",
                           direction ? direction : "", (int)count_in(event, "count"));
  }
  assert_equals_string(seen->str, expected);
}

/* Stops the elements, and compares the file: "PTS #TRACK EVENT COUNT", with the time in tenths of a second.
 */
static void expect_lines(const char *expected)
{
  g_autofree char *text = NULL;
  g_autoptr(GString) seen = g_string_new(NULL);
  finish();
  fail_unless(g_file_get_contents("out.jsonl", &text, NULL, NULL));
  g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
  for (char **line = lines; *line; line++) {
    g_autoptr(JsonNode) root = json_from_string(*line, NULL);
    JsonObject *fields = json_node_get_object(root);
    JsonObject *object = json_array_get_object_element(json_object_get_array_member(fields, "objects"), 0);
    assert_equals_string(json_object_get_string_member(object, "label"), "person");
    g_string_append_printf(seen, "%s%d #%d %s", seen->len ? ", " : "",
                           (int)(json_object_get_int_member(fields, "pts") / (GST_SECOND / 10)),
                           (int)json_object_get_int_member(object, "track"),
                           json_object_get_string_member(fields, "event"));
    if (json_object_has_member(fields, "count"))
      g_string_append_printf(seen, " %d", (int)json_object_get_int_member(fields, "count"));
  }
  assert_equals_string(seen->str, expected);
}

GST_START_TEST(jitter_on_a_border_gives_no_extra_event)
{
  start(PORCH GATE, "");
  WALK(250, 50, 97, 103, 96, 104, 95, 100, 150);
  expect("#1 zone-enter porch 1");
  WALK(250, 197, 203, 196, 200, 205, 195, 150);
  expect("");
  WALK(250, 197, 203, 196, 200, 205, 207, 195, 205, 250);
  expect("#1 line-cross gate left 1");
  WALK(250, 303, 297, 305, 307, 302, 350);
  expect("#1 zone-exit porch 0");
  PUSH({1, .has_ended = TRUE}, {2, 198, 150});
  PUSH({2, 202, 150});
  PUSH({2, .has_ended = TRUE});
  expect("");
}
GST_END_TEST;

GST_START_TEST(a_line_is_crossed_by_a_jump_and_not_round_its_end)
{
  start(GATE, "");
  WALK(250, 30, 370, 30);
  expect("#1 line-cross gate left 1, #1 line-cross gate right 1");
  WALK(350, 30, 370);
  WALK(250, 370, 200, 370);
  expect("");
  WALK(250, 200, 198);
  PUSH({1, .has_ended = TRUE});
  expect("#1 line-cross gate right 2");
}
GST_END_TEST;

GST_START_TEST(a_prediction_moves_nothing_and_lets_time_pass)
{
  start(PORCH "dwell=0.3\n" GATE, "");
  PUSH({1, 190, 250});
  PREDICT({1, 250, 250});
  PREDICT({1, 350, 250});
  expect("#1 zone-enter porch 1");
  PREDICT({1, 190, 250});
  expect("#1 zone-dwell porch 1");
  WALK(250, 190, 190, 190, 190, 50, 150);
  expect("#1 zone-exit porch 0, #1 zone-enter porch 1");
  for (int i = 0; i < 20; i++) /* One that is lost may have gone. */
    PUSH({1});
  expect("");
  PUSH({1, 150, 250});
  expect("#1 zone-dwell porch 1");
}
GST_END_TEST;

GST_START_TEST(labels_anchors_and_the_pictures_edge)
{
  start(PORCH "labels=dog;cat\n[zone middle]\npoints=0,0.5;1,0.5;1,0.6;0,0.6\nanchor=centre\n", "");
  PUSH({1, 200, 205}, {2, 200, SIDE, "cat"}, {3, 150, SIDE + 20, "dog"}, {4, 200, 255}, {5, 200, 900, "dog"});
  expect("#2 zone-enter porch 1, #3 zone-enter porch 2, #4 zone-enter middle 1");
  PUSH({2, 200, SIDE, "fox"}, {3, 150, SIDE, "dog"}, {4, 200, 255});
  expect("");
}
GST_END_TEST;

GST_START_TEST(zones_lie_in_the_upright_picture)
{
  start(PORCH GATE, "");
  gst_harness_push_event(harness,
                         gst_event_new_tag(gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, "rotate-90", NULL)));
  /* The stored frame's right is the picture's bottom, and its top is the picture's right. */
  PUSH({1, 175, 270});
  expect("");
  PUSH({1, 185, 270});
  PUSH({1, 185, 170});
  expect("#1 zone-enter porch 1, #1 line-cross gate left 1");
}
GST_END_TEST;

GST_START_TEST(every_enter_gets_its_exit)
{
  start(PORCH, "");
  PUSH({1, 150, 250}, {2, 200, 250}, {3, 250, 250});
  PUSH({1, .has_ended = TRUE}, {3, 250, 250});
  expect("#1 zone-enter porch 1, #2 zone-enter porch 2, #3 zone-enter porch 3, #1 zone-exit porch 2");
  for (int i = 0; i < 9; i++) /* Some trackers list only what they see. */
    PUSH({3, 250, 250});
  expect("");
  PUSH({3, 250, 250});
  expect("#2 zone-exit porch 1");
  flush_harness(harness);
  expect("#3 zone-exit porch 0");
  PUSH({4, 250, 250});
  gst_harness_push_event(harness, gst_event_new_stream_start("another"));
  expect("#4 zone-enter porch 1, #4 zone-exit porch 0");
  PUSH({5, 250, 250});
  gst_harness_push_event(harness, gst_event_new_eos());
  expect("#5 zone-enter porch 1, #5 zone-exit porch 0");
}
GST_END_TEST;

GST_START_TEST(lines_come_between_a_tracks_start_and_its_end)
{
  start(PORCH, JSON);
  PUSH({1, 150, 250});
  PUSH({1, .has_ended = TRUE}, {2, 150, 250});
  flush_harness(harness);
  PUSH({3, 150, 250}, {4, 250, 250});
  /* It is stopped with no EOS, and xpujson first. */
  expect_lines("0 #1 track-start, 0 #1 zone-enter 1, 1 #2 track-start, 1 #1 zone-exit 0, 1 #2 zone-enter 1, "
               "1 #1 track-end, 1 #2 zone-exit 0, 1 #2 track-end, 2 #3 track-start, 2 #4 track-start, "
               "2 #3 zone-enter 1, 2 #4 zone-enter 2, 2 #3 zone-exit 1, 2 #4 zone-exit 0, 2 #3 track-end, "
               "2 #4 track-end");
}
GST_END_TEST;

static GstPadProbeReturn drop_most(GstPad *pad, GstPadProbeInfo *info, gpointer unused)
{
  return GST_BUFFER_PTS(info->data) == 2 * GST_SECOND / 10 ? GST_PAD_PROBE_OK : GST_PAD_PROBE_DROP;
}

GST_START_TEST(events_outlive_their_frames)
{
  start(PORCH, JSON);
  gst_pad_add_probe(element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, drop_most, NULL, NULL);
  PUSH({1, 150, 250});
  PUSH({1, .has_ended = TRUE});
  PUSH({2, 50, 250});
  PUSH({2, 150, 250});
  gst_harness_push_event(harness, gst_event_new_eos());
  expect_lines("2 #2 track-start, 0 #1 zone-enter 1, 1 #1 zone-exit 0, 3 #2 zone-enter 1, 3 #2 zone-exit 0, "
               "2 #2 track-end");
}
GST_END_TEST;

GST_START_TEST(the_file_is_read_again_unless_it_is_bad)
{
  start(PORCH GATE "[zone all]\npoints=0,0;1,0;1,1;0,1\n", "");
  WALK(250, 150, 250);
  expect("#1 zone-enter porch 1, #1 zone-enter all 1, #1 line-cross gate left 1");
  write_zones("[zone porch]\npoints=1,2");
  g_object_set(element, "zones-file", "./a.zones", NULL);
  assert_equals_int(count_warnings(harness->element, "stay as they were: ./a.zones:4: \"1,2\" is outside"),
                    1);
  g_autofree char *path = NULL;
  g_object_get(element, "zones-file", &path, NULL);
  assert_equals_string(path, "a.zones");
  WALK(250, 250);
  expect("");
  write_zones("[zone new]\npoints=0,0;1,0;1,1;0,1\n[line gate]\npoints=0.7,0;0.7,1\n" PORCH);
  g_object_set(element, "zones-file", "a.zones", NULL);
  WALK(250, 250);
  expect("#1 zone-exit all 0, #1 zone-enter new 1");
  WALK(250, 350);
  expect("#1 zone-exit porch 0, #1 line-cross gate left 2");
}
GST_END_TEST;

GST_START_TEST(a_bad_file_is_an_error_at_the_start)
{
  static const char *const CASES[][2] = {{"a.zones", "a.zones:3: \"a\" has no points"},
                                         {"absent", "absent: cannot be opened"},
                                         {NULL, "Set zones-file"}};
  write_zones("[line a]");
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autoptr(GstElement) events = gst_object_ref_sink(gst_element_factory_make("xpuevents", NULL));
    g_autoptr(GstBus) bus = gst_bus_new();
    gst_element_set_bus(events, bus);
    g_object_set(events, "zones-file", CASES[i][0], NULL);
    assert_equals_int(gst_element_set_state(events, GST_STATE_PAUSED), GST_STATE_CHANGE_FAILURE);
    expect_one_error(events, CASES[i][1]);
    gst_element_set_state(events, GST_STATE_NULL);
    gst_bus_set_flushing(bus, TRUE);
  }
}
GST_END_TEST;

GST_START_TEST(objects_with_no_tracks_get_one_warning)
{
  start(PORCH, "");
  for (int i = 0; i < 3; i++)
    PUSH({0, 150, 250});
  gst_harness_push_event(harness, gst_event_new_eos());
  assert_equals_int(count_warnings(harness->element, "Put xputrack before"), 1);
}
GST_END_TEST;

static void add_parts(XpuFinding *finding, const char *class)
{
  finding->classes = g_memdup2(&(GQuark){g_quark_from_string(class)}, sizeof(GQuark));
  finding->scores = g_memdup2(&(float){1}, sizeof(float));
  finding->n_classes = 1;
  if (XPU_HAS_TENSOR_META)
    finding->mask = (XpuMask){.pixels = g_malloc0(16), .width = 4, .height = 4, .box = finding->box};
}

GST_START_TEST(ignored_objects_are_removed_with_their_parts)
{
  start(STREET "labels=person\n", "");
  GArray *findings = xpu_findings_new();
  add_thing(findings, &(Thing){1, 100, 90});
  add_thing(findings, &(Thing){0, 100, 120, "shadow"});
  add_thing(findings, &(Thing){2, 200, 90, "bird"});
  add_thing(findings, &(Thing){0, 300, 90});
  add_parts(&g_array_index(findings, XpuFinding, 0), "gone");
  add_parts(&g_array_index(findings, XpuFinding, 2), "kept");
  g_array_index(findings, XpuFinding, 1).parent = 0;
  push_findings(make_black(), findings, XPU_COVERAGE_FULL);

  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  fail_if(xpu_results_settle(&frame, SIDE, SIDE).is_broken);
  assert_equals_int(first_mark(frame).n_objects, 1);
  g_auto(XpuObjects) objects = xpu_objects_read(frame, XPU_READ_PARTS);
  GstAnalyticsClsMtd classes;
  assert_equals_int(objects.count, 1);
  assert_equals_int(objects.items->track, 2);
  assert_equals_int(objects.items->box.x, 180);
  assert_equals_int(objects.items->n_parts, 2 + XPU_HAS_TENSOR_META);
  assert_equals_int(gst_analytics_relation_get_length(objects.meta),
                    4 + XPU_HAS_TENSOR_META); /* both tracks */
  fail_unless(xpu_objects_next_part(&objects, objects.items, gst_analytics_cls_mtd_get_mtd_type(),
                                    &(guint){0}, &classes));
  assert_equals_string(g_quark_to_string(gst_analytics_cls_mtd_get_quark(&classes, 0)), "kept");
}
GST_END_TEST;

GST_START_TEST(nothing_happens_in_an_ignored_area)
{
  start(STREET "[zone all]\npoints=0,0;1,0;1,1;0,1\n[line gate]\npoints=0.5,0;0.5,1\n", "");
  WALK(50, 100, 300);
  expect("");
  for (const int *y = (int[]){103, 97, 102, 96, 150, 0}; *y; y++)
    PUSH({1, 300, *y});
  expect("#1 zone-enter all 1");
  PUSH({1, 300, 90});
  expect("#1 zone-exit all 0");
}
GST_END_TEST;

/* As a face in a person, whose feet are in the street. */
GST_START_TEST(what_is_within_an_ignored_object_gives_no_events)
{
  static const struct {
    int y;
    const char *events;
  } STEPS[] = {{90, ""}, {103, "#2 zone-enter all 1"}, {97, ""}, {103, ""}, {90, "#2 zone-exit all 0"}};
  start(STREET "labels=person\n[zone all]\npoints=0,0;1,0;1,1;0,1\nlabels=face\n", "");
  for (guint i = 0; i < G_N_ELEMENTS(STEPS); i++) {
    GArray *findings = xpu_findings_new();
    add_thing(findings, &(Thing){1, 100, STEPS[i].y});
    add_thing(findings, &(Thing){2, 100, STEPS[i].y - 20, "face"});
    g_array_index(findings, XpuFinding, 1).parent = 0;
    push_findings(make_black(), findings, XPU_COVERAGE_FULL);
    expect(STEPS[i].events);
  }
}
GST_END_TEST;

GST_START_TEST(counts_are_in_the_statistics)
{
  start(PORCH "[line a \"b\" \\c]\npoints=0.5,0;0.5,1\n" STREET, "");
  g_autoptr(GstXpuRuntime) own = gst_object_ref(runtime);
  WALK(250, 150, 250, 150, 250);
  g_autoptr(GstStructure) stats = gst_xpu_runtime_get_stats(own);
  g_autofree char *metrics = xpu_report_to_metrics(stats);
  fail_unless(strstr(metrics, "gauge\nxpu_zone_objects{zone=\"porch\",stream=\"door\"} 1\n#"));
  fail_unless(strstr(
      metrics,
      "counter\nxpu_line_crossings_total{line=\"a \\\"b\\\" \\\\c\",stream=\"door\",direction=\"left\"} 2\n"
      "xpu_line_crossings_total{line=\"a \\\"b\\\" \\\\c\",stream=\"door\",direction=\"right\"} 1\n"));
  finish();
  g_autoptr(GstStructure) later = gst_xpu_runtime_get_stats(own);
  assert_equals_int(count_entries(later, "zones") + count_entries(later, "lines"), 0);
}
GST_END_TEST;

static int pixel(GstBuffer *frame, int x, int y)
{
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame);
  guint8 value = 0;
  gst_buffer_extract(frame, (gsize)y * (meta ? meta->stride[0] : SIDE) + x, &value, 1);
  return value;
}

GST_START_TEST(the_overlay_draws_zones_lines_and_counts)
{
  start(PORCH GATE, "! xpuoverlay name=overlay ! capsfilter caps=video/x-raw,format=GRAY8");
  PUSH({0});
  g_autoptr(GstBuffer) empty = gst_harness_pull(harness);
  fail_unless(pixel(empty, 100, 300) && pixel(empty, 250, SIDE - 1) && pixel(empty, 200, 110));
  fail_if(pixel(empty, 130, 340) || pixel(empty, 50, 300) || pixel(empty, 200, 90));
  PUSH({1, 250, 390});
  g_autoptr(GstBuffer) taken = gst_harness_pull(harness);
  fail_unless(pixel(taken, 100, 300) > pixel(empty, 100, 300));
  int n_changed = 0; /* on the zone's plate */
  for (int i = 0; i < 60 * 10; i++)
    n_changed += pixel(taken, 100 + i % 60, 186 + i / 60) != pixel(empty, 100 + i % 60, 186 + i / 60);
  fail_unless(n_changed > 5);
  gst_child_proxy_set(GST_CHILD_PROXY(harness->element), "overlay::draw-zones", FALSE, NULL);
  PUSH({0});
  g_autoptr(GstBuffer) plain = gst_harness_pull(harness), black = make_black();
  fail_unless(same_bytes(plain, black));
  finish(); /* The test ends only when the overlay's task has. */
}
GST_END_TEST;

GST_START_TEST(an_ignored_object_is_still_hidden)
{
  start(STREET, "! xpuoverlay style=blur ! capsfilter caps=video/x-raw,format=GRAY8");
  push_things(make_noise((gsize)SIDE * SIDE, 1), XPU_COVERAGE_FULL, (Thing[]){{1, 100, 90}, {0}});
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness), noise = make_noise((gsize)SIDE * SIDE, 1);
  assert_equals_int(xpu_objects_count(frame), 0);
  for (int x = 80; x < 120; x++) {
    fail_unless(abs(pixel(frame, x, 70) - 128) < 30);
    assert_equals_int(pixel(frame, x + 100, 70), pixel(noise, x + 100, 70));
  }
  finish();
}
GST_END_TEST;

/* It is drawn, and hidden, where the picture has gone. */
GST_START_TEST(the_overlay_follows_a_later_scale)
{
  static const char *const STYLES[] = {"boxes draw-labels=false", "blur"};
  g_autofree char *more =
      g_strdup_printf("! videoscale method=0 add-borders=false ! video/x-raw,height=%d ! xpuoverlay style=%s "
                      "! capsfilter caps=video/x-raw,format=GRAY8,width=%d",
                      SIDE / 2, STYLES[__i__], SIDE);
  GstBuffer *input = make_black();
  gst_buffer_memset(input, 70 * SIDE + 100, 255, 1);
  gst_buffer_memset(input, 71 * SIDE + 100, 255, 1);
  start(PORCH STREET, more);
  push_things(input, XPU_COVERAGE_FULL, (Thing[]){{1, 100, 90}, {0}});
  g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
  fail_unless(__i__ ? pixel(frame, 100, 35) < 50
                    : pixel(frame, 100, 35) == 255 && pixel(frame, 200, 100) > 0);
  finish();
}
GST_END_TEST;

/* test_snapshots.py looks at the pictures. This one is for the sanitisers. */
GST_START_TEST(snapshots_are_written_before_the_element_stops)
{
  start(PORCH, "snapshot-dir=. " JSON);
  for (guint64 track = 1; track <= 3; track++)
    PUSH({track, 150, 250}, {track - 1, .has_ended = TRUE});
  finish();
  g_autoptr(GDir) files = g_dir_open(".", 0, NULL);
  g_autofree char *lines = NULL;
  int count = 0;
  fail_unless(g_file_get_contents("out.jsonl", &lines, NULL, NULL));
  for (const char *name; (name = g_dir_read_name(files));)
    count += g_str_has_suffix(name, ".jpg") && strstr(lines, name) && g_remove(name) == 0;
  assert_equals_int(count, 3);
}
GST_END_TEST;

static Suite *xpuevents_suite(void)
{
  Suite *suite = suite_create("xpuevents");
  TCase *cases = tcase_create("xpuevents");
  suite_add_tcase(suite, cases);
  tcase_add_checked_fixture(cases, enter_folder, leave_folder);
  tcase_add_test(cases, jitter_on_a_border_gives_no_extra_event);
  tcase_add_test(cases, a_line_is_crossed_by_a_jump_and_not_round_its_end);
  tcase_add_test(cases, a_prediction_moves_nothing_and_lets_time_pass);
  tcase_add_test(cases, labels_anchors_and_the_pictures_edge);
  tcase_add_test(cases, zones_lie_in_the_upright_picture);
  tcase_add_test(cases, every_enter_gets_its_exit);
  tcase_add_test(cases, lines_come_between_a_tracks_start_and_its_end);
  tcase_add_test(cases, events_outlive_their_frames);
  tcase_add_test(cases, the_file_is_read_again_unless_it_is_bad);
  tcase_add_test(cases, a_bad_file_is_an_error_at_the_start);
  tcase_add_test(cases, objects_with_no_tracks_get_one_warning);
  tcase_add_test(cases, ignored_objects_are_removed_with_their_parts);
  tcase_add_test(cases, nothing_happens_in_an_ignored_area);
  tcase_add_test(cases, what_is_within_an_ignored_object_gives_no_events);
  tcase_add_test(cases, counts_are_in_the_statistics);
  tcase_add_test(cases, the_overlay_draws_zones_lines_and_counts);
  tcase_add_test(cases, an_ignored_object_is_still_hidden);
  tcase_add_loop_test(cases, the_overlay_follows_a_later_scale, 0, 2);
  if (HAS_SNAPSHOTS)
    tcase_add_test(cases, snapshots_are_written_before_the_element_stops);
  return suite;
}

GST_CHECK_MAIN(xpuevents)
