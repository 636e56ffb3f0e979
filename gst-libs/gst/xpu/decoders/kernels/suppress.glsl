// Greedy non-maximum suppression within each class, by one workgroup. Each round takes the best candidate left,
// and in the same sweep drops those that the last one covers. An invocation owns every THREADS-th candidate,
// and packs its survivors together, so only the winner passes between invocations.

layout(local_size_x = THREADS) in;

shared uint best_score, best_index;
shared Candidate winner;

#if ORIENTED
// The covariance of the points in a box: xx, yy and xy.
vec3 spread(Candidate candidate)
{
  vec2 size = candidate.box.zw - candidate.box.xy, variance = size * size / 12.0;
  float c = cos(candidate.angle), s = sin(candidate.angle);
  return vec3(dot(variance, vec2(c * c, s * s)), dot(variance, vec2(s * s, c * c)), (variance.x - variance.y) * c * s);
}

// ProbIoU, which such models are trained and scored with: 1 less the Hellinger distance between the Gaussians that
// have the boxes' centres and covariances.
bool overlaps(Candidate a, Candidate b)
{
  vec2 size_a = a.box.zw - a.box.xy, size_b = b.box.zw - b.box.xy;
  vec2 apart = 0.5 * (a.box.xy + a.box.zw - b.box.xy - b.box.zw);
  vec3 mean = 0.5 * (spread(a) + spread(b));
  float own = size_a.x * size_a.y * size_b.x * size_b.y / 144.0; // the geometric mean of their determinants
  float joint = max(mean.x * mean.y - mean.z * mean.z, own);
  if (!(own > 0.0))
    return false;
  float distance = dot(vec3(mean.y, mean.x, -2.0 * mean.z), apart.xyx * apart.xyy) / joint;
  float likeness = exp(-distance / 8.0) * sqrt(own / joint);
  return 1.0 - sqrt(max(1.0 - likeness, 0.0)) > iou_threshold;
}
#else
bool overlaps(Candidate a, Candidate b)
{
  vec2 size_a = a.box.zw - a.box.xy, size_b = b.box.zw - b.box.xy;
  vec2 common_size = max(min(a.box.zw, b.box.zw) - max(a.box.xy, b.box.xy), 0.0);
  float common_area = common_size.x * common_size.y;
  float joint_area = size_a.x * size_a.y + size_b.x * size_b.y - common_area;
  return common_area > iou_threshold * joint_area;
}
#endif

bool covers(Candidate a, Candidate b) { return SUPPRESSES != 0 && a.class_index == b.class_index && overlaps(a, b); }

void main()
{
  uint thread = gl_LocalInvocationID.x, end = list.count, count = 0u;
  Candidate taken = Candidate(vec4(0.0), 0.0, ~0u, ~0u, 0.0);
  bool has_more = false;
  for (;; count++) {
    if (thread == 0u) {
      best_score = 0u;
      best_index = ~0u;
    }
    Candidate best = Candidate(vec4(0.0), 0.0, ~0u, ~0u, 0.0);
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
    found = Header(count, list.n_confident, list.is_not_finite, uint(has_more), list.wild_score, list.signs,
                   list.n_large, list.n_small);
}
