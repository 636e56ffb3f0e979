// Reads weights that were packed beforehand, as rows of K.
//
// Generated: N, K, FP16, SUBGROUP (on cooperative matrices), BYTES, and WEIGHTS (the array), without which this text
// is empty.

#if defined(WEIGHTS) && (defined(SUBGROUP) || defined(BYTES))
uvec4 load_b(uint g, uint n, uint k8) { return WEIGHTS[(g * N + n) * (K / 8u) + k8]; }
#elif defined(WEIGHTS)
vec8 load_b(uint g, uint n, uint k8)
{
  uint at = (g * N + n) * (K / 8u) + k8;
#if FP16
  uvec4 w = WEIGHTS[at];
  return vec8(unpackHalf2x16(w.x), unpackHalf2x16(w.y), unpackHalf2x16(w.z), unpackHalf2x16(w.w));
#else
  return vec8(WEIGHTS[2u * at], WEIGHTS[2u * at + 1u]);
#endif
}
#endif
