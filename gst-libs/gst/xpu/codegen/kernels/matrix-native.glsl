// multiply_add() for matrix-layout.glsl on the device's matrix units: block += A x B, for one slice of 32 terms.
// "upper" and "lower" are this lane's 8 terms of its two rows of A, and b[i] those of column_for(i), packed in words.
//
// Generated: EXCHANGED_A, EXCHANGED_B, BYTES. It follows fill.glsl.

#ifdef BYTES
#define Rows coopmat<int8_t, gl_ScopeSubgroup, 16, 32, gl_MatrixUseA>
#define Columns coopmat<int8_t, gl_ScopeSubgroup, 32, 16, gl_MatrixUseB>
#else
#define Rows coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define Columns coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB>
#endif

void multiply_add(uvec4 upper, uvec4 lower, uvec4 b[4], inout Accumulator block[2])
{
  UNROLL for (uint k = 0u; k < 4u; k += 2u) {
    Rows rows = Rows(0);
    uvec4 words = uvec4(upper[k], lower[k], upper[k + 1u], lower[k + 1u]);
    FILL(rows, words, EXCHANGED_A);
    UNROLL for (uint j = 0u; j < 2u; j++) {
      Columns columns = Columns(0);
      words = uvec4(b[2u * j][k], b[2u * j][k + 1u], b[2u * j + 1u][k], b[2u * j + 1u][k + 1u]);
      FILL(columns, words, EXCHANGED_B);
      block[j] = coopMatMulAdd(rows, columns, block[j]);
    }
  }
}

// The weights are the matrix A here, and each of their vectors has the words of one as they must lie in the registers.
void multiply_add_transposed(uvec4 upper, uvec4 lower, uvec4 weights[4], inout Accumulator block[2])
{
  UNROLL for (uint i = 0u; i < 4u; i++) {
    uint k = i % 2u * 2u;
    Rows rows = Rows(0);
    Columns columns = Columns(0);
    uvec4 words = uvec4(upper[k], upper[k + 1u], lower[k], lower[k + 1u]);
    FILL(rows, weights[i], EXCHANGED_A);
    FILL(columns, words, EXCHANGED_B);
    block[i / 2u] = coopMatMulAdd(rows, columns, block[i / 2u]);
  }
}
