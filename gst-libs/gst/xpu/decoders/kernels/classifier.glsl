
// Each class is a candidate, with no box.

void read_candidate(uint index, out Candidate candidate)
{
  candidate = Candidate(vec4(0.0), SIGMOID != 0 ? sigmoid(read_0(index)) : read_0(index), index, 0u);
}
