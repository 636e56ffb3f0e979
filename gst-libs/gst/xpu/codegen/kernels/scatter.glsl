// A scatter of UPDATES rows into ROWS rows of LENGTH, turned inside out: an invocation has one element of the
// result, and bisects the sorted targets for the updates that reach it. So no two write to one place, and
// repeated targets are combined in order.
//
// Generated: ROWS, LENGTH, UPDATES, VALUE (the type), COMBINE (unless an update replaces); load_data(), load_target(),
// load_update() and store().

uint count_targets_below(int row)
{
  uint low = 0u, high = UPDATES;
  while (low < high) {
    uint middle = (low + high) / 2u;
    if (load_target(middle) < row)
      low = middle + 1u;
    else
      high = middle;
  }
  return low;
}

void main()
{
  uint item = workgroup_index() * THREADS + gl_LocalInvocationID.x;
  if (item >= ROWS * LENGTH)
    return;
  int row = int(item / LENGTH);
  VALUE value = load_data(item);
#ifdef COMBINE
  for (uint i = count_targets_below(row); i < UPDATES && load_target(i) == row; i++)
    value = COMBINE(value, load_update(i * LENGTH + item % LENGTH));
#else
  uint end = count_targets_below(row + 1);
  if (end > 0u && load_target(end - 1u) == row)
    value = load_update((end - 1u) * LENGTH + item % LENGTH);
#endif
  store(item, value);
}
