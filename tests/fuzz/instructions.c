/* An NPU program's instructions: insts.bin, or an ELF that holds them. */
#include "fuzz.h"

#include "npu/elf-file.h"
#include "npu/instructions.h"

static void read_instructions(gconstpointer data, gsize size)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GBytes) file = g_bytes_new(data, size);
  XpuNpuTransfers transfers;
  g_autofree char *kernel = NULL;
  g_autoptr(GBytes) stream =
      xpu_is_elf(file) ? xpu_elf_find_stream(file, NULL, &kernel, &error) : g_bytes_ref(file);
  gboolean taken = stream && xpu_instructions_read(stream, xpu_is_elf(file), &transfers, &error);
  fuzz_check_outcome(taken, error);
  for (guint i = 0; taken && i < XPU_NPU_MAX_ARGUMENTS; i++) {
    const XpuNpuTraffic *traffic = &transfers.buffers[i];
    g_assert_true(traffic->is_read || traffic->is_written ? traffic->is_named && traffic->extent > 0
                                                          : !traffic->extent);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  read_instructions(data, size);
  /* Again with the length that its header must have, which chance seldom gives. */
  g_autofree guint32 *words = g_memdup2(data, size);
  if (size >= 16) {
    words[3] = size / 4 * 4;
    read_instructions(words, words[3]);
  }
  return 0;
}
