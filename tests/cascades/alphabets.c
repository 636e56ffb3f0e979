/* Alphabets as people save them. */
#include "decoders/alphabet.h"

#include <glib/gstdio.h>
#include <gst/check/gstcheck.h>

/* The symbols between bars, with "_" for the blank; or else the error. */
static char *read_for(const char *text, gint64 n_classes)
{
  g_autofree char *path = NULL;
  g_autoptr(GError) error = NULL;
  g_close(g_file_open_tmp("keys-XXXXXX", &path, NULL), NULL);
  fail_unless(g_file_set_contents(path, text, -1, NULL));
  g_autoptr(GArray) alphabet = xpu_alphabet_load(NULL, path, &error);
  g_unlink(path);
  if (!alphabet)
    return g_strdup(error->message);
  if (!xpu_alphabet_fits(alphabet, n_classes))
    return g_strdup("does not fit");
  xpu_alphabet_complete(alphabet, n_classes);
  GString *all = g_string_new(NULL);
  for (guint i = 0; i < alphabet->len; i++) {
    GQuark symbol = g_array_index(alphabet, GQuark, i);
    g_string_append_printf(all, "%s|", symbol ? g_quark_to_string(symbol) : "_");
  }
  return g_string_free(all, FALSE);
}

GST_START_TEST(each_form_gives_its_symbols_or_says_why_not)
{
  static const struct {
    const char *text;
    int n_classes;
    const char *result;
  } CASES[] = {
      {"#\n,\né\n", 4, "_|#|,|é|"},
      {"#\n,\né", 5, "_|#|,|é| |"},
      {"\xef\xbb\xbf#\r\n, \r\n\té\r\n\r\n", 4, "_|#|,|é|"},
      {"\na\nb\n", 3, "_|a|b|"},
      {"a\n \nb\n", 4, "_|a| |b|"},
      {"a\nb\n \n", 4, "_|a|b| |"},
      {"a\n<SPACE>\nch\n[blank]\n", 4, "a| |ch|_|"},
      {"[]語 0\n", 6, "_|[|]|語| |0|"},
      {"[\n\"\n]\n", 4, "_|[|\"|]|"},
      {"[\"a\", \"b\", \"<blank>\"]", 3, "a|b|_|"},
      {"a\nb\n", 2, "does not fit"},
      {"a\nb\n", 5, "does not fit"},
      {"a\n \n", 4, "does not fit"},
      {"a\n<blank>\n", 3, "does not fit"},
      {"a\n\nb\n", 4, "line 2 is empty"},
      {"a 1\nb 2\n", 3, "line 1 has a space in it"},
      {"\n\n", 2, "has no symbols"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(CASES); i++) {
    g_autofree char *result = read_for(CASES[i].text, CASES[i].n_classes);
    gboolean is_list = strchr(CASES[i].result, '|') != NULL;
    fail_unless(is_list ? g_str_equal(result, CASES[i].result) : strstr(result, CASES[i].result) != NULL,
                "case %u gives %s", i, result);
  }
}
GST_END_TEST;

static Suite *alphabets_suite(void)
{
  Suite *suite = suite_create("alphabets");
  TCase *cases = tcase_create("alphabets");
  suite_add_tcase(suite, cases);
  tcase_add_test(cases, each_form_gives_its_symbols_or_says_why_not);
  return suite;
}

GST_CHECK_MAIN(alphabets)
