// softmax(scores of queries and keys) times values, through shared memory. A workgroup has BM queries, and takes the
// keys BN at a time. It weights the values by powers relative to the highest score so far, and scales its sums down
// when that rises. For the softmax, a TEAM of invocations shares TM rows, and each member takes every TEAM-th vector of
// 8.
//
// The two products are in attention-matrix.glsl or attention-plain.glsl, one of which follows this text.
//
// Generated: QUERIES, KEYS, DEPTH (of a key), WIDTH (of a value), BM, BN, TM, TEAM, SHARED_VECTORS, PREFETCHES;
// DEPTH_VECTORS and WIDTH_VECTORS, which include padding. load_query(), load_key() and load_value() give 8 packed
// halves; score() applies the elementwise operations before the softmax; store() finishes and writes 8 results.

const uint BLOCKS = DIV_UP(KEYS, BN), KEY_VECTORS = BN / 8u, TEAMS = THREADS / TEAM;
const uint OWN_SCORES = DIV_UP(KEY_VECTORS, TEAM), OWN_RESULTS = DIV_UP(DIV_UP(WIDTH, 8u), TEAM);
const float LOWEST = -3.402823466e38;

// The stage holds rows of halves: the queries, a block's keys, its values, and its weights. An odd pitch spreads a
// column over the banks.
const uint DEPTH_PITCH = DEPTH_VECTORS | 1u, WIDTH_PITCH = WIDTH_VECTORS | 1u, WEIGHT_PITCH = KEY_VECTORS | 1u;
const uint KEYS_AT = BM * DEPTH_PITCH, VALUES_AT = KEYS_AT + BN * DEPTH_PITCH, WEIGHTS_AT = VALUES_AT + BN * WIDTH_PITCH;
shared uvec4 stage[SHARED_VECTORS];
shared float for_team[TM][THREADS];

uint g, first_query;
uvec4 next_keys[DIV_UP(BN * DEPTH_VECTORS, THREADS)], next_values[DIV_UP(BN * WIDTH_VECTORS, THREADS)];
vec8 scores[TM][OWN_SCORES];
float peaks[TM], totals[TM];

uint member() { return gl_LocalInvocationID.x % TEAM; }
uint own_row(uint i) { return i * TEAMS + gl_LocalInvocationID.x / TEAM; }
uint own_vector(uint j) { return j * TEAM + member(); }

uint key_slot(uint key);              // the row of the stage for one of a block's keys
void clear_sums();
void multiply_keys();                 // into `scores`
void scale_sums(uint i, float scale); // of own_row(i), before the next multiply_values()
void multiply_values();
void share_sums();
vec8 sums_of(uint i, uint j);

// Past the last query or key, the last is taken again. Such a key's weight is 0.
void stage_queries()
{
  UNROLL for (uint i = 0u; i < DIV_UP(BM * DEPTH_VECTORS, THREADS); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, row = item / DEPTH_VECTORS, k8 = item % DEPTH_VECTORS;
    if (WITHIN(item, BM * DEPTH_VECTORS, THREADS))
      stage[row * DEPTH_PITCH + k8] = WITHIN(k8, DIV_UP(DEPTH, 8u), DEPTH_VECTORS)
                                          ? load_query(g, LIMITED(first_query + row, QUERIES, BM), k8)
                                          : uvec4(0u);
  }
}

void fetch_keys(uint block)
{
  UNROLL for (uint i = 0u; i < next_keys.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, key = block * BN + item / DEPTH_VECTORS, k8 = item % DEPTH_VECTORS;
    next_keys[i] = WITHIN(k8, DIV_UP(DEPTH, 8u), DEPTH_VECTORS) ? load_key(g, min(key, KEYS - 1u), k8) : uvec4(0u);
  }
}

void fetch_values(uint block)
{
  UNROLL for (uint i = 0u; i < next_values.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, key = block * BN + item / WIDTH_VECTORS;
    next_values[i] = load_value(g, min(key, KEYS - 1u), LIMITED(item % WIDTH_VECTORS, DIV_UP(WIDTH, 8u), WIDTH_VECTORS));
  }
}

