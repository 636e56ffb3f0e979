// An implicit GEMM with no shared memory, for CPUs. Each invocation sums TM rows of TN x 8 columns.
// The whole workgroup has the same columns, so a weight is read once for all the SIMD lanes.
//
// Generated: M, N, K, TM, TN, BM, BN, COLUMN_TILES. load_a() gives 8 terms of a row; store() finishes and writes 8
// results. load_b() is generated or is in weights.glsl.

void main()
{
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  uint first_column = tile % COLUMN_TILES * BN, g = tile / (COLUMN_TILES * ROW_TILES);
  uint first_row = tile / COLUMN_TILES % ROW_TILES * BM + gl_LocalInvocationID.x * TM;
  if (tile >= WORKGROUPS || first_row >= M)
    return;

  vec8 accumulators[TM][TN];
  UNROLL for (uint i = 0u; i < TM; i++)
    UNROLL for (uint j = 0u; j < TN; j++)
      accumulators[i][j] = vec8(0.0);
  // Past the last row or column, the last is summed again and not stored.
  for (uint k8 = 0u; k8 < K / 8u; k8++) {
    vec8 a[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      a[i] = load_a(g, min(first_row + i, M - 1u), k8);
    UNROLL for (uint j = 0u; j < BN; j++) {
      vec8 b = load_b(g, min(first_column + j, N - 1u), k8);
      UNROLL for (uint i = 0u; i < TM; i++)
        UNROLL for (uint k = 0u; k < 8u; k++)
          accumulators[i][j / 8u][j / 4u % 2u][j % 4u] += a[i][k / 4u][k % 4u] * b[k / 4u][k % 4u];
    }
  }

  UNROLL for (uint i = 0u; i < TM; i++)
    UNROLL for (uint j = 0u; j < TN; j++)
      if (WITHIN(first_row + i, M, TM) && WITHIN(first_column + 8u * j, N, BN))
        store(g, first_row + i, first_column / 8u + j, accumulators[i][j]);
}
