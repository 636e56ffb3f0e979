// An implicit GEMM in plain arithmetic, for GPUs. A workgroup of WM x WN invocations makes BM x BN
// of the result; each invocation sums TM rows, WM apart, of 8 columns. Each step stages BK of both operands in
// shared memory, and with PREFETCHES fetches the next step's into registers.
//
// Generated: M, N, K, TM, WM, WN, BM, BN, BK, STEPS, COLUMN_TILES, SHARED_VECTORS, PREFETCHES. load_a() gives 8 terms
// of a row; store() finishes and writes 8 results. load_b() is generated or is in weights.glsl.

const uint STEP_VECTORS = BK / 8u, ITEMS = (BM + BN) * STEP_VECTORS;
const uint PITCH = BK / 4u + 1u; // the spare vector spreads a column over the banks

// The rows of A, then those of B: first every invocation's column 0, then its column 1, and so on.
shared vec4 stage[SHARED_VECTORS];
vec8 next[DIV_UP(ITEMS, THREADS)];

void fetch(uint step, uint g, uint first_row, uint first_column)
{
  UNROLL for (uint i = 0u; i < next.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint row = item / STEP_VECTORS, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    uint m = first_row + row, n = first_column + (row - BM) % WN * 8u + (row - BM) / WN;
    next[i] = vec8(0.0);
    if (!WITHIN(item, ITEMS, THREADS) || !WITHIN(k8, K / 8u, STEP_VECTORS))
      continue;
    if ((i + 1u) * THREADS <= BM * STEP_VECTORS || (i * THREADS < BM * STEP_VECTORS && row < BM)) {
      if (WITHIN(m, M, BM))
        next[i] = load_a(g, m, k8);
    } else if (WITHIN(n, N, BN)) {
      next[i] = load_b(g, n, k8);
    }
  }
}

void main()
{
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  uint first_column = tile % COLUMN_TILES * BN, first_row = tile / COLUMN_TILES % ROW_TILES * BM;
  uint g = tile / (COLUMN_TILES * ROW_TILES);
  uint row = gl_LocalInvocationID.x / WN, column = gl_LocalInvocationID.x % WN;

  vec8 accumulators[TM];
  UNROLL for (uint i = 0u; i < TM; i++)
    accumulators[i] = vec8(0.0);
  if (PREFETCHES != 0)
    fetch(0u, g, first_row, first_column);
  [[dont_unroll]] for (uint step = 0u; step < STEPS; step++) {
    if (PREFETCHES == 0)
      fetch(step, g, first_row, first_column);
    UNROLL for (uint i = 0u; i < next.length(); i++) {
      uint item = i * THREADS + gl_LocalInvocationID.x, at = item / STEP_VECTORS * PITCH + item % STEP_VECTORS * 2u;
      if (WITHIN(item, ITEMS, THREADS)) {
        stage[at] = next[i][0];
        stage[at + 1u] = next[i][1];
      }
    }
    barrier();
    if (PREFETCHES != 0 && step + 1u < STEPS)
      fetch(step + 1u, g, first_row, first_column);
    SLICE_LOOP for (uint k4 = 0u; k4 < BK / 4u; k4++) {
      vec4 a[TM];
      UNROLL for (uint i = 0u; i < TM; i++)
        a[i] = stage[(i * WM + row) * PITCH + k4];
      UNROLL for (uint j = 0u; j < 8u; j++) {
        vec4 b = stage[(BM + j * WN + column) * PITCH + k4];
        UNROLL for (uint i = 0u; i < TM; i++)
          UNROLL for (uint k = 0u; k < 4u; k++)
            accumulators[i][j / 4u][j % 4u] += a[i][k] * b[k];
      }
    }
    barrier();
  }

  uint n8 = first_column / 8u + column;
  UNROLL for (uint i = 0u; i < TM; i++) {
    uint m = first_row + i * WM + row;
    if (WITHIN(m, M, BM) && WITHIN(8u * n8, N, BN))
      store(g, m, n8, accumulators[i]);
  }
}
