// The shared memory in which a GEMM stages a step of its operands, row by row.
//
// Generated: BK, SHARED_VECTORS.

const uint STEP_VECTORS = BK / 8u;    // in a staged row
const uint PITCH = STEP_VECTORS + 1u; // the spare vector spreads a column over the banks

shared uvec4 stage[SHARED_VECTORS];
