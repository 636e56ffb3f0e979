/* What a pipeline does when its device fails. */
#include "faults.h"
#include "pipelines.h"

#include <sanitizer/lsan_interface.h>

static const char *const ELEMENTS[] = {
    DETECT " ! xpujson location=/dev/null", FILTER, DETECT " ! xpuoverlay draw-labels=false",
    "xpuinfer model-file=%s/colours.onnx decoder=classifier graph-file=%s/gain.xpu"};

static char *play_whole(Player *player)
{
  g_autofree char *errors = player_finish(player);
  fail_if(errors, "%s", errors);
  return g_strdup(g_checksum_get_string(player->pixels));
}

/* One from each element that was hit, and from at least one. */
static void expect_errors(const char *errors, const char *cause)
{
  fail_unless(errors && *errors, "no error says \"%s\"", cause);
  g_auto(GStrv) lines = g_strsplit(errors, "\n", -1);
  for (char **line = lines; **line; line++) {
    g_autofree char *name = g_strndup(*line, strcspn(*line, " "));
    fail_unless(g_regex_match_simple(cause, *line, 0, 0) && strstr(errors, name) == g_strrstr(errors, name),
                "%s", errors);
  }
}

/* Some failures have a way round, such as a copy, and then the result must be whole and right. */
GST_START_TEST(each_allocation_fails_in_turn)
{
  g_autoptr(Player) player = player_new(ELEMENTS[__i__], 2);
  g_autofree char *expected = play_whole(player);
  int calls = 0, n_errors = 0;
  for (gboolean has_failed = TRUE; has_failed; calls++) {
    fail_call_after(calls);
    g_autofree char *errors = player_finish(player);
    has_failed = fail_call_after(-1);
    if (errors)
      expect_errors(errors, "^[^\n]*out of memory");
    else
      fail_unless_equals_string(g_checksum_get_string(player->pixels), expected);
    g_autoptr(GstStructure) stats = player_stats(player);
    fail_if(count_in(stats, "live-bytes") ||
            count_in(stats, "submissions") != count_in(stats, "completions"));
    fail_if(read_tally(OPEN_DEVICES), "call %d leaves the device open", calls);
    n_errors += errors != NULL;
  }
  fail_unless(n_errors > 15);
}
GST_END_TEST;

static gboolean hangs;

/* LeakSanitizer asks this at exit. A hung device's objects are never freed. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
  return hangs;
}

GST_START_TEST(lost_or_hung_device_is_one_error_and_a_restart_gets_another)
{
  hangs = __i__ % 2;
  void (*fault)(gboolean) = hangs ? hold_device : lose_device;
  g_autoptr(Player) player = player_new(ELEMENTS[__i__ / 2], 40);
  g_autofree char *expected = play_whole(player);
  int left_open = read_tally(OPEN_DEVICES);
  g_setenv("GST_XPU_TIMEOUT", hangs ? "3" : "", TRUE);
  player_set_state(player, GST_STATE_PAUSED);
  gst_element_get_state(player->pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
  g_setenv("GST_XPU_TIMEOUT", "", TRUE);
  fault(TRUE);
  g_autofree char *errors = player_finish(player);
  fault(FALSE);
  expect_errors(errors, hangs ? "gpu0 has hung" : "lost or reset");
  fail_unless_equals_int(read_tally(OPEN_DEVICES),
                         left_open + hangs); /* Work may still be using a hung one. */
  player_set_state(player, GST_STATE_PAUSED);
  g_autoptr(GstStructure) stats = player_stats(player);
  fail_unless_equals_int(count_in(find_entry(stats, "devices", "name", "gpu0"), "resets"), 1);
  g_autofree char *again = play_whole(player);
  fail_unless_equals_string(again, expected);
  g_autoptr(GstStructure) last = player_stats(player);
  fail_if(count_in(last, "live-bytes") || count_in(last, "submissions") != count_in(last, "completions"));
}
GST_END_TEST;

#if HAS_TENSORS
GST_START_TEST(long_work_is_split_into_short_jobs)
{
  GstHarness *harness = make_harness("long", "decoder=none");
  GstVideoInfo info = set_format(harness, GST_VIDEO_FORMAT_GRAY8, 180, 180, "");
  int jobs = read_tally(JOBS_SUBMITTED);
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, make_flat_frame(&info, 51));
  g_autofree float *values = read_tensor(frame, (gsize)180 * 180);
  fail_unless(read_tally(JOBS_SUBMITTED) - jobs >= 3);
  for (int y = 2; y < 178; y++)
    for (int x = 2; x < 178; x++)
      fail_unless(ABS(values[180 * y + x] - 0.2) < 1e-4, "%d,%d is %f", x, y, values[180 * y + x]);
  free_harness(harness);
}
GST_END_TEST;
#endif

static Suite *faults_suite(void)
{
  Suite *suite = suite_create("device faults");
  TCase *cases = tcase_create("device faults");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, each_allocation_fails_in_turn, 0, G_N_ELEMENTS(ELEMENTS));
#if HAS_TENSORS
  tcase_add_test(cases, long_work_is_split_into_short_jobs);
#endif
  tcase_add_loop_test(cases, lost_or_hung_device_is_one_error_and_a_restart_gets_another, 0,
                      2 * G_N_ELEMENTS(ELEMENTS));
  return suite;
}

GST_CHECK_MAIN(faults)
