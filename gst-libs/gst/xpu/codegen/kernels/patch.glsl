// A convolution on cooperative matrices that reads each input pixel once. A workgroup makes a block of pixels
// FM wide and TM * WM high, for BN channels. Each step stages BK channels of the block's input patch, which
// all the taps then read. The weights come straight from memory, where they lie as fragments:
// [N / FN][TAPS][DEPTH / FK][FN][FK]. With one tap, the block is simply BM consecutive rows. With PREFETCHES the next
// step's patch is fetched into registers during this one, and with PREFETCHES_WEIGHTS so are its weights.
//
// A narrow picture would leave much of its last block empty, so ABREAST pictures of a batch are tiled as one wide one,
// PERIOD columns apart. The columns between them are their padding, and the results there are dropped.
//
// Generated: M, TM, TN, WM, WK, BM, BN, BK, FM, FN, FK, STEPS, COLUMN_TILES, TAPS, DEPTH, PATCH_H, PATCH_W, PREFETCHES,
// PREFETCHES_WEIGHTS, TURN_TAPS, WEIGHTS (the array), and load_a(). With several taps: OUT_H, OUT_W, ABREAST,
// PERIOD, TILES_DOWN, TILES_ACROSS, WINDOW_W, STRIDE_Y, STRIDE_X, DILATION_Y, DILATION_X, and load_pixel() in place of
// load_a(). With EXCHANGED_B and SUBGROUP, the layout of B is known, and a fragment lies in memory as a vector for each lane.

const uint PATCH_VECTORS = PATCH_H * PATCH_W * STEP_VECTORS, SLICES = BK / FK;
uvec4 next[DIV_UP(PATCH_VECTORS, THREADS)];
uint block;

#if TAPS > 1
uint first_image() { return block / (TILES_ACROSS * TILES_DOWN); }
uint top() { return block / TILES_ACROSS % TILES_DOWN * (TM * WM); }
uint left() { return block % TILES_ACROSS * FM; }

uvec4 load_patch(uint pixel, uint k8)
{
  uint x = left() * STRIDE_X + pixel % PATCH_W, image = min(x / (PERIOD * STRIDE_X), ABREAST - 1u);
  return load_pixel(first_image() + image, top() * STRIDE_Y + pixel / PATCH_W, x - image * (PERIOD * STRIDE_X), k8);
}

uint result_row(uint fragment, uint row)
{
  uint image = min((left() + row) / PERIOD, ABREAST - 1u), y = top() + fragment, x = left() + row - image * PERIOD;
  bool is_inside = WITHIN(y, OUT_H, TM * WM) && (ABREAST > 1u ? x < OUT_W : WITHIN(x, OUT_W, FM));
  return is_inside ? ((first_image() + image) * OUT_H + y) * OUT_W + x : NO_ROW;
}

uint first_pixel(uint fragment, uint row, uint column)
{
  return (fragment * STRIDE_Y + row * DILATION_Y) * PATCH_W + column * DILATION_X;
}
#else
#define STRIDE_X 1u
#define WINDOW_W 1u

uvec4 load_patch(uint pixel, uint k8)
{
  uint m = block * BM + pixel;
  return WITHIN(m, M, BM) ? load_a(0u, m, k8) : uvec4(0u);
}

uint result_row(uint fragment, uint row)
{
  uint m = block * BM + fragment * FM + row;
  return WITHIN(m, M, BM) ? m : NO_ROW;
}

uint first_pixel(uint fragment, uint row, uint column) { return fragment * FM; }
#endif

void fetch(uint step)
{
  UNROLL for (uint i = 0u; i < next.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    next[i] = uvec4(0u);
    if (WITHIN(item, PATCH_VECTORS, THREADS) && WITHIN(k8, DEPTH / 8u, STEP_VECTORS))
      next[i] = load_patch(item / STEP_VECTORS, k8);
  }
}

// In each turn of a step, a subgroup takes one slice for TURN_TAPS taps. Those are a whole column of the window, or
// one. Taps below one another read mostly the same fragments of the patch, which a compiler then loads once.
const uint TURNS = TAPS * SLICES / (TURN_TAPS * WK), TAP_GROUPS = TAPS / TURN_TAPS;
#ifdef EXCHANGED_B
#define Weights uvec4
#else
#define Weights FragmentB
#endif
Weights weights[PREFETCHES_WEIGHTS != 0 ? TURNS * TURN_TAPS : 1u][TN];

