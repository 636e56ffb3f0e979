// The frame at the matte's size. Four samples are enough to tell its colours, and cost the same for any frame.
#pragma xpu in frame matte
#pragma xpu in frame source
#pragma xpu out frame target

vec4 pixel(vec4 unused, ivec2 at)
{
  vec2 step = vec2(source_size()) / vec2(target_size());
  vec4 sum = vec4(0.0);
  for (int i = 0; i < 4; i++)
    sum += source_sample((vec2(at) + 0.25 + 0.5 * vec2(i % 2, i / 2)) * step);
  return sum / 4.0;
}
