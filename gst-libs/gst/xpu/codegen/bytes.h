/* Writes the code that takes bytes out of words and puts them in. Its GLSL functions are in common.glsl. */
#pragma once

#include "codegen/writer.h"

XpuScalar xpu_byte_scalar(XpuCode *code, XpuByte byte);
/* The nearest byte to a float expression. */
XpuScalar xpu_byte_round(XpuCode *code, const char *text);
/* @value, which must be a byte less @zero_point, in that form. If it has no word, it is given @place in one.
 */
XpuByte xpu_byte_of(XpuCode *code, XpuScalar value, int zero_point, int place);
/* Lists the words of @count such values, with commas between. A single one is in the low byte of its word. */
const char *xpu_bytes_pack(XpuCode *code, const XpuScalar *values, int count, int zero_point);
