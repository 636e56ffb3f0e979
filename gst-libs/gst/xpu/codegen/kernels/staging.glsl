// Brings BK terms of both operands of a GEMM into shared memory: first the BM rows of A, and then the BN columns of B.
// fetch() loads a step's vectors into registers, and stage_fetched() puts them in place.
//
// Generated: M, N, K, BM, BN, COLUMN_TILES, and COLUMN_TEAMS where neighbouring invocations take
// columns 8 apart. load_a() gives 8 terms of a row. load_b() is generated or is in weights.glsl. It follows stage.glsl.

#ifdef COLUMN_TEAMS // First comes every invocation's column 0, then its column 1, and so on.
#define COLUMN_AT(row) ((row) % COLUMN_TEAMS * 8u + (row) / COLUMN_TEAMS)
#else
#define COLUMN_AT(row) (row)
#endif

const uint A_VECTORS = BM * STEP_VECTORS, B_VECTORS = BN * STEP_VECTORS;
uvec4 next_a[DIV_UP(A_VECTORS, THREADS)], next_b[DIV_UP(B_VECTORS, THREADS)];
uint g, first_row, first_column;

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
    uint item = i * THREADS + gl_LocalInvocationID.x;
    uint n = first_column + COLUMN_AT(item / STEP_VECTORS), k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next_b[i] = uvec4(0u);
    if (WITHIN(item, B_VECTORS, THREADS) && WITHIN(n, N, BN) && WITHIN(k8, K / 8u, STEP_VECTORS))
      next_b[i] = load_b(g, n, k8);
  }
}

void stage_fetched()
{
  UNROLL for (uint i = 0u; i < next_a.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, A_VECTORS, THREADS))
      stage[item / STEP_VECTORS * PITCH + item % STEP_VECTORS] = next_a[i];
  }
  UNROLL for (uint i = 0u; i < next_b.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, B_VECTORS, THREADS))
      stage[(BM + item / STEP_VECTORS) * PITCH + item % STEP_VECTORS] = next_b[i];
  }
}

// FALSE for a surplus workgroup.
bool find_tile()
{
  const uint ROW_TILES = DIV_UP(M, BM);
  uint tile = workgroup_index();
  first_column = tile % COLUMN_TILES * BN;
  first_row = tile / COLUMN_TILES % ROW_TILES * BM;
  g = WORKGROUPS > COLUMN_TILES * ROW_TILES ? tile / (COLUMN_TILES * ROW_TILES) : 0u;
  return tile < WORKGROUPS;
}
