// Makes an area of a frame from a model's output, one invocation for each pixel.
#pragma xpu in buffer uint values
#pragma xpu in frame source
#pragma xpu out frame target
#pragma xpu parameter ivec4 area
#pragma xpu parameter vec4 mapping
#pragma xpu parameter ivec2 extent
#pragma xpu parameter ivec4 strides
#pragma xpu parameter vec3 mean
#pragma xpu parameter vec3 std
#pragma xpu parameter int colours
#pragma xpu parameter int activation
#pragma xpu parameter bool is_float

layout(local_size_x = 32, local_size_y = 4) in;

const int RGB = 0, BGR = 1, GREY = 2, LUMA = 3;
const int SIGMOID = 2, SOFTMAX = 3; // as in XpuActivation

float value(int index)
{
  uint bits = values_read(uint(index));
  return is_float ? uintBitsToFloat(bits) : float(int(bits));
}

vec3 fetch(ivec2 at)
{
  at = clamp(at, ivec2(0), extent - 1);
  int index = strides.w + at.x * strides.x + at.y * strides.y;
  if (activation >= SIGMOID) { // The softmax of two logits is the sigmoid of their difference.
    float logit = value(index) - (activation == SOFTMAX ? value(index - strides.z) : 0.0);
    return vec3(logit < -80.0 ? 0.0 : 1.0 / (1.0 + exp(-logit)));
  }
  return colours >= GREY ? vec3(value(index)) : vec3(value(index), value(index + strides.z), value(index + 2 * strides.z));
}

vec3 interpolate(vec2 position)
{
  ivec2 near = ivec2(floor(position - 0.5));
  vec2 part = position - 0.5 - vec2(near);
  if (part == vec2(0.0))
    return fetch(near);
  return mix(mix(fetch(near), fetch(near + ivec2(1, 0)), part.x), mix(fetch(near + ivec2(0, 1)), fetch(near + 1), part.x), part.y);
}

void main()
{
  if (any(greaterThanEqual(ivec2(gl_GlobalInvocationID.xy), area.zw)))
    return;
  ivec2 at = area.xy + ivec2(gl_GlobalInvocationID.xy);
  vec3 colour = (interpolate((vec2(at) + 0.5) * mapping.zw + mapping.xy) * std + mean) / 255.0;
  // A NaN is black on every device, and in a matte it is background, which an effect hides.
  colour = clamp(mix(colour, vec3(0.0), greaterThan(floatBitsToUint(colour) << 1, uvec3(0xff000000u))), 0.0, 1.0);
  vec4 before = source_sample((vec2(at) + 0.5) * vec2(source_size()) / vec2(target_size()));
  colour = colours == BGR ? colour.bgr : colours == RGB ? colour : colour.rrr;
  if (colours == LUMA) // The frame's own chroma is scaled to go with it.
    colour += before.rgb - dot(before.rgb, vec3(0.299, 0.587, 0.114));
  target_write(at, vec4(colour, before.a));
}
