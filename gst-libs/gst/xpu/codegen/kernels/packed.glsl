// An implicit GEMM in packed fp16 arithmetic, for GPUs with no matrix units. A workgroup of WM x WN
// invocations makes BM x BN of the result; each invocation sums TM rows, WM apart, of 8 columns. Each step stages
// BK of both operands in shared memory, while the next step's are fetched into registers.
//
// Only runs of 16 terms are summed in fp16. Each column's weights are scaled so that the largest is from 2 to 4,
// which keeps products as far from underflow as their operands are. If a run overflows, the workgroup starts
// again with weights so small that none can. The weights lie as [group][K][N / 8], and then come the scales.
//
// Generated: M, N, K, TM, WM, WN, BM, BK, STEPS, COLUMN_TILES, WEIGHTS (the array), FIRST_SCALE (in it). load_a() gives
// 8 terms of a row; store() finishes and writes 8 results.

const uint STEP_VECTORS = BK / 8u, A_VECTORS = BM * STEP_VECTORS, B_VECTORS = BK * WN, VECTORS = DIV_UP(N, 8u);
const uint PITCH = STEP_VECTORS + 1u; // the spare vector spreads a column over the banks
const float SAFE_SCALE = 1.0 / 128.0;

shared uvec4 staged_a[BM * PITCH], staged_b[B_VECTORS];
shared bool overflowed;
uvec4 next_a[DIV_UP(A_VECTORS, THREADS)], next_b[DIV_UP(B_VECTORS, THREADS)];
uint g, first_row, first_vector;
vec8 accumulators[TM];

uint own_row() { return gl_LocalInvocationID.x / WN; }
uint own_vector() { return gl_LocalInvocationID.x % WN; }

void fetch(uint step)
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint m = first_row + item / STEP_VECTORS, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next_a[i] = uvec4(0u);
    if (WITHIN(item, A_VECTORS, THREADS) && WITHIN(m, M, BM) && WITHIN(k8, K / 8u, STEP_VECTORS))
      next_a[i] = load_a(g, m, k8);
  }
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, k = step * BK + item / WN, n8 = first_vector + item % WN;
    next_b[i] = uvec4(0u);
    if (WITHIN(item, B_VECTORS, THREADS) && WITHIN(k, K, BK) && WITHIN(n8, VECTORS, WN))
      next_b[i] = WEIGHTS[(g * K + k) * VECTORS + n8];
  }
}

void stage_fetched(float16_t scale)
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, A_VECTORS, THREADS))
      staged_a[item / STEP_VECTORS * PITCH + item % STEP_VECTORS] = next_a[i];
  }
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    UNROLL for (uint j = 0u; j < 4u; j++)
      next_b[i][j] = packFloat2x16(unpackFloat2x16(next_b[i][j]) * scale);
    if (WITHIN(item, B_VECTORS, THREADS))
      staged_b[item] = next_b[i];
  }
}

void sum_run(uint run)
{
  f16vec2 parts[TM][4];
  UNROLL for (uint k8 = 0u; k8 < 2u; k8++) {
    uvec4 a[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      a[i] = staged_a[(i * WM + own_row()) * PITCH + run * 2u + k8];
    UNROLL for (uint k = 0u; k < 8u; k++) {
      uvec4 b = staged_b[(run * 16u + k8 * 8u + k) * WN + own_vector()];
      UNROLL for (uint i = 0u; i < TM * 4u; i++) {
        f16vec2 x = f16vec2(unpackFloat2x16(a[i / 4u][k / 2u])[k % 2u]), w = unpackFloat2x16(b[i % 4u]);
        parts[i / 4u][i % 4u] = k8 + k == 0u ? x * w : fma(x, w, parts[i / 4u][i % 4u]);
      }
    }
  }
  UNROLL for (uint i = 0u; i < TM; i++)
    accumulators[i] += vec8(vec4(parts[i][0], parts[i][1]), vec4(parts[i][2], parts[i][3]));
}

bool sum_all(float scale)
{
  UNROLL for (uint i = 0u; i < TM; i++)
    accumulators[i] = vec8(0.0);
  fetch(0u);
  [[dont_unroll]] for (uint step = 0u; step < STEPS; step++) {
    stage_fetched(float16_t(scale));
    barrier();
    if (step + 1u < STEPS)
      fetch(step + 1u);
    [[dont_unroll]] for (uint run = 0u; run < BK / 16u; run++)
      sum_run(run);
    barrier();
  }
  vec4 total = vec4(0.0);
  UNROLL for (uint i = 0u; i < TM; i++)
    total += accumulators[i][0] + accumulators[i][1];
  if ((floatBitsToUint(dot(total, vec4(1.0))) & 0x7f800000u) == 0x7f800000u)
    overflowed = true;
  barrier();
  return !overflowed;
}

void main()
{
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  first_vector = tile % COLUMN_TILES * WN;
  first_row = tile / COLUMN_TILES % ROW_TILES * BM;
  g = tile / (COLUMN_TILES * ROW_TILES);
  if (gl_LocalInvocationID.x == 0u)
    overflowed = false;

  float scale = 1.0;
  while (!sum_all(scale) && scale == 1.0)
    scale = SAFE_SCALE;

  uint n8 = first_vector + own_vector();
  if (!WITHIN(n8, VECTORS, WN))
    return;
  uint at = FIRST_SCALE + 2u * (g * VECTORS + n8);
  vec8 scales = vec8(uintBitsToFloat(WEIGHTS[at]), uintBitsToFloat(WEIGHTS[at + 1u])) / scale;
  UNROLL for (uint i = 0u; i < TM; i++) {
    uint m = first_row + i * WM + own_row();
    if (WITHIN(m, M, BM))
      store(g, m, n8, matrixCompMult(accumulators[i], scales));
  }
}