// A block's values, and the next one's keys. With PREFETCHES they arrive while its scores are worked out.
void fetch(uint block)
{
  fetch_values(block);
  if (block + 1u < BLOCKS)
    fetch_keys(block + 1u);
}

void stage_keys()
{
  UNROLL for (uint i = 0u; i < next_keys.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, BN * DEPTH_VECTORS, THREADS))
      stage[KEYS_AT + key_slot(item / DEPTH_VECTORS) * DEPTH_PITCH + item % DEPTH_VECTORS] = next_keys[i];
  }
}

void stage_values()
{
  UNROLL for (uint i = 0u; i < next_values.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (WITHIN(item, BN * WIDTH_VECTORS, THREADS))
      stage[VALUES_AT + item / WIDTH_VECTORS * WIDTH_PITCH + item % WIDTH_VECTORS] = next_values[i];
  }
}

float of_teammate(uint i, uint other) { return for_team[i][gl_LocalInvocationID.x / TEAM * TEAM + other]; }

void find_peaks(uint block)
{
  UNROLL for (uint i = 0u; i < TM; i++) {
    vec4 highest = vec4(peaks[i]);
    UNROLL for (uint j = 0u; j < OWN_SCORES; j++)
      if (WITHIN(own_vector(j), KEY_VECTORS, TEAM)) {
        scores[i][j] = score(g, LIMITED(first_query + own_row(i), QUERIES, BM), block * KEY_VECTORS + own_vector(j),
                             scores[i][j]);
        highest = max(highest, max(scores[i][j][0], scores[i][j][1]));
      }
    for_team[i][gl_LocalInvocationID.x] = max(max(highest.x, highest.y), max(highest.z, highest.w));
  }
}

void stage_weights()
{
  UNROLL for (uint i = 0u; i < TM; i++) {
    float peak = peaks[i];
    UNROLL for (uint other = 0u; other < TEAM; other++)
      peak = max(peak, of_teammate(i, other));
    float scale = exp(peaks[i] - peak);
    peaks[i] = peak;
    totals[i] *= scale;
    scale_sums(i, scale);
    UNROLL for (uint j = 0u; j < OWN_SCORES; j++)
      if (WITHIN(own_vector(j), KEY_VECTORS, TEAM)) {
        vec4 low = exp(scores[i][j][0] - peak), high = exp(scores[i][j][1] - peak);
        totals[i] += dot(low + high, vec4(1.0));
        stage[WEIGHTS_AT + own_row(i) * WEIGHT_PITCH + own_vector(j)] =
            uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
      }
  }
}

void store_all()
{
  UNROLL for (uint i = 0u; i < TM; i++)
    for_team[i][gl_LocalInvocationID.x] = totals[i];
  share_sums();
  barrier();
  UNROLL for (uint i = 0u; i < TM; i++) {
    float total = 0.0;
    UNROLL for (uint other = 0u; other < TEAM; other++)
      total += of_teammate(i, other);
    UNROLL for (uint j = 0u; j < OWN_RESULTS; j++)
      if (WITHIN(first_query + own_row(i), QUERIES, BM) && WITHIN(own_vector(j), DIV_UP(WIDTH, 8u), TEAM))
        store(g, first_query + own_row(i), own_vector(j), sums_of(i, j) * (1.0 / total));
  }
}

void main()
{
  const uint QUERY_TILES = DIV_UP(QUERIES, BM);
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  g = tile / QUERY_TILES;
  first_query = tile % QUERY_TILES * BM;

  UNROLL for (uint i = 0u; i < TM; i++) {
    peaks[i] = LOWEST;
    totals[i] = 0.0;
  }
  clear_sums();
  fetch_keys(0u);
  stage_queries();
  stage_keys();
  barrier();
  [[dont_unroll]] for (uint block = 0u; block < BLOCKS; block++) {
    if (PREFETCHES != 0)
      fetch(block);
    multiply_keys();
    find_peaks(block);
    barrier();
    stage_weights();
    if (PREFETCHES == 0)
      fetch(block);
    stage_values();
    if (block + 1u < BLOCKS)
      stage_keys();
    barrier();
    multiply_values();
  }
  store_all();
}
