// One invocation for each four cells in a row of the map, which are the bytes of one word. A cell that is not text
// is 0, and any other has its probability, up to 255.

layout(local_size_x = THREADS) in;

// Where DB's authors cut the map. The property "threshold" is for a whole box.
const float LEAST_PROBABILITY = 0.3;

void main()
{
  const uint row_words = (MAP_WIDTH + 3u) / 4u;
  uint index = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationID.x;
  if (index >= row_words * MAP_HEIGHT)
    return;
  uint word = 0u, x = index % row_words * 4u;
  for (uint i = 0u; i < 4u && x + i < MAP_WIDTH; i++) {
    float value = read_0(index / row_words * MAP_WIDTH + x + i);
    float probability = SIGMOID != 0 ? sigmoid(value) : scored(value);
    word |= (probability > LEAST_PROBABILITY ? uint(round(min(probability, 1.0) * 255.0)) : 0u) << (8u * i);
  }
  words[index] = word;
  // Any one of those that write here will do.
  if (n_not_finite > 0u)
    found.is_not_finite = 1u;
  if (wild_score != 0u)
    found.wild_score = wild_score;
}
