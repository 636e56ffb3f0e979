// Averages the matte over time, where the picture stands still. Where it moves, or far from the subject's edge,
// the new matte is taken at once, so nothing trails. The result has the averaged picture too, with the matte as its
// alpha: measured against that, a slow drift adds up until it counts as motion.
#pragma xpu in frame matte
#pragma xpu in frame guide
#pragma xpu in frame depth
#pragma xpu in buffer vec4 past
#pragma xpu out frame target

const float SLOWEST = 0.06;           // the share of a new matte in the average
const float NOISE = 0.04, MOTION = 0.14; // distances between colours

vec4 recall(ivec2 at)
{
  at = clamp(at, ivec2(0), target_size() - 1);
  return past_read(uint(at.y * target_size().x + at.x));
}

vec4 pixel(vec4 model, ivec2 at)
{
  vec4 now = vec4(guide_read(at).rgb, model.r), before = recall(at) - vec4(0.0, 0.0, 0.0, 1.0);
  float inside = depth_read(at).r, nearness = smoothstep(0.0, 0.01, min(inside, 1.0 - inside));
  if (before.a < 0.0 || nearness == 0.0) // See matte-keep.glsl.
    return now;
  float change = 0.0;
  for (int i = 0; i < 9; i++) {
    ivec2 other = at + ivec2(i % 3, i / 3) - 1;
    // The picture right here counts for more than an edge that moves beside it.
    change = max(change, distance(guide_read(other).rgb, recall(other).rgb) * (i == 4 ? 1.0 : 0.4));
  }
  vec4 average = mix(before, now, mix(1.0, SLOWEST, nearness * (1.0 - smoothstep(NOISE, MOTION, change))));
  // Half floats would never cover the last of the way.
  return vec4(average.rgb, abs(average.a - now.a) < 0.01 ? now.a : average.a);
}
