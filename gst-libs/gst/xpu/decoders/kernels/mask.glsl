
// An object's mask is where a weighted sum of prototypes, interpolated, is positive. It covers the part of the box
// that is in "picture", with a bit for each of the input's pixels, up to MASK_SIDE each way. One invocation for
// each 32 bits of a row. The decoder's two functions follow this text.

float read_weight(uint index, uint prototype);
float read_prototypes(uint at);

const uvec2 MAP = uvec2(MAP_WIDTH, MAP_HEIGHT);

float sum_column(uint index, uint x, float y)
{
  uint above = uint(y), below = min(above + 1u, MAP.y - 1u);
  float sum = 0.0;
  for (uint i = 0u; i < PROTOTYPES; i++)
    sum += read_weight(index, i) * mix(read_prototypes((i * MAP.y + above) * MAP.x + x),
                                       read_prototypes((i * MAP.y + below) * MAP.x + x), y - float(above));
  return sum;
}

void main()
{
  if (!has_result())
    return;
  const uint row_words = MASK_SIDE / 32u;
  uint at = gl_GlobalInvocationID.x, index = result_index();
  vec4 box = clamp(result_box(), picture.xyxy, picture.zwzw);
  uvec2 size = uvec2(clamp(round(box.zw - box.xy), 1.0, float(MASK_SIDE)));
  uvec2 first = uvec2(at % row_words * 32u, at / row_words);
  if (at == 0u) {
    write_detail(0u, size.x);
    write_detail(1u, size.y);
  }
  if (any(greaterThanEqual(first, size)))
    return;
  vec2 scale = vec2(MAP) / vec2(WIDTH, HEIGHT), pitch = (box.zw - box.xy) / vec2(size);
  uint bits = 0u, column = MAP.x;
  float left = 0.0, right = 0.0;
  for (uint i = 0u; i < min(32u, size.x - first.x); i++) {
    vec2 point = (box.xy + (vec2(first.x + i, first.y) + 0.5) * pitch) * scale - 0.5;
    point = clamp(point, vec2(0.0), vec2(MAP - 1u));
    uint x = uint(point.x);
    if (x != column) {
      left = x == column + 1u ? right : sum_column(index, x, point.y);
      right = sum_column(index, min(x + 1u, MAP.x - 1u), point.y);
      column = x;
    }
    bits |= uint(mix(left, right, point.x - float(x)) > 0.0) << i;
  }
  write_detail(2u + at, bits);
}
