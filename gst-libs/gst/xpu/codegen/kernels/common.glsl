// Opens every generated kernel, after its constants.
//
// Generated: THREADS and WORKGROUPS, which every template may use. SUBGROUP, EMULATED, SHUFFLES, SUBNORMAL_BITS,
// ROLLED, BACKWARDS, BYTES and SINGLE_BYTES are defined only where they apply.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#ifdef SUBGROUP
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif
#ifdef SUBNORMAL_BITS // the widest floats whose subnormal numbers must be asked for, or 0
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#if SUBNORMAL_BITS >= 16
#extension GL_EXT_spirv_intrinsics : require
#endif
#endif
#ifdef SINGLE_BYTES
#extension GL_EXT_shader_8bit_storage : require
#endif
#if defined(BYTES) && defined(SUBGROUP)
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#elif defined(BYTES)
#extension GL_EXT_spirv_intrinsics : require
#endif
#if defined(EMULATED) || defined(SHUFFLES)
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

#ifdef SUBNORMAL_BITS
#if SUBNORMAL_BITS >= 16
spirv_execution_mode(capabilities = [4464], 4459, 16); // DenormPreserve
#endif
#if SUBNORMAL_BITS >= 32
spirv_execution_mode(capabilities = [4464], 4459, 32);
#endif
#endif

layout(local_size_x = THREADS) in;

#define vec8 mat2x4
// What a GEMM sums in, and 8 of them.
#ifdef BYTES
#define Sum int
#define Sum4 ivec4
#define Sums ivec4[2]
#else
#define Sum float
#define Sum4 vec4
#define Sums vec8
#endif
#define UNROLL [[unroll]]
// For the loop along a step's terms. Some compilers gather an unrolled loop's loads at its top, and then spill.
#ifdef ROLLED
#define SLICE_LOOP [[dont_unroll]]
#else
#define SLICE_LOOP [[unroll]]
#endif
#define DIV_UP(a, b) (((a) + (b) - 1u) / (b))
// Whether index < size, where the index is known to be below size rounded up to a tile. Often a constant.
#define WITHIN(index, size, tile) ((size) % (tile) == 0u || (index) < (size))
// The same index, or the last one if it is not within.
#define LIMITED(index, size, tile) ((size) % (tile) == 0u ? (index) : min(index, (size) - 1u))

// The grid may have more workgroups than WORKGROUPS.
uint workgroup_index()
{
  uint index = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
#ifdef BACKWARDS
  return index < WORKGROUPS ? WORKGROUPS - 1u - index : index;
#else
  return index;
#endif
}

uint gather_index(int index, int size) { return uint(clamp(index < 0 ? index + size : index, 0, size - 1)); }
int divide(int a, int b) { return b == 0 ? 0 : a / b; }
float round_to_half(float x) { return unpackHalf2x16(packHalf2x16(vec2(x))).x; }
bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
float sigmoid(float x) { return 1.0 / (1.0 + exp(-x)); }

// Floats of this size are 1 apart, so adding it rounds a number, whose low bits are then those of an integer. A GPU
// takes several times as long over roundEven() or a conversion to int.
const float ROUNDER = 12582912.0;

uint byte_bits(float x)
{
  precise float rounded = clamp(x, -128.0, 127.0) + ROUNDER;
  return floatBitsToUint(rounded);
}

// This subtracts integers, since NVIDIA's compiler would multiply a difference of floats out, "precise" or not.
float rounded_less(uint bits, int zero_point) { return float(int(bits) - (floatBitsToInt(ROUNDER) + zero_point)); }
float byte_less(uint word, int place, int zero_point) { return float(bitfieldExtract(int(word), 8 * place, 8) - zero_point); }

// From the low byte of each.
uint pack_bytes(uint a, uint b, uint c, uint d)
{
  return bitfieldInsert(bitfieldInsert(a, b, 8, 8), bitfieldInsert(c, d, 8, 8), 16, 16);
}

// GLSL's own functions are undefined or imprecise on parts of their range.
float first_turn(float x)
{
  float turns = roundEven(x * 0.159154943);
  precise float rest = x - turns * 6.28125;
  return rest - turns * 1.93530718e-3;
}

// A GPU's quotient may be 2.5 units off in the last place. Dividing what is left over mends that. NVIDIA's compiler
// cancels terms in spite of "precise", so the guess is hidden from it behind a 0 that only the dispatch knows.
float divide_exactly(float a, float b)
{
  float guess = uintBitsToFloat(floatBitsToUint(a / b) + gl_WorkGroupID.z);
  precise float correction = fma(-guess, b, a) / b;
  return abs(correction) < abs(guess) ? guess + correction : guess;
}

// A driver may otherwise fuse it with an addition.
float multiply_exactly(float a, float b)
{
  precise float product = a * b;
  return product;
}

// Long division, in which every subtraction is exact.
float remainder(float a, float b)
{
  float rest = abs(a), divisor = abs(b);
  if (isinf(a) || !(divisor > 0.0))
    return uintBitsToFloat(0x7fc00000u);
  for (int i = 0; i < 280 && rest >= divisor; i++) {
    int exponent, unused;
    frexp(rest, exponent);
    float part = ldexp(frexp(divisor, unused), exponent);
    rest -= part > rest ? 0.5 * part : part;
  }
  return a < 0.0 ? -rest : rest;
}

float safe_tanh(float x)
{
  return abs(x) < 0.05 ? x * (1.0 - x * x * (1.0 / 3.0)) : tanh(clamp(x, -10.0, 10.0));
}

float softplus(float x)
{
  float tail = exp(-abs(x));
  return max(x, 0.0) + (tail < 0.01 ? tail * (1.0 - tail * (0.5 - tail * (1.0 / 3.0))) : log(1.0 + tail));
}

float power(float base, float exponent)
{
  if (exponent == 0.0)
    return 1.0;
  if (base == 0.0)
    return exponent > 0.0 ? 0.0 : uintBitsToFloat(0x7f800000u);
  float size = pow(abs(base), exponent);
  if (base > 0.0)
    return size;
  if (exponent != floor(exponent))
    return uintBitsToFloat(0x7fc00000u);
  return mod(exponent, 2.0) == 0.0 ? size : -size;
}

int whole_power(int base, int exponent)
{
  int result = int(exponent >= 0 || abs(base) == 1);
  for (uint rest = uint(exponent); rest != 0u; rest >>= 1, base *= base)
    result *= (rest & 1u) != 0u ? base : 1;
  return result;
}

// The series, after turning the angle to within an eighth of pi.
float arc_tangent(float x)
{
  float size = abs(x), turned = size > 2.41421356 ? 1.57079633 : size > 0.41421356 ? 0.78539816 : 0.0;
  float t = turned > 1.0 ? -1.0 / size : turned > 0.0 ? (size - 1.0) / (size + 1.0) : size, s = t * t;
  float angle = turned + t * (1.0 - s * (1.0 / 3.0 - s * (0.2 - s * (1.0 / 7.0 - s * (1.0 / 9.0 - s * (1.0 / 11.0 - s / 13.0))))));
  return x < 0.0 ? -angle : angle;
}

// Within 7e-7. The polynomial is a minimax fit of log2(1 - erf(x)) / x, weighted by its effect on the result, and it
// keeps falling. In a narrow layer, GELU costs more than the product, so this has no division.
float erf(float x)
{
  float size = abs(x);
  float slope = -1.627889 + size * (-0.918509445 + size * (-0.14866543 + size * (0.0295898584 - size * 0.00294410249)));
  float result = 1.0 - exp2(size * slope);
  return x < 0.0 ? -result : result;
}

