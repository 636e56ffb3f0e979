// Keeps the frame where the matte is 1, and puts the effect where it is 0.
#pragma xpu in frame source
#pragma xpu in frame matte
#pragma xpu in frame backdrop
#pragma xpu out frame target
#pragma xpu parameter int effect
#pragma xpu parameter float strength
#pragma xpu parameter float pixel_aspect

const int BLUR = 1, REPLACE = 2, ALPHA = 3;

vec4 pixel(vec4 colour, ivec2 at)
{
  vec2 size = vec2(target_size()), place = (vec2(at) + 0.5) / size, room = vec2(backdrop_size());
  float background = 1.0 - matte_sample(place * vec2(matte_size())).r;
  if (effect == ALPHA)
    return vec4(colour.rgb, colour.a * (1.0 - background * strength));
  if (effect == REPLACE) { // The picture covers the frame, and keeps its shape.
    size.x *= pixel_aspect;
    vec4 picture = backdrop_sample((place - 0.5) * size * min(room.x / size.x, room.y / size.y) + 0.5 * room);
    return vec4(mix(colour.rgb, picture.rgb, background * strength * picture.a), colour.a);
  }
  // Shrinking blurs too, so the weakest settings fade it in.
  vec4 blurred = backdrop_sample(place * room);
  return vec4(mix(colour.rgb, blurred.rgb / blurred.a, background * min(strength * 10.0, 1.0)), colour.a);
}
