// Shows a depth map in colours that get lighter as its values rise.
#pragma xpu in frame source
#pragma xpu in buffer uint values
#pragma xpu in buffer vec4 range
#pragma xpu out frame target
#pragma xpu parameter vec4 mapping
#pragma xpu parameter ivec2 extent
#pragma xpu parameter ivec2 strides
#pragma xpu parameter bool is_float
#pragma xpu parameter vec2 fixed_range
#pragma xpu parameter float strength

// The mapping and the range are as in depth-range.glsl. A fixed range goes before that, unless it is empty.

const int N_COLOURS = 6;
const vec3 COLOURS[N_COLOURS] = vec3[](vec3(10, 10, 50), vec3(70, 25, 130), vec3(160, 40, 120), vec3(225, 85, 60),
                                       vec3(250, 165, 30), vec3(250, 250, 170));

// From 0 to 1 within the range, and negative where the map has no number.
float level_at(ivec2 at, vec2 ends)
{
  at = clamp(at, ivec2(0), extent - 1);
  uint bits = values_read(uint(at.x * strides.x + at.y * strides.y));
  float value = is_float ? uintBitsToFloat(bits) : float(int(bits));
  if (is_float && bits << 1 > 0xff000000u)
    return -1.0;
  return ends.x == ends.y ? 0.5 + 0.5 * sign(value - ends.x) : clamp((value - ends.x) / (ends.y - ends.x), 0.0, 1.0);
}

vec4 pixel(vec4 colour, ivec2 at)
{
  vec2 ends = fixed_range.x != fixed_range.y ? fixed_range : range_read(0u).xy;
  vec2 position = mapping.xy + mapping.zw * (vec2(at) + 0.5) / vec2(target_size()) - 0.5, part = fract(position);
  ivec2 near = ivec2(floor(position));
  float sum = 0.0, total = 0.0;
  for (int i = 0; i < 4; i++) {
    ivec2 corner = ivec2(i % 2, i / 2);
    vec2 weights = mix(1.0 - part, part, vec2(corner));
    float own = level_at(near + corner, ends), weight = own < 0.0 ? 0.0 : weights.x * weights.y;
    sum += weight * own;
    total += weight;
  }
  float place = sum / max(total, 0.5) * float(N_COLOURS - 1);
  int first = min(int(place), N_COLOURS - 2);
  vec3 shown = total < 0.5 ? vec3(0.0) : mix(COLOURS[first], COLOURS[first + 1], place - float(first)) / 255.0;
  return vec4(mix(colour.rgb, shown, strength), colour.a);
}
