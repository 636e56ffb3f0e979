// What packed.glsl and winograd.glsl share. Each invocation sums OWN_ROWS rows of 8 columns, a run of terms at a time.
// A run is summed in packed fp16 arithmetic if IN_HALVES, and else in fp32, where none of what follows can go wrong.
//
// Only short runs of terms are summed in fp16. Each column's weights are scaled so that the largest is from 2 to 4,
// which keeps products as far from underflow as their operands are. If a run overflows, the workgroup starts again with
// smaller operands, and at last with ones so small that none can. Where the GPU FLUSHES subnormal numbers to zero, the
// first try has operands 64 times as large, so that nothing is lost above 2^-20. The weights lie as [group][TERMS][N /
// 8], and then come the scales.
//
// Generated: N, WM, WN, OWN_ROWS, TERMS, STEP_TERMS, STEPS, PREFETCHES, IN_HALVES, FLUSHES, EMULATES_FLUSHING,
// WEIGHTS (the array), FIRST_SCALE (in it).

const uint VECTORS = DIV_UP(N, 8u), B_VECTORS = STEP_TERMS * WN;
const float SAFE_SCALE = 1.0 / 256.0, FIRST_TRY = FLUSHES != 0 ? 64.0 : 1.0;

shared float overflowed_at; // the latest scale that was too large
uvec4 next_b[DIV_UP(B_VECTORS, THREADS)];
uint g, first_vector;
vec8 accumulators[OWN_ROWS];
float operand_scale, widest_operand;

uint own_place() { return gl_LocalInvocationID.x / WN % WM; }
uint own_vector() { return gl_LocalInvocationID.x % WN; }

void fetch(uint step); // a step's operands and weights, into registers
void stage_fetched();  // with the operands put through scaled()
void sum_staged();     // into the accumulators

#if IN_HALVES
const uint VECTOR_TERMS = 8u; // in a uvec4 of operands
#define Run f16vec2[4]
#define EMPTY_RUN Run(f16vec2(0.0), f16vec2(0.0), f16vec2(0.0), f16vec2(0.0))
#define Weights uvec4
shared uvec4 staged_b[B_VECTORS];

#if EMULATES_FLUSHING
f16vec2 kept(f16vec2 x) { return mix(x, f16vec2(0.0), lessThan(abs(vec2(x)), vec2(1.0 / 16384.0))); }
#else
#define kept(x) (x)
#endif

void put_weights(uint at, uvec4 weights) { staged_b[at] = weights; }
Weights weights_of(uint term) { return staged_b[term * WN + own_vector()]; }

// Multiplies 8 weights by term k of the operands, and adds that to a run, or starts the run with it.
void add_products(inout Run run, uvec4 operands, uint k, Weights weights, bool starts)
{
  f16vec2 x = kept(f16vec2(unpackFloat2x16(operands[k / 2u])[k % 2u]));
  UNROLL for (uint j = 0u; j < 4u; j++) {
    f16vec2 w = kept(unpackFloat2x16(weights[j]));
    run[j] = kept(starts ? x * w : fma(x, w, run[j]));
  }
}

vec8 widened(Run run) { return vec8(vec4(run[0], run[1]), vec4(run[2], run[3])); }
#else
const uint VECTOR_TERMS = 4u;
#define Run vec8
#define EMPTY_RUN vec8(0.0)
#define Weights vec8
shared vec4 staged_b[2][B_VECTORS];

vec4 half_of(uvec4 halves, uint which)
{
  return vec4(unpackHalf2x16(halves[2u * which]), unpackHalf2x16(halves[2u * which + 1u]));
}

void put_weights(uint at, uvec4 weights)
{
  staged_b[0][at] = half_of(weights, 0u);
  staged_b[1][at] = half_of(weights, 1u);
}

Weights weights_of(uint term)
{
  return vec8(staged_b[0][term * WN + own_vector()], staged_b[1][term * WN + own_vector()]);
}

void add_products(inout Run run, uvec4 operands, uint k, Weights weights, bool starts)
{
  vec8 products = uintBitsToFloat(operands[k]) * weights;
  run = starts ? products : run + products;
}

vec8 widened(Run run) { return run; }
#endif

// In fp32, since the operands themselves may be subnormal.
uvec4 scaled(uvec4 operands)
{
  [[dont_flatten]] if (IN_HALVES != 0 && operand_scale != 1.0)
    UNROLL for (uint i = 0u; i < 4u; i++) {
      vec2 pair = unpackHalf2x16(operands[i]) * operand_scale;
      if (FLUSHES != 0) // Packing may round what is too large to 65504, and not to infinity.
        widest_operand = max(widest_operand, max(abs(pair.x), abs(pair.y)));
      operands[i] = packHalf2x16(pair);
    }
  return operands;
}

void fetch_weights(uint step)
{
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, k = step * STEP_TERMS + item / WN, n8 = first_vector + item % WN;
    next_b[i] = uvec4(0u);
    if (WITHIN(item, B_VECTORS, THREADS) && WITHIN(k, TERMS, STEP_TERMS) && WITHIN(n8, VECTORS, WN))
      next_b[i] = WEIGHTS[(g * TERMS + k) * VECTORS + n8];
  }
}

void stage_weights()
{
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, B_VECTORS, THREADS))
      put_weights(item, next_b[i]);
  }
}

void sum_all()
{
  if (PREFETCHES != 0)
    fetch(0u);
  [[dont_unroll]] for (uint step = 0u; step < STEPS; step++) {
    if (PREFETCHES == 0)
      fetch(step);
    stage_fetched();
    barrier();
    if (PREFETCHES != 0 && step + 1u < STEPS)
      fetch(step + 1u);
    sum_staged();
    barrier();
  }
}

bool try_to_sum()
{
  UNROLL for (uint i = 0u; i < OWN_ROWS; i++)
    accumulators[i] = vec8(0.0);
  widest_operand = 0.0;
  sum_all();
  if (IN_HALVES == 0)
    return true;
  vec4 total = vec4(0.0);
  UNROLL for (uint i = 0u; i < OWN_ROWS; i++)
    total += accumulators[i][0] + accumulators[i][1];
  if ((floatBitsToUint(dot(total, vec4(1.0))) & 0x7f800000u) == 0x7f800000u || widest_operand > 65504.0)
    overflowed_at = operand_scale;
  barrier();
  return overflowed_at != operand_scale;
}

// Returns what to multiply the accumulators by.
vec8 sum_safely()
{
  if (gl_LocalInvocationID.x == 0u)
    overflowed_at = 0.0;
  operand_scale = FIRST_TRY;
  while (!try_to_sum() && operand_scale != SAFE_SCALE)
    operand_scale = operand_scale > 1.0 ? 1.0 : SAFE_SCALE;
  uint at = FIRST_SCALE + 2u * (g * VECTORS + LIMITED(first_vector + own_vector(), VECTORS, WN));
  return vec8(uintBitsToFloat(WEIGHTS[at]), uintBitsToFloat(WEIGHTS[at + 1u])) * (1.0 / operand_scale);
}
