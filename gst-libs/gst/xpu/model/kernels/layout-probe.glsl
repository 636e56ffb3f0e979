// One subgroup loads each kind of cooperative matrix from a table of 0, 1, 2 and so on, and each lane lists what
// it then holds. With BYTES a pair of them is one element: both have its number, and B lies column by column.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#if BYTES
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = SUBGROUP) in;

layout(binding = 0) buffer Memory
{
#if BYTES
  uint pairs[2][ELEMENTS / 2];
  int sums[ELEMENTS];
#else
  float16_t halves[2][ELEMENTS];
  float sums[ELEMENTS];
#endif
  uint numbers[3][ELEMENTS];
};

// Where the bytes of a pair are apart, the number is none that a known layout has.
#define NUMBER(fragment, i, size) \
  (size == 1u || fragment[i * size] == fragment[i * size + size - 1u] ? uint(int(fragment[i * size])) % ELEMENTS : ELEMENTS)

#define LIST(use, fragment, size)                                              \
  for (uint i = 0u; i < fragment.length() / size; i++) {                       \
    uint at = gl_SubgroupInvocationID * (fragment.length() / size) + i;        \
    if (at < ELEMENTS)                                                         \
      numbers[use][at] = NUMBER(fragment, i, size);                            \
  }

void main()
{
#if BYTES
  const uint SIZE = 2u;
  coopmat<int8_t, gl_ScopeSubgroup, FM, (2 * FK), gl_MatrixUseA> a;
  coopmat<int8_t, gl_ScopeSubgroup, (2 * FK), FN, gl_MatrixUseB> b;
  coopmat<int, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator> c;
  coopMatLoad(a, pairs[0], 0, FK / 2, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(b, pairs[1], 0, FK / 2, gl_CooperativeMatrixLayoutColumnMajor);
#else
  const uint SIZE = 1u;
  coopmat<float16_t, gl_ScopeSubgroup, FM, FK, gl_MatrixUseA> a;
  coopmat<float16_t, gl_ScopeSubgroup, FK, FN, gl_MatrixUseB> b;
  coopmat<float, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator> c;
  coopMatLoad(a, halves[0], 0, FK, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(b, halves[1], 0, FN, gl_CooperativeMatrixLayoutRowMajor);
#endif
  coopMatLoad(c, sums, 0, FN, gl_CooperativeMatrixLayoutRowMajor);
  LIST(0, a, SIZE)
  LIST(1, b, SIZE)
  LIST(2, c, 1u)
}
