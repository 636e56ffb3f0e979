// FastestDet gives [1, 5 + classes, rows, columns]. Each cell has an objectness, a box and a score for each class.
// It takes channel-order=bgr.
#pragma xpu candidates DIM_0_2 * DIM_0_3
#pragma xpu classes DIM_0_1 - 5

float field(uint cell, uint i) { return output_0(i * CANDIDATES + cell); }

void decode(uint cell, inout Object object)
{
  for (uint i = 1u; i < CLASSES; i++)
    if (field(cell, 5u + i) > field(cell, 5u + object.class_index))
      object.class_index = i;
  object.score = pow(field(cell, 0u), 0.6) * pow(field(cell, 5u + object.class_index), 0.4);

  vec2 input_size = vec2(WIDTH, HEIGHT), grid = vec2(DIM_0_3, DIM_0_2);
  vec2 centre = vec2(cell % DIM_0_3, cell / DIM_0_3) + tanh(vec2(field(cell, 1u), field(cell, 2u)));
  vec2 size = vec2(sigmoid(field(cell, 3u)), sigmoid(field(cell, 4u)));
  object.box = corners(centre / grid * input_size, size * input_size);
}
