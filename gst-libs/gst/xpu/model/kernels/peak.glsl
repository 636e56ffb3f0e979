// The most that a device can do of one thing. The arithmetic touches only registers, in CHAINS sums that do not wait
// for each other. Each sum is stored, and depends on the memory, so that no compiler can leave it out.
#extension GL_EXT_control_flow_attributes : require
#if MATRICES || HALVES
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#if MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#if BYTES && MATRICES
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#define OPERAND int8_t
#define SUM int
#elif BYTES
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6018], id = 4450)
int signed_dot(int a, int b, spirv_literal uint format);
#else
#define OPERAND float16_t
#define SUM float
#endif

layout(local_size_x = THREADS) in;

layout(binding = 0) readonly buffer From { vec4 from[]; };
layout(binding = 1) writeonly buffer To { vec4 to[]; };
layout(push_constant) uniform Parameters { uint steps; };

#define EACH(i, n) [[unroll]] for (int i = 0; i < (n); i++)

void main()
{
  uint id = gl_GlobalInvocationID.x;
#if COPIES
  uint first = gl_WorkGroupID.x * THREADS * CHAINS + gl_LocalInvocationID.x;
  vec4 words[CHAINS];
  EACH(i, CHAINS) words[i] = from[first + i * THREADS];
  EACH(i, CHAINS) to[first + i * THREADS] = words[i];
#elif MATRICES
  coopmat<OPERAND, gl_ScopeSubgroup, FM, FK, gl_MatrixUseA> rows[2];
  coopmat<OPERAND, gl_ScopeSubgroup, FK, FN, gl_MatrixUseB> columns[CHAINS / 2];
  coopmat<SUM, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator> sums[CHAINS];
  // Loaded, since a compiler may keep a matrix of equal elements in one register, and spread it at each use.
  EACH(i, 2) coopMatLoad(rows[i], from, 32 * i, 2, gl_CooperativeMatrixLayoutRowMajor);
  EACH(i, CHAINS / 2) coopMatLoad(columns[i], from, 32 * (2 + i), 2, gl_CooperativeMatrixLayoutColumnMajor);
  EACH(i, CHAINS) sums[i] = coopmat<SUM, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator>(0);
  for (uint step = 0u; step < steps; step++)
    EACH(turn, TURNS) EACH(i, CHAINS) sums[i] = coopMatMulAdd(rows[i % 2], columns[i / 2], sums[i]);
  SUM total = SUM(0);
  EACH(i, CHAINS) EACH(j, sums[i].length()) total += sums[i][j];
  to[id] = vec4(total);
#elif BYTES
  int factor = floatBitsToInt(from[id].x), sums[CHAINS], total = 0;
  EACH(i, CHAINS) sums[i] = floatBitsToInt(from[i].x);
  for (uint step = 0u; step < steps; step++)
    EACH(turn, TURNS) EACH(i, CHAINS) sums[i] = signed_dot(sums[i], factor, 0u) + sums[i];
  EACH(i, CHAINS) total += sums[i];
  to[id] = vec4(total);
#else
#if HALVES
#define PAIR f16vec2
#else
#define PAIR vec2
#endif
  PAIR factor = PAIR(from[id].xy), term = PAIR(from[id].zw), sums[CHAINS];
  EACH(i, CHAINS) sums[i] = PAIR(from[i].xy);
  for (uint step = 0u; step < steps; step++)
    EACH(turn, TURNS) EACH(i, CHAINS) sums[i] = fma(sums[i], factor, term);
  vec2 total = vec2(0.0);
  EACH(i, CHAINS) total += vec2(sums[i]);
  to[id] = total.xyxy;
#endif
}
