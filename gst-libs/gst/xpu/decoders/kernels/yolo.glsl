
// A row is a box's centre and size, perhaps an objectness, and a score for each class. With GRIDS, the box is
// relative to a grid cell and its size is a logarithm. An END_TO_END row is corners, a score and a class.
// Keypoints, or the weights of the mask's prototypes, follow from the field FIRST_EXTRA.

float field(uint row, uint i) { return read_0(row * ROW_STRIDE + i * FIELD_STRIDE); }

void read_candidate(uint row, out Candidate candidate)
{
  vec4 box = vec4(field(row, 0u), field(row, 1u), field(row, 2u), field(row, 3u));
#if END_TO_END
  candidate = Candidate(box, field(row, 4u), to_class(field(row, 5u)), 0u);
#else
#if GRIDS
  uint cell = row, stride = 8u;
  uvec2 grid;
  for (uint i = 0u; i < GRIDS; i++, stride *= 2u) {
    grid = (uvec2(WIDTH, HEIGHT) + stride - 1u) / stride;
    if (cell < grid.x * grid.y)
      break;
    cell -= grid.x * grid.y;
  }
  box = vec4(box.xy + vec2(cell % grid.x, cell / grid.x), exp(box.zw)) * float(stride);
#endif
  candidate = Candidate(vec4(box.xy - 0.5 * box.zw, box.xy + 0.5 * box.zw), 0.0, 0u, 0u);
  float objectness = OBJECTNESS != 0 ? field(row, 4u) : 1.0;
  if (objectness < threshold)
    return;
  // The scores are read in runs, so that their loads do not wait for one another.
  const uint RUN = clamp(CLASSES, 1u, 16u);
  for (uint first = 0u; first < CLASSES; first += RUN) {
    float scores[RUN];
    [[unroll]] for (uint i = 0u; i < RUN; i++)
      scores[i] = objectness * field(row, 4u + OBJECTNESS + min(first + i, CLASSES - 1u));
    [[unroll]] for (uint i = 0u; i < RUN; i++) {
      candidate.class_index = scores[i] > candidate.score ? first + i : candidate.class_index;
      candidate.score = scores[i] > candidate.score ? scores[i] : candidate.score;
    }
  }
#endif
}

#if KEYPOINTS
vec3 read_keypoint(uint row, uint point)
{
  uint first = FIRST_EXTRA + point * KEYPOINT_FIELDS;
  return vec3(field(row, first), field(row, first + 1u), KEYPOINT_FIELDS > 2 ? field(row, first + 2u) : 1.0);
}
#endif

#if MASK_SIDE
float read_weight(uint row, uint prototype) { return field(row, FIRST_EXTRA + prototype); }
float read_prototypes(uint at) { return read_1(at); }
#endif
