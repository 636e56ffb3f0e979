// The colour of the subject round each pixel of a matte, or that of the background. Its alpha is how little that
// colour can be trusted, as a variance.
#pragma xpu in frame matte
#pragma xpu in frame guide
#pragma xpu in frame depth
#pragma xpu out frame target
#pragma xpu parameter bool is_subject

const int REACH = 2;

vec4 pixel(vec4 model, ivec2 at)
{
  float inside = depth_read(at).r;
  if (min(inside, 1.0 - inside) < 0.002)
    return vec4(guide_read(at).rgb, 1.0);
  vec4 sum = vec4(0.0);
  float total = 1e-6;
  for (int y = -REACH; y <= REACH; y++)
    for (int x = -REACH; x <= REACH; x++) {
      float alpha = matte_read(at + ivec2(x, y)).r, part = is_subject ? alpha : 1.0 - alpha;
      float purity = part * part * part * part;
      vec3 colour = guide_read(at + ivec2(x, y)).rgb;
      sum += purity * vec4(colour, dot(colour, colour));
      total += purity;
    }
  vec4 mean = sum / total;
  float scarcity = 1.0 - smoothstep(0.0, 1.0, total);
  return vec4(mean.rgb, max(mean.a - dot(mean.rgb, mean.rgb), 0.0) + scarcity);
}
