/* Which tag holds for a frame, as the events come. */
#include "elements.h"

enum { SIDE = 64 };

typedef enum { STREAM_TAG, GLOBAL_TAG, STREAM_START, FLUSH } Kind;

typedef struct {
  Kind kind;
  const char *value; /* NULL for a list without the tag */
  gboolean is_sideways;
} Step;

static const Step STEPS[] = {
    {STREAM_START, "first", FALSE},    {GLOBAL_TAG, "rotate-90", TRUE},
    {STREAM_TAG, NULL, TRUE},          {STREAM_TAG, "rotate-180", FALSE},
    {GLOBAL_TAG, "rotate-270", FALSE}, {STREAM_TAG, NULL, TRUE},
    {GLOBAL_TAG, NULL, FALSE},         {STREAM_TAG, "flip-rotate-90", TRUE},
    {GLOBAL_TAG, NULL, TRUE},          {FLUSH, NULL, TRUE},
    {STREAM_START, "first", TRUE},     {GLOBAL_TAG, "rotate-90", TRUE},
    {STREAM_START, "second", FALSE},
};

static GstEvent *make_tag(const char *value, GstTagScope scope)
{
  GstTagList *list =
      gst_tag_list_new(value ? GST_TAG_IMAGE_ORIENTATION : GST_TAG_TITLE, value ? value : "a", NULL);
  gst_tag_list_set_scope(list, scope);
  return gst_event_new_tag(list);
}

static void take_step(GstHarness *harness, const Step *step)
{
  if (step->kind == FLUSH)
    flush_harness(harness);
  else if (step->kind == STREAM_START)
    fail_unless(gst_harness_push_event(harness, gst_event_new_stream_start(step->value)));
  else
    fail_unless(gst_harness_push_event(
        harness,
        make_tag(step->value, step->kind == GLOBAL_TAG ? GST_TAG_SCOPE_GLOBAL : GST_TAG_SCOPE_STREAM)));
}

/* The model's one box is wider than high in what it sees. */
static gboolean was_seen_sideways(GstBuffer *frame)
{
  GstAnalyticsRelationMeta *meta = gst_buffer_get_analytics_relation_meta(frame);
  GstAnalyticsODMtd object;
  int x, y, width, height;
  fail_unless(meta && gst_analytics_relation_meta_get_od_mtd(meta, 0, &object), "the frame has no object");
  gst_analytics_od_mtd_get_location(&object, &x, &y, &width, &height, NULL);
  return height > width;
}

static gboolean sees_sideways(GstHarness *harness, const GstVideoInfo *info)
{
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, make_flat_frame(info, 0));
  return was_seen_sideways(frame);
}

GST_START_TEST(stream_tag_overrules_the_global_one_until_the_stream_ends)
{
  GstHarness *harness = make_harness("one-box", "");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, SIDE, SIDE, "");
  for (guint i = 0; i < G_N_ELEMENTS(STEPS); i++) {
    take_step(harness, &STEPS[i]);
    fail_unless(sees_sideways(harness, &info) == STEPS[i].is_sideways, "step %u", i);
  }
  free_harness(harness);
}
GST_END_TEST;

/* With no wait between them, and although the interval is not over. */
GST_START_TEST(each_frame_under_way_keeps_its_own_orientation)
{
  enum { N_FRAMES = 6 };
  GstHarness *harness = make_harness("one-box", "inference-interval=100");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, SIDE, SIDE, "");
  for (int i = 0; i < N_FRAMES; i++) {
    take_step(harness, &(Step){STREAM_TAG, i % 2 ? "rotate-90" : "rotate-0"});
    fail_unless_equals_int(gst_harness_push(harness, make_flat_frame(&info, 0)), GST_FLOW_OK);
  }
  for (int i = 0; i < N_FRAMES; i++) {
    g_autoptr(GstBuffer) frame = gst_harness_pull(harness);
    fail_unless_equals_int(was_seen_sideways(frame), i % 2);
  }
  free_harness(harness);
}
GST_END_TEST;

GST_START_TEST(unknown_value_is_ignored_with_one_warning)
{
  GstHarness *harness = make_harness("one-box", "");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, SIDE, SIDE, "");
  take_step(harness, &(Step){GLOBAL_TAG, "rotate-90"});
  for (int i = 0; i < 2; i++)
    take_step(harness, &(Step){STREAM_TAG, "rotate-45"});
  fail_unless(sees_sideways(harness, &info));
  fail_unless_equals_int(count_warnings(harness->element, "image-orientation is \"rotate-45\""), 1);
  free_harness(harness);
}
GST_END_TEST;

/* The model adds each frame to its state. */
GST_START_TEST(filter_keeps_its_state_until_the_picture_turns)
{
  static const struct {
    const char *tag;
    guint8 sum;
  } FRAMES[] = {{"rotate-90", 10}, {"rotate-90", 20}, {"rotate-270", 10}, {"rotate-270", 20}};
  GstHarness *harness = make_harness_in(NULL, "xpufilter model-file=%s/recurrent.onnx");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_RGB, 16, 8, "");
  for (guint i = 0; i < G_N_ELEMENTS(FRAMES); i++) {
    take_step(harness, &(Step){STREAM_TAG, FRAMES[i].tag});
    g_autoptr(GstBuffer) got = gst_harness_push_and_pull(harness, make_flat_frame(&info, 10)),
                         wanted = make_flat_frame(&info, FRAMES[i].sum);
    fail_unless(same_bytes(got, wanted), "frame %u", i);
  }
  free_harness(harness);
}
GST_END_TEST;

static Suite *tags_suite(void)
{
  Suite *suite = suite_create("tags");
  TCase *cases = tcase_create("tags");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, stream_tag_overrules_the_global_one_until_the_stream_ends);
  tcase_add_test(cases, each_frame_under_way_keeps_its_own_orientation);
  tcase_add_test(cases, unknown_value_is_ignored_with_one_warning);
  tcase_add_test(cases, filter_keeps_its_state_until_the_picture_turns);
  return suite;
}

GST_CHECK_MAIN(tags)
