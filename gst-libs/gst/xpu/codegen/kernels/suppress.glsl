// Greedy non-maximum suppression of ROWS rows of LENGTH boxes, best first. A workgroup has one row, and a bit
// for each box in shared memory. In each round all its invocations find the next box that is still there, and
// then share out the later boxes to test against it. Barriers keep the finding and the testing apart, so all
// find the same box and leave the loop together.
//
// Generated: ROWS, LENGTH, LIMIT (on the boxes that are kept); load_corner(), load_count(), load_threshold() and
// store().

shared uint removed[DIV_UP(LENGTH, 32u)];

vec4 load_box(uint at)
{
  return vec4(load_corner(4u * at), load_corner(4u * at + 1u), load_corner(4u * at + 2u), load_corner(4u * at + 3u));
}

bool overlaps(vec4 a, vec4 b, float threshold)
{
  precise vec2 both = min(a.zw, b.zw) - max(a.xy, b.xy), a_size = a.zw - a.xy, b_size = b.zw - b.xy;
  precise float either = a_size.x * a_size.y + b_size.x * b_size.y - both.x * both.y;
  return both.x > 0.0 && both.y > 0.0 && both.x * both.y / either > threshold;
}

bool is_removed(uint i) { return (removed[i / 32u] >> (i % 32u) & 1u) != 0u; }

// The first box from @i on that is still there, or @count.
uint next_box(uint i, uint count)
{
  while (i < count) {
    uint there = ~removed[i / 32u] >> (i % 32u);
    if (there != 0u)
      return min(i + uint(findLSB(there)), count);
    i = (i | 31u) + 1u;
  }
  return count;
}

void main()
{
  uint row = workgroup_index(), thread = gl_LocalInvocationID.x;
  if (row >= ROWS)
    return;
  uint count = uint(clamp(load_count(row), 0, LENGTH)), first = row * LENGTH;
  float threshold = load_threshold(0u);
  for (uint i = thread; i < DIV_UP(LENGTH, 32u); i += THREADS)
    removed[i] = 0u;
  barrier();

  uint best = 0u;
  for (uint kept = 0u; kept < LIMIT && best < count; kept++) {
    barrier();
    vec4 box = load_box(first + best);
    for (uint i = best + 1u + thread; i < count; i += THREADS)
      if (overlaps(box, load_box(first + i), threshold))
        atomicOr(removed[i / 32u], 1u << (i % 32u));
    barrier();
    best = next_box(best + 1u, count);
  }

  for (uint i = thread; i < LENGTH; i += THREADS)
    store(first + i, int(i < best && !is_removed(i)));
}
