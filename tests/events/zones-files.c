/* What is read from a zones file, and what is said of a bad one. */
#include "events/zones-file.h"

#include <gst/check/gstcheck.h>

#define HEAD "[zones]\nversion=1\n"
#define TRIANGLE "points=0,0;1,0;1,1\n"
#define CLEAN                                                                                                \
  HEAD "\n[zone front door]\npoints=0.1,0.5;0.6,0.5;0.6,1\nlabels=person;traffic light\ndwell=2.5\n"         \
       "\n[line gate]\npoints=0.5,0;0.5,1\nanchor=centre\n"

static void expect_text(const char *typed, const char *expected)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuZones) zones = xpu_zones_parse(typed, "a.zones", &error);
  fail_unless(zones, "%s", error ? error->message : "");
  g_autofree char *text = xpu_zones_format(zones);
  assert_equals_string(text, expected);
}

GST_START_TEST(typed_forms_give_the_clean_result)
{
  expect_text(CLEAN, CLEAN);
  expect_text(
      "\n  [ Zones ]\nVersion = 1.0\n[ZONE  \"front door\"]\n\tPoints = .1 , 0.50; 6e-1,0.5 ;0.6,1;0.1,0.5;\n"
      "labels = \"person\", \u201ctraffic\u00a0light\u201d;\ndwell\u00a0=\u00a0'2.5'\u200b\n"
      "[line\tgate]\npoints=\"0.5,0;0.5,0;0.5,1\"\nanchor=Center",
      CLEAN);
}
GST_END_TEST;

GST_START_TEST(comments_stay_with_their_groups)
{
  expect_text("# cam\n" HEAD "anchor=centre\n; one\n[zone #1 [a]] # two\n" TRIANGLE
              "labels=c# # three\n# four",
              "# cam\n" HEAD "anchor=centre\n\n; one\n# two\n# three\n# four\n[zone #1 [a]]\n" TRIANGLE
              "labels=c#\n");
}
GST_END_TEST;

GST_START_TEST(faults_are_told_with_their_lines)
{
  static const char *const CASES[][2] = {
      {"", "1: a zones file begins with"},
      {"\n[zone a]\n" TRIANGLE, "2: a zones file begins with"},
      {"[zones]\n[zone a]\n" TRIANGLE, "1: a zones file begins with"},
      {"[zones]\nversion=2", "2: \"2\" is not a version"},
      {HEAD "[zones]", "3: \"zones\" is no group"},
      {HEAD "[area a]", "3: \"area a\" is no group"},
      {HEAD "[zone]", "3: the group has no name"},
      {HEAD "[zone a", "3: \"[zone a\" does not end in ]"},
      {HEAD "[zone a\033b]", "3: the line has the control character U+001B"},
      {HEAD "[zone a\tb]", "3: \"a\tb\" has a tab"},
      {HEAD "[zone a]\n\n[line b]", "3: \"a\" has no points"},
      {HEAD "[zone a]\n" TRIANGLE "[zone a]", "5: \"a\" is there twice"},
      {HEAD "[zone a]\n" TRIANGLE TRIANGLE, "5: \"points\" is given twice"},
      {HEAD "[zone a]\nlabel=dog",
       "4: \"label\" is no key of this group, which has points, labels, anchor, dwell."},
      {HEAD "[line a]\ndwell=1", "4: \"dwell\" is no key"},
      {HEAD "[zone a]\npoints: 0,0", "4: \"points: 0,0\" is neither"},
      {HEAD "[zone a]\npoints=0,1,0,5;1,1", "4: \"0,1,0,5\" is no point"},
      {HEAD "[zone a]\npoints=0,0 1,0 1,1", "4: \"0,0 1,0 1,1\" is no point"},
      {HEAD "[zone a]\npoints=nan,0;1,0;1,1", "4: \"nan,0\" is no point"},
      {HEAD "[zone a]\npoints=0,0;640,0;640,480", "4: \"640,0\" is outside the picture"},
      {HEAD "[zone a]\npoints=0,0;1,1", "4: \"a\" has no area"},
      {HEAD "[zone a]\npoints=0.1,0.2;0.2,0.4;0.3,0.6", "4: \"a\" has no area"},
      {HEAD "[ignore a]\npoints=0,0;1,0;0,1;1,1", "4: \"a\" crosses itself"},
      {HEAD "[line a]\n" TRIANGLE, "4: \"a\" is a line, so it needs exactly two"},
      {HEAD "[line a]\npoints=1,1;1,1", "4: \"a\" is a line"},
      {HEAD "[zone a]\ndwell=10s", "4: \"10s\" is no time"},
      {HEAD "[zone a]\ndwell=1,5", "4: \"1,5\" is no time"},
      {HEAD "[zone a]\ndwell=-1", "4: \"-1\" is no time"},
      {HEAD "[zone a]\nanchor=top", "4: \"top\" is no anchor"},
      {HEAD "[zone a]\nlabels=[dog, cat]", "4: \"[dog, cat]\" is no list"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autoptr(GError) error = NULL;
    g_autofree char *start = g_strconcat("a.zones:", CASES[i][1], NULL);
    fail_if(xpu_zones_parse(CASES[i][0], "a.zones", &error), "%s", CASES[i][0]);
    fail_unless(g_str_has_prefix(error->message, start), "%s is not %s", error->message, start);
  }
}
GST_END_TEST;

GST_START_TEST(limits_are_reached_and_not_passed)
{
  g_autoptr(GString) regions = g_string_new(HEAD), points = g_string_new(HEAD "[zone a]\npoints=0,1");
  for (int i = 1; i <= XPU_MAX_REGIONS; i++)
    g_string_append_printf(regions, "[zone %d]\n" TRIANGLE, i);
  for (int i = 1; i < XPU_MAX_REGION_POINTS; i++)
    g_string_append_printf(points, ";0.%03d,0", i);
  for (int passes = 0; passes < 2; passes++) {
    g_autoptr(GError) many = NULL, long_one = NULL;
    xpu_zones_unref(xpu_zones_parse(regions->str, NULL, &many));
    xpu_zones_unref(xpu_zones_parse(points->str, NULL, &long_one));
    assert_equals_int(many && strstr(many->message, "limit of 256"), passes);
    assert_equals_int(long_one && strstr(long_one->message, "limit of 256"), passes);
    g_string_append(regions, "[line more]");
    g_string_append(points, ";1,0");
  }
}
GST_END_TEST;

static Suite *zones_files_suite(void)
{
  Suite *suite = suite_create("zones files");
  TCase *cases = tcase_create("zones files");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, typed_forms_give_the_clean_result);
  tcase_add_test(cases, comments_stay_with_their_groups);
  tcase_add_test(cases, faults_are_told_with_their_lines);
  tcase_add_test(cases, limits_are_reached_and_not_passed);
  return suite;
}

GST_CHECK_MAIN(zones_files)
