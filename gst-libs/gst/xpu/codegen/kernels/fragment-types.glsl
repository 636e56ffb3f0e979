// The cooperative matrices of kernels that do not know their layout.
//
// Generated: FM, FN, FK, SPLITS_MATRICES, BYTES.

#ifdef BYTES
#define FragmentA coopmat<int8_t, gl_ScopeSubgroup, FM, (2 * FK), gl_MatrixUseA>
#define FragmentB coopmat<int8_t, gl_ScopeSubgroup, (2 * FK), FN, gl_MatrixUseB>
#else
#define FragmentA coopmat<float16_t, gl_ScopeSubgroup, FM, FK, gl_MatrixUseA>
#define FragmentB coopmat<float16_t, gl_ScopeSubgroup, FK, FN, gl_MatrixUseB>
#endif
#define Accumulator coopmat<Sum, gl_ScopeSubgroup, FM, FN, gl_MatrixUseAccumulator>

// Intel's compiler splits an accumulator that enters a loop as a constant into its words, and copies them all in each
// turn. One that is the result of a product stays whole.
#if SPLITS_MATRICES
#define EMPTY_SUM coopMatMulAdd(FragmentA(0), FragmentB(0), Accumulator(0))
#else
#define EMPTY_SUM Accumulator(0)
#endif
#define ADD_ELEMENTS(a, b) ((a) + (b))
#define MULTIPLY_ELEMENTS(a, b) ((a) * (b))
