// Opens the kernels that add keypoints or a mask to each result. Each row of workgroups has one result. They read
// only the count and the candidates in "words", and write only the signs and the details, which follow the last
// candidate.

layout(local_size_x = THREADS) in;

const uint HEADER_WORDS = 8u, SIGNS_WORD = 5u, CANDIDATE_WORDS = 8u;

bool has_result() { return gl_WorkGroupID.y < words[0]; }
uint result_word(uint i) { return words[HEADER_WORDS + gl_WorkGroupID.y * CANDIDATE_WORDS + i]; }
vec4 result_box() { return uintBitsToFloat(uvec4(result_word(0u), result_word(1u), result_word(2u), result_word(3u))); }
uint result_index() { return result_word(6u); }

void write_detail(uint at, uint word)
{
  words[HEADER_WORDS + words[0] * CANDIDATE_WORDS + gl_WorkGroupID.y * DETAIL_WORDS + at] = word;
}
