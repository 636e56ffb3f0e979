// For a kernel that checks its values' range. Each invocation keeps the largest value that it has rounded to fp16,
// which costs one instruction for each, and compares it once when the template's main() has ended. The values are
// taken before they are rounded, since some devices round what is too large to 65504 and not to infinity.
//
// Generated: ALARM_BINDING, HALF_OVERFLOW.

layout(binding = ALARM_BINDING) restrict writeonly buffer Alarm { uint half_overflowed, integer_overflowed; };

float widest_half = 0.0;

void note_half(float value) { widest_half = max(widest_half, abs(value)); }

void note_fault(int fault)
{
  if (fault != 0)
    integer_overflowed = 1u;
}

void run_template();

void main()
{
  run_template();
  if (widest_half >= float(HALF_OVERFLOW))
    half_overflowed = 1u;
}

#define main run_template
