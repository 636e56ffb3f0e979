// What lets one template multiply either halves or bytes. With BYTES, a "term" is a pair of bytes, so that a vector
// has 8 terms either way, and every size that a template knows stays the same.
//
// A quantised layer sums (a - zero point) * w. The kernel multiplies bytes alone: a, which is the zero point in the
// padding, and b = w - shift, where the column's shift is 0 unless its weights are beyond a byte's range. So
//
//   result = sum(a * b) + shift * sum(a) - zero point * sum(w)
//
// The last part is known beforehand, and is where the sums start. The padding of a row may hold anything, and so with
// HAS_SHIFTS it is loaded as 0.
//
// Generated: BYTES, with which come HAS_ZERO_POINT, HAS_SHIFTS, and for either of those COLUMN_TABLES (the array),
// TABLE_VECTORS (of 8 columns, in a group), FIRST_START and FIRST_SHIFT.

#ifdef BYTES
#define SUMS_FROM_BITS(bits) ivec4(bits)
#else
#define SUMS_FROM_BITS(bits) uintBitsToFloat(bits)
#define HAS_ZERO_POINT 0
#define HAS_SHIFTS 0
#endif

Sums add_sums(Sums a, Sums b) { return Sums(a[0] + b[0], a[1] + b[1]); }
vec8 as_floats(Sums sums) { return vec8(vec4(sums[0]), vec4(sums[1])); }

Sums first_sums(uint g, uint n8)
{
#if HAS_ZERO_POINT
  uint at = FIRST_START + 2u * (g * TABLE_VECTORS + n8);
  return Sums(COLUMN_TABLES[at], COLUMN_TABLES[at + 1u]);
#else
  return Sums(Sum4(0), Sum4(0));
#endif
}

#if HAS_SHIFTS
uint shifts_place(uint g, uint n8) { return FIRST_SHIFT + 2u * (g * TABLE_VECTORS + n8); }

Sums shifted(Sums sums, uint g, uint n8, int row_sum)
{
  uint at = shifts_place(g, n8);
  return add_sums(sums, Sums(COLUMN_TABLES[at] * row_sum, COLUMN_TABLES[at + 1u] * row_sum));
}
#endif
