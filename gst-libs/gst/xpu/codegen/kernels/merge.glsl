// One pass of a merge sort. Each of ROWS rows has POSITIONS positions among its KEYS keys, in sorted runs of RUN.
// An invocation finds one of the first LIMIT of a merged pair of runs, by bisecting for how many of those before
// it come from the first run. Nothing is shared.
//
// Generated: ROWS, POSITIONS, KEYS, RUN, LIMIT, LENGTH (of a row of the result), LARGEST_FIRST; load_key(),
// load_position() and store().

// An integer that sorts as the key does, so that NaN too has a place.
int rank_of(int key) { return key; }
int rank_of(float key)
{
  int size = floatBitsToInt(key) & 0x7fffffff;
  return is_nan(key) ? 0x7fffffff : floatBitsToInt(key) < 0 ? -size : size;
}

int rank_at(uint row, uint at)
{
  int rank = rank_of(load_key(row * KEYS + min(uint(load_position(at)), KEYS - 1u)));
  return LARGEST_FIRST != 0 ? ~rank : rank;
}

void main()
{
  uint item = workgroup_index() * THREADS + gl_LocalInvocationID.x;
  if (item >= ROWS * LENGTH)
    return;
  uint row = item / LENGTH, start = item % LENGTH / LIMIT * 2u * RUN, before = item % LENGTH % LIMIT;
  uint a_length = min(RUN, POSITIONS - start), b_length = min(RUN, POSITIONS - start - a_length);
  uint a = row * POSITIONS + start, b = a + a_length;

  uint low = before - min(before, b_length), high = min(before, a_length);
  while (low < high) {
    uint middle = (low + high) / 2u;
    if (rank_at(row, b + before - middle - 1u) < rank_at(row, a + middle))
      high = middle;
    else
      low = middle + 1u;
  }
  uint next_a = a + low, next_b = b + before - low;
  bool takes_b = low == a_length || (before - low < b_length && rank_at(row, next_b) < rank_at(row, next_a));
  store(item, load_position(takes_b ? next_b : next_a));
}
