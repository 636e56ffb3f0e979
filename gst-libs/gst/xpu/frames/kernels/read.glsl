// Reading a frame, whose name begins each of the names here: see xpu_assembly_expand(). Colours are RGBA from 0 to 1,
// and positions count from the corner of the visible part and are clamped to it. rows.glsl or fields.glsl follows.

uvec2 @corner() { return uvec2(@window.x & 0xffffu, @window.x >> 16); }

// Not clamped to the gamut, so that a YUV pixel that is written again is exactly what it was.
vec4 @colour(vec2 full, vec2 subsampled) { return vec4(@to_working(vec4(full.x, subsampled, 1.0) * @COLOURS), full.y / @OPAQUE); }

vec2 @row(bool subsampled, uint y, uint near, uint far, float part)
{
  return subsampled ? mix(@pair1(uvec2(near, y)), @pair1(uvec2(far, y)), part)
                    : mix(@pair0(uvec2(near, y)), @pair0(uvec2(far, y)), part);
}

vec4 @fetch(ivec2 pixel);
// "at" is in the luma samples of the whole buffer.
vec2 @blend(bool subsampled, vec2 at);

// Bilinear. The first pixel's centre is at 0.5.
vec4 @interpolate(vec2 position)
{
  vec2 at = position - 0.5 + vec2(@corner());
  return @colour(@blend(false, at), @blend(true, at));
}

vec4 @limit(vec4 colour) { return @CLAMPS ? clamp(colour, 0.0, 1.0) : colour; }
vec4 $_read(ivec2 pixel) { return @limit(@fetch(pixel)); }
vec4 $_sample(vec2 position) { return @limit(@interpolate(position)); }
