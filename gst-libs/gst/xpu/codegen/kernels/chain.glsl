// A block with a wide middle that never reaches memory: a pointwise GEMM that expands, and then a depthwise WINDOW, a
// pointwise GEMM that PROJECTS, or both. The middle is made 32 channels at a time. The results of one GEMM lie in the
// lanes just as the next needs its operand (matrix-layout.glsl), so with no window they stay in their registers.
//
// A workgroup has WM subgroups, each with TM blocks of 16 rows of the result. With a window those rows are a tile of
// TILE_H x TILE_W pixels, of which a lane has a strip of 2 * TM below one another. The subgroups first expand the
// PATCH_H x PATCH_W pixels that the tile reads, into shared memory. A chain that does not project has no sum across the
// middle, and so a workgroup takes only one of its blocks.
//
// Generated: M (the operand's rows), SLICES (of a row), MIDDLE (its channels), TM, WM, OPERAND_BLOCKS (of rows,
// that a subgroup expands), KEEPS_OPERAND. PROJECTS comes with N and FIRST_PROJECTING (in WEIGHTS, which lie as in
// register.glsl). WINDOW comes with TILE_H, TILE_W, PATCH_H, PATCH_W, IN_H, IN_W, OUT_H, OUT_W, WINDOW_H, WINDOW_W,
// STRIDE_Y, STRIDE_X, PAD_Y, PAD_X and load_weights(). load_a(), hold() and store() are a GEMM's. after_expanding() and
// after_window() run those layers' epilogues on 8 channels, and give halves. It follows totals.glsl, for TOTALS.

const uint MIDDLE_BLOCKS = DIV_UP(MIDDLE, 32u), MIDDLE_VECTORS = DIV_UP(MIDDLE, 8u), NO_ROW = ~0u;

uint tile;
uint operand_rows[OPERAND_BLOCKS][2];

uint operand_row(uint i, uint side) { return operand_rows[i][side]; }
uint own_slice(uint step, uint s) { return s; }
uint middle_vector(uint block) { return block * 4u + place_in_row(); }
bool is_middle(uint block) { return WITHIN(middle_vector(block), MIDDLE_VECTORS, 4u); }

#ifdef WINDOW
const uint TILES_ACROSS = DIV_UP(OUT_W, TILE_W), TILES_DOWN = DIV_UP(OUT_H, TILE_H), TAPS = WINDOW_H * WINDOW_W;
const uint STRIPS = TILE_W * TILE_H / (2u * TM), PIXELS = PATCH_H * PATCH_W, PHASE_W = DIV_UP(PATCH_W, STRIDE_X);

// With a stride of 2, a line has its even pixels and then its odd ones, so that neighbouring strips read neighbours.
shared uvec4 expanded[PIXELS][4];
shared vec4 taps[TAPS][2][4];
uint in_picture; // a bit for each of this lane's pixels of the patch that is not padding

uint image() { return tile / (TILES_ACROSS * TILES_DOWN); }
uvec2 corner() { return uvec2(tile % TILES_ACROSS * TILE_W, tile / TILES_ACROSS % TILES_DOWN * TILE_H); }
uint patch_pixel(uint i, uint side) { return (i * WM + subgroup_index()) * 16u + side * 8u + row_in_block(); }
uint own_strip() { return subgroup_index() * 8u + row_in_block(); }

uvec2 strip_top()
{
  uint strip = LIMITED(own_strip(), STRIPS, WM * 8u);
  return uvec2(strip % TILE_W, strip / TILE_W * 2u * TM);
}

uint result_row(uint i)
{
  uvec2 at = corner() + strip_top() + uvec2(0u, i);
  bool exists = WITHIN(own_strip(), STRIPS, WM * 8u) && WITHIN(at.x, OUT_W, TILE_W) && WITHIN(at.y, OUT_H, TILE_H);
  return exists ? (image() * OUT_H + at.y) * OUT_W + at.x : NO_ROW;
}

