// An implicit GEMM whose operands go straight from memory into registers, with only the caches to share
// them. Each subgroup sums TM x TN blocks of 16 x 32. The workgroup's subgroups lie WM along the rows, WN along
// the columns, and WK along the sum, of which a step takes BK terms.
//
// With STRIPS, a lane's TM rows are pixels below one another, and the sum runs along one of the window's BANDS
// of taps. Each line of the input that the lane loads then serves every band that covers it.
// The weights lie as the lanes take them: [group][column block][slice][band][4][lane].
//
// With TRANSPOSED, TN is 2, and the matrix units multiply the other way round: the weights by the rows. A lane then has
// one vector of columns for four rows of a block, in place of two vectors for two rows. So eight lanes store a whole line
// of the cache, and no operand has to be moved between registers.
//
// Generated: M, N, TM, TN, WM, WN, WK, BM, BN, BK, STEPS, COLUMN_TILES, ROW_TILES, SLICES, BANDS, PREFETCHES,
// HOLDS_EARLY, UNROLL_STEPS, TRANSPOSED and STRIPS, with which come OUT_H, OUT_W, STRIDE_Y and DILATION_Y. load_a(), or
// load_band() for strips, gives a lane's 8 terms of a row, and load_b() those of a column unless there are WEIGHTS.
// hold() loads what the epilogue needs, such as a bias or a residual, as a struct Held. store() runs the epilogue and
// writes 8 results. It follows sums.glsl and totals.glsl. With TOTALS it never PREFETCHES.

const uint STEP_SLICES = BK / 32u, COLUMN_BLOCKS = DIV_UP(N, 32u), ITEMS = TM * TN * 2u;
const uint NO_ROW = ~0u;

uint g, first_block, first_strip;
Accumulator accumulators[TM][TN][2];
#if HAS_SHIFTS
Accumulator row_sums[TM][2]; // Each column has the same.
#endif

uint part_of_sum() { return subgroup_index() % WK; }
uint own_slice(uint step, uint s) { return (step * WK + part_of_sum()) * STEP_SLICES + s; }
bool exists(uint slice) { return WITHIN(slice, SLICES, WK * STEP_SLICES); }

#if STRIPS
const uint LINES = (TM - 1u) * STRIDE_Y + (BANDS - 1u) * DILATION_Y + 1u, STRIPS_DOWN = DIV_UP(OUT_H, TM);

uint top(uint strip) { return strip / OUT_W % STRIPS_DOWN * TM; }
uint image(uint strip) { return strip / (OUT_W * STRIPS_DOWN); }

uint result_row(uint i, uint in_block)
{
  uint s = first_strip + in_block, y = top(s) + i;
  return WITHIN(s, STRIPS, 16u * WM) && WITHIN(y, OUT_H, TM) ? (image(s) * OUT_H + y) * OUT_W + s % OUT_W : NO_ROW;
}

uvec4 load_line(uint line, uint side, uint slice)
{
  uint s = LIMITED(first_strip + side * 8u + row_in_block(), STRIPS, 16u * WM);
  return load_band(g, image(s), top(s) * STRIDE_Y + line, s % OUT_W, slice, place_in_row());
}
#else
const uint LINES = TM, STRIDE_Y = 1u, DILATION_Y = 1u;

// A subgroup that would reach past the last row moves back, and drops the results of the rows that it shares. To limit
// each row by itself would take a register for each address.
const bool MOVES_BACK = M % BM != 0u && M >= TM * 16u;

uint row(uint i, uint in_block)
{
  uint first = MOVES_BACK ? min(first_strip * TM, M - TM * 16u) : first_strip * TM;
  return first + i * 16u + in_block;
}

uint result_row(uint i, uint in_block)
{
  uint m = row(i, in_block);
  return (MOVES_BACK ? m >= first_strip * TM : WITHIN(m, M, BM)) ? m : NO_ROW;
}

uint operand_row(uint i, uint side)
{
  uint m = row(i, side * 8u + row_in_block());
  return MOVES_BACK ? m : LIMITED(m, M, BM);
}

uvec4 load_line(uint line, uint side, uint slice)
{
#ifdef TOTALS
  totals = row_totals[line][side];
#endif
  return load_a(g, operand_row(line, side), slice, place_in_row());
}
#endif

