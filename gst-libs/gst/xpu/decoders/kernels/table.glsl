
// read_0() has the boxes and read_1() the scores, a row for each detection. A LISTED row has one score, and its
// class in read_2(); read_3() has the number of rows if they are COUNTED. Any other row has a score for each class,
// and is one candidate for its best, or one for EVERY_CLASS.

vec4 read_box(uint row)
{
  uint at = row * BOX_STRIDE;
  vec4 box = vec4(read_0(at), read_0(at + 1u), read_0(at + 2u), read_0(at + 3u));
#if CENTRED
  box = vec4(box.xy - 0.5 * box.zw, box.xy + 0.5 * box.zw);
#elif Y_FIRST
  box = box.yxwz;
#endif
  return FRACTIONS != 0 ? box * vec4(WIDTH, HEIGHT, WIDTH, HEIGHT) : box;
}

float read_column(uint row, uint column) { return read_1(row * SCORE_STRIDE + FIRST_SCORE + column); }

float read_score(uint row, uint column)
{
  float score = read_column(row, column);
#if SOFTMAX
  float total = 0.0;
  for (uint i = 0u; i < COLUMNS; i++)
    total += exp(min(read_column(row, i) - score, 80.0));
  return 1.0 / total;
#else
  return SIGMOID != 0 ? sigmoid(score) : score;
#endif
}

void read_candidate(uint index, out Candidate candidate)
{
#if EVERY_CLASS
  uint row = index / COLUMNS, column = index % COLUMNS;
#else
  uint row = index, column = FIRST_COLUMN;
  for (uint i = FIRST_COLUMN + 1u; i < END_COLUMN; i++)
    column = read_column(row, i) > read_column(row, column) ? i : column;
#endif
  candidate = upright(read_box(row), read_score(row, column), column - COLUMN_OF_CLASS_0);
#if LISTED
  float number = read_2(row * SCORE_STRIDE + FIRST_CLASS);
  candidate.class_index = to_class(number);
  candidate.score = listed_score(candidate.score, number);
#else
  scored(candidate.score);
#endif
#if COUNTED
  if (float(row) >= read_3(0u)) {
    candidate = upright(vec4(0.0), 0.0, 0u);
    n_not_finite = wild_score = 0u;
  }
#endif
}
