/* The alphabet of a model that reads text. */
#include "fuzz.h"

#include "base/file.h"
#include "decoders/alphabet.h"

/* It stops short of the quarks, which are never freed. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *path = fuzz_write("keys.txt", data, size), *text = xpu_file_read_text(path, &error);
  gboolean taken = text && xpu_alphabet_parse(text, symbols, &error);
  fuzz_check_outcome(taken, error);
  for (guint i = 0; i < symbols->len; i++)
    g_assert_true(!symbols->pdata[i] || g_utf8_validate(symbols->pdata[i], -1, NULL));
  return 0;
}
