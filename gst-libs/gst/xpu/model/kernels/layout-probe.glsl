// One subgroup loads each kind of cooperative matrix from a table of 0, 1, 2 and so on, and each lane lists what
// it then holds.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(local_size_x = SUBGROUP) in;

layout(binding = 0) buffer Memory
{
  float16_t halves[ELEMENTS];
  float floats[ELEMENTS];
  uint numbers[3][ELEMENTS];
};

#define LIST(use, fragment, table, columns)                                    \
  coopMatLoad(fragment, table, 0, columns, gl_CooperativeMatrixLayoutRowMajor); \
  for (uint i = 0u; i < fragment.length(); i++) {                              \
    uint at = gl_SubgroupInvocationID * fragment.length() + i;                 \
    if (at < ELEMENTS)                                                         \
      numbers[use][at] = uint(fragment[i]);                                    \
  }

void main()
{
  coopmat<float16_t, gl_ScopeSubgroup, FM, FK, gl_MatrixUseA> a;
  coopmat<float16_t, gl_ScopeSubgroup, FK, FN, gl_MatrixUseB> b;
  coopmat<float, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator> sums;
  LIST(0, a, halves, FK)
  LIST(1, b, halves, FN)
  LIST(2, sums, floats, FN)
}
