
// Joins a decoder-file, whose text follows, to the kernels. Its names begin with xpu_, apart from those that
// the file is meant to use.

struct Object {
  vec4 box;
  float score;
  uint class_index;
  float angle;
};

vec4 corners(vec2 centre, vec2 size) { return vec4(centre - 0.5 * size, centre + 0.5 * size); }

float xpu_beyond_output()
{
  signs |= SIGN_BEYOND_OUTPUT;
  return 0.0;
}

void decode(uint index, inout Object object);

void read_candidate(uint index, out Candidate candidate)
{
  Object object = Object(vec4(0.0), 0.0, 0u, 0.0);
  decode(index, object);
  if (CLASSES != 0 && object.class_index >= CLASSES && object.score > 0.0)
    signs |= SIGN_NO_SUCH_CLASS;
  if (ORIENTED == 0 && object.angle != 0.0)
    signs |= SIGN_STRAY_ANGLE;
  candidate = upright(object.box, scored(object.score), object.class_index);
  candidate.angle = object.angle;
}

#if KEYPOINTS
vec3 keypoint(uint index, uint point);
vec3 read_keypoint(uint index, uint point) { return keypoint(index, point); }
#endif
