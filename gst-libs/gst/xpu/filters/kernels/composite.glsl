// Keeps the frame where the matte is 1, and puts the effect where it is 0.
#pragma xpu in frame source
#pragma xpu in frame matte
#pragma xpu in frame subject
#pragma xpu in frame surroundings
#pragma xpu in frame backdrop
#pragma xpu out frame target
#pragma xpu parameter int effect
#pragma xpu parameter float strength
#pragma xpu parameter float pixel_aspect
#pragma xpu parameter bool refines

const int BLUR = 1, REPLACE = 2, ALPHA = 3;
const float NOISE = 0.003; // as a variance of colours

// A pixel of the edge is a mixture of the two colours from matte-colours.glsl, and how much it has of each is its
// matte at the frame's own size. That is trusted as far as the colours differ and explain it. Also gives the pixel's
// colour with the background taken out.
float refine(float alpha, vec2 place, inout vec3 colour)
{
  vec3 calm = vec3(0.0); // The camera's noise would make the edge shimmer.
  for (int i = 0; i < 4; i++)
    calm += source_sample(place * vec2(source_size()) + vec2(i % 2, i / 2) - 0.5).rgb / 4.0;
  vec2 at = place * vec2(matte_size());
  vec4 fore = subject_sample(at), back = surroundings_sample(at);
  vec3 span = fore.rgb - back.rgb, offset = calm - back.rgb;
  float share = clamp(dot(offset, span) / (dot(span, span) + 1e-6), 0.0, 1.0);
  vec3 rest = offset - share * span;
  float signal = 4.0 * alpha * (1.0 - alpha) * dot(span, span);
  float trust = signal / (signal + NOISE + dot(rest, rest) + 0.5 * mix(back.a, fore.a, alpha));
  alpha = mix(alpha, clamp(1.2 * share - 0.1, 0.0, 1.0), trust);
  colour = clamp(colour + (1.0 - alpha) * trust * span, min(colour, fore.rgb), max(colour, fore.rgb));
  return alpha;
}

vec4 pixel(vec4 colour, ivec2 at)
{
  vec2 size = vec2(target_size()), place = (vec2(at) + 0.5) / size, room = vec2(backdrop_size());
  float alpha = matte_sample(place * vec2(matte_size())).r;
  vec3 own = colour.rgb;
  if (refines && abs(alpha - 0.5) < 0.498)
    alpha = refine(alpha, place, own);
  if (effect == ALPHA)
    return vec4(colour.rgb, colour.a * mix(1.0, alpha, strength));
  if (effect == REPLACE) { // The picture covers the frame, and keeps its shape.
    size.x *= pixel_aspect;
    vec4 picture = backdrop_sample((place - 0.5) * size * min(room.x / size.x, room.y / size.y) + 0.5 * room);
    return vec4(mix(colour.rgb, mix(picture.rgb, own, alpha), strength * picture.a), colour.a);
  }
  // Shrinking blurs too, so the weakest settings fade it in.
  vec4 blurred = backdrop_sample(place * room);
  return vec4(mix(colour.rgb, blurred.rgb / blurred.a, (1.0 - alpha) * min(strength * 10.0, 1.0)), colour.a);
}
