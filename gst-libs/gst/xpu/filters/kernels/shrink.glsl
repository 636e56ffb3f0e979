// The frame made small from four samples, which cost the same for any size of frame. It may be weighted by how much
// background there is, so that a blur gives the person no halo.
#pragma xpu in frame matte
#pragma xpu in frame source
#pragma xpu out frame target
#pragma xpu parameter bool is_weighted

vec4 pixel(vec4 person, ivec2 at)
{
  vec2 step = vec2(source_size()) / vec2(target_size());
  vec3 sum = vec3(0.0);
  for (int i = 0; i < 4; i++)
    sum += source_sample((vec2(at) + 0.25 + 0.5 * vec2(i % 2, i / 2)) * step).rgb;
  return vec4(sum / 4.0, 1.0) * (is_weighted ? 1.01 - person.r : 1.0);
}
