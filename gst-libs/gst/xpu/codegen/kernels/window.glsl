// A pool or a depthwise convolution. An invocation has one vector of channels of a strip: TM output pixels below
// one another. It takes the window a column at a time, so each line that it loads serves every pixel whose window
// covers it. Where there are few strips, a TEAM of invocations shares out the columns, and then the pixels.
//
// Neighbouring invocations take neighbouring vectors, or with SHARED_CHANNELS the same vector of neighbouring
// strips, so that a CPU reads each weight once for all its SIMD lanes.
//
// Generated: OUT_H, OUT_W, WINDOW_H, WINDOW_W, STRIDE_Y, DILATION_Y, TM, TEAM, STRIPS, VECTORS, DEPTHWISE, MAX_POOL,
// SHARED_CHANNELS, UNROLL_COLUMNS, UNROLL_LINES. load() and load_weights() give a vector of channels, of which only the
// first half may be in use. hold() loads what
// store() needs besides it.

const uint LINES = (TM - 1u) * STRIDE_Y + (WINDOW_H - 1u) * DILATION_Y + 1u, STRIPS_DOWN = DIV_UP(OUT_H, TM);
const uint TEAMS = THREADS / TEAM;

#ifdef MAX_POOL
#define IDENTITY vec8(vec4(uintBitsToFloat(0xff800000u)), vec4(uintBitsToFloat(0xff800000u)))
vec8 combine(vec8 a, vec8 b) { return vec8(max(a[0], b[0]), max(a[1], b[1])); }
#else
#define IDENTITY vec8(0.0)
vec8 combine(vec8 a, vec8 b) { return a + b; }
#endif

#ifdef DEPTHWISE
#define WEIGHTED(value, row) matrixCompMult(value, load_weights(row, column, vector))
#else
#define WEIGHTED(value, row) value
#endif

#if TEAM > 1
shared vec4 parts[TM][2][THREADS];
#endif

void main()
{
  uint member = TEAM > 1u ? gl_LocalInvocationID.x / TEAMS : 0u, team = gl_LocalInvocationID.x % TEAMS;
#if SHARED_CHANNELS
  uint vector = workgroup_index() % VECTORS, own_strip = workgroup_index() / VECTORS * TEAMS + team;
#else
  uint item = workgroup_index() * TEAMS + team, vector = item % VECTORS, own_strip = item / VECTORS;
#endif
  if (TEAM == 1u && own_strip >= STRIPS)
    return;
  uint strip = min(own_strip, STRIPS - 1u);
  uint image = strip / (OUT_W * STRIPS_DOWN), top = strip / OUT_W % STRIPS_DOWN * TM, x = strip % OUT_W;
  Held first = hold(image, min(top + member, OUT_H - 1u), x, vector);

  vec8 totals[TM];
  UNROLL for (uint i = 0u; i < TM; i++)
    totals[i] = IDENTITY;
#if UNROLL_COLUMNS
  UNROLL
#else
  [[dont_unroll]]
#endif
  for (uint turn = 0u; turn < WINDOW_W / TEAM; turn++) {
    uint column = turn * TEAM + member;
#if UNROLL_LINES
    vec8 lines[LINES];
    UNROLL for (uint line = 0u; line < LINES; line++)
      lines[line] = load(image, top * STRIDE_Y + line, x, column, vector);
    UNROLL for (uint row = 0u; row < WINDOW_H; row++)
      UNROLL for (uint i = 0u; i < TM; i++)
        totals[i] = combine(totals[i], WEIGHTED(lines[i * STRIDE_Y + row * DILATION_Y], row));
#else // and TM is 1
    for (uint row = 0u; row < WINDOW_H; row++)
      totals[0] = combine(totals[0], WEIGHTED(load(image, top * STRIDE_Y + row * DILATION_Y, x, column, vector), row));
#endif
  }

#if TEAM > 1
  UNROLL for (uint i = 0u; i < TM * 2u; i++)
    parts[i / 2u][i % 2u][gl_LocalInvocationID.x] = totals[i / 2u][i % 2u];
  barrier();
#endif
  UNROLL for (uint pass = 0u; pass < DIV_UP(TM, TEAM); pass++) {
    uint i = pass * TEAM + member;
    if (i >= TM || own_strip >= STRIPS || !WITHIN(top + i, OUT_H, TM))
      return;
#if TEAM > 1
    vec8 total = IDENTITY;
    UNROLL for (uint other = 0u; other < TEAM; other++)
      total = combine(total, vec8(parts[i][0][other * TEAMS + team], parts[i][1][other * TEAMS + team]));
#else
    vec8 total = totals[pass];
#endif
    store(image, top + i, x, vector, total, pass == 0u ? first : hold(image, top + i, x, vector));
  }
}
