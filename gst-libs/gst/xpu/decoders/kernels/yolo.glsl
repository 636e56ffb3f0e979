
// A row has a box from the field FIRST_BOX, and a score for each class from FIRST_SCORE, or one score and a
// CLASS_NUMBER. It may have an OBJECTNESS and an ANGLE; each of those names is a field's number, or 0. With GRIDS,
// the box is relative to a grid cell and its size is a logarithm. Keypoints, or the weights of the mask's
// prototypes, follow from the field FIRST_EXTRA.

// No box is as many strides wide as this is the logarithm of, but nearly any is as many pixels wide.
const float LARGEST_LOGARITHM = 10.0;
const float LARGEST_OFFSET = 16.0; // in strides

float field(uint row, uint i) { return read_0(row * ROW_STRIDE + i * FIELD_STRIDE); }
float activate(float score) { return SIGMOID != 0 ? sigmoid(score) : score; }

#if DOUBTS_GRIDS
// The graph does not show that the boxes are offsets and logarithms, so proof.c is told what they look like. Some of
// YOLOX's leave the range of fractions in any picture, even a black one.
void note_kind_of_box(uint row, vec4 box)
{
  bool is_far_from_cell = min(box.x, box.y) > LARGEST_OFFSET && min(box.z, box.w) > 1.0;
  if (is_finite(box.x + box.y + box.z + box.w) && (min(box.z, box.w) > LARGEST_LOGARITHM || is_far_from_cell))
    signs |= SIGN_NO_LOGARITHM;
  if (any(lessThan(box, vec4(-0.25))) || any(greaterThan(box, vec4(2.0)))) {
    signs |= SIGN_OFFSET;
    return;
  }
  if (any(lessThanEqual(box, vec4(0.0))))
    return;
  // Centres in fractions go from one corner of the finest grid to the other, and offsets do not.
  const uint LAST_CELL = ((WIDTH + 7u) / 8u) * ((HEIGHT + 7u) / 8u) - 1u;
  if (row == LAST_CELL && min(box.x - field(0u, FIRST_BOX), box.y - field(0u, FIRST_BOX + 1u)) > 0.5)
    signs |= SIGN_SPANS_INPUT;
  // With no objectness, an object has one high score, which nothing bears out.
  float first = activate(field(row, OBJECTNESS)), best = 0.0;
  for (uint i = 0u; i < CLASSES; i++)
    best = max(best, activate(field(row, FIRST_SCORE + i)));
  if (max(first, best) >= threshold && min(first, best) < threshold / 8.0)
    signs |= SIGN_LONE_SCORE;
}
#endif

#if DOUBTS_FIRST
// The first score may be the 1 that YOLOv6 has for an objectness. With GRIDS, its boxes would then be fractions.
void note_first_score(uint row, vec4 box)
{
  float first = field(row, 4u), best = 0.0;
  if (first != 1.0) {
    signs |= first != 0.0 ? SIGN_GRADED_FIRST : 0u;
    return;
  }
  for (uint i = 5u; i < FIRST_SCORE + CLASSES; i++)
    best = max(best, field(row, i));
  bool may_be_fractions = all(greaterThan(box, vec4(0.0))) && all(lessThan(box, vec4(1.25)));
  if (best >= threshold && best > 0.0 && (GRIDS == 0 || may_be_fractions))
    signs |= SIGN_ONE_FIRST;
}
#endif

#if DOUBTS_SECOND
// The second and last score may be the number of a class, after corners.
void note_second_score(uint row, vec4 box)
{
  float first = field(row, 4u), second = field(row, 5u);
  if (any(lessThan(box.zw, box.xy)))
    signs |= SIGN_NO_CORNERS;
  if (second != floor(second))
    signs |= SIGN_GRADED_SECOND;
  else if (first > 0.0 && second != 1.0)
    signs |= SIGN_OTHER_SECOND;
  else if (first > 0.0 && first >= threshold)
    signs |= SIGN_ONE_SECOND;
}
#endif

vec4 read_box(uint row)
{
  vec4 box;
  [[unroll]] for (uint i = 0u; i < 4u; i++)
    box[i] = field(row, FIRST_BOX + i);
#if DOUBTS_FIRST
  note_first_score(row, box);
#endif
#if DOUBTS_SECOND
  note_second_score(row, box);
#endif
#if DOUBTS_GRIDS
  note_kind_of_box(row, box);
  if ((signs & SIGN_NO_LOGARITHM) != 0u) // An overflow would hide the sign.
    return vec4(0.0);
#endif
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
  if (DOUBTS_CLASS != 0 && objectness > 0.0 && best == 0.0)
    signs |= SIGN_CLASS_NUMBER;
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
