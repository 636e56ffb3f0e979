/* The stream is a header and a list of register writes. Those to a column's interface tile fill its DMA
 * descriptors and start them, and a patch points a descriptor into one of the buffers. */
#include "npu/instructions.h"

#include "npu/private.h"

enum { HEADER_WORDS = 4, VERSION_PLAIN = 0x0100, VERSION_PACKED = 0x0001 };
enum {
  OP_WRITE = 0,
  OP_BLOCK_WRITE = 1,
  OP_MASK_WRITE = 3,
  OP_MASK_POLL = 4,
  OP_NOTHING = 5,
  OP_PREEMPT = 6,
  OP_LOAD_IMAGE = 8,
  OP_AWAIT = 0x80,
  OP_PATCH = 0x81,
};
enum { COLUMN_SHIFT = 25, N_COLUMNS = 128, N_DESCRIPTORS = 16, DESCRIPTOR_WORDS = 8 };
enum { DESCRIPTORS = 0x1d000, QUEUES = 0x1d204, QUEUE_CHANNEL = 0x8, QUEUE_READS = 0x10 };

/* The NPU sees the host's memory this far up. XRT adds that to every buffer of an ELF. The firmware adds it
 * to the first five of an insts.bin, and aiecc to the offsets into the others. */
static const guint32 APERTURE = 0x80000000;
enum { FIRMWARE_BUFFERS = 5 };

typedef struct {
  guint32 words[DESCRIPTOR_WORDS];
  gboolean is_filled, is_patched, awaits_start;
  guint32 buffer, offset;
} Descriptor;

typedef struct {
  XpuNpuTransfers *transfers;
  gboolean is_from_elf;
  Descriptor descriptors[N_COLUMNS][N_DESCRIPTORS];
} Walk;

static gint64 bits(guint32 word, int first, int count)
{
  return word >> first & ((1U << count) - 1);
}

/* Where the word of that @index in a transfer lies. An axis that has no size never wraps. */
static gint64 place(const guint32 *words, gint64 index)
{
  gint64 at = 0;
  for (int axis = 0; axis < 3; axis++) {
    gint64 size = axis < 2 ? bits(words[3 + axis], 20, 10) : 0;
    at += (size ? index % size : index) * (bits(words[3 + axis], 0, 20) + 1);
    index = size ? index / size : 0;
  }
  return at;
}

/* The furthest word is the last one, or ends the last whole row or plane. */
static gint64 reach(const Descriptor *descriptor, gint64 repeats)
{
  const guint32 *words = descriptor->words;
  gint64 length = words[0], row = bits(words[3], 20, 10), furthest = 0;
  const gint64 units[] = {1, row, row * bits(words[4], 20, 10)};
  for (guint i = 0; i < G_N_ELEMENTS(units); i++)
    if (units[i] > 0 && length >= units[i])
      furthest = MAX(furthest, place(words, length - length % units[i] - 1));
  gint64 steps = MIN(bits(words[6], 26, 6) + repeats, bits(words[6], 20, 6));
  return descriptor->offset + 4 * (furthest + steps * (bits(words[6], 0, 20) + 1) + 1);
}

static void start(Walk *walk, Descriptor *column, guint32 task, gboolean reads)
{
  Descriptor *descriptor = &column[task % N_DESCRIPTORS];
  for (int i = 0; i < N_DESCRIPTORS; i++) {
    if (!descriptor->is_filled || !descriptor->is_patched) {
      walk->transfers->is_complete = FALSE;
      return;
    }
    XpuNpuTraffic *traffic = &walk->transfers->buffers[descriptor->buffer];
    descriptor->awaits_start = FALSE;
    if (descriptor->words[0]) {
      *(reads ? &traffic->is_read : &traffic->is_written) = TRUE;
      traffic->extent = MAX(traffic->extent, reach(descriptor, bits(task, 16, 8)));
    }
    if (!bits(descriptor->words[7], 26, 1))
      return;
    descriptor = &column[bits(descriptor->words[7], 27, 4)];
  }
}

static Descriptor *descriptor_at(Walk *walk, guint32 address)
{
  guint32 index = (address % (1U << COLUMN_SHIFT) - DESCRIPTORS) / (4 * DESCRIPTOR_WORDS);
  return index < N_DESCRIPTORS ? &walk->descriptors[address >> COLUMN_SHIFT][index] : NULL;
}

static void write_register(Walk *walk, guint32 address, guint32 value, guint32 mask)
{
  Descriptor *descriptor = descriptor_at(walk, address);
  guint32 word = address / 4 % DESCRIPTOR_WORDS, queue = address % (1U << COLUMN_SHIFT) - QUEUES;
  if (descriptor) {
    descriptor->words[word] = (descriptor->words[word] & ~mask) | (value & mask);
    descriptor->is_filled |= word == 0;
    descriptor->is_patched &= word != 1;
  } else if (!(queue & ~(QUEUE_CHANNEL | QUEUE_READS))) {
    start(walk, walk->descriptors[address >> COLUMN_SHIFT], value & mask, (queue & QUEUE_READS) != 0);
  }
}

