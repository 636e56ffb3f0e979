// Opens the kernels that turn a model's output into results.

struct Candidate {
  vec4 box;
  float score;
  uint class_index;
  uint index; // in the model's output; it settles ties, so results never depend on timing
  float angle; // by which the box is then turned clockwise about its centre
};

Candidate upright(vec4 box, float score, uint class_index) { return Candidate(box, score, class_index, 0u, 0.0); }

// As XpuResultHeader.
struct Header {
  uint count, n_confident, is_not_finite, has_more;
  uint wild_score, signs, n_large, n_small;
};

// As in proof.c.
const uint SIGN_NO_LOGARITHM = 1u, SIGN_BEYOND_OUTPUT = 2u, SIGN_NO_SUCH_CLASS = 4u, SIGN_STRAY_ANGLE = 8u;
const uint SIGN_LIKE_PIXELS = 16u, SIGN_NO_FRACTION = 32u;
const uint SIGN_OFFSET = 64u, SIGN_SPANS_INPUT = 128u, SIGN_LONE_SCORE = 256u, SIGN_CLASS_NUMBER = 512u;
const uint SIGN_ONE_FIRST = 1024u, SIGN_GRADED_FIRST = 2048u, SIGN_ONE_SECOND = 4096u, SIGN_GRADED_SECOND = 8192u;
const uint SIGN_OTHER_SECOND = 16384u, SIGN_NO_CORNERS = 32768u;
const float LARGEST_FLOAT = 3.4e38;

// This invocation's part of those in the Header.
uint wild_score = 0u, signs = 0u;

// Every number that a decoder reads passes here, since a comparison would drop a NaN without a trace. Minus
// infinity is a proper logit.
uint n_not_finite = 0u;

bool is_finite(float x) { return (floatBitsToUint(x) & 0x7f800000u) != 0x7f800000u; }

float noted(float x)
{
  n_not_finite += uint(!is_finite(x) && floatBitsToUint(x) != 0xff800000u);
  return x;
}

// Every score passes here, since one outside 0 to 1 proves the decoder wrong.
float scored(float x)
{
  uint bits = floatBitsToUint(x);
  if (is_finite(x) && abs(x - 0.5) > 0.5 + SCORE_SLACK)
    wild_score = max(wild_score, bits << 1 | bits >> 31);
  return x;
}

// Some exports pad their lists with a score or a class of -1.
float listed_score(float score, float number) { return number < 0.0 || score == -1.0 ? 0.0 : scored(score); }

float sigmoid(float x) { return 1.0 / (1.0 + exp(-x)); }
uint to_class(float number) { return uint(clamp(number, 0.0, 1e6)); }
