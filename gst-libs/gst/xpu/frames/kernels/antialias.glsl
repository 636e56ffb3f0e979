// Resizes "frame" with a triangle filter that reaches from each result's centre to its neighbours', as Pillow's
// BILINEAR does, and calls put() for each pixel of the result. Here x and y are those of the stored frame.
//
// A workgroup makes a tile of tile_width by ROWS results. It goes along the tile in chunks of CHUNK columns of the
// frame. First each column is summed downwards into shared memory, with the lanes side by side in a row, since the
// frame may lie across a bus. Then each result sums its part of those across. A band is the rows between two results'
// centres, which count for both: so a pixel is read once, and not once for each of the four results that it is in.
layout(local_size_x = LANES, local_size_y = STRIPS) in;

const int BANDS = ROWS + 1, COLUMNS = CHUNK / LANES, TURNS = BANDS / STRIPS;

shared vec4 columns[ROWS][CHUNK];

// Precise, since two bands must agree on the row at which they meet.
vec2 centre_of(ivec2 result)
{
  precise vec2 centre = first_centre + vec2(result) * pitch;
  return centre;
}

// The first pixel whose centre is not before "position".
ivec2 edge(vec2 position) { return ivec2(ceil(clamp(position - 0.5, vec2(0.0), vec2(frame_size())))); }

vec2 reach() { return max(pitch, 1.0); }

// The sum of a result's weights, which is less where the frame ends. Each side is an arithmetic series.
vec2 total_weight(vec2 centre)
{
  vec2 first = vec2(edge(centre - reach())), middle = vec2(edge(centre)), end = vec2(edge(centre + reach()));
  return (middle - first) * (1.0 - (centre - 0.5 * (first + middle)) / reach()) +
         (end - middle) * (1.0 - (0.5 * (middle + end) - centre) / reach());
}

// Gives "own" the band above the results in "row", and adds it to "previous", for those in the row before. The chunk
// begins at "left", and no column from "right" on is needed.
void sum_band(int row, int left, int right, out vec4 own[COLUMNS], inout vec4 previous[COLUMNS])
{
  vec2 centre = centre_of(ivec2(row));
  // Where the frame is not shrunk downwards, there are no bands, and each result reads its own two rows.
  bool is_shared = pitch.y > 1.0;
  int top = edge(is_shared ? centre_of(ivec2(row - 1)) : centre - 1.0).y;
  int bottom = row > result_size.y ? top : edge(is_shared ? centre : centre + 1.0).y;
  int lane = int(gl_LocalInvocationID.x);
  float slope = 1.0 / reach().y;
  [[unroll]] for (int i = 0; i < COLUMNS; i++)
    own[i] = vec4(0.0);
  for (int y = top; y < bottom; y++) {
    float away = abs(float(y) + 0.5 - centre.y) * slope;
    [[unroll]] for (int i = 0; i < COLUMNS; i++) {
      vec4 colour = READ(ivec2(min(left + lane + i * LANES, right - 1), y));
      own[i] += (1.0 - away) * colour;
      previous[i] += (is_shared ? away : 0.0) * colour;
    }
  }
}

// Fills "columns". Each strip of lanes has TURNS bands in a row, and its first also counts for the strip above.
void sum_columns(int first_row, int left, int right)
{
  int lane = int(gl_LocalInvocationID.x), first = int(gl_LocalInvocationID.y) * TURNS;
  vec4 sums[TURNS + 1][COLUMNS];
  [[unroll]] for (int i = 0; i < COLUMNS; i++)
    sums[0][i] = vec4(0.0);
  [[unroll]] for (int turn = 0; turn < TURNS; turn++)
    sum_band(first_row + first + turn, left, right, sums[turn + 1], sums[turn]);
  [[unroll]] for (int turn = 0; turn < TURNS; turn++)
    [[unroll]] for (int i = 0; i < COLUMNS; i++)
      if (first + turn < ROWS)
        columns[first + turn][lane + i * LANES] = sums[turn + 1][i];
  barrier();
  [[unroll]] for (int i = 0; i < COLUMNS; i++)
    if (first > 0)
      columns[first - 1][lane + i * LANES] += sums[0][i];
  barrier();
}

void main()
{
  ivec2 tile = ivec2(tile_width, ROWS), corner = ivec2(gl_WorkGroupID.xy) * tile;
  ivec2 room = min(tile, result_size - corner), place = ivec2(gl_LocalInvocationID.xy);
  int left = edge(centre_of(corner) - reach()).x, right = edge(centre_of(corner + room - 1) + reach()).x;
  vec2 centre = centre_of(corner + place);
  int first = edge(centre - reach()).x, end = place.x < room.x ? edge(centre + reach()).x : first;
  float slope = 1.0 / reach().x;
  vec4 sums[TURNS];
  [[unroll]] for (int i = 0; i < TURNS; i++)
    sums[i] = vec4(0.0);

  for (int chunk = left; chunk < right; chunk += CHUNK) {
    sum_columns(corner.y, chunk, right);
    for (int x = max(first, chunk); x < min(end, chunk + CHUNK); x++) {
      float weight = 1.0 - abs(float(x) + 0.5 - centre.x) * slope;
      [[unroll]] for (int i = 0; i < TURNS; i++) {
        int row = min(place.y + i * STRIPS, ROWS - 1);
        sums[i] += weight * columns[row][x - chunk];
      }
    }
    barrier();
  }

  [[unroll]] for (int i = 0; i < TURNS; i++) {
    ivec2 own = place + ivec2(0, i * STRIPS);
    vec2 total = total_weight(centre_of(corner + own));
    if (all(lessThan(own, room)))
      put(xpu_upright_pixel(corner + own, result_size, orientation), sums[i] / max(total.x * total.y, 1e-6));
  }
}
