// The rest of read.glsl, for a progressive frame.

vec4 @fetch(ivec2 pixel)
{
  uvec2 at = @corner() + uvec2(clamp(pixel, ivec2(0), $_size() - 1));
  return @colour(@pair0(at), @pair1(at >> @SHIFT));
}

vec2 @blend(bool subsampled, vec2 at)
{
  uvec2 shift = subsampled ? @SHIFT : uvec2(0u);
  uvec2 low = @corner() >> shift, high = (@corner() + uvec2($_size()) - 1u) >> shift;
  at = clamp((at - @SITE * vec2(shift)) / vec2(uvec2(1u) << shift), vec2(low), vec2(high));
  uvec2 near = min(uvec2(at), high), far = min(near + 1u, high);
  vec2 part = at - vec2(near);
  // With an odd whole ratio, such as 1080 to 360, the second row has no weight and need not cross the bus.
  far.y = part.y > 0.0 ? far.y : near.y;
  return mix(@row(subsampled, near.y, near.x, far.x, part.x), @row(subsampled, far.y, near.x, far.x, part.x), part.y);
}
