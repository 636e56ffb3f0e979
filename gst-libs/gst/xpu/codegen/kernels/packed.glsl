// An implicit GEMM in packed fp16 arithmetic, for GPUs with no matrix units. A workgroup of WM x WN x WK invocations
// makes BM x BN of the result; each sums TM rows, WM apart, of 8 columns, in runs of 16 terms, and takes every WK-th
// run. Each step stages BK of both operands in shared memory, and with PREFETCHES fetches the next step's into
// registers.
//
// Generated: M, K, TM, WM, WN, WK, BM, BK, COLUMN_TILES. load_a() gives 8 terms of a row; store()
// finishes and writes 8 results. It follows runs.glsl.

const uint STEP_VECTORS = BK / 8u, A_VECTORS = BM * STEP_VECTORS;
const uint PITCH = STEP_VECTORS + 1u; // the spare vector spreads a column over the banks

shared uvec4 staged_a[BM * PITCH];
uvec4 next_a[DIV_UP(A_VECTORS, THREADS)];
uint first_row;

uint part_of_sum() { return WK > 1u ? gl_LocalInvocationID.x / (WM * WN) : 0u; }

void fetch(uint step)
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint m = first_row + item / STEP_VECTORS, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next_a[i] = uvec4(0u);
    if (WITHIN(item, A_VECTORS, THREADS) && WITHIN(m, M, BM) && WITHIN(k8, K / 8u, STEP_VECTORS))
      next_a[i] = load_a(g, m, k8);
  }
  fetch_weights(step);
}

void stage_fetched()
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, A_VECTORS, THREADS))
      staged_a[item / STEP_VECTORS * PITCH + item % STEP_VECTORS] = scaled(next_a[i]);
  }
  stage_weights();
}

void sum_run(uint run)
{
  Run runs[TM];
  UNROLL for (uint k8 = 0u; k8 < 2u; k8++) {
    uvec4 a[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      a[i] = staged_a[(i * WM + own_place()) * PITCH + run * 2u + k8];
    UNROLL for (uint k = 0u; k < 8u; k++) {
      Weights b = weights_of(run * 16u + k8 * 8u + k);
      UNROLL for (uint i = 0u; i < TM; i++)
        add_products(runs[i], a[i], k, b, k8 + k == 0u);
    }
  }
  UNROLL for (uint i = 0u; i < TM; i++)
    accumulators[i] += widened(runs[i]);
}

void sum_staged()
{
  [[dont_unroll]] for (uint run = 0u; run < BK / 16u; run += WK)
    sum_run(run + part_of_sum());
}

#if WK > 1
shared vec4 parts[TM][2][THREADS];

void join_parts()
{
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    parts[i / 2u][i % 2u][gl_LocalInvocationID.x] = accumulators[i / 2u][i % 2u];
  barrier();
  if (part_of_sum() == 0u)
    for (uint part = 1u; part < WK; part++)
      UNROLL for (uint i = 0u; i < TM * 2u; i++)
        accumulators[i / 2u][i % 2u] += parts[i / 2u][i % 2u][part * WM * WN + gl_LocalInvocationID.x];
}
#else
void join_parts() {}
#endif

void main()
{
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  first_vector = tile % COLUMN_TILES * WN;
  first_row = tile / COLUMN_TILES % ROW_TILES * BM;
  g = tile / (COLUMN_TILES * ROW_TILES);

  vec8 scales = sum_safely();
  join_parts();
  uint n8 = first_vector + own_vector();
  UNROLL for (uint i = 0u; i < TM; i++) {
    uint m = first_row + i * WM + own_place();
    if (part_of_sum() == 0u && WITHIN(m, M, BM) && WITHIN(n8, VECTORS, WN))
      store(g, m, n8, matrixCompMult(accumulators[i], scales));
  }
}
