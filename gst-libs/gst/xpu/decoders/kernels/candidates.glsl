// One invocation for each candidate in the model's output. The decoder's read_candidate() follows this text.
// Those that pass the threshold are appended to the list, in no particular order.

layout(local_size_x = THREADS) in;

// Sets all but the index. The box is its corners in the input's pixels, or with OPEN_UNITS as the model has them.
void read_candidate(uint index, out Candidate candidate);

// For the host, which settles the units once for all the model's boxes. A fraction may overhang the input a little.
void note_size(vec4 box, bool is_confident)
{
  if (any(lessThanEqual(box.zw, box.xy)))
    return;
  float reach = max(box.z, box.w);
  if (reach > 2.0)
    atomicAdd(list.n_large, 1u);
  else
    atomicAdd(list.n_small, 1u);
  if (is_confident)
    signs |= (reach > 2.0 ? SIGN_LIKE_PIXELS : 0u) | (reach > 4.0 ? SIGN_NO_FRACTION : 0u);
}

void main()
{
  uint index = (gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x) * THREADS + gl_LocalInvocationID.x;
  if (index >= CANDIDATES)
    return;
  Candidate candidate;
  read_candidate(index, candidate);
  candidate.index = index;
  vec4 box = candidate.box;
  bool has_box = is_finite(box.x) && is_finite(box.y) && is_finite(box.z) && is_finite(box.w) &&
                 is_finite(candidate.angle);
  bool is_confident = candidate.score >= threshold && candidate.score > 0.0;
  // A box has four numbers, which do not matter if its score is soundly low.
  if (n_not_finite > (has_box ? 0u : 4u) || !is_finite(candidate.score) || (is_confident && !has_box))
    list.is_not_finite = 1u;
  // Those of every cell would all wait for one another, and a few hundred are enough.
  if (OPEN_UNITS != 0 && has_box && (is_confident || index % (CANDIDATES / 256u + 1u) == 0u))
    note_size(box, is_confident);
  if (wild_score != 0u)
    atomicMax(list.wild_score, wild_score);
  if (signs != 0u && (list.signs & signs) != signs)
    atomicOr(list.signs, signs);
  if (!is_confident || !has_box)
    return;
  atomicAdd(list.n_confident, 1u);
  if (is_kept[min(candidate.class_index, is_kept.length() - 1)] != 0u)
    candidates[atomicAdd(list.count, 1u)] = candidate;
}
