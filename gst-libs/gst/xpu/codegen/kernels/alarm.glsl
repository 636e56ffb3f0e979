// For a kernel that checks its values' range. Each invocation keeps the largest value that it has rounded to fp16,
// which costs one instruction for each, and compares it once when the template's main() has ended. The values are
// taken before they are rounded, since some devices round what is too large to 65504 and not to infinity.

layout(binding = ALARM_BINDING) restrict writeonly buffer Alarm { uint half_overflowed, integer_overflowed; };

float widest_half = 0.0;

void note_half(float value) { widest_half = max(widest_half, abs(value)); }

#if CHECKS_PAIRS
// Halves that are packed already take one instruction for two. Here 65504 itself has to count as too large.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
f16vec2 widest_pair = f16vec2(0.0);

uvec2 note_pairs(uvec2 words)
{
  widest_pair = max(max(widest_pair, abs(unpackFloat2x16(words.x))), abs(unpackFloat2x16(words.y)));
  return words;
}

uvec4 note_pairs(uvec4 words) { return uvec4(note_pairs(words.xy), note_pairs(words.zw)); }
#endif

void note_fault(int fault)
{
  if (fault != 0)
    integer_overflowed = 1u;
}

void run_template();

void main()
{
  run_template();
#if CHECKS_PAIRS
  if (float(max(widest_pair.x, widest_pair.y)) >= 65504.0)
    half_overflowed = 1u;
#endif
  if (widest_half >= float(HALF_OVERFLOW))
    half_overflowed = 1u;
}

#define main run_template
