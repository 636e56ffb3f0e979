/* A decoder-file, as far as the host reads it. */
#include "fuzz.h"

#include "decoders/head-file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  static gint64 side = 352, cells = 22;
  g_autoptr(GError) error = NULL;
  g_autoptr(GHashTable) constants = g_hash_table_new(g_str_hash, g_str_equal);
  g_autofree char *text = g_utf8_make_valid(size ? (const char *)data : "", (gssize)size);
  g_auto(XpuHeadFile) file = {0};
  g_hash_table_insert(constants, "WIDTH", &side);
  g_hash_table_insert(constants, "DIM_0_2", &cells);
  gboolean taken = xpu_head_file_parse(&file, "head.glsl", text, constants, &error);
  fuzz_check_outcome(taken, error);
  g_assert_true(taken || g_utf8_validate(error->message, -1, NULL));
  g_assert_true(!taken || file.values[XPU_PRAGMA_CANDIDATES] > 0);
  /* The compiler's errors have the file's own line numbers. */
  for (gsize i = 0; text[i]; i++)
    g_assert_true((text[i] == '\n') == (file.code[i] == '\n'));
  return 0;
}
