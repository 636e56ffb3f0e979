// Between the upright picture and the frame as it is stored. "size" is the stored one, and "orientation" has the
// bits of an XpuOrientation.
#ifndef XPU_SIDEWAYS
#define XPU_SIDEWAYS(orientation) ((orientation & 4u) != 0u)
#define XPU_REVERSES(orientation) bvec2(orientation & 1u, orientation & 2u)

ivec2 xpu_upright_pixel(ivec2 stored, ivec2 size, uint orientation)
{
  stored = mix(stored, size - 1 - stored, XPU_REVERSES(orientation));
  return XPU_SIDEWAYS(orientation) ? stored.yx : stored;
}

ivec2 xpu_stored_pixel(ivec2 upright, ivec2 size, uint orientation)
{
  upright = XPU_SIDEWAYS(orientation) ? upright.yx : upright;
  return mix(upright, size - 1 - upright, XPU_REVERSES(orientation));
}

vec2 xpu_stored_position(vec2 upright, ivec2 size, uint orientation)
{
  upright = XPU_SIDEWAYS(orientation) ? upright.yx : upright;
  return mix(upright, vec2(size) - upright, XPU_REVERSES(orientation));
}
#endif
