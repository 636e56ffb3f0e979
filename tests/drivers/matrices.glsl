// Cooperative matrices of any shape in subgroups of any size, in plain GLSL. It tests a kernel's tiling and indices.
//
// A lane owns OWN neighbouring sums of one row. It loads that row of A and those columns of B whole, so lanes exchange
// nothing. Matrices are loaded from and stored to arrays of uvec4, in either order.
#undef FragmentA
#undef FragmentB
#undef Accumulator
#undef ADD_ELEMENTS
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
#ifdef BYTES
#define WORD_OF_(value) (uint(value) * 0x01010101u)
#define TO_BITS_ uint
#define FROM_BITS_ int
#define BYTES_OF_(word) (ivec4(word) << ivec4(24, 16, 8, 0) >> 24)
int word_product_(uint a, uint b)
{
  ivec4 products = BYTES_OF_(a) * BYTES_OF_(b);
  return products.x + products.y + products.z + products.w;
}
#else
#define WORD_OF_(value) packHalf2x16(vec2(value))
#define TO_BITS_ floatBitsToUint
#define FROM_BITS_ uintBitsToFloat
float word_product_(uint a, uint b) { return dot(unpackHalf2x16(a), unpackHalf2x16(b)); }
#endif
#define FragmentA(value) fill_a_(WORD_OF_(value))
#define FragmentB(value) fill_b_(WORD_OF_(value))
#define Accumulator(value) fill_sums_(TO_BITS_(Sum(value)))

// Where a vector's elements are not neighbours in memory, each is picked from a vector of its own.
#define coopMatLoad(matrix, array, first, pitch, order) \
  UNROLL for (uint v_ = 0u; v_ < matrix.vectors.length(); v_++) { \
    uint line_ = IS_A_(matrix) ? ROW_ : COLUMN_ + v_ / DEEP_; \
    uvec4 got_ = uvec4(0u); \
    if (IS_ACCUMULATOR_(matrix) && IS_ROW_MAJOR_(order)) \
      got_ = uvec4(array[(first) + ROW_ * (pitch) + COLUMN_ / 4u + v_]); \
    else if (IS_ACCUMULATOR_(matrix)) \
      UNROLL for (uint i_ = 0u; i_ < 4u; i_++) \
        got_[i_] = array[(first) + (COLUMN_ + 4u * v_ + i_) * (pitch) + ROW_ / 4u][ROW_ % 4u]; \
    else if (IS_A_(matrix) == IS_ROW_MAJOR_(order)) \
      got_ = uvec4(array[(first) + line_ * (pitch) + v_ % DEEP_]); \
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
    Sum sum = FROM_BITS_(sums.vectors[i / 4u][i % 4u]);
    UNROLL for (uint v = 0u; v < DEEP_; v++) {
      uvec4 row = a.vectors[v], column = b.vectors[i * DEEP_ + v];
      [[unroll]] for (uint pair = 0u; pair < 4u; pair++)
        sum += word_product_(row[pair], column[pair]);
    }
    sums.vectors[i / 4u][i % 4u] = TO_BITS_(sum);
  }
  return sums;
}
#define coopMatMulAdd multiply_add_

#define DEFINE_ELEMENTWISE_(name, operator) \
  Accumulator name(Accumulator a, Accumulator b) \
  { \
    [[unroll]] for (uint i = 0u; i < OWN_; i++) \
      a.vectors[i / 4u][i % 4u] = \
          TO_BITS_(FROM_BITS_(a.vectors[i / 4u][i % 4u]) operator FROM_BITS_(b.vectors[i / 4u][i % 4u])); \
    return a; \
  }
DEFINE_ELEMENTWISE_(ADD_ELEMENTS, +)
DEFINE_ELEMENTWISE_(MULTIPLY_ELEMENTS, *)
