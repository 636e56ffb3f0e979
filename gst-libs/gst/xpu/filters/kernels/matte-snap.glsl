// A model's edge may lie some pixels from the subject's. So each pixel near it goes to the side, subject or
// background, where its own colour is common. Where that does not tell, the model's matte stays.
#pragma xpu in frame matte
#pragma xpu in frame guide
#pragma xpu in frame depth
#pragma xpu out frame target

// The guide is the frame at the matte's size. The depth is the matte blurred, so it is near 0 or 1 only far from
// an edge.

const int REACH = 10, STEP = 2;
const float LIKE = 0.06; // the distance between colours that are still much alike
const float RARE = 0.02; // a share of a side that says nothing

vec4 pixel(vec4 model, ivec2 at)
{
  float alpha = model.r, inside = depth_read(at).r;
  float nearness = smoothstep(0.005, 0.05, min(inside, 1.0 - inside));
  if (nearness == 0.0)
    return model;
  vec3 colour = guide_read(at).rgb;
  vec2 total = vec2(0.0), alike = vec2(0.0); // of the subject, and of the background
  for (int y = -REACH; y <= REACH; y += STEP)
    for (int x = -REACH; x <= REACH; x += STEP) {
      float other = depth_read(at + ivec2(x, y)).r;
      vec2 sure = smoothstep(vec2(0.9, 0.7), vec2(1.0), vec2(other, 1.0 - other));
      vec3 apart = (guide_read(at + ivec2(x, y)).rgb - colour) / LIKE;
      float likeness = 1.0 / (1.0 + dot(apart, apart));
      total += sure;
      alike += sure * likeness * likeness;
    }
  vec2 share = alike / max(total, 1e-3) + RARE;
  float evidence = log(share.x / share.y) * nearness * smoothstep(0.0, 2.0, min(total.x, total.y));
  // Showing more takes more evidence than hiding more, since the background may be private.
  float gain = smoothstep(1.0, 2.5, evidence) * smoothstep(0.1, 0.4, inside);
  // A cheek may be nearer to the wall's colour than to the hair's, and is no wall for that.
  float loss = smoothstep(0.4, 1.6, -evidence) * smoothstep(0.1, 0.35, share.y);
  return vec4(vec3(alpha + (1.0 - alpha) * gain - alpha * loss), 1.0);
}
