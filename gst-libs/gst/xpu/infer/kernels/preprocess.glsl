// One invocation for each pixel of the model's input. It samples the frame bilinearly, with half-pixel centres
// and no antialiasing, and normalises. "origin" is where the frame's corner lies in the input, and "to_frame" has the
// columns of the matrix that takes a step in the input's pixels to one in the frame's.
layout(local_size_x = TILE_WIDTH, local_size_y = TILE_HEIGHT) in;

void main()
{
  uvec2 pixel = gl_GlobalInvocationID.xy;
  if (pixel.x >= WIDTH || pixel.y >= HEIGHT)
    return;
  vec2 centre = mat2(to_frame.xy, to_frame.zw) * (vec2(pixel) + 0.5 - origin);
  vec3 value = vec3(pad_value);
  // A negative value pads with the frame's edge.
  if (pad_value < 0.0 || all(greaterThan(centre, vec2(0.0))) && all(lessThan(centre, vec2(frame_size()))))
    value = frame_sample(centre).rgb * 255.0;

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
