/* The firmware: it walks a packet's instructions, and moves words as the DMA engines would. What all the
 * input transfers give, in order, goes through a function, whose result the output transfers take. It shares
 * no code with the product's reader of instructions, which it is there to check. */
#include "private.h"

#include <stdlib.h>
#include <string.h>

#define TAG "XDNASIM:"
#define HOST_BIAS 0x80000000ULL

enum { PACKET_PLAIN = 0, PACKET_CHAIN = 19, PACKET_ELF = 20, PACKET_FULL_ELF = 22, MAX_TRANSFERS = 1024 };
enum { WRITE = 0, BLOCK_WRITE = 1, MASK_WRITE = 3, MASK_POLL = 4, NOTHING = 5, PREEMPT = 6, LOAD_IMAGE = 8 };
enum { FIRST_CUSTOM = 0x80, PATCH = 0x81 };
enum { TRANSLATED_BUFFERS = 5 };

typedef struct {
  uint32_t descriptor[8], repeats;
  bool reads;
} Transfer;

typedef struct {
  uint32_t descriptors[8][16][8];
  Transfer transfers[MAX_TRANSFERS];
  int n_transfers;
} Array;

static bool copy(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  memcpy(out, in, 4 * (n_in < n_out ? n_in : n_out));
  return n_in == n_out;
}

static bool invert(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  for (size_t i = 0; n_in == n_out && i < n_out; i++)
    out[i] = ~in[i];
  return n_in == n_out;
}

/* The input's second half to its first, byte by byte. */
static bool add(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  for (size_t i = 0; n_in == 2 * n_out && i < 4 * n_out; i++)
    ((uint8_t *)out)[i] = ((const uint8_t *)in)[i] + ((const uint8_t *)(in + n_out))[i];
  return n_in == 2 * n_out;
}

static float bf16(const uint32_t *words, size_t index)
{
  uint32_t bits = words[index / 2] >> index % 2 * 16 << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* Two square matrices of bf16, to one of float32. */
static bool multiply(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  size_t side = 1;
  while (side * side < n_out)
    side++;
  if (n_in != n_out || side * side != n_out)
    return false;
  for (size_t i = 0; i < n_out; i++) {
    float sum = 0;
    for (size_t k = 0; k < side; k++)
      sum += bf16(in, i / side * side + k) * bf16(in, n_out + k * side + i % side);
    memcpy(out + i, &sum, sizeof sum);
  }
  return true;
}

/* For a real image, which may give any number of words for each that it takes. */
static bool stand_in(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  for (size_t i = 0; n_in && i < n_out; i++)
    out[i] = ~in[i % n_in];
  return n_in && n_out;
}

static bool run_tiles(const char *name, const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out)
{
  static const struct {
    const char *name;
    bool (*run)(const uint32_t *in, size_t n_in, uint32_t *out, size_t n_out);
  } FUNCTIONS[] = {
      {"copy", copy}, {"invert", invert}, {"add", add}, {"multiply", multiply}, {"real", stand_in}};
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++)
    if (!strcmp(name, FUNCTIONS[i].name))
      return FUNCTIONS[i].run(in, n_in, out, n_out);
  return false;
}

void sim_load_image(char tiles[TILES_NAME_BYTES], const uint8_t *image)
{
  if (image && !memcmp(image, TAG, strlen(TAG)))
    memcpy(tiles, image + strlen(TAG), TILES_NAME_BYTES - 1);
  else if (image)
    memcpy(tiles, "real", sizeof "real");
}

static uint64_t read_address(const uint32_t *words)
{
  return words[0] | (uint64_t)words[1] << 32;
}

/* Between memory and *@stream, which it moves on. Fails at an address that lies in no buffer. */
static bool move(const Transfer *transfer, uint32_t **stream)
{
  const uint32_t *words = transfer->descriptor, STEP = 0xfffff;
  uint64_t base = (read_address(words + 1) & 0xffffffffffff) - HOST_BIAS;
  uint32_t width = words[3] >> 20 & 0x3ff, height = words[4] >> 20 & 0x3ff;
  size_t run = width || words[3] & STEP ? 1 : words[0];
  for (uint64_t repeat = 0; repeat <= transfer->repeats; repeat++) {
    uint64_t x = 0, y = 0, z = 0, start = repeat % ((words[6] >> 20 & 0x3f) + 1) * ((words[6] & STEP) + 1);
    for (size_t i = 0; i < words[0]; i += run, *stream += run) {
      uint64_t at =
          start + x * ((words[3] & STEP) + 1) + y * ((words[4] & STEP) + 1) + z * ((words[5] & STEP) + 1);
      void *memory = sim_resolve(base + 4 * at, 4 * run, false);
      if (!memory)
        return false;
      memcpy(transfer->reads ? (void *)*stream : memory, transfer->reads ? memory : *stream, 4 * run);
      if (++x == width) {
        x = 0;
        if (++y == height) {
          y = 0;
          z++;
        }
      }
    }
  }
  return true;
}

