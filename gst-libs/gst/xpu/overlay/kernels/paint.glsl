// One pixel: the frame's, under the figures that its tile lists, from back to front. Edges are smoothed by their
// distance from the pixel's centre. A pixel that nothing covers is returned exactly as it was fetched.

// Negative inside.
float box_distance(vec2 at, vec4 box, float radius)
{
  vec2 beyond = max(box.xy - at, at - box.zw) + radius;
  return length(max(beyond, 0.0)) + min(max(beyond.x, beyond.y), 0.0) - radius;
}

#if BLURS
// A quadratic B-spline through the cells' colours, which shows no grid.
vec4 blurred(uint figure, vec2 at, vec4 box)
{
  vec2 position = clamp((at - box.xy) / (box.zw - box.xy) * CELLS, 0.0, CELLS), part = fract(position);
  vec2 weights[3] = {0.5 * (1.0 - part) * (1.0 - part), 0.5 + part * (1.0 - part), 0.5 * part * part};
  vec4 sum = vec4(0.0);
  [[unroll]] for (int i = 0; i < 9; i++) {
    ivec2 cell = clamp(ivec2(position) + ivec2(i % 3, i / 3) - 1, 0, CELLS - 1);
    sum += weights[i % 3].x * weights[i / 3].y * cells[(figure * CELLS + cell.y) * CELLS + cell.x];
  }
  return sum;
}

vec4 paint(vec4 under, uint figure, uvec4 head, vec2 at)
{
  vec4 box = figure_corners(figure);
  float shown = smoothstep(0.0, uintBitsToFloat(figure_part(figure, 2u).x), box_distance(at, box, 0.0));
  return shown < 1.0 ? mix(blurred(figure, at, box), under, shown) : under;
}
#else
float coverage(float distance) { return clamp(0.5 - distance, 0.0, 1.0); }

float line_distance(vec2 at, vec4 ends)
{
  vec2 along = ends.zw - ends.xy, from = at - ends.xy;
  return length(from - along * clamp(dot(from, along) / max(dot(along, along), 1e-6), 0.0, 1.0));
}

// A bitmap is its offset, width and height.
uint bitmap_byte(uvec3 bitmap, ivec2 at)
{
  uvec2 inside = uvec2(clamp(at, ivec2(0), ivec2(bitmap.yz) - 1));
  uint index = bitmap.x + inside.y * bitmap.y + inside.x;
  return bitfieldExtract(scene[index / 4u], int(index % 4u * 8u), 8);
}

// Premultiplied.
vec4 region_colour(uint region, uint colour, uint palette)
{
  vec4 tint = unpackUnorm4x8(region == 0u ? 0u : colour != 0u ? colour : scene[palette / 4u + region]);
  return vec4(tint.rgb * tint.a, tint.a);
}

// Region ids cannot be interpolated, but their shares of the four nearest samples can. The border runs where the
// two largest shares are equal, and is one pixel wide however far the mask is stretched.
vec4 mask_colour(vec2 at, vec4 box, uvec4 mask, uint colour)
{
  vec2 stretch = (box.zw - box.xy) / vec2(mask.yz), position = (at - box.xy) / stretch - 0.5, part = fract(position);
  vec4 weights = vec4(1.0 - part.x, part.x, 1.0 - part.x, part.x) * vec4(1.0 - part.yy, part.yy);
  uvec4 regions;
  [[unroll]] for (int i = 0; i < 4; i++)
    regions[i] = bitmap_byte(mask.xyz, ivec2(floor(position)) + ivec2(i % 2, i / 2));
  uvec2 best = regions.xx;
  vec2 shares = vec2(0.0);
  [[unroll]] for (int i = 0; i < 4; i++) {
    float share = dot(weights, vec4(equal(regions, uvec4(regions[i]))));
    if (share > shares.x) {
      best = uvec2(regions[i], best.x);
      shares = vec2(share, shares.x);
    } else if (regions[i] != best.x && share > shares.y) {
      best.y = regions[i];
      shares.y = share;
    }
  }
  float lead = shares.y > 0.0 ? coverage((shares.y - shares.x) * 0.5 * max(min(stretch.x, stretch.y), 1.0)) : 1.0;
  vec4 tint = mix(region_colour(best.y, colour, mask.w), region_colour(best.x, colour, mask.w), lead);
  return vec4(tint.rgb / max(tint.a, 1e-6), tint.a);
}

vec4 paint(vec4 under, uint figure, uvec4 head, vec2 at)
{
  vec4 corners = figure_corners(figure), colour = unpackUnorm4x8(head.w);
  uvec4 rest = figure_part(figure, 2u);
  float radius = uintBitsToFloat(rest.x), thickness = uintBitsToFloat(rest.y);
  if (head.z == BOX) {
    float distance = box_distance(at, corners, radius);
    colour.a *= coverage(distance) - (thickness > 0.0 ? coverage(distance + thickness) : 0.0);
  } else if (head.z == LINE) {
    colour.a *= coverage(line_distance(at, corners) - radius);
  } else if (head.z == TEXT) {
    ivec2 texel = xpu_upright_pixel(ivec2(at - corners.xy), ivec2(corners.zw - corners.xy), orientation);
    colour.a *= float(bitmap_byte(rest.xyz, texel)) / 255.0;
  } else {
    colour = mask_colour(at, corners, rest, head.w);
  }
  if (colour.a < 0.002)
    return under;
  float alpha = mix(under.a, 1.0, colour.a);
  return vec4(mix(under.rgb, xpu_frame_from_graphics(colour.rgb), colour.a / alpha), alpha);
}
#endif

vec4 xpu_produce(ivec2 target)
{
#if SCALES
  vec2 at = (vec2(target) + 0.5) * scale;
  uvec2 pixel = uvec2(min(ivec2(at), frame_size() - 1));
  vec4 colour = frame_sample(at);
#else
  vec2 at = vec2(target) + 0.5;
  uvec2 pixel = uvec2(target);
  vec4 colour = xpu_frame_fetch(target);
#endif
  uint tile = first_tile + pixel.y / TILE * ((uint(frame_size().x) + TILE - 1u) / TILE) + pixel.x / TILE;
  for (uint entry = scene[tile], end = scene[tile + 1u]; entry < end; entry++) {
    uint figure = scene[first_tile + entry];
    uvec4 head = figure_part(figure, 0u);
    uvec4 bounds = uvec4(head.x & 0xffffu, head.x >> 16, head.y & 0xffffu, head.y >> 16);
    if (all(greaterThanEqual(pixel, bounds.xy)) && all(lessThan(pixel, bounds.zw)))
      colour = paint(colour, figure, head, at);
  }
  return colour;
}
