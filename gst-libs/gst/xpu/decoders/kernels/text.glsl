// One workgroup for each step along the line finds its likeliest symbol, and that one's probability.

layout(local_size_x = THREADS) in;

shared float bests[THREADS], sums[THREADS];
shared uint symbols[THREADS];
shared uint faults;

float read_score(uint symbol) { return read_0(gl_WorkGroupID.x * STEP_STRIDE + symbol * SYMBOL_STRIDE); }

// Leaves the best score and its symbol in the first places. Of equal ones, the first symbol wins.
void find_best(uint thread)
{
  float best = -LARGEST_FLOAT;
  uint symbol = 0u;
  for (uint i = thread; i < CLASSES; i += THREADS) {
    float score = read_score(i);
    symbol = score > best ? i : symbol;
    best = max(best, score);
  }
  bests[thread] = best;
  symbols[thread] = symbol;
  barrier();
  for (uint reach = THREADS / 2u; reach > 0u; reach /= 2u) {
    uint other = thread + reach;
    if (thread < reach &&
        (bests[other] > bests[thread] || (bests[other] == bests[thread] && symbols[other] < symbols[thread]))) {
      bests[thread] = bests[other];
      symbols[thread] = symbols[other];
    }
    barrier();
  }
}

void main()
{
  uint thread = gl_LocalInvocationID.x;
  if (thread == 0u)
    faults = 0u;
  find_best(thread);
  if (n_not_finite > 0u)
    atomicOr(faults, 1u);

  // The logarithms of a softmax are never positive, and are logits like any others.
  float best = bests[0], sum = 0.0;
  bool is_probability = ACTIVATED != 0 && best > 0.0;
  for (uint i = thread; !is_probability && i < CLASSES; i += THREADS)
    sum += exp(read_score(i) - best);
  sums[thread] = sum;
  barrier();
  for (uint reach = THREADS / 2u; reach > 0u; reach /= 2u) {
    if (thread < reach)
      sums[thread] += sums[thread + reach];
    barrier();
  }
  // As Step in text.c.
  float probability = min(is_probability ? best : 1.0 / sums[0], 1.0);
  if (thread == 0u) {
    put_word(2u * gl_WorkGroupID.x, symbols[0]);
    put_word(2u * gl_WorkGroupID.x + 1u, floatBitsToUint(faults != 0u ? -1.0 : probability));
  }
}
