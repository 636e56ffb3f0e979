// One invocation for each four pixels in a row of the input, which are the bytes of one word. The decoder's
// read_region() follows this text.

layout(local_size_x = THREADS) in;

// Below 256.
uint read_region(uvec2 pixel);

void main()
{
  const uint row_words = (WIDTH + 3u) / 4u;
  uint index = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationID.x;
  if (index >= row_words * HEIGHT)
    return;
  uint word = 0u;
  for (uint i = 0u; i < 4u; i++) {
    uint region = read_region(uvec2(min(index % row_words * 4u + i, WIDTH - 1u), index / row_words));
    word |= (is_kept[min(region, is_kept.length() - 1)] != 0u ? region : DROPPED_REGION) << (8u * i);
  }
  words[index] = word;
  if (n_not_finite > 0u)
    found.is_not_finite = 1u;
}
