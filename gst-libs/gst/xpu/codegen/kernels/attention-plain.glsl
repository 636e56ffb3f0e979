// The products of attention-staged.glsl in fp32 arithmetic. Each invocation makes the scores that it then weighs, which
// are one vector of each of its rows, and keeps the sums that it will store.
//
// Generated: TM, TEAM, DEPTH_VECTORS, WIDTH_VECTORS.

vec8 sums[TM][OWN_RESULTS];

// A team's members read their keys from neighbouring rows.
uint key_slot(uint key) { return key % 8u * TEAM + key / 8u; }

vec8 floats_at(uint at)
{
  uvec4 words = stage[at];
  return vec8(unpackHalf2x16(words.x), unpackHalf2x16(words.y), unpackHalf2x16(words.z), unpackHalf2x16(words.w));
}

void clear_sums()
{
  UNROLL for (uint i = 0u; i < TM * OWN_RESULTS; i++)
    sums[i / OWN_RESULTS][i % OWN_RESULTS] = vec8(0.0);
}

void multiply_keys()
{
  UNROLL for (uint i = 0u; i < TM; i++)
    scores[i][0] = vec8(0.0);
  [[dont_unroll]] for (uint k8 = 0u; k8 < DEPTH_VECTORS; k8++) {
    vec8 queries[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      queries[i] = floats_at(own_row(i) * DEPTH_PITCH + k8);
    UNROLL for (uint j = 0u; j < 8u; j++) {
      vec8 key = floats_at(KEYS_AT + (j * TEAM + member()) * DEPTH_PITCH + k8);
      UNROLL for (uint i = 0u; i < TM; i++)
        UNROLL for (uint k = 0u; k < 8u; k++)
          scores[i][0][j / 4u][j % 4u] += queries[i][k / 4u][k % 4u] * key[k / 4u][k % 4u];
    }
  }
}

void scale_sums(uint i, float scale)
{
  UNROLL for (uint j = 0u; j < OWN_RESULTS; j++)
    sums[i][j] *= scale;
}

void multiply_values()
{
  [[dont_unroll]] for (uint k8 = 0u; k8 < KEY_VECTORS; k8++) {
    vec8 weights[TM];
    UNROLL for (uint i = 0u; i < TM; i++)
      weights[i] = floats_at(WEIGHTS_AT + own_row(i) * WEIGHT_PITCH + k8);
    UNROLL for (uint k = 0u; k < 8u; k++)
      UNROLL for (uint j = 0u; j < OWN_RESULTS; j++) {
        vec8 value = floats_at(VALUES_AT + (k8 * 8u + k) * WIDTH_PITCH + LIMITED(own_vector(j), WIDTH_VECTORS, TEAM));
        UNROLL for (uint i = 0u; i < TM; i++)
          sums[i][j] += weights[i][k / 4u][k % 4u] * value;
      }
  }
}

void share_sums() {}
vec8 sums_of(uint i, uint j) { return sums[i][j]; }
