// A 3x3 convolution of stride 1 with two thirds of the multiplications, for GPUs with no matrix units: Winograd's
// F(2, 3) along each row. Two neighbouring results come from four pixels d and three weights w, as four products:
//
//   m0 = (d0 - d2) w0     m1 = (d1 + d2) (w0 + w1 + w2) / 2      left  = m0 + m1 + m2
//   m3 = (d1 - d3) w2     m2 = (d2 - d1) (w0 - w1 + w2) / 2      right = m1 - m2 - m3
//
// Doing the same down the columns would take twice the accumulators for each operand loaded, and more rounding.
//
// Each invocation sums 8 channels of a strip, which is TM such pairs below one another, so a line that it loads serves
// three rows of weights. A workgroup has WM strips and WN vectors of channels. Each step stages the four factors of BK
// channels, and with PREFETCHES fetches the next step's pixels into registers. A run is one factor's 3 rows of 8
// channels, and the weights' terms lie in that order: [DEPTH / 8][factor][row][8].
//
// Generated: OUT_H, OUT_W, STRIPS, OWN_ROWS, TM, WM, WN, BK, COLUMN_TILES. load_pixel() gives 8 channels;
// store() finishes and writes 8 results. It follows runs.glsl.

const uint LINES = TM + 2u, PAIRS = DIV_UP(OUT_W, 2u), STRIPS_DOWN = DIV_UP(OUT_H, TM);
const uint STEP_VECTORS = BK / 8u, ITEMS = LINES * WM * STEP_VECTORS, PARTS = 8u / VECTOR_TERMS;

#if IN_HALVES
#define PART_LOOP [[unroll]]
#else
#define PART_LOOP [[dont_unroll]]
#endif

shared uvec4 factors[4][PARTS][ITEMS]; // an item is [line][strip][vector]
uvec4 next_pixels[DIV_UP(ITEMS, THREADS)][4];
uint first_strip;

uint image(uint strip) { return strip / (PAIRS * STRIPS_DOWN); }
uint top(uint strip) { return strip / PAIRS % STRIPS_DOWN * TM; }
uint left(uint strip) { return strip % PAIRS * 2u; }

void fetch(uint step)
{
  UNROLL for (uint i = 0u; i < next_pixels.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x, k8 = step * STEP_VECTORS + item % STEP_VECTORS;
    uint strip = LIMITED(first_strip + item / STEP_VECTORS % WM, STRIPS, WM), line = item / (STEP_VECTORS * WM);
    if (WITHIN(item, ITEMS, THREADS))
      UNROLL for (uint j = 0u; j < 4u; j++)
        next_pixels[i][j] = load_pixel(image(strip), top(strip) + line, left(strip) + j, k8);
  }
  fetch_weights(step);
}

uvec4 combined(uvec4 a, float sign, uvec4 b, uint part)
{
#if IN_HALVES
  UNROLL for (uint i = 0u; i < 4u; i++)
    a[i] = packFloat2x16(kept(unpackFloat2x16(a[i])) + float16_t(sign) * kept(unpackFloat2x16(b[i])));
  return a;
#else
  return floatBitsToUint(half_of(a, part) + sign * half_of(b, part));
#endif
}

void stage_fetched()
{
  UNROLL for (uint i = 0u; i < next_pixels.length(); i++) {
    uint item = i * THREADS + gl_LocalInvocationID.x;
    if (!WITHIN(item, ITEMS, THREADS))
      continue;
    uvec4 d[4];
    UNROLL for (uint j = 0u; j < 4u; j++)
      d[j] = scaled(next_pixels[i][j]);
    UNROLL for (uint part = 0u; part < PARTS; part++) {
      factors[0][part][item] = combined(d[0], -1.0, d[2], part);
      factors[1][part][item] = combined(d[1], 1.0, d[2], part);
      factors[2][part][item] = combined(d[2], -1.0, d[1], part);
      factors[3][part][item] = combined(d[1], -1.0, d[3], part);
    }
  }
  stage_weights();
}

void sum_run(uint run)
{
  uint factor = run % 4u, vector = run / 4u;
  Run runs[TM];
  if (PARTS > 1u)
    UNROLL for (uint i = 0u; i < TM; i++)
      runs[i] = EMPTY_RUN;
  PART_LOOP for (uint part = 0u; part < PARTS; part++) {
    uvec4 lines[LINES];
    UNROLL for (uint line = 0u; line < LINES; line++)
      lines[line] = factors[factor][part][(line * WM + own_place()) * STEP_VECTORS + vector];
    UNROLL for (uint row = 0u; row < 3u; row++)
      UNROLL for (uint k = 0u; k < VECTOR_TERMS; k++) {
        Weights weights = weights_of(run * 24u + row * 8u + part * VECTOR_TERMS + k);
        UNROLL for (uint i = 0u; i < TM; i++)
          add_products(runs[i], lines[i + row], k, weights, PARTS == 1u && row + k == 0u);
      }
  }
  // Branches, where factors of 0 would let an infinity beside the window spoil a result.
  if (factor < 3u)
    UNROLL for (uint i = 0u; i < TM; i++)
      accumulators[2u * i] += widened(runs[i]);
  if (factor > 0u)
    UNROLL for (uint i = 0u; i < TM; i++)
      accumulators[2u * i + 1u] += (factor == 1u ? 1.0 : -1.0) * widened(runs[i]);
}

void sum_staged()
{
  [[dont_unroll]] for (uint run = 0u; run < 4u * STEP_VECTORS; run++)
    sum_run(run);
}

void main()
{
  uint tile = workgroup_index();
  if (tile >= WORKGROUPS)
    return;
  first_vector = tile % COLUMN_TILES * WN;
  first_strip = tile / COLUMN_TILES * WM;
  g = 0u;

  vec8 scales = sum_safely();
  uint strip = first_strip + own_place(), n8 = first_vector + own_vector();
  if (!WITHIN(strip, STRIPS, WM) || !WITHIN(n8, VECTORS, WN))
    return;
  UNROLL for (uint i = 0u; i < OWN_ROWS; i++) {
    uint y = top(strip) + i / 2u, x = left(strip) + i % 2u;
    if (WITHIN(y, OUT_H, TM) && WITHIN(x, OUT_W, 2u))
      store(0u, (image(strip) * OUT_H + y) * OUT_W + x, n8, matrixCompMult(accumulators[i], scales));
  }
}