uvec4 load_column(uint j, uint band, uint i, uint slice)
{
  uint block = LIMITED(first_block + j, COLUMN_BLOCKS, TN * WN);
#ifdef WEIGHTS
  return WEIGHTS[((((g * COLUMN_BLOCKS + block) * SLICES + slice) * BANDS + band) * 4u + i) * 32u + lane_index()];
#else
  return load_b(g, LIMITED(block * 32u + column_for(i), N, 32u), slice, place_in_row());
#endif
}

struct Operands {
  uvec4 a[STEP_SLICES][LINES][2], b[STEP_SLICES][BANDS][TN][4];
};

void fetch_columns(inout Operands operands, uint s, uint slice)
{
  UNROLL for (uint band = 0u; band < BANDS; band++)
    UNROLL for (uint i = 0u; i < TN * 4u; i++)
      operands.b[s][band][i / 4u][i % 4u] = exists(slice) ? load_column(i / 4u, band, i % 4u, slice) : uvec4(0u);
}

Operands fetch(uint step)
{
  Operands operands;
  UNROLL for (uint s = 0u; s < STEP_SLICES; s++) {
    uint slice = own_slice(step, s);
    UNROLL for (uint i = 0u; i < LINES * 2u; i++)
      operands.a[s][i / 2u][i % 2u] = exists(slice) ? load_line(i / 2u, i % 2u, slice) : uvec4(0u);
    fetch_columns(operands, s, slice);
  }
  return operands;
}

#ifdef TOTALS
// All of the first step's loads are under way before the subgroups wait for one another's totals.
Operands fetch_first()
{
  Operands operands;
  HeldTerms terms[STEP_SLICES][TM * 2u];
  UNROLL for (uint s = 0u; s < STEP_SLICES; s++) {
    UNROLL for (uint i = 0u; i < TM * 2u; i++)
      terms[s][i] = hold_terms(g, operand_row(i / 2u, i % 2u), min(own_slice(0u, s), SLICES - 1u), place_in_row());
    fetch_columns(operands, s, own_slice(0u, s));
  }
  find_totals();
  UNROLL for (uint s = 0u; s < STEP_SLICES; s++)
    UNROLL for (uint i = 0u; i < TM * 2u; i++) {
      totals = row_totals[i / 2u][i % 2u];
      operands.a[s][i / 2u][i % 2u] = exists(own_slice(0u, s))
          ? normalise(g, operand_row(i / 2u, i % 2u), own_slice(0u, s), place_in_row(), terms[s][i]) : uvec4(0u);
    }
  return operands;
}
#endif

void multiply(Operands operands)
{
  UNROLL for (uint s = 0u; s < STEP_SLICES; s++)
    UNROLL for (uint band = 0u; band < BANDS; band++)
      UNROLL for (uint j = 0u; j < TN; j++)
        UNROLL for (uint i = 0u; i < TM; i++) {
          uint line = i * STRIDE_Y + band * DILATION_Y;
#if TRANSPOSED
          multiply_add_transposed(operands.a[s][line][0], operands.a[s][line][1], operands.b[s][band][j],
                                  accumulators[i][j]);
#else
          multiply_add(operands.a[s][line][0], operands.a[s][line][1], operands.b[s][band][j], accumulators[i][j]);
#endif
#if HAS_SHIFTS
          const uvec4 ONES = uvec4(0x01010101u);
          if (j == 0u)
            multiply_add(operands.a[s][line][0], operands.a[s][line][1], uvec4[](ONES, ONES, ONES, ONES), row_sums[i]);
#endif
        }
}

// An item is one vector of a lane's results. The subgroups that split a sum share the items out.
const uint PASSES = DIV_UP(ITEMS, WK);
Held held[PASSES];

uint item_of(uint pass) { return pass * WK + part_of_sum(); }
#if TRANSPOSED
uint item_in_block(uint item) { return item / 2u % 2u * 8u + 2u * place_in_row() + item % 2u; }
uint item_vector(uint item) { return first_block * 4u + row_in_block(); }
#else
uint item_in_block(uint item) { return item / TN % 2u * 8u + row_in_block(); }
uint item_vector(uint item) { return (first_block + item % TN) * 4u + place_in_row(); }
#endif
uint item_row(uint item) { return WITHIN(item, ITEMS, WK) ? result_row(item / (2u * TN), item_in_block(item)) : NO_ROW; }

