
// A row has a box from the field FIRST_BOX, and a score for each class from FIRST_SCORE, or one score and a
// CLASS_NUMBER. It may have an OBJECTNESS and an ANGLE; each of those names is a field's number, or 0. With GRIDS,
// the box is relative to a grid cell and its size is a logarithm. Keypoints, or the weights of the mask's
// prototypes, follow from the field FIRST_EXTRA.

// No box is as many strides wide as this is the logarithm of, but nearly any is as many pixels wide.
const float LARGEST_LOGARITHM = 10.0;

float field(uint row, uint i) { return read_0(row * ROW_STRIDE + i * FIELD_STRIDE); }
float activate(float score) { return SIGMOID != 0 ? sigmoid(score) : score; }

vec4 read_box(uint row)
{
  vec4 box;
  [[unroll]] for (uint i = 0u; i < 4u; i++)
    box[i] = field(row, FIRST_BOX + i);
#if GRIDS
  if (DOUBTS_GRIDS != 0 && is_finite(box.z + box.w) && min(box.z, box.w) > LARGEST_LOGARITHM)
    signs |= SIGN_NO_LOGARITHM;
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
#if CENTRED
  box = vec4(box.xy - 0.5 * box.zw, box.xy + 0.5 * box.zw);
#elif Y_FIRST
  box = box.yxwz;
#endif
  return FRACTIONS != 0 ? box * vec4(WIDTH, HEIGHT, WIDTH, HEIGHT) : box;
}

void read_candidate(uint row, out Candidate candidate)
{
  candidate = upright(read_box(row), 0.0, 0u);
#if ANGLE
  candidate.angle = field(row, ANGLE);
#endif
#if CLASS_NUMBER
  float number = field(row, CLASS_NUMBER);
  candidate.score = listed_score(activate(field(row, FIRST_SCORE)), number);
  candidate.class_index = to_class(number);
#else
  float objectness = OBJECTNESS != 0 ? scored(activate(field(row, OBJECTNESS))) : 1.0;
  if (objectness < threshold)
    return;
  // The scores are read in runs, so that their loads do not wait for one another.
  const uint RUN = clamp(CLASSES, 1u, 16u);
  float best = -LARGEST_FLOAT, worst = LARGEST_FLOAT;
  for (uint first = 0u; first < CLASSES; first += RUN) {
    float scores[RUN];
    [[unroll]] for (uint i = 0u; i < RUN; i++)
      scores[i] = field(row, FIRST_SCORE + min(first + i, CLASSES - 1u));
    [[unroll]] for (uint i = 0u; i < RUN; i++) {
      candidate.class_index = scores[i] > best ? first + i : candidate.class_index;
      best = scores[i] > best ? scores[i] : best;
      worst = scores[i] < worst ? scores[i] : worst;
    }
  }
  if (worst > best || best == -LARGEST_FLOAT) // None is a number.
    return;
  scored(activate(worst));
  candidate.score = objectness * scored(activate(best));
#endif
}

#if KEYPOINTS
vec3 read_keypoint(uint row, uint point)
{
  uint first = FIRST_EXTRA + point * KEYPOINT_FIELDS;
  vec2 at = vec2(field(row, first), field(row, first + 1u));
  float confidence = KEYPOINT_FIELDS > 2 ? field(row, first + 2u) : 1.0;
  return vec3(KEYPOINT_FRACTIONS != 0 ? at * vec2(WIDTH, HEIGHT) : at,
              KEYPOINT_SIGMOID != 0 ? sigmoid(confidence) : confidence);
}
#endif

#if MASK_SIDE
float read_weight(uint row, uint prototype) { return field(row, FIRST_EXTRA + prototype); }
float read_prototypes(uint at) { return read_1(at); }
#endif
