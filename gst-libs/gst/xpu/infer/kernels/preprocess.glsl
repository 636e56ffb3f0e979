// Fills a model's input from a frame, with half-pixel centres, and normalises. "origin" is where the frame's corner
// lies in the input, and "to_frame" has the columns of the matrix that takes a step in the input's pixels to one in
// the frame's. With ANTIALIASES, the main() is that of frames/kernels/antialias.glsl. Otherwise there is one
// invocation for each pixel of the input, which samples the frame bilinearly.

vec2 in_frame(uvec2 pixel) { return mat2(to_frame.xy, to_frame.zw) * (vec2(pixel) + 0.5 - origin); }

// A negative value pads with the frame's edge.
bool is_picture(vec2 centre)
{
  return pad_value < 0.0 || all(greaterThan(centre, vec2(0.0))) && all(lessThan(centre, vec2(frame_size())));
}

void store(uvec2 pixel, vec3 value)
{
#if CHANNELS == 1
  value = vec3(dot(value, vec3(0.299, 0.587, 0.114)));
#elif BGR
  value = value.bgr;
#endif
  value = (value - mean) / std;
#if STORES_INTEGERS
  value = clamp(roundEven(value), 0.0, 255.0);
#endif

  uint at = start + pixel.y * Y_STRIDE + pixel.x * X_STRIDE;
#if STORES_VECTORS && STORES_HALVES
  tensor[at / 4u] = uvec2(packHalf2x16(value.xy), packHalf2x16(vec2(value.z, 0.0)));
#elif STORES_VECTORS
  tensor[at / 4u] = ELEMENT(value, 0.0);
#else
  for (uint i = 0u; i < CHANNELS; i++)
    tensor[at + i * CHANNEL_STRIDE] = ELEMENT(value[i]);
#endif
}

#if ANTIALIASES
void put(ivec2 pixel, vec4 colour)
{
  store(uvec2(pixel), is_picture(in_frame(uvec2(pixel))) ? colour.rgb * 255.0 : vec3(pad_value));
}
#else
layout(local_size_x = TILE_WIDTH, local_size_y = TILE_HEIGHT) in;

// How much of a pixel is not padding: see XpuEdges. "shown" has a corner and a size, in 16 bits each.
float picture_part(uvec2 pixel, vec2 centre)
{
  if (pad_value < 0.0 || (shown.y == 0u && !blends))
    return float(is_picture(centre));
  if (blends) {
    vec2 inside = clamp(min(centre, vec2(frame_size()) - centre) + 0.5, 0.0, 1.0);
    return inside.x * inside.y;
  }
  uvec2 corner = uvec2(shown.x & 0xffffu, shown.x >> 16), size = uvec2(shown.y & 0xffffu, shown.y >> 16);
  return float(all(greaterThanEqual(pixel, corner)) && all(lessThan(pixel, corner + size)));
}

void main()
{
  // Neighbouring lanes read along a row of the frame, whichever way round that is stored.
  uvec2 pixel = is_sideways ? gl_GlobalInvocationID.yx : gl_GlobalInvocationID.xy;
  if (pixel.x >= WIDTH || pixel.y >= HEIGHT)
    return;
  vec2 centre = in_frame(pixel);
  vec3 value = vec3(pad_value);
  float part = picture_part(pixel, centre);
  if (part > 0.0)
    value = frame_sample(centre).rgb * 255.0;
  if (part < 1.0)
    value = mix(vec3(pad_value), value, part);
  store(pixel, value);
}
#endif
