// Fills a frame from xpu_produce(). Each invocation takes the smallest block of pixels that makes whole words in
// every plane, so no two share a word. A subsampled component is the mean of its pixels. In an interlaced frame, a
// block is made of one field's lines, and main() counts only those.
layout(local_size_x = XPU_GROUP_WIDTH, local_size_y = XPU_GROUP_HEIGHT) in;

void xpu_put(int plane, uint row, uint column, uint word)
{
#if XPU_IS_INTERLEAVED
  row = 2u * row + uint(xpu_stored_field);
  if (plane > 0 && row >= xpu_xpu_out_fields.y)
    return;
#endif
  if (plane == 0)
    xpu_xpu_out_plane0[(xpu_xpu_out_rows0.x + row * xpu_xpu_out_rows0.y) / 4u + column] = word;
#if XPU_PLANES > 1
  if (plane == 1)
    xpu_xpu_out_plane1[(xpu_xpu_out_rows1.x + row * xpu_xpu_out_rows1.y) / 4u + column] = word;
#endif
#if XPU_PLANES > 2
  if (plane == 2)
    xpu_xpu_out_plane2[(xpu_xpu_out_rows2.x + row * xpu_xpu_out_rows2.y) / 4u + column] = word;
#endif
}

uint xpu_encode(float value, int component)
{
  if (XPU_IS_SCRATCH == 1)
    return packHalf2x16(vec2(value, 0.0));
  uint bits = uint(clamp(value + 0.5, 0.0, float((1 << XPU_DEPTH[component]) - 1))) << XPU_UNUSED_BITS;
  return XPU_IS_BIG_ENDIAN == 1 ? bits >> 8 | bits << 8 : bits;
}

void main()
{
  const ivec2 BLOCK = ivec2(XPU_BLOCK_WIDTH, XPU_BLOCK_HEIGHT);
  ivec2 size = xpu_out_size(), block = ivec2(gl_GlobalInvocationID.xy);
#if XPU_IS_INTERLACED
  int field = XPU_HAS_BOTH_FIELDS == 1 ? block.y % 2 : int(xpu_xpu_out_fields.x), last_line = size.y - 1;
  xpu_stored_field = field;
  block.y >>= XPU_HAS_BOTH_FIELDS;
  size.y = (size.y + 1 - field * XPU_IS_INTERLEAVED) / 2;
#endif
  ivec2 corner = block * BLOCK;
  if (any(greaterThanEqual(corner, size)))
    return;
  vec4 samples[BLOCK.x * BLOCK.y];
  for (int i = 0; i < BLOCK.x * BLOCK.y; i++) {
    ivec2 at = min(corner + ivec2(i % BLOCK.x, i / BLOCK.x), size - 1);
#if XPU_IS_INTERLACED
    at.y = min(2 * at.y + field, last_line);
#endif
    vec4 colour = xpu_produce(at);
    samples[i] = vec4(vec4(xpu_target_from_working(colour.rgb), 1.0) * xpu_target_COLOURS, colour.a * xpu_target_OPAQUE);
  }

  [[unroll]] for (int plane = 0; plane < XPU_PLANES; plane++)
    [[unroll]] for (int y = 0; y < BLOCK.y >> (plane > 0 ? XPU_SHIFT_Y[1] : 0); y++) {
      uint words[XPU_MOST_WORDS];
      [[unroll]] for (int i = 0; i < XPU_MOST_WORDS; i++)
        words[i] = 0xffffffffu; // which is what the unused byte of RGBx gets
      int last_byte = 0;
      [[unroll]] for (int c = 0; c < XPU_COMPONENTS; c++) {
        ivec2 shift = ivec2(XPU_SHIFT_X[c], XPU_SHIFT_Y[c]);
        if (XPU_PLANE[c] != plane)
          continue;
        last_byte = max(last_byte, ((size.x - 1 >> shift.x) + 1) * (XPU_STEP[c] / 8) - 1);
        [[unroll]] for (int x = 0; x < BLOCK.x >> shift.x; x++) {
          float sum = 0.0;
          [[unroll]] for (int i = 0; i < 1 << shift.x + shift.y; i++) {
            float value = samples[((y << shift.y) + (i >> shift.x)) * BLOCK.x + (x << shift.x) + (i & shift.x)][c];
#if XPU_IS_INTERLACED
            // Chroma lies where it would in a progressive frame, which is a quarter of the way from one of the two lines.
            value *= shift.y == 0 ? 1.0 : i >> shift.x == field ? 1.5 : 0.5;
#endif
            sum += value;
          }
          int bit = x * XPU_STEP[c] + XPU_FIRST[c];
          words[bit / 32] = bitfieldInsert(words[bit / 32], xpu_encode(sum / float(1 << shift.x + shift.y), c), bit % 32, XPU_BITS[c]);
        }
      }
      int shift_y = plane > 0 ? XPU_SHIFT_Y[1] : 0, first = block.x * XPU_WORDS[plane];
      [[unroll]] for (int i = 0; i < XPU_WORDS[plane]; i++)
        if (corner.y + (y << shift_y) < size.y && first + i <= last_byte / 4)
          xpu_put(plane, uint((corner.y >> shift_y) + y), uint(first + i), words[i]);
    }
}