uint part_in(uint turn) { return turn * WK + part_of_sum(); }
uint slice_in(uint turn) { return part_in(turn) / TAP_GROUPS; }
uint tap_row(uint turn, uint i) { return TURN_TAPS > 1u ? i : part_in(turn) % TAPS / WINDOW_W; }
uint tap_column(uint turn) { return part_in(turn) % WINDOW_W; }
uint slot_of(uint turn, uint i) { return PREFETCHES_WEIGHTS != 0 ? turn * TURN_TAPS + i : 0u; }

void fetch_weights(uint step, uint turn, uint i, uint column_fragment)
{
  uint tap = tap_row(turn, i) * WINDOW_W + tap_column(turn);
  UNROLL for (uint j = 0u; j < TN; j++) {
    uint fragment = (((column_fragment + j) * TAPS + tap) * STEPS + step) * SLICES + slice_in(turn);
#ifdef EXCHANGED_B
    weights[slot_of(turn, i)][j] = WEIGHTS[fragment * SUBGROUP + gl_SubgroupInvocationID];
#else
    coopMatLoad(weights[slot_of(turn, i)][j], WEIGHTS, fragment * (FN * FK / 8u), FK / 8u,
                gl_CooperativeMatrixLayoutColumnMajor);
#endif
  }
}

FragmentB as_fragment(Weights own)
{
#ifdef EXCHANGED_B
  FragmentB fragment = FragmentB(0);
  FILL(fragment, own, EXCHANGED_B);
  return fragment;
#else
  return own;
#endif
}

void multiply_staged(uint step, uint column_fragment)
{
  SLICE_LOOP for (uint turn = 0u; turn < TURNS; turn++) {
    uint start = first_pixel(first_row_fragment(), 0u, tap_column(turn)) * PITCH + slice_in(turn) * (FK / 8u);
    UNROLL for (uint tap = 0u; tap < TURN_TAPS; tap++) {
      if (PREFETCHES_WEIGHTS == 0)
        fetch_weights(step, turn, tap, column_fragment);
      FragmentB b[TN];
      UNROLL for (uint j = 0u; j < TN; j++)
        b[j] = as_fragment(weights[slot_of(turn, tap)][j]);
      UNROLL for (uint i = 0u; i < TM; i++) {
        FragmentA a;
        coopMatLoad(a, stage, start + first_pixel(i, tap_row(turn, tap), 0u) * PITCH, STRIDE_X * PITCH,
                    gl_CooperativeMatrixLayoutRowMajor);
        add_to_row_sums(i, a);
        UNROLL for (uint j = 0u; j < TN; j++)
          accumulators[i][j] = coopMatMulAdd(a, b[j], accumulators[i][j]);
      }
      if (PREFETCHES_WEIGHTS != 0 && STEPS > 1u) // The last step's are loaded twice, which spares a branch.
        fetch_weights(min(step + 1u, STEPS - 1u), turn, tap, column_fragment);
    }
  }
}

void main()
{
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  uint first_column = tile % COLUMN_TILES * BN, column_fragment = first_column / FN + first_column_fragment();
  block = tile / COLUMN_TILES;

  if (PREFETCHES != 0)
    fetch(0u);
  if (PREFETCHES_WEIGHTS != 0)
    UNROLL for (uint i = 0u; i < TURNS * TURN_TAPS; i++)
      fetch_weights(0u, i / TURN_TAPS, i % TURN_TAPS, column_fragment);
  begin_sums(0u, first_column);
  STEP_LOOP for (uint step = 0u; step < STEPS; step++) {
    if (PREFETCHES == 0)
      fetch(step);
    UNROLL for (uint i = 0u; i < next.length(); i++) {
      uint item = i * THREADS + gl_LocalInvocationID.x;
      if (WITHIN(item, PATCH_VECTORS, THREADS))
        stage[item / STEP_VECTORS * PITCH + item % STEP_VECTORS] = next[i];
    }
    barrier();
    if (PREFETCHES != 0 && step + 1u < STEPS)
      fetch(step + 1u);
    multiply_staged(step, column_fragment);
    barrier();
  }
  store_sums(0u, first_column);
}
