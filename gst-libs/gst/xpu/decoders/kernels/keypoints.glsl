
// One invocation for each keypoint. The decoder's read_keypoint() follows this text.

// x and y in the input's pixels, and the confidence.
vec3 read_keypoint(uint index, uint point);

void main()
{
  uint point = gl_GlobalInvocationID.x;
  if (point >= KEYPOINTS || !has_result())
    return;
  vec3 keypoint = read_keypoint(result_index(), point);
  for (uint i = 0u; i < 3u; i++)
    write_detail(3u * point + i, floatBitsToUint(keypoint[i]));
  if (signs != 0u)
    atomicOr(words[SIGNS_WORD], signs);
}
