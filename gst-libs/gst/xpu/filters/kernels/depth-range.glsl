// Moves the range that a depth map is shown in towards that of this frame, by one workgroup. That leaves out a few
// of the samples at each end, so a glint or a speck does not change every colour.
#pragma xpu in buffer uint values
#pragma xpu inout buffer vec4 range
#pragma xpu parameter vec4 mapping
#pragma xpu parameter ivec2 extent
#pragma xpu parameter ivec2 strides
#pragma xpu parameter bool is_float

// The range is its two ends, and then 1 once there is one. The frame's corner and size in the map are the mapping.

const uint SIDE = 64u, NONE = ~0u;
const float LEFT_OUT = 0.02;
const float SLOW = 0.06, FAST = 0.25; // the share of the way in one frame; FAST is for a new scene

layout(local_size_x = 64) in; // one for each of SIDE columns

shared uint n_samples, n_below[32][2];

// Keys are in the order of the numbers.
uint key_at(uvec2 cell)
{
  ivec2 at = clamp(ivec2(mapping.xy + mapping.zw * (vec2(cell) + 0.5) / float(SIDE)), ivec2(0), extent - 1);
  uint bits = values_read(uint(at.x * strides.x + at.y * strides.y));
  bits = is_float ? bits : floatBitsToUint(float(int(bits)));
  if (bits << 1 >= 0xff000000u) // It is not finite.
    return NONE;
  return bits >> 31 != 0u ? ~bits : bits | 0x80000000u;
}

float value_of(uint key) { return uintBitsToFloat(key >> 31 != 0u ? key & 0x7fffffffu : ~key); }

void main()
{
  uint thread = gl_LocalInvocationID.x, keys[SIDE], count = 0u;
  n_below[thread / 2u][thread % 2u] = 0u;
  if (thread == 0u)
    n_samples = 0u;
  barrier();
  for (uint i = 0u; i < SIDE; i++) {
    keys[i] = key_at(uvec2(thread, i));
    count += uint(keys[i] != NONE);
  }
  atomicAdd(n_samples, count);
  barrier();

  // The keys of these two ranks are found bit by bit.
  uint left_out = uint(LEFT_OUT * float(n_samples));
  uvec2 ranks = uvec2(left_out, n_samples - 1u - left_out), ends = uvec2(0u);
  for (int bit = 31; bit >= 0; bit--) {
    uvec2 tried = ends | 1u << bit, below = uvec2(0u);
    for (uint i = 0u; i < SIDE; i++)
      below += uvec2(lessThan(uvec2(keys[i]), tried));
    atomicAdd(n_below[bit][0], below.x);
    atomicAdd(n_below[bit][1], below.y);
    barrier();
    ends = mix(ends, tried, lessThanEqual(uvec2(n_below[bit][0], n_below[bit][1]), ranks));
  }
  if (thread != 0u || n_samples == 0u)
    return;

  vec4 before = range_read(0u);
  vec2 now = vec2(value_of(ends.x), value_of(ends.y));
  float whole = max(now.y, before.y) - min(now.x, before.x), overlap = min(now.y, before.y) - max(now.x, before.x);
  float rate = mix(FAST, SLOW, smoothstep(0.0, 0.4, overlap / max(whole, 1e-30)));
  bool has_range = before.z != 0.0 && before.y > before.x;
  range_write(0u, vec4(has_range ? mix(before.xy, now, rate) : now, 1.0, 0.0));
}
