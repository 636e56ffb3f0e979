// softmax(scores of queries and keys) times values, with the scores kept in registers. Each subgroup has TM blocks
// of 16 queries, and takes the keys 32 at a time. It weights the values by powers relative to the highest score so
// far, and scales its accumulators down when that rises. The workgroup's subgroups lie WM along the queries, and WK along
// the keys. Where they all need the same keys, each fetches one of STAGED blocks for all, into shared memory.
//
// Generated: QUERIES, KEYS, DEPTH (of a key), WIDTH (of a value), TM, WM, WK, STAGED. load_query(), load_key() and
// load_value() give 8 packed halves; score() applies the elementwise operations before the softmax; store() finishes
// and writes 8 results.

const uint KEY_BLOCKS = DIV_UP(KEYS, 32u), SLICES = DIV_UP(DEPTH, 32u), SPANS = DIV_UP(WIDTH, 64u);
const float LOWEST = -3.402823466e38;

uint g, first_query;
Accumulator accumulators[TM][SPANS * 2u][2];
uvec4 queries[TM][2][SLICES];
float peaks[TM][2], totals[TM][2];

uint part_of_keys() { return subgroup_index() % WK; }
uint query(uint t, uint side) { return first_query + t * 16u + side * 8u + row_in_block(); }

// A lane loads 8 columns of 8 keys' values, and needs each column's 8 terms together, so it gives its columns 0-3 to
// one block and 4-7 to the next. The two blocks of a span of 64 columns then hold two vectors of the result in each
// lane, u and v, shuffled. result_vector() sorts them out:
//
//   the lane's column:   0    1    2    3    4    5    6    7
//   in the first block  u[0] v[0] u[1] v[1] u[2] v[2] u[3] v[3]
//   in the second       u[4] v[4] u[5] v[5] u[6] v[6] u[7] v[7]
uvec4 column_of(uvec4 values[8], uint column)
{
  uvec4 terms;
  UNROLL for (uint i = 0u; i < 4u; i++) {
    uint even = values[2u * i][column / 2u], odd = values[2u * i + 1u][column / 2u];
    terms[i] = column % 2u == 0u ? even & 0xffffu | odd << 16 : even >> 16 | odd & 0xffff0000u;
  }
  return terms;
}

// An item is one vector of a lane's results: [side][SPANS][2].
const uint ITEMS = SPANS * 4u;

vec8 result_vector(uint t, uint item)
{
  uint side = item / (SPANS * 2u), span = item / 2u % SPANS;
  vec8 vector;
  UNROLL for (uint e = 0u; e < 8u; e++)
    vector[e / 4u][e % 4u] = row_of(accumulators[t][span * 2u + e / 4u], side)[e % 4u / 2u][e % 2u * 2u + item % 2u];
  return vector;
}

// Turns a row of scores into weights.
uvec4 weigh(uint t, uint side, vec8 scores)
{
  vec4 highest = max(scores[0], scores[1]);
  float peak = max(max(max(highest.x, highest.y), max(highest.z, highest.w)), peaks[t][side]);
  peak = max(peak, subgroupShuffleXor(peak, 1u));
  peak = max(peak, subgroupShuffleXor(peak, 2u));
  float scale = exp(peaks[t][side] - peak);
  vec4 low = exp(scores[0] - peak), high = exp(scores[1] - peak);
  peaks[t][side] = peak;
  totals[t][side] = totals[t][side] * scale + dot(low + high, vec4(1.0));
  UNROLL for (uint j = 0u; j < SPANS * 2u; j++)
    scale_row(accumulators[t][j], side, scale);
  return uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
}

// A lane's terms for a block of keys: the keys' slices, and then the values' columns.
struct Block {
  uvec4 terms[SLICES + SPANS * 2u][4];
};

Block fetch(uint own_block)
{
  uint first = LIMITED(own_block, KEY_BLOCKS, WK) * 32u;
  Block block;
  UNROLL for (uint i = 0u; i < SLICES * 4u; i++)
    block.terms[i / 4u][i % 4u] = load_key(g, LIMITED(first + column_for(i % 4u), KEYS, 32u), i / 4u, place_in_row());
  UNROLL for (uint span = 0u; span < SPANS; span++) {
    uvec4 values[8];
    UNROLL for (uint i = 0u; i < 8u; i++)
      values[i] = load_value(g, LIMITED(first + place_in_row() * 8u + i, KEYS, 32u),
                             LIMITED(span * 8u + row_in_block(), DIV_UP(WIDTH, 8u), 8u));
    UNROLL for (uint i = 0u; i < 8u; i++)
      block.terms[SLICES + span * 2u + i / 4u][i % 4u] = column_of(values, i);
  }
  return block;
}

