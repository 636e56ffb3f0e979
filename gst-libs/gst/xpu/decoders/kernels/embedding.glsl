// One workgroup scales a vector to length 1. The first word of the results says whether that could be done.

layout(local_size_x = THREADS) in;

// As in embedding.c.
const uint IS_VECTOR = 0u, IS_ZERO = 1u, IS_NOT_FINITE = 2u;

shared uint largest_bits;
shared float sums[THREADS];

void main()
{
  uint thread = gl_LocalInvocationID.x, own_bits = 0u;
  if (thread == 0u)
    largest_bits = 0u;
  barrier();
  // Positive floats are in the same order as their bits, with the infinity and the NaNs last.
  for (uint i = thread; i < CANDIDATES; i += THREADS)
    own_bits = max(own_bits, floatBitsToUint(read_0(i)) & 0x7fffffffu);
  atomicMax(largest_bits, own_bits);
  barrier();

  // Dividing by the largest first keeps the squares within range.
  float largest = uintBitsToFloat(largest_bits), sum = 0.0;
  for (uint i = thread; i < CANDIDATES; i += THREADS)
    sum += (read_0(i) / largest) * (read_0(i) / largest);
  sums[thread] = sum;
  barrier();
  for (uint reach = THREADS / 2u; reach > 0u; reach /= 2u) {
    if (thread < reach)
      sums[thread] += sums[thread + reach];
    barrier();
  }
  for (uint i = thread; i < CANDIDATES; i += THREADS)
    put_word(1u + i, floatBitsToUint(read_0(i) / largest / sqrt(sums[0])));
  if (thread == 0u)
    put_word(0u, !is_finite(largest) ? IS_NOT_FINITE : largest_bits < 0x00800000u ? IS_ZERO : IS_VECTOR);
}
