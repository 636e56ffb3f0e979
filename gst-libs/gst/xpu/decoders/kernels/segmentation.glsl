
// The map covers the input. Its scores are interpolated, with half-pixel centres, before the best is taken.

const uvec2 MAP = uvec2(MAP_WIDTH, MAP_HEIGHT);

float read_cell(uint x, uint y, uint channel)
{
  return read_0((y * MAP_WIDTH + x) * CELL_STRIDE + channel * CHANNEL_STRIDE);
}

float read_score(uvec2 pixel, uint channel)
{
#if MAP_WIDTH == WIDTH && MAP_HEIGHT == HEIGHT
  return read_cell(pixel.x, pixel.y, channel);
#else
  vec2 at = clamp((vec2(pixel) + 0.5) * vec2(MAP) / vec2(WIDTH, HEIGHT) - 0.5, vec2(0.0), vec2(MAP - 1u));
  uvec2 a = uvec2(at), b = min(a + 1u, MAP - 1u);
  vec2 part = at - vec2(a);
  return mix(mix(read_cell(a.x, a.y, channel), read_cell(b.x, a.y, channel), part.x),
             mix(read_cell(a.x, b.y, channel), read_cell(b.x, b.y, channel), part.x), part.y);
#endif
}

uint read_region(uvec2 pixel)
{
#if NUMBERED
  uvec2 cell = (2u * pixel + 1u) * MAP / (2u * uvec2(WIDTH, HEIGHT));
  float number = read_cell(cell.x, cell.y, 0u);
  return number < 0.0 ? 255u : min(uint(number), 255u);
#else
  float best = read_score(pixel, 0u);
  uint region = CHANNELS == 1 ? uint((SIGMOID != 0 ? sigmoid(best) : best) >= threshold) : 0u;
  for (uint i = 1u; i < CHANNELS; i++) {
    float score = read_score(pixel, i);
    if (score > best) {
      best = score;
      region = i;
    }
  }
  return region;
#endif
}
