// Keeps the averages for the next frame, and gives the matte alone. It is kept with 1 added, so that zeros stand
// for no past.
#pragma xpu in frame average
#pragma xpu out frame matte
#pragma xpu out buffer vec4 past

layout(local_size_x = 32, local_size_y = 4) in;

void main()
{
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(at, matte_size())))
    return;
  vec4 value = average_read(at);
  matte_write(at, vec4(value.aaa, 1.0));
  past_write(uint(at.y * matte_size().x + at.x), value + vec4(0.0, 0.0, 0.0, 1.0));
}
