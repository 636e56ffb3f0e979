
// Each of the GRIDS, of strides 8, 16 and so on, has ANCHORS rows for each cell. A row has a score, the distances
// to its box's four sides, and the offsets of its keypoints. Those are in strides, from the cell's top left corner.

struct Cell {
  uint grid, row;
  float stride;
  vec2 corner;
};

Cell find_cell(uint row)
{
  for (uint grid = 0u;; grid++) {
    uint stride = 8u << grid, cell = row / ANCHORS;
    uvec2 size = (uvec2(WIDTH, HEIGHT) + stride - 1u) / stride;
    if (cell < size.x * size.y || grid + 1u == GRIDS)
      return Cell(grid, row, float(stride), vec2(cell % size.x, cell / size.x));
    row -= ANCHORS * size.x * size.y;
  }
}

float read_score(Cell cell)
{
  float score = READ_SCORE(cell.grid, cell.row);
  return scored(SIGMOID != 0 ? sigmoid(score) : score);
}

void read_candidate(uint index, out Candidate candidate)
{
  Cell cell = find_cell(index);
  vec4 sides;
  for (uint i = 0u; i < 4u; i++)
    sides[i] = READ_SIDE(cell.grid, 4u * cell.row + i);
  candidate = upright(vec4(cell.corner - sides.xy, cell.corner + sides.zw) * cell.stride, read_score(cell), 0u);
}

#ifdef DETAIL_WORDS // Only that kernel has the keypoints' outputs.
// The model has no confidence for a point, so each gets its face's.
vec3 read_keypoint(uint index, uint point)
{
  Cell cell = find_cell(index);
  vec2 offset;
  for (uint i = 0u; i < 2u; i++)
    offset[i] = READ_POINT(cell.grid, 2u * (KEYPOINTS * cell.row + point) + i);
  return vec3((cell.corner + offset) * cell.stride, read_score(cell));
}
#endif
