// Cooperative matrices of any shape in subgroups of any size, in plain GLSL. It tests a kernel's tiling and indices.
//
// A lane owns OWN neighbouring sums of one row. It loads that row of A and those columns of B whole, so lanes exchange
// nothing. Matrices are loaded from and stored to arrays of uvec4, in either order.
#undef FragmentA
#undef FragmentB
#undef Accumulator
#undef MULTIPLY_ELEMENTS

// Unrolled, a GPU's tiles take lavapipe minutes to compile.
#undef UNROLL
#define UNROLL [[dont_unroll]]

#define gl_SubgroupID (gl_LocalInvocationIndex / SUBGROUP)
#define gl_SubgroupInvocationID (gl_LocalInvocationIndex % SUBGROUP)
#define gl_SubgroupSize SUBGROUP
#define gl_NumSubgroups (THREADS / SUBGROUP)
#define subgroupBarrier barrier

const uint OWN_ = FM * FN / SUBGROUP, DEEP_ = FK / 8u;
#define ROW_ (gl_SubgroupInvocationID * OWN_ / FN)
#define COLUMN_ (gl_SubgroupInvocationID * OWN_ % FN)

// A line is a row of A or a column of B, and has DEEP_ vectors of 8 terms. An accumulator has vectors of 4 floats.
// GLSL has no generic functions, so the macros below tell the types apart by the length of "kind".
struct FragmentA { uvec4 vectors[DEEP_]; bool kind[1]; };
struct FragmentB { uvec4 vectors[OWN_ * DEEP_]; bool kind[2]; };
struct Accumulator { uvec4 vectors[OWN_ / 4u]; bool kind[3]; };
#define IS_A_(matrix) (matrix.kind.length() == 1)
#define IS_ACCUMULATOR_(matrix) (matrix.kind.length() == 3)
#define IS_ROW_MAJOR_(order) ((order) == gl_CooperativeMatrixLayoutRowMajor)

#define DEFINE_FILL_(Matrix, name) \
  Matrix name(uint word) \
  { \
    Matrix result; \
    [[unroll]] for (uint v = 0u; v < result.vectors.length(); v++) \
      result.vectors[v] = uvec4(word); \
    return result; \
  }
DEFINE_FILL_(FragmentA, fill_a_)
DEFINE_FILL_(FragmentB, fill_b_)
DEFINE_FILL_(Accumulator, fill_sums_)
#define FragmentA(value) fill_a_(packHalf2x16(vec2(value)))
#define FragmentB(value) fill_b_(packHalf2x16(vec2(value)))
#define Accumulator(value) fill_sums_(floatBitsToUint(value))

// Where a vector's elements are not neighbours in memory, each is picked from a vector of its own.
#define coopMatLoad(matrix, array, first, pitch, order) \
  UNROLL for (uint v_ = 0u; v_ < matrix.vectors.length(); v_++) { \
    uint line_ = IS_A_(matrix) ? ROW_ : COLUMN_ + v_ / DEEP_; \
    uvec4 got_ = uvec4(0u); \
    if (IS_ACCUMULATOR_(matrix) && IS_ROW_MAJOR_(order)) \
      got_ = array[(first) + ROW_ * (pitch) + COLUMN_ / 4u + v_]; \
    else if (IS_ACCUMULATOR_(matrix)) \
      UNROLL for (uint i_ = 0u; i_ < 4u; i_++) \
        got_[i_] = array[(first) + (COLUMN_ + 4u * v_ + i_) * (pitch) + ROW_ / 4u][ROW_ % 4u]; \
    else if (IS_A_(matrix) == IS_ROW_MAJOR_(order)) \
      got_ = array[(first) + line_ * (pitch) + v_ % DEEP_]; \
    else \
      UNROLL for (uint k_ = 0u; k_ < 8u; k_++) { \
        uint pair_ = array[(first) + (v_ % DEEP_ * 8u + k_) * (pitch) + line_ / 8u][line_ / 2u % 4u]; \
        got_[k_ / 2u] |= bitfieldExtract(pair_, int(line_ % 2u) * 16, 16) << k_ % 2u * 16u; \
      } \
    matrix.vectors[v_] = got_; \
  }

// By columns it is atomic, since a plain store of one component may write the whole vector, which other lanes share.
#define coopMatStore(sums, array, first, pitch, order) \
  UNROLL for (uint v_ = 0u; v_ < OWN_ / 4u; v_++) \
    if (IS_ROW_MAJOR_(order)) \
      array[(first) + ROW_ * (pitch) + COLUMN_ / 4u + v_] = sums.vectors[v_]; \
    else \
      UNROLL for (uint i_ = 0u; i_ < 4u; i_++) \
        atomicExchange(array[(first) + (COLUMN_ + 4u * v_ + i_) * (pitch) + ROW_ / 4u][ROW_ % 4u], sums.vectors[v_][i_])

Accumulator multiply_add_(FragmentA a, FragmentB b, Accumulator sums)
{
  UNROLL for (uint i = 0u; i < OWN_; i++) {
    float sum = uintBitsToFloat(sums.vectors[i / 4u][i % 4u]);
    UNROLL for (uint v = 0u; v < DEEP_; v++) {
      uvec4 row = a.vectors[v], column = b.vectors[i * DEEP_ + v];
      [[unroll]] for (uint pair = 0u; pair < 4u; pair++)
        sum += dot(unpackHalf2x16(row[pair]), unpackHalf2x16(column[pair]));
    }
    sums.vectors[i / 4u][i % 4u] = floatBitsToUint(sum);
  }
  return sums;
}
#define coopMatMulAdd multiply_add_

Accumulator multiply_elements_(Accumulator a, Accumulator b)
{
  [[unroll]] for (uint v = 0u; v < OWN_ / 4u; v++)
    a.vectors[v] = floatBitsToUint(uintBitsToFloat(a.vectors[v]) * uintBitsToFloat(b.vectors[v]));
  return a;
}
#define MULTIPLY_ELEMENTS multiply_elements_