void hold_all()
{
  UNROLL for (uint pass = 0u; pass < PASSES; pass++)
    held[pass] = hold(g, min(item_row(item_of(pass)), M - 1u),
                      LIMITED(item_vector(item_of(pass)), DIV_UP(N, 8u), BN / 8u));
}

#if WK > 1
shared Sum4 parts[THREADS / 32u][ITEMS][2][32];
#endif

void begin_sums()
{
  UNROLL for (uint i = 0u; i < TM * TN * 2u; i++)
    accumulators[i / (2u * TN)][i / 2u % TN][i % 2u] = ZERO_ACCUMULATOR;
  if (HAS_ZERO_POINT != 0 && part_of_sum() == 0u)
    UNROLL for (uint item = 0u; item < ITEMS; item++)
      set_row(accumulators[item / (2u * TN)][item % TN], item / TN % 2u, first_sums(g, item_vector(item)));
#if HAS_SHIFTS
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    row_sums[i / 2u][i % 2u] = ZERO_ACCUMULATOR;
#endif
}

Sums own_sums(uint item)
{
  uint i = item / (2u * TN), side = item / TN % 2u;
#if TRANSPOSED
  Sums sums;
  UNROLL for (uint c = 0u; c < 8u; c++)
    sums[c / 4u][c % 4u] = accumulators[i][c / 4u][c / 2u % 2u][element_of_row(item % 4u, c % 2u)];
  return sums;
#elif HAS_SHIFTS
  return shifted(row_of(accumulators[i][item % TN], side), g, item_vector(item), row_of(row_sums[i], side)[0].x);
#else
  return row_of(accumulators[i][item % TN], side);
#endif
}

void store_all()
{
#if WK > 1
  UNROLL for (uint item = 0u; item < ITEMS; item++) {
    Sums part = own_sums(item);
    parts[subgroup_index()][item][0][lane_index()] = part[0];
    parts[subgroup_index()][item][1][lane_index()] = part[1];
  }
  barrier();
#endif
  UNROLL for (uint pass = 0u; pass < PASSES; pass++) {
    uint item = item_of(pass);
    if (item_row(item) == NO_ROW || !WITHIN(item_vector(item), DIV_UP(N, 8u), BN / 8u))
      continue;
#if WK > 1
    Sums total = Sums(Sum4(0), Sum4(0));
    UNROLL for (uint i = 0u; i < WK; i++) {
      uint partner = subgroup_index() - part_of_sum() + i;
      total = add_sums(total, Sums(parts[partner][item][0][lane_index()], parts[partner][item][1][lane_index()]));
    }
#else
    Sums total = own_sums(item);
#endif
    store(g, item_row(item), item_vector(item), as_floats(total), held[pass]);
  }
}

void main()
{
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  first_block = (tile % COLUMN_TILES * WN + subgroup_index() / (WK * WM) % WN) * TN;
  first_strip = (tile / COLUMN_TILES % ROW_TILES * WM + subgroup_index() / WK % WM) * 16u;
  g = WORKGROUPS > COLUMN_TILES * ROW_TILES ? tile / (COLUMN_TILES * ROW_TILES) : 0u;

  begin_sums();
  if (HOLDS_EARLY != 0)
    hold_all();
#if PREFETCHES
  Operands next = fetch(0u);
  [[dont_unroll]] for (uint step = 1u; step < STEPS; step++) {
    Operands current = next;
    next = fetch(step);
    multiply(current);
  }
  multiply(next);
#elif defined(TOTALS)
  multiply(fetch_first());
  [[dont_unroll]] for (uint step = 1u; step < STEPS; step++)
    multiply(fetch(step));
#else
#if UNROLL_STEPS
  UNROLL
#else
  [[dont_unroll]]
#endif
  for (uint step = 0u; step < STEPS; step++)
    multiply(fetch(step));
#endif
  if (HOLDS_EARLY == 0)
    hold_all();
  store_all();
}
