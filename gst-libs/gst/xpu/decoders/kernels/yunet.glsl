
// Each of the grids of strides 8, 16 and 32 has four outputs: class, objectness, box and keypoints. Positions are
// relative to the cell, and sizes are logarithms.

struct Cell {
  uint stride, row;
  vec2 corner;
};

#define READ(cell, of_8, of_16, of_32, at) (cell.stride == 8u ? of_8(at) : cell.stride == 16u ? of_16(at) : of_32(at))

Cell find_cell(uint row)
{
  for (uint stride = 8u;; stride *= 2u) {
    uvec2 grid = (uvec2(WIDTH, HEIGHT) + stride - 1u) / stride;
    if (row < grid.x * grid.y || stride == 32u)
      return Cell(stride, row, vec2(row % grid.x, row / grid.x));
    row -= grid.x * grid.y;
  }
}

float read_score(Cell cell)
{
  vec2 factors = vec2(READ(cell, read_0, read_4, read_8, cell.row), READ(cell, read_1, read_5, read_9, cell.row));
  factors = clamp(factors, 0.0, 1.0);
  return sqrt(factors.x * factors.y);
}

void read_candidate(uint index, out Candidate candidate)
{
  Cell cell = find_cell(index);
  vec4 box;
  for (uint i = 0u; i < 4u; i++)
    box[i] = READ(cell, read_2, read_6, read_10, 4u * cell.row + i);
  box = vec4(cell.corner + box.xy, exp(box.zw)) * float(cell.stride);
  candidate = upright(vec4(box.xy - 0.5 * box.zw, box.xy + 0.5 * box.zw), read_score(cell), 0u);
}

// The model has no confidence for a point, so each gets its face's.
vec3 read_keypoint(uint index, uint point)
{
  Cell cell = find_cell(index);
  vec2 offset;
  for (uint i = 0u; i < 2u; i++)
    offset[i] = READ(cell, read_3, read_7, read_11, 2u * (KEYPOINTS * cell.row + point) + i);
  return vec3((cell.corner + offset) * float(cell.stride), read_score(cell));
}
