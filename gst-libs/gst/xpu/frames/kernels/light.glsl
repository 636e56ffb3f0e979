// Between a frame's values, from 0 to 1, and the light that a display gives for them, in cd/m^2.
#ifndef XPU_HAS_LIGHT
#define XPU_HAS_LIGHT

// pow() is not defined for 0 on every device.
vec3 xpu_power(vec3 base, float exponent) { return pow(max(base, 1e-20), vec3(exponent)); }

// BT.1886, with white at the reference level of BT.2408.
vec3 xpu_from_sdr(vec3 values) { return 203.0 * xpu_power(values, 2.4); }
vec3 xpu_to_sdr(vec3 light) { return xpu_power(light / 203.0, 1.0 / 2.4); }

// BT.2100, table 4.
const float XPU_PQ_M1 = 2610.0 / 16384.0, XPU_PQ_M2 = 2523.0 / 32.0;
const float XPU_PQ_C1 = 3424.0 / 4096.0, XPU_PQ_C2 = 2413.0 / 128.0, XPU_PQ_C3 = 2392.0 / 128.0;

vec3 xpu_from_pq(vec3 values)
{
  vec3 root = xpu_power(values, 1.0 / XPU_PQ_M2);
  return 10000.0 * xpu_power((root - XPU_PQ_C1) / (XPU_PQ_C2 - XPU_PQ_C3 * root), 1.0 / XPU_PQ_M1);
}

vec3 xpu_to_pq(vec3 light)
{
  vec3 root = xpu_power(light / 10000.0, XPU_PQ_M1);
  return xpu_power((XPU_PQ_C1 + XPU_PQ_C2 * root) / (1.0 + XPU_PQ_C3 * root), XPU_PQ_M2);
}

// BT.2100, table 5, on a display of 1,000 cd/m^2, whose system gamma is 1.2.
const float XPU_HLG_A = 0.17883277, XPU_HLG_B = 0.28466892, XPU_HLG_C = 0.55991073;

vec3 xpu_hlg_luminance(vec3 light) { return vec3(dot(light, vec3(0.2627, 0.6780, 0.0593))); }

vec3 xpu_from_hlg(vec3 values)
{
  vec3 scene = mix((exp((values - XPU_HLG_C) / XPU_HLG_A) + XPU_HLG_B) / 12.0, values * values / 3.0, lessThanEqual(values, vec3(0.5)));
  return 1000.0 * scene * xpu_power(xpu_hlg_luminance(scene), 0.2);
}

vec3 xpu_to_hlg(vec3 light)
{
  vec3 scene = light / 1000.0 * xpu_power(xpu_hlg_luminance(light / 1000.0), -0.2 / 1.2);
  return mix(XPU_HLG_A * log(max(12.0 * scene - XPU_HLG_B, 1e-6)) + XPU_HLG_C, sqrt(3.0 * scene), lessThanEqual(scene, vec3(1.0 / 12.0)));
}

// The EETF of BT.2390, which leaves what is below a knee, and bends the rest so that "peak" lands on "room". The
// brightest of the three colours decides for all of them, which keeps the hue.
vec3 xpu_tone_map(vec3 light, float peak, float room)
{
  float most = max(max(light.r, light.g), light.b), top = xpu_to_pq(vec3(peak)).x;
  float end = xpu_to_pq(vec3(room)).x / top, knee = 1.5 * end - 0.5;
  float t = min((xpu_to_pq(vec3(most)).x / top - knee) / (1.0 - knee), 1.0);
  if (t <= 0.0)
    return light;
  float bent = mix(knee, end, t * t * (3.0 - 2.0 * t)) + t * (1.0 - t) * (1.0 - t) * (1.0 - knee);
  return light * (xpu_from_pq(vec3(bent * top)).x / most);
}
#endif
