// The products of attention-staged.glsl on cooperative matrices whose layout is hidden. Each subgroup has FM of the
// queries. WN subgroups share out their keys in the first product, and the values' columns in the second.
//
// Generated: BM, BN, WN, TEAM, FM, FN, FK, DEPTH_VECTORS, WIDTH_VECTORS.

const uint OWN_KEYS = BN / FN / WN, OWN_COLUMNS = WIDTH_VECTORS * 8u / FN / WN; // in fragments
// The scores pass through the memory that the weights then take. A row's scale is repeated to fill a fragment's row, so
// that it meets the sums element by element, whatever the layout.
const uint SCORE_PITCH = BN / 4u + 1u, SCALES_AT = WEIGHTS_AT + BM * WEIGHT_PITCH, SCALE_PITCH = FN / 4u;
const uint SUM_PITCH = 2u * WIDTH_VECTORS + 1u;

Accumulator sums[OWN_COLUMNS];

uint first_row() { return gl_SubgroupID / WN * FM; }
uint share() { return gl_SubgroupID % WN; }
uint key_slot(uint key) { return key; }
vec8 floats_at(uint at) { return vec8(uintBitsToFloat(stage[at]), uintBitsToFloat(stage[at + 1u])); }

void clear_sums()
{
  UNROLL for (uint j = 0u; j < OWN_COLUMNS; j++)
    sums[j] = EMPTY_SUM;
}

void multiply_keys()
{
  Accumulator products[OWN_KEYS];
  UNROLL for (uint j = 0u; j < OWN_KEYS; j++)
    products[j] = EMPTY_SUM;
  SLICE_LOOP for (uint k8 = 0u; k8 < DEPTH_VECTORS; k8 += FK / 8u) {
    FragmentA a;
    coopMatLoad(a, stage, first_row() * DEPTH_PITCH + k8, DEPTH_PITCH, gl_CooperativeMatrixLayoutRowMajor);
    UNROLL for (uint j = 0u; j < OWN_KEYS; j++) {
      FragmentB b;
      coopMatLoad(b, stage, KEYS_AT + (share() * OWN_KEYS + j) * FN * DEPTH_PITCH + k8, DEPTH_PITCH,
                  gl_CooperativeMatrixLayoutColumnMajor);
      products[j] = coopMatMulAdd(a, b, products[j]);
    }
  }
  barrier();
  UNROLL for (uint j = 0u; j < OWN_KEYS; j++)
    coopMatStore(products[j], stage, WEIGHTS_AT + first_row() * SCORE_PITCH + (share() * OWN_KEYS + j) * (FN / 4u),
                 SCORE_PITCH, gl_CooperativeMatrixLayoutRowMajor);
  barrier();
  UNROLL for (uint j = 0u; j < OWN_SCORES; j++)
    scores[0][j] = floats_at(WEIGHTS_AT + own_row(0u) * SCORE_PITCH + 2u * LIMITED(own_vector(j), KEY_VECTORS, TEAM));
}

void scale_sums(uint i, float scale)
{
  UNROLL for (uint j = 0u; j < DIV_UP(SCALE_PITCH, TEAM); j++)
    if (WITHIN(own_vector(j), SCALE_PITCH, TEAM))
      stage[SCALES_AT + own_row(i) * SCALE_PITCH + own_vector(j)] = uvec4(floatBitsToUint(scale));
}

void multiply_values()
{
  Accumulator scales;
  coopMatLoad(scales, stage, SCALES_AT + first_row() * SCALE_PITCH, SCALE_PITCH, gl_CooperativeMatrixLayoutRowMajor);
  UNROLL for (uint j = 0u; j < OWN_COLUMNS; j++)
    sums[j] = MULTIPLY_ELEMENTS(sums[j], scales);
  SLICE_LOOP for (uint key = 0u; key < BN; key += FK) {
    FragmentA a;
    coopMatLoad(a, stage, WEIGHTS_AT + first_row() * WEIGHT_PITCH + key / 8u, WEIGHT_PITCH,
                gl_CooperativeMatrixLayoutRowMajor);
    UNROLL for (uint j = 0u; j < OWN_COLUMNS; j++) {
      FragmentB b;
      coopMatLoad(b, stage, VALUES_AT + key * WIDTH_PITCH + (share() * OWN_COLUMNS + j) * (FN / 8u), WIDTH_PITCH,
                  gl_CooperativeMatrixLayoutRowMajor);
      sums[j] = coopMatMulAdd(a, b, sums[j]);
    }
  }
}

void share_sums()
{
  barrier();
  UNROLL for (uint j = 0u; j < OWN_COLUMNS; j++)
    coopMatStore(sums[j], stage, first_row() * SUM_PITCH + (share() * OWN_COLUMNS + j) * (FN / 4u), SUM_PITCH,
                 gl_CooperativeMatrixLayoutRowMajor);
}

vec8 sums_of(uint i, uint j) { return floats_at(own_row(i) * SUM_PITCH + 2u * own_vector(j)); }
