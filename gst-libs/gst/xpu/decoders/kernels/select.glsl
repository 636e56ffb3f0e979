// Opens the kernels that turn a model's output into results.

struct Candidate {
  vec4 box;
  float score;
  uint class_index;
  uint index; // in the model's output; it settles ties, so results never depend on timing
};

// As XpuResultHeader.
struct Header {
  uint count, n_confident, is_not_finite, has_more;
};

// Every number that a decoder reads passes here, since a comparison would drop a NaN without a trace. Minus
// infinity is a proper logit.
uint n_not_finite = 0u;

bool is_finite(float x) { return (floatBitsToUint(x) & 0x7f800000u) != 0x7f800000u; }

float noted(float x)
{
  n_not_finite += uint(!is_finite(x) && floatBitsToUint(x) != 0xff800000u);
  return x;
}

float sigmoid(float x) { return 1.0 / (1.0 + exp(-x)); }
uint to_class(float number) { return uint(clamp(number, 0.0, 1e6)); }
