// Reading a frame, whose name begins each of the names here: see xpu_assembly_expand(). Colours are RGBA from 0 to 1,
// and positions count from the corner of the visible part and are clamped to it.

uvec2 @corner() { return uvec2(@window.x & 0xffffu, @window.x >> 16); }

// Not clamped to the gamut, so that a YUV pixel that is written again is exactly what it was.
vec4 @colour(vec2 full, vec2 subsampled) { return vec4(vec4(full.x, subsampled, 1.0) * @COLOURS, full.y / 255.0); }

vec4 @fetch(ivec2 pixel)
{
  uvec2 at = @corner() + uvec2(clamp(pixel, ivec2(0), $_size() - 1));
  return @colour(@pair0(at), @pair1(at >> @SHIFT));
}

vec2 @row(bool subsampled, uint y, uint near, uint far, float part)
{
  return subsampled ? mix(@pair1(uvec2(near, y)), @pair1(uvec2(far, y)), part)
                    : mix(@pair0(uvec2(near, y)), @pair0(uvec2(far, y)), part);
}

// "at" is in the luma samples of the whole buffer.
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

// Bilinear. The first pixel's centre is at 0.5.
vec4 @interpolate(vec2 position)
{
  vec2 at = position - 0.5 + vec2(@corner());
  return @colour(@blend(false, at), @blend(true, at));
}

vec4 @limit(vec4 colour) { return @CLAMPS ? clamp(colour, 0.0, 1.0) : colour; }
vec4 $_read(ivec2 pixel) { return @limit(@fetch(pixel)); }
vec4 $_sample(vec2 position) { return @limit(@interpolate(position)); }
