// The rest of read.glsl, for an interlaced frame. It keeps the frame's size and positions, and is made of one field's
// lines alone: those of the other are interpolated. Lines and chroma rows are counted as if the fields were
// interleaved, so a buffer with only one field has them at half of that.

// 0 for the top field. A kernel that stores a field reads the same one, even where a crop begins at an odd line: the
// other was taken at another time.
uint @field()
{
  if (@IS_ALONE)
    return @fields.x;
  if ($_size().y == 1)
    return @corner().y & 1u;
  return xpu_stored_field < 0 ? @fields.x : uint(xpu_stored_field);
}

// The field's first and last visible line, or else the one beside the only line that is visible.
uvec2 @lines()
{
  uint top = @corner().y, bottom = top + uint($_size().y) - 1u, field = @field();
  return top == bottom ? uvec2(top & ~1u | field) : uvec2(top + ((top ^ field) & 1u), bottom - ((bottom ^ field) & 1u));
}

// In 4:2:0 the fields take turns in the chroma's rows too. The very last may be missing.
uint @chroma_row(uint line)
{
  uint row = @SHIFT.y == 0u ? line : (line & ~3u) / 2u + (line & 1u);
  return row < @fields.y ? row : max(row, 2u) - 2u;
}

uint @stored(uint row) { return @IS_ALONE ? row / 2u : row; }

vec4 @line(uint x, uint line)
{
  return vec4(@pair0(uvec2(x, @stored(line))), @pair1(uvec2(x >> @SHIFT.x, @stored(@chroma_row(line)))));
}

vec4 @fetch(ivec2 pixel)
{
  ivec2 at = ivec2(@corner()) + clamp(pixel, ivec2(0), $_size() - 1), lines = ivec2(@lines());
  int away = (at.y ^ lines.x) & 1;
  uvec2 nearest = uvec2(clamp(at.y + ivec2(-away, away), lines.x, lines.y));
  vec4 samples = @line(uint(at.x), nearest.x);
  if (nearest.y != nearest.x)
    samples = 0.5 * (samples + @line(uint(at.x), nearest.y));
  return @colour(samples.xy, samples.zw);
}

vec2 @blend(bool subsampled, vec2 at)
{
  uvec2 shift = subsampled ? @SHIFT : uvec2(0u), lines = @lines();
  uvec2 rows = subsampled ? uvec2(@chroma_row(lines.x), @chroma_row(lines.y)) : lines;
  uvec2 low = uvec2(@corner().x >> shift.x, rows.x), high = uvec2(@corner().x + uint($_size().x) - 1u >> shift.x, rows.y);
  at = clamp((at - @SITE * vec2(shift)) / vec2(uvec2(1u) << shift), vec2(low), vec2(high));
  const uvec2 apart = uvec2(1u, 2u);
  uvec2 near = min(low + (uvec2(at) - low) / apart * apart, high), far = min(near + apart, high);
  vec2 part = (at - vec2(near)) / vec2(apart);
  far.y = part.y > 0.0 ? far.y : near.y;
  return mix(@row(subsampled, @stored(near.y), near.x, far.x, part.x), @row(subsampled, @stored(far.y), near.x, far.x, part.x), part.y);
}