static gboolean patch(Walk *walk, const guint32 *operation, GError **error)
{
  Descriptor *descriptor = descriptor_at(walk, operation[6]);
  guint32 buffer = operation[8];
  if (buffer >= XPU_NPU_MAX_ARGUMENTS)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "it uses buffer %u, and only %d buffers are supported",
                    buffer, XPU_NPU_MAX_ARGUMENTS);
  guint32 offset = operation[10], own_part = buffer >= FIRMWARE_BUFFERS && !walk->is_from_elf ? APERTURE : 0;
  if (buffer >= FIRMWARE_BUFFERS && (offset & APERTURE) != own_part)
    return xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "it addresses buffer %u as %s must, and would miss it. With more than %d buffers, build an "
        "insts.bin or a full ELF with a current aiecc.",
        buffer, own_part ? "an ELF" : "an insts.bin", FIRMWARE_BUFFERS);
  walk->transfers->buffers[buffer].is_named = TRUE;
  walk->transfers->is_complete &= descriptor && !descriptor->awaits_start;
  if (descriptor) {
    descriptor->is_patched = descriptor->awaits_start = TRUE;
    descriptor->buffer = buffer;
    descriptor->offset = offset - own_part;
  }
  return TRUE;
}

/* In words: 0 for an operation that is not known, and more than are @left for a damaged one. */
static gsize measure(const guint32 *operation, gsize left)
{
  switch (operation[0] & 0xff) {
  case OP_WRITE: return 6;
  case OP_BLOCK_WRITE: return left >= 4 && operation[3] >= 16 ? operation[3] / 4 : G_MAXSIZE;
  case OP_MASK_WRITE:
  case OP_MASK_POLL: return 7;
  case OP_NOTHING:
  case OP_PREEMPT: return 1;
  case OP_LOAD_IMAGE:
  case OP_AWAIT: return 4;
  case OP_PATCH: return 12;
  default: return 0;
  }
}

static gboolean walk_operations(Walk *walk, const guint32 *words, gsize count, GError **error)
{
  XpuNpuTransfers *transfers = walk->transfers;
  guint32 n_operations = 0;
  transfers->is_complete = TRUE;
  for (gsize at = HEADER_WORDS, length; at < count; at += length, n_operations++) {
    const guint32 *operation = words + at, code = operation[0] & 0xff;
    length = measure(operation, count - at);
    if (length > count - at)
      return xpu_npu_damaged("an instruction has an impossible length", error);
    if (!length) {
      transfers->is_complete = FALSE;
      return TRUE;
    }
    if (code == OP_WRITE || code == OP_MASK_WRITE)
      write_register(walk, operation[2], operation[4], code == OP_WRITE ? G_MAXUINT32 : operation[5]);
    for (guint32 i = 4; code == OP_BLOCK_WRITE && i < length; i++)
      write_register(walk, operation[2] + 4 * (i - 4), operation[i], G_MAXUINT32);
    if (code == OP_PATCH && !patch(walk, operation, error))
      return FALSE;
  }
  for (int column = 0; column < N_COLUMNS; column++)
    for (int i = 0; i < N_DESCRIPTORS; i++)
      transfers->is_complete &= !walk->descriptors[column][i].awaits_start;
  return n_operations == words[2] ||
         xpu_npu_damaged("it has not as many instructions as its header says", error);
}

gboolean xpu_instructions_read(GBytes *file, gboolean is_from_elf, XpuNpuTransfers *transfers, GError **error)
{
  gsize size;
  const char *data = g_bytes_get_data(file, &size);
  if (size < sizeof(guint32[HEADER_WORDS]))
    return xpu_npu_damaged("it is too short to hold instructions", error);
  g_autofree guint32 *words = g_memdup2(data, size);
  guint32 version = words[0] & 0xffff, length = words[3];
  if (g_ascii_isxdigit(data[0]) && g_ascii_isxdigit(data[1]))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "is text. Build insts.bin with a current mlir-aie.");
  if (version != VERSION_PLAIN && version != VERSION_PACKED)
    return xpu_npu_damaged("it does not begin as instructions for the NPU do", error);
  /* An ELF pads its sections. */
  if (length % 4 || length < 4 * HEADER_WORDS || length > size || (length < size && !is_from_elf))
    return xpu_npu_damaged("its length is not what its header says", error);
  g_autofree Walk *walk = g_new0(Walk, 1);
  walk->transfers = transfers;
  walk->is_from_elf = is_from_elf;
  *transfers = (XpuNpuTransfers){(int)bits(words[0], 16, 8)};
  return version == VERSION_PACKED || walk_operations(walk, words, length / 4, error);
}
