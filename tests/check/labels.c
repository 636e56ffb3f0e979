/* Labels in every form, as editors save them. */
#include "decoders/labels.h"

#include "base/maxima.h"

#include <glib/gstdio.h>
#include <gst/check/gstcheck.h>

/* The labels between bars, or else the error or the doubt. */
static char *load(const char *data, gssize size)
{
  g_autoptr(GError) error = NULL;
  g_autofree char *path = NULL, *doubt = NULL;
  fail_unless(g_close(g_file_open_tmp("étiquettes XXXXXX", &path, NULL), NULL));
  fail_unless(g_file_set_contents_full(path, data, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  g_autoptr(GArray) labels = xpu_labels_load(path, &doubt, &error);
  const char *fault = error ? error->message : doubt;
  GString *text = g_string_new(fault ? strstr(fault, ": ") + 2 : NULL);
  for (guint i = 0; !fault && i < labels->len; i++)
    g_string_append_printf(text, "%s%s", i ? "|" : "", g_quark_to_string(xpu_labels_get(labels, i)));
  fail_unless(g_remove(path) == 0);
  return g_string_free(text, FALSE);
}

static void check_as_editors_save_it(const char *name, const char *clean)
{
  static const struct {
    const char *encoding, *start, *ending;
  } ways[] = {
      {"UTF-8", "", "\n"},           {"UTF-8", "\ufeff", "\r\n"},    {"UTF-8", "", "\r"},
      {"UTF-8", "\n \n", " \t\n\n"}, {"UTF-16LE", "\ufeff", "\r\n"}, {"UTF-16BE", "\ufeff", "\n"},
      {"UTF-32LE", "\ufeff", "\n"},
  };
  g_auto(GStrv) lines = g_strsplit(clean, "\n", -1);
  for (guint i = 0; i < G_N_ELEMENTS(ways); i++) {
    gsize size;
    g_autofree char *joined = g_strjoinv(ways[i].ending, lines),
                    *text = g_strconcat(ways[i].start, joined, NULL);
    g_autofree char *data = g_convert(text, -1, ways[i].encoding, "UTF-8", NULL, &size, NULL);
    g_autofree char *labels = load(data, (gssize)size);
    fail_unless(g_str_equal(labels, "tabby cat|café|犬"), "%s, saved in way %u, gives: %s", name, i, labels);
  }
}

GST_START_TEST(every_form_gives_the_same_labels)
{
  g_autoptr(GDir) folder = g_dir_open(FORMS, 0, NULL);
  guint count = 0;
  for (const char *name; (name = g_dir_read_name(folder));) {
    g_autofree char *path = g_build_filename(FORMS, name, NULL), *text = NULL;
    if (!g_str_has_prefix(name, "form-"))
      continue;
    fail_unless(g_file_get_contents(path, &text, NULL, NULL));
    check_as_editors_save_it(name, text);
    count++;
  }
  fail_unless(count > 0);
}
GST_END_TEST;

static const char *const CASES[][2] = {
    /* Names that only look like another form */
    {"20 km/h\n30 km/h", "20 km/h|30 km/h"},
    {"0 km/h\n10 km/h", "0 km/h|10 km/h"},
    {"12:30\n1,000", "12:30|1,000"},
    {"0\n1\n2", "0|1|2"},
    {"[blank]\n[\n{\n#\n<unk>", "[blank]|[|{|#|<unk>"},
    {"n01440764\nnames", "n01440764|names"},
    /* Details of the forms */
    {"a\u00a0\n\ufeffb\u3000", "a|b"},
    {"1: person\n3: car", "0|person|2|car"},
    {"names:\n  0: 'it''s a\\b'\n  1: C#\n  2: no", "it's a\\b|C#|no"},
    {"0\u00a0tabby\u00a0cat\n1\u00a0dog", "tabby cat|dog"},
    {"a\nb\ncaf\xe9\x80", "a|b|café€"},
    {"names:\n\t0: a\n\t1: b\nrest: [", "a|b"},
    {"{0:'it\\'s \"a\"', 1: \"b's\", 2: 'c\\\\\\xe9'}", "it's \"a\"|b's|c\\é"},
    {"names:\n  0: a\n\t1: b\n 2:c\n3: d\nnc: 4", "a|b|c|d"},
    {"names:\n  - a\n   - b\n- c\n---\n", "a|b|c"},
    {"names:['a','b']", "a|b"},
    {"{0: 'a',  # the driver's, 'seat\n 1: men's, 2: women's}", "a|men's|women's"},
    /* Comments, quotes and separators */
    {"# COCO\n// v2\na # first\n; more\nC# code\n####", "a|C# code"},
    {"/* Two\nlines */ # and one\nCLASSES = ['a', 'b']", "a|b"},
    {"// note\n[\"a\", \"b\"]", "a|b"},
    {"\"a, b\",\n'c',\n\"d \"\"e\"\"\"\nf;\nmen's", "a, b|c|d \"e\"|f|men's"},
    {"\"\n'\n,\n;\n-\n//", "\"|'|,|;|-|//"},
    {"#a\n#b", "#a|#b"},
    {"sep=;\na\n\"\"\n12\" pipe\nc", "a|12\" pipe|c"},
    {"- a\n- b c", "a|b c"},
    {"a;b c;d;", "a|b c|d"},
    {"\"a, b\", \"c\"", "a, b|c"},
    {"[a, b]", "a|b"},
    {"0,1,2", "0|1|2"},
    {"1. a\n2. b", "a|b"},
    {"[labels]\n0=a\n#unused\n2=c", "a|1|c"},
    {"0 - a\n1 - b", "a|b"},
    {"id name\n0 a\n1 b", "a|b"},
    {"0: # sign\n1: \"b\"", "# sign|b"},
    {"tench, Tinca\ngoldfish, Carassius", "tench, Tinca|goldfish, Carassius"},
    {"0,tench, Tinca\n1,cock\n2,hen", "tench, Tinca|cock|hen"},
    {"ratio 16:9\nratio 4:3", "ratio 16:9|ratio 4:3"},
    {"a\nb\nc,d", "a|b|c,d"},
    /* Tables */
    {"Classes,\n,\nid,name\n1,a\n,\n3,\"b, c\"", "0|a|2|b, c"},
    {"name;id;group\na;1;x\nb;0;x", "b|a"},
    {",id,name\n0,2,a\n1,0,b", "b|1|a"},
    {"mid,display_name\n/m/1,a\n/m/2,b", "a|b"},
    {"id,name\n0,7\n1,8", "7|8"},
    {"Nummer\tKlasse\n0\ta\n1\tb", "a|b"},
    {"a: 0\nb: 1", "a|b"},
    {"a,0,0,0\nb,255,0,0", "a|b"},
    {"item { name: \"/m/1\" id: 1 display_name: 'a' keypoints { id: 0 label: \"k\" } }", "0|a"},
    /* What may or may not be a label */
    {"name\na\nb", "line 1 looks like a heading"},
    {"# note\nCOCO classes\na\nb", "line 2 looks like a heading"},
    {"Pets\n\na\nb\nc", "line 1 looks like a heading"},
    {"Pets\n----\na", "line 1 looks like a heading"},
    {"My pets\na\nb", "line 1 looks like a heading"},
    {"2\na\nb", "line 1 looks like a heading"},
    {"a\n#pets\nb", "line 2 may be a comment or a label"},
    {"a;b;c\nd\ne", "line 1 seems to have several labels"},
    {"a b c d e f g h", "line 1 seems to have all the labels"},
    /* Faults */
    {"0,a,x\n1,b,y", "line 1 has several columns"},
    {"id,name\n0,\"a\nb\"\n1,c", "line 2 opens a quote and does not close it"},
    {"id,name\n", "line 1 is a table's header, and no labels follow it"},
    {"a,16\nb,15", "line 1 has several columns"},
    {"background\n1: a\n2: b", "line 1 lacks the columns of line 2"},
    {"\"a\", \"b\",\n\"c\"", "line 1 has several names"},
    {"item {\n id: 1\n}", "line 3 does not go on a label map's item"},
    {"names:\n  - a\n    b\n  - c", "line 3 cannot be read"},
    {"names:\n  - a\n  - \x01", "line 3 cannot be read: control characters"},
    {"```json\n[\"a\"]\n```", "line 1 is a Markdown fence"},
    {"", "has no labels. It needs one label a line."},
    {"a\x81", "is not text"},
    {"names:\n  - [a]", "line 2 cannot be read: it needs a list of names"},
    {"0: a\n\nb", "line 3 has no class number, though the first has"},
    {"0: a\n0: b", "line 2 names class 0 twice"},
    {"99999999999999999999: a", "line 1 has a class outside the limits of 0 and 999999"},
    {"names:\n  0: a\n  one: b", "line 3 cannot be read: it needs"},
    {"{0: 'a', 1: 'b", "line 1 cannot be read: found unexpected end"},
    {"[\"a\", 2]", "is JSON, but its element 1 is not a label"},
    {"{\"error\": \"Not found\"}", "is JSON, but \"error\" does not pair a class number with a label"},
    {"[\"a\",\n\"b\" \"c\"]", "is damaged JSON, at line 2:"},
    {"<!DOCTYPE html>\n<html>", "is a web page"},
    {"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"},
};

GST_START_TEST(odd_lists_give_their_labels_or_the_cause)
{
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autofree char *result = load(CASES[i][0], -1);
    gboolean is_list = strchr(CASES[i][1], '|') != NULL;
    fail_unless(is_list ? g_str_equal(result, CASES[i][1]) : g_str_has_prefix(result, CASES[i][1]),
                "%s gives: %s", CASES[i][0], result);
  }
}
GST_END_TEST;

GST_START_TEST(wide_text_is_whole_or_refused)
{
  g_autofree char *marked = load("\xff\xfe"
                                 "a\0\n\0b\0c\0",
                                 10),
                  *unmarked = load("a\0\n\0b\0c\0", 8);
  fail_unless_equals_string(marked, "a|bc");
  fail_unless_equals_string(unmarked, "is not text, or is UTF-16 with no byte-order mark. Save it as UTF-8.");
}
GST_END_TEST;

GST_START_TEST(oversized_files_are_refused)
{
  g_autofree char *text = g_strnfill(XPU_MAX_TEXT_BYTES + 1, '[');
  g_autofree char *too_long = load(text, -1), *too_deep = load(text, 1000000);
  fail_unless_equals_string(too_long, "is larger than the limit of 8 MiB");
  fail_unless_equals_string(too_deep, "is JSON that nests deeper than the limit of 64");
}
GST_END_TEST;

static Suite *labels_suite(void)
{
  Suite *suite = suite_create("labels");
  TCase *cases = tcase_create("labels");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, every_form_gives_the_same_labels);
  tcase_add_test(cases, odd_lists_give_their_labels_or_the_cause);
  tcase_add_test(cases, wide_text_is_whole_or_refused);
  tcase_add_test(cases, oversized_files_are_refused);
  return suite;
}

GST_CHECK_MAIN(labels)