void attend(uint own_block, Block block)
{
  UNROLL for (uint t = 0u; t < TM; t++) {
    Accumulator products[2] = {ZERO_ACCUMULATOR, ZERO_ACCUMULATOR};
    uvec4 weights[2];
    UNROLL for (uint slice = 0u; slice < SLICES; slice++)
      multiply_add(queries[t][0][slice], queries[t][1][slice], block.terms[slice], products);
    UNROLL for (uint side = 0u; side < 2u; side++)
      weights[side] = weigh(t, side, score(g, min(query(t, side), QUERIES - 1u), own_block * 4u + place_in_row(),
                                           row_of(products, side)));
    UNROLL for (uint j = 0u; j < SPANS * 2u; j++)
      multiply_add(weights[0], weights[1], block.terms[SLICES + j], accumulators[t][j]);
  }
}

#if STAGED
const uint BLOCK_VECTORS = (SLICES + SPANS * 2u) * 4u;
shared uvec4 stage[STAGED][BLOCK_VECTORS][32];

void attend_to_all()
{
  [[dont_unroll]] for (uint first = 0u; first < KEY_BLOCKS; first += STAGED) {
    uint count = min(KEY_BLOCKS - first, STAGED);
    Block block;
    if (subgroup_index() < count)
      block = fetch(first + subgroup_index());
    barrier();
    if (subgroup_index() < count)
      UNROLL for (uint i = 0u; i < BLOCK_VECTORS; i++)
        stage[subgroup_index()][i][lane_index()] = block.terms[i / 4u][i % 4u];
    barrier();
    [[dont_unroll]] for (uint next = 0u; next < count; next++) {
      UNROLL for (uint i = 0u; i < BLOCK_VECTORS; i++)
        block.terms[i / 4u][i % 4u] = stage[next][i][lane_index()];
      attend(first + next, block);
    }
  }
}
#else
void attend_to_all()
{
  [[dont_unroll]] for (uint step = 0u; step < DIV_UP(KEY_BLOCKS, WK); step++)
    attend(step * WK + part_of_keys(), fetch(step * WK + part_of_keys()));
}
#endif

#if WK > 1
shared vec4 parts[THREADS / 32u][ITEMS][2][32];
shared vec2 part_weights[THREADS / 32u][2][8]; // each row's peak and total

void share_parts(uint t)
{
  if (t > 0u)
    barrier();
  UNROLL for (uint item = 0u; item < ITEMS; item++) {
    parts[subgroup_index()][item][0][lane_index()] = result_vector(t, item)[0];
    parts[subgroup_index()][item][1][lane_index()] = result_vector(t, item)[1];
  }
  UNROLL for (uint side = 0u; side < 2u; side++)
    if (place_in_row() == 0u)
      part_weights[subgroup_index()][side][row_in_block()] = vec2(peaks[t][side], totals[t][side]);
  barrier();
}

vec8 finish(uint t, uint item, uint side)
{
  uint first = subgroup_index() - part_of_keys();
  float peak = LOWEST, total = 0.0;
  vec8 vector = vec8(0.0);
  UNROLL for (uint i = 0u; i < WK; i++)
    peak = max(peak, part_weights[first + i][side][row_in_block()].x);
  UNROLL for (uint i = 0u; i < WK; i++) {
    vec2 part = part_weights[first + i][side][row_in_block()];
    float scale = exp(part.x - peak);
    total += scale * part.y;
    vector += scale * vec8(parts[first + i][item][0][lane_index()], parts[first + i][item][1][lane_index()]);
  }
  return vector / total;
}
#else
void share_parts(uint t) {}
vec8 finish(uint t, uint item, uint side) { return result_vector(t, item) / totals[t][side]; }
#endif

void store_block(uint t)
{
  UNROLL for (uint side = 0u; side < 2u; side++) {
    totals[t][side] += subgroupShuffleXor(totals[t][side], 1u);
    totals[t][side] += subgroupShuffleXor(totals[t][side], 2u);
  }
  share_parts(t);
  UNROLL for (uint pass = 0u; pass < DIV_UP(ITEMS, WK); pass++) {
    uint item = pass * WK + part_of_keys(), side = item / (SPANS * 2u);
    uint m = query(t, side), n8 = item / 2u % SPANS * 8u + place_in_row() * 2u + item % 2u;
    if (WITHIN(item, ITEMS, WK) && m < QUERIES && WITHIN(n8, DIV_UP(WIDTH, 8u), 8u))
      store(g, m, n8, finish(t, item, side));
  }
}

void main()
{
  const uint QUERY_TILES = DIV_UP(QUERIES, 16u * TM * WM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  g = tile / QUERY_TILES;
  first_query = (tile % QUERY_TILES * WM + subgroup_index() / WK) * TM * 16u;

  UNROLL for (uint t = 0u; t < TM; t++)
    UNROLL for (uint side = 0u; side < 2u; side++) {
      peaks[t][side] = LOWEST;
      totals[t][side] = 0.0;
      UNROLL for (uint j = 0u; j < SPANS * 2u; j++)
        accumulators[t][j][side] = ZERO_ACCUMULATOR;
      UNROLL for (uint slice = 0u; slice < SLICES; slice++)
        queries[t][side][slice] = load_query(g, min(query(t, side), QUERIES - 1u), slice, place_in_row());
    }
  attend_to_all();
  UNROLL for (uint t = 0u; t < TM; t++)
    store_block(t);
}
