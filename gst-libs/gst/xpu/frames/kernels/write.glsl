// Writing a frame of four 16-bit channels, whose name stands before the function's. A pixel outside it is dropped.
void $_write(ivec2 pixel, vec4 colour)
{
  if (any(greaterThanEqual(uvec2(pixel), uvec2($_size()))))
    return;
  uint at = (@rows0.x + uint(pixel.y) * @rows0.y) / 4u + 2u * uint(pixel.x);
  @plane0[at] = @pack(colour.rg);
  @plane0[at + 1u] = @pack(colour.ba);
}
