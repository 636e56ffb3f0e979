/* A labels file, in any of its forms. */
#include "fuzz.h"

#include "base/file.h"
#include "decoders/names.h"

/* It stops short of the quarks, which are never freed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *path = fuzz_write("labels.txt", data, size), *text = xpu_file_read_text(path, &error);
  g_autofree char *doubt = NULL;
  gboolean taken = text && xpu_names_parse(text, names, &doubt, &error);
  fuzz_check_outcome(taken, error);
  g_assert_true(taken || g_utf8_validate(error->message, -1, NULL));
  for (guint i = 0; i < names->len; i++)
    g_assert_true(!names->pdata[i] || g_utf8_validate(names->pdata[i], -1, NULL));
  return 0;
}