void place_operand()
{
  in_picture = 0u;
  UNROLL for (uint i = 0u; i < OPERAND_BLOCKS * 2u; i++) {
    uint pixel = patch_pixel(i / 2u, i % 2u), x = pixel % PATCH_W;
    uvec2 at = uvec2(x % PHASE_W * STRIDE_X + x / PHASE_W, pixel / PATCH_W);
    at += corner() * uvec2(STRIDE_X, STRIDE_Y) - uvec2(PAD_X, PAD_Y);
    bool is_inside = at.x < IN_W && at.y < IN_H;
    in_picture |= uint(is_inside) << i;
    operand_rows[i / 2u][i % 2u] = is_inside ? (image() * IN_H + at.y) * IN_W + at.x : 0u;
  }
}
#else
uint any_row(uint i) { return ((tile * WM + subgroup_index()) * TM * 2u + i) * 8u + row_in_block(); }
uint result_row(uint i) { return WITHIN(any_row(i), M, WM * TM * 16u) ? any_row(i) : NO_ROW; }

void place_operand()
{
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    operand_rows[i / 2u][i % 2u] = LIMITED(any_row(i), M, WM * TM * 16u);
}
#endif

uvec4 load_terms(uint i, uint side, uint slice)
{
#ifdef TOTALS
  totals = row_totals[i][side];
#endif
  return load_a(0u, operand_row(i, side), slice, place_in_row());
}

#if KEEPS_OPERAND
uvec4 operand[OPERAND_BLOCKS][2][SLICES];
#define TERMS(i, side, slice) operand[i][side][slice]
#else
#define TERMS load_terms
#endif

uvec4[4] load_columns(uint index)
{
  uvec4 columns[4];
  UNROLL for (uint i = 0u; i < 4u; i++)
    columns[i] = WEIGHTS[(index * 4u + i) * 32u + lane_index()];
  return columns;
}

// This lane's 8 channels of one block of the middle, for each of its rows of the operand.
uvec4[OPERAND_BLOCKS * 2u] expand(uint block)
{
  uvec4 weights[SLICES][4], results[OPERAND_BLOCKS * 2u];
  UNROLL for (uint slice = 0u; slice < SLICES; slice++)
    weights[slice] = load_columns(block * SLICES + slice);
  uint vector = LIMITED(middle_vector(block), MIDDLE_VECTORS, 4u);
  UNROLL for (uint i = 0u; i < OPERAND_BLOCKS; i++) {
    Accumulator sums[2] = {ZERO_ACCUMULATOR, ZERO_ACCUMULATOR};
    UNROLL for (uint slice = 0u; slice < SLICES; slice++)
      multiply_add(TERMS(i, 0u, slice), TERMS(i, 1u, slice), weights[slice], sums);
    UNROLL for (uint side = 0u; side < 2u; side++)
      results[i * 2u + side] =
          is_middle(block) ? after_expanding(0u, operand_row(i, side), vector, row_of(sums, side)) : uvec4(0u);
  }
  return results;
}

#ifdef WINDOW
void stage(uint block)
{
  vec8 weights[DIV_UP(TAPS * 4u, THREADS)];
  UNROLL for (uint i = 0u; i < weights.length(); i++)
    weights[i] = load_weights(min((i * THREADS + gl_LocalInvocationID.x) / 4u, TAPS - 1u),
                              LIMITED(block * 4u + gl_LocalInvocationID.x % 4u, MIDDLE_VECTORS, 4u));
  uvec4 results[OPERAND_BLOCKS * 2u] = expand(block);
#ifdef PROJECTS
  barrier(); // The block before has been read.
#endif
  UNROLL for (uint i = 0u; i < OPERAND_BLOCKS * 2u; i++)
    if ((i / 2u + 1u) * WM * 16u <= PIXELS || patch_pixel(i / 2u, i % 2u) < PIXELS)
      expanded[patch_pixel(i / 2u, i % 2u)][place_in_row()] = (in_picture >> i & 1u) != 0u ? results[i] : uvec4(0u);
  UNROLL for (uint i = 0u; i < weights.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (item < TAPS * 4u) {
      taps[item / 4u][0][item % 4u] = weights[i][0];
      taps[item / 4u][1][item % 4u] = weights[i][1];
    }
  }
  barrier();
}

