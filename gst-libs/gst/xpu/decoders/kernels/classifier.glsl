
// Each class is a candidate, with no box.

void read_candidate(uint index, out Candidate candidate)
{
  candidate = upright(vec4(0.0), scored(SIGMOID != 0 ? sigmoid(read_0(index)) : read_0(index)), index);
}
