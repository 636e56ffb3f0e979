#include "codegen/bytes.h"

enum { WORD_BYTES = 4 };

XpuScalar xpu_byte_scalar(XpuCode *code, XpuByte byte)
{
  const char *text =
      byte.is_rounded
          ? xpu_code_let(code, "float", "rounded_less(%s, %d)", byte.word, byte.zero_point)
          : xpu_code_let(code, "float", "byte_less(%s, %d, %d)", byte.word, byte.place, byte.zero_point);
  return (XpuScalar){.text = text, .byte = byte};
}

XpuScalar xpu_byte_round(XpuCode *code, const char *text)
{
  return xpu_byte_scalar(code,
                         (XpuByte){xpu_code_let(code, "uint", "byte_bits(%s)", text), .is_rounded = TRUE});
}

/* The word has the byte in every place. So the bytes of a constant, such as padding, all share one. */
XpuByte xpu_byte_of(XpuCode *code, XpuScalar value, int zero_point, int place)
{
  if (value.byte.word && value.byte.zero_point == zero_point)
    return value.byte;
  const char *word =
      xpu_code_let(code, "uint", "(uint(int(%s) + %d) & 0xffu) * 0x01010101u", value.text, zero_point);
  return (XpuByte){word, place, zero_point};
}

static const char *at_the_bottom(XpuCode *code, XpuByte byte)
{
  return byte.place ? xpu_code_text(code, "%s >> %d", byte.word, 8 * byte.place) : byte.word;
}

static const char *pack_word(XpuCode *code, const XpuScalar *values, int zero_point)
{
  XpuByte bytes[WORD_BYTES];
  gboolean is_whole = TRUE;
  for (int i = 0; i < WORD_BYTES; i++) {
    bytes[i] = xpu_byte_of(code, values[i], zero_point, i);
    is_whole &= bytes[i].word == bytes[0].word && bytes[i].place == i;
  }
  if (is_whole)
    return bytes[0].word;
  return xpu_code_text(code, "pack_bytes(%s, %s, %s, %s)", at_the_bottom(code, bytes[0]),
                       at_the_bottom(code, bytes[1]), at_the_bottom(code, bytes[2]),
                       at_the_bottom(code, bytes[3]));
}

const char *xpu_bytes_pack(XpuCode *code, const XpuScalar *values, int count, int zero_point)
{
  if (count == 1)
    return at_the_bottom(code, xpu_byte_of(code, values[0], zero_point, 0));
  const char *list = pack_word(code, values, zero_point);
  for (int i = WORD_BYTES; i < count; i += WORD_BYTES)
    list = xpu_code_text(code, "%s, %s", list, pack_word(code, values + i, zero_point));
  return list;
}