// A column at a time, so that each line serves every pixel of the strip whose window covers it.
vec8[TM * 2u] slide_window()
{
  const uint LINES = (TM * 2u - 1u) * STRIDE_Y + WINDOW_H;
  uint first = strip_top().y * STRIDE_Y * PATCH_W + strip_top().x;
  vec8 sums[TM * 2u];
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    sums[i] = vec8(0.0);
  SLICE_LOOP for (uint column = 0u; column < WINDOW_W; column++) {
    vec8 lines[LINES];
    UNROLL for (uint line = 0u; line < LINES; line++) {
      uvec4 words = expanded[first + line * PATCH_W + column % STRIDE_X * PHASE_W + column / STRIDE_X][place_in_row()];
      lines[line] = vec8(unpackHalf2x16(words.x), unpackHalf2x16(words.y), unpackHalf2x16(words.z), unpackHalf2x16(words.w));
    }
    UNROLL for (uint row = 0u; row < WINDOW_H; row++) {
      uint tap = row * WINDOW_W + column;
      vec8 weights = vec8(taps[tap][0][place_in_row()], taps[tap][1][place_in_row()]);
      UNROLL for (uint i = 0u; i < TM * 2u; i++)
        sums[i] += matrixCompMult(lines[i * STRIDE_Y + row], weights);
    }
  }
  return sums;
}
#endif

#ifdef PROJECTS
const uint COLUMN_BLOCKS = DIV_UP(N, 32u);
Accumulator accumulators[TM][COLUMN_BLOCKS][2];

void take_block(uint block)
{
#ifdef WINDOW
  stage(block);
  vec8 sums[TM * 2u] = slide_window();
  uvec4 middle[TM * 2u];
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    middle[i] = result_row(i) != NO_ROW && is_middle(block)
                    ? after_window(0u, result_row(i), middle_vector(block), sums[i]) : uvec4(0u);
#else
  uvec4 middle[TM * 2u] = expand(block);
#endif
  UNROLL for (uint j = 0u; j < COLUMN_BLOCKS; j++) {
    uvec4 columns[4] = load_columns(FIRST_PROJECTING / 128u + j * MIDDLE_BLOCKS + block);
    UNROLL for (uint i = 0u; i < TM; i++)
      multiply_add(middle[2u * i], middle[2u * i + 1u], columns, accumulators[i][j]);
  }
}

void finish_tile()
{
  UNROLL for (uint i = 0u; i < TM * COLUMN_BLOCKS * 2u; i++)
    accumulators[i / 2u / COLUMN_BLOCKS][i / 2u % COLUMN_BLOCKS][i % 2u] = ZERO_ACCUMULATOR;
  [[dont_unroll]] for (uint block = 0u; block < MIDDLE_BLOCKS; block++)
    take_block(block);
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    UNROLL for (uint j = 0u; j < COLUMN_BLOCKS; j++) {
      uint m = result_row(i), n8 = j * 4u + place_in_row();
      if (m != NO_ROW && WITHIN(n8, DIV_UP(N, 8u), 4u))
        store(0u, m, n8, row_of(accumulators[i / 2u][j], i % 2u), hold(0u, m, n8));
    }
}
#else
void finish_tile()
{
  uint block = workgroup_index() % MIDDLE_BLOCKS;
  Held held[TM * 2u];
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    held[i] = hold(0u, result_row(i) != NO_ROW ? result_row(i) : 0u, LIMITED(middle_vector(block), MIDDLE_VECTORS, 4u));
  stage(block);
  vec8 sums[TM * 2u] = slide_window();
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    if (result_row(i) != NO_ROW && is_middle(block))
      store(0u, result_row(i), middle_vector(block), sums[i], held[i]);
}
#endif

void main()
{
  if (workgroup_index() >= WORKGROUPS)
    return;
#ifdef PROJECTS
  tile = workgroup_index();
#else
  tile = workgroup_index() / MIDDLE_BLOCKS;
#endif
  place_operand();
#ifdef TOTALS
  find_totals();
#endif
#if KEEPS_OPERAND
  UNROLL for (uint i = 0u; i < OPERAND_BLOCKS * 2u; i++)
    UNROLL for (uint slice = 0u; slice < SLICES; slice++)
      operand[i / 2u][i % 2u][slice] = load_terms(i / 2u, i % 2u, slice);
#endif
  finish_tile();
}