static bool run_transfers(const Array *array, const char *tiles)
{
  size_t lengths[2] = {0};
  for (const Transfer *each = array->transfers; each < array->transfers + array->n_transfers; each++)
    lengths[each->reads] += (size_t)each->descriptor[0] * (each->repeats + 1);
  uint32_t *in = calloc(lengths[1] + 1, 4), *out = calloc(lengths[0] + 1, 4), *next_in = in, *next_out = out;
  bool went_well = true;
  for (int i = 0; i < array->n_transfers; i++)
    went_well = went_well && (!array->transfers[i].reads || move(&array->transfers[i], &next_in));
  went_well = went_well && run_tiles(tiles, in, lengths[1], out, lengths[0]);
  for (int i = 0; i < array->n_transfers; i++)
    went_well = went_well && (array->transfers[i].reads || move(&array->transfers[i], &next_out));
  free(in);
  free(out);
  return went_well;
}

static bool start(Array *array, uint32_t (*column)[8], uint32_t task, bool reads)
{
  for (const uint32_t *words = column[task & 15]; array->n_transfers < MAX_TRANSFERS;
       words = column[words[7] >> 27 & 15]) {
    Transfer *transfer = &array->transfers[array->n_transfers++];
    *transfer = (Transfer){.repeats = task >> 16 & 0xff, .reads = reads};
    memcpy(transfer->descriptor, words, sizeof transfer->descriptor);
    if (!(words[7] >> 26 & 1))
      return true;
  }
  return false;
}

/* Only the descriptors and the queues of the interface tiles are modelled. */
static bool write_register(Array *array, uint32_t target, uint32_t value, uint32_t mask)
{
  uint32_t place = target & 0x1ffffff, (*column)[8] = array->descriptors[target >> 25 & 7];
  uint32_t *word = &column[place >> 5 & 15][place >> 2 & 7];
  if (place >> 9 == 0x1d000 >> 9)
    *word = (*word & ~mask) | (value & mask);
  return (place & ~0x18U) != 0x1d204 || start(array, column, value & mask, place & 0x10);
}

static bool patch(Array *array, const uint32_t *op, const uint32_t *addresses)
{
  uint64_t address = read_address(addresses + 2 * (size_t)op[8]) + read_address(op + 10);
  address += op[8] < TRANSLATED_BUFFERS ? HOST_BIAS : 0;
  return write_register(array, op[6], address, ~0U) &&
         write_register(array, op[6] + 4, address >> 32, 0xffff);
}

/* In bytes, or 0 for one that is not known. */
static uint32_t measure(const uint32_t *op)
{
  switch (op[0] & 0xff) {
  case WRITE: return op[5];
  case BLOCK_WRITE: return op[3];
  case MASK_WRITE:
  case MASK_POLL: return op[6];
  case NOTHING:
  case PREEMPT: return 4;
  case LOAD_IMAGE: return 16;
  default: return (op[0] & 0xff) >= FIRST_CUSTOM ? op[1] : 0;
  }
}

/* With no @addresses, XRT has patched the instructions itself. */
static bool run_instruction(Array *array, char *tiles, const uint32_t *op, const uint32_t *addresses)
{
  switch (op[0] & 0xff) {
  case WRITE: return write_register(array, op[2], op[4], ~0U);
  case MASK_WRITE: return write_register(array, op[2], op[4], op[5]);
  case PATCH: return !addresses || patch(array, op, addresses);
  case LOAD_IMAGE: sim_load_image(tiles, sim_resolve(read_address(op + 2), 64, true)); return true;
  case BLOCK_WRITE:
    for (uint32_t i = 4; i < op[3] / 4; i++)
      if (!write_register(array, op[2] + 4 * (i - 4), op[i], ~0U))
        return false;
    return true;
  default: return true;
  }
}

static bool run_instructions(char *tiles, uint64_t address, const uint32_t *addresses)
{
  const uint32_t *header = (const uint32_t *)sim_resolve(address, 16, true);
  Array array = {0};
  if (!header || (header[0] & 0xffff) != 0x100 || !sim_resolve(address, header[3], true))
    return false;
  for (const uint32_t *op = header + 4; op < header + header[3] / 4; op += measure(op) / 4)
    if (measure(op) < 4 || !run_instruction(&array, tiles, op, addresses))
      return false;
  return run_transfers(&array, tiles);
}

static bool run_packet(char *tiles, const uint32_t *packet)
{
  switch (packet ? packet[0] >> 23 & 31 : PACKET_CHAIN) {
  case PACKET_PLAIN: return packet[2] == 3 && run_instructions(tiles, read_address(packet + 4), packet + 7);
  case PACKET_ELF:
  case PACKET_FULL_ELF: return run_instructions(tiles, read_address(packet + 2), NULL);
  default: return false;
  }
}

int sim_execute(char tiles[TILES_NAME_BYTES], uint32_t *packet)
{
  if ((packet[0] >> 23 & 31) != PACKET_CHAIN)
    return run_packet(tiles, packet) ? STATE_COMPLETED : STATE_ERROR;
  for (uint32_t i = 0; i < packet[1]; i++)
    if (!run_packet(tiles, sim_packet(packet[7 + 2 * i]))) {
      packet[3] = i;
      return STATE_ERROR;
    }
  return STATE_COMPLETED;
}
