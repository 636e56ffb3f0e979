// multiply_add() for matrix-layout.glsl on the device's matrix units: block += A x B, for one slice of 32 terms.
// "upper" and "lower" are this lane's 8 terms of its two rows of A, and b[i] those of column_for(i), as packed halves.
//
// Generated: EXCHANGED_A, EXCHANGED_B.

#define FILL(fragment, words, exchanged)                                    \
  UNROLL for (uint e = 0u; e < 8u; e++)                                     \
    fragment[ELEMENT(e, exchanged)] = unpackFloat2x16(words[e / 2u])[e % 2u]

void multiply_add(uvec4 upper, uvec4 lower, uvec4 b[4], inout Accumulator block[2])
{
  UNROLL for (uint k = 0u; k < 4u; k += 2u) {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> rows;
    uvec4 words = uvec4(upper[k], lower[k], upper[k + 1u], lower[k + 1u]);
    FILL(rows, words, EXCHANGED_A);
    UNROLL for (uint j = 0u; j < 2u; j++) {
      coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> columns;
      words = uvec4(b[2u * j][k], b[2u * j][k + 1u], b[2u * j + 1u][k], b[2u * j + 1u][k + 1u]);
      FILL(columns, words, EXCHANGED_B);
      block[j] = coopMatMulAdd(rows, columns, block[j]);
    }
  }
}
