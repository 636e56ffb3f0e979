// One invocation for each pixel of a thumbnail of "size". It averages 4x4 samples of its part of the frame. Each lies
// where four pixels meet, and so is their mean, which leaves an eighth of a sensor's noise.

layout(local_size_x = TILE, local_size_y = TILE) in;

void main()
{
  uvec2 pixel = gl_GlobalInvocationID.xy;
  if (any(greaterThanEqual(pixel, size)))
    return;
  vec2 scale = vec2(frame_size()) / vec2(size);
  vec3 sum = vec3(0.0);
  [[dont_unroll]] for (uint i = 0u; i < 16u; i++)
    sum += frame_sample(round((vec2(pixel) + (vec2(i % 4u, i / 4u) + 0.5) / 4.0) * scale)).rgb;
  thumbnail[pixel.y * size.x + pixel.x] = packUnorm4x8(vec4(sum / 16.0, 0.0));
}
