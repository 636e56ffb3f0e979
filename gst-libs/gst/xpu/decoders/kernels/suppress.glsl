// Greedy non-maximum suppression within each class, by one workgroup. Each round takes the best candidate left,
// and in the same sweep drops those that the last one covers. An invocation owns every THREADS-th candidate,
// and packs its survivors together, so only the winner passes between invocations.

layout(local_size_x = THREADS) in;

shared uint best_score, best_index;
shared Candidate winner;

bool covers(Candidate a, Candidate b)
{
  vec2 size_a = a.box.zw - a.box.xy, size_b = b.box.zw - b.box.xy;
  vec2 common_size = max(min(a.box.zw, b.box.zw) - max(a.box.xy, b.box.xy), 0.0);
  float common_area = common_size.x * common_size.y;
  float joint_area = size_a.x * size_a.y + size_b.x * size_b.y - common_area;
  return SUPPRESSES != 0 && a.class_index == b.class_index && common_area > iou_threshold * joint_area;
}

void main()
{
  uint thread = gl_LocalInvocationID.x, end = list.count, count = 0u;
  Candidate taken = Candidate(vec4(0.0), 0.0, ~0u, ~0u);
  bool has_more = false;
  for (;; count++) {
    if (thread == 0u) {
      best_score = 0u;
      best_index = ~0u;
    }
    Candidate best = Candidate(vec4(0.0), 0.0, ~0u, ~0u);
    uint kept_end = thread;
    for (uint i = thread; i < end; i += THREADS) {
      Candidate candidate = candidates[i];
      if (candidate.index == taken.index || covers(taken, candidate))
        continue;
      if (kept_end != i)
        candidates[kept_end] = candidate;
      kept_end += THREADS;
      if (candidate.score > best.score || (candidate.score == best.score && candidate.index < best.index))
        best = candidate;
    }
    end = kept_end;

    // Positive floats are in the same order as their bits.
    barrier();
    if (best.score > 0.0)
      atomicMax(best_score, floatBitsToUint(best.score));
    barrier();
    has_more = best_score != 0u;
    if (!has_more || count == max_results)
      break;
    if (floatBitsToUint(best.score) == best_score)
      atomicMin(best_index, best.index);
    barrier();
    if (best.index == best_index)
      results[count] = winner = best;
    barrier();
    taken = winner;
  }
  if (thread == 0u)
    found = Header(count, list.n_confident, list.is_not_finite, uint(has_more));
}
