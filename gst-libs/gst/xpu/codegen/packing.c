#include "codegen/packing.h"

#include "base/glsl.h"
#include "base/numbers.h"

/* Each group has @rows of @length, padded with zeros. Neighbouring channels of a tap lie together in runs of
 * @run. */
typedef struct Packing Packing;
struct Packing {
  gint64 (*place)(const Packing *packing, gint64 row, gint64 tap, gint64 channel);
  gint64 rows, length, depth, run;
  gint64 height;           /* of a fragment, or of a block */
  gint64 bands, band_taps; /* for the lanes */
};

/* Blocks of [height][run], as weights.glsl and patch.glsl read them. */
static gint64 place_in_fragment(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  gint64 k = tap * packing->depth + channel, height = packing->height, run = packing->run;
  return row / height * height * packing->length + (k / run * height + row % height) * run + k % run;
}

/* The same blocks, each as the lanes of NVIDIA's layout hold it: see fill.glsl. */
static gint64 place_in_fragment_lane(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  enum { SIDE = 16, HALF = SIDE / 2 };
  gint64 k = tap * packing->depth + channel, lane = row % HALF * 4 + k % HALF / 2;
  gint64 word = row % SIDE / HALF * 2 + k % SIDE / HALF;
  return row / SIDE * SIDE * packing->length + k / SIDE * SIDE * SIDE + lane * XPU_LANES + word * 2 + k % 2;
}

/* As register.glsl reads them: the inverse of column_for() in matrix-layout.glsl. */
static gint64 place_in_lane(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  gint64 k = tap % packing->band_taps * packing->depth + channel, column = row % XPU_BLOCK_COLUMNS;
  gint64 slice = k / XPU_SLICE_TERMS * packing->bands + tap / packing->band_taps;
  gint64 lane_group = (slice * 4 + column % XPU_LANES / 2) * 8 + column / XPU_LANES * 2 + column % 2;
  return (row - column) * packing->length + lane_group * XPU_SLICE_TERMS + k % XPU_SLICE_TERMS;
}

/* The same for a transposed tile. A lane has 8 neighbouring columns of a pair of blocks, and two columns take
 * turns in the words of two vectors. */
static gint64 place_in_transposed_lane(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  enum { PAIR_COLUMNS = 2 * XPU_BLOCK_COLUMNS };
  gint64 k = tap % packing->band_taps * packing->depth + channel, column = row % PAIR_COLUMNS;
  gint64 slice = k / XPU_SLICE_TERMS * packing->bands + tap / packing->band_taps, own = column % XPU_LANES;
  gint64 vector = slice * 4 + own % 4 / 2 * 2 + k % XPU_LANES / 4;
  gint64 lane = column / XPU_LANES * 4 + k % XPU_SLICE_TERMS / XPU_LANES, word = k % 4 / 2 * 2 + own % 2;
  return (row - column + own / 4 * XPU_BLOCK_COLUMNS) * packing->length +
         (vector * XPU_LAYOUT_LANES + lane) * XPU_LANES + word * 2 + k % 2;
}

/* As packed.glsl reads them. */
static gint64 place_in_line(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  return (row / packing->rows * packing->length + tap * packing->depth + channel) * packing->rows +
         row % packing->rows;
}

/* As winograd.glsl reads them, where a tap is one of [factor][row]. */
static gint64 place_in_run(const Packing *packing, gint64 row, gint64 tap, gint64 channel)
{
  gint64 term = (channel / XPU_LANES * XPU_WINOGRAD_TAPS + tap) * XPU_LANES + channel % XPU_LANES;
  return term * packing->rows + row;
}

static Packing choose_packing(const XpuGemm *gemm, const XpuTile *tile, const XpuTileShape *shape,
                              const XpuLimits *limits)
{
  if (xpu_tile_is_in_registers(tile))
    return (Packing){shape->is_transposed ? place_in_transposed_lane : place_in_lane,
                     xpu_round_up(gemm->n, XPU_BLOCK_COLUMNS),
                     shape->slices * shape->bands * XPU_SLICE_TERMS,
                     gemm->depth,
                     .run = shape->is_transposed ? 2 : XPU_SLICE_TERMS,
                     .bands = shape->bands,
                     .band_taps = gemm->taps / shape->bands};
  if (tile->kind == XPU_TILE_PACKED)
    return (Packing){place_in_line, xpu_round_up(gemm->n, XPU_LANES), gemm->k, gemm->depth, 1};
  if (tile->kind == XPU_TILE_WINOGRAD)
    return (Packing){place_in_run, xpu_round_up(gemm->n, XPU_LANES), XPU_WINOGRAD_TAPS * gemm->depth,
                     gemm->depth, 1};
  if (tile->kind != XPU_TILE_PATCH)
    return (Packing){place_in_fragment, gemm->n, gemm->k, gemm->depth, gemm->k, 1};
  gint64 depth = xpu_round_up(gemm->depth, xpu_gemm_fragment_k(gemm, limits));
  if (xpu_tile_fills_weights(tile, limits))
    return (Packing){place_in_fragment_lane, shape->column_tiles * shape->columns, gemm->taps * depth, depth,
                     2};
  return (Packing){place_in_fragment,
                   shape->column_tiles * shape->columns,
                   gemm->taps * depth,
                   depth,
                   xpu_gemm_fragment_k(gemm, limits),
                   limits->fragment_n};
}

typedef struct {
  const float *weights;
  gint64 taps, channel_stride; /* a channel's taps are neighbours */
} Row;

static Row find_row(const XpuGemm *gemm, gint64 g, gint64 n)
{
  gint64 terms = gemm->channels * gemm->taps;
  const float *group = gemm->node->inputs[1]->value->floats + g * gemm->n * terms;
  return gemm->node->kind == XPU_NODE_CONV ? (Row){group + n * terms, gemm->taps, gemm->taps}
                                           : (Row){group + n, 1, gemm->n};
}

/* Makes the weights of winograd.glsl's four products in @room. */
static Row transform_row(const XpuGemm *gemm, Row row, float *room)
{
  for (gint64 channel = 0; channel < gemm->channels; channel++)
    for (gint64 line = 0; line < 3; line++) {
      const float *w = row.weights + channel * row.channel_stride + 3 * line;
      float *factors = room + channel * XPU_WINOGRAD_TAPS + line;
      factors[0] = w[0];
      factors[3] = (w[0] + w[1] + w[2]) / 2;
      factors[6] = (w[0] - w[1] + w[2]) / 2;
      factors[9] = w[2];
    }
  return (Row){room, XPU_WINOGRAD_TAPS, XPU_WINOGRAD_TAPS};
}

/* The power of two that the row's largest weight is from 2 to 4 times. */
static float scale_of(const XpuGemm *gemm, Row row)
{
  float largest = 0;
  for (gint64 channel = 0; channel < gemm->channels; channel++)
    for (gint64 tap = 0; tap < row.taps; tap++)
      largest = fmaxf(largest, fabsf(row.weights[channel * row.channel_stride + tap]));
  return largest > 0x1p-100F && largest < 0x1p100F ? ldexpf(1, ilogbf(largest) - 1) : 1;
}

static void pack_row(const XpuGemm *gemm, const Packing *packing, Row row, gint64 number, float factor,
                     void *memory)
{
  for (gint64 tap = 0; tap < row.taps; tap++)
    for (gint64 channel = 0, end; channel < gemm->channels; channel = end) {
      gint64 at = packing->place(packing, number, tap, channel);
      end = MIN(gemm->channels, channel + packing->run - at % packing->run);
      for (gint64 i = channel; i < end; i++, at++)
        if (gemm->fp16)
          ((guint16 *)memory)[at] = xpu_half_from_float(factor * row.weights[i * row.channel_stride + tap]);
        else
          ((float *)memory)[at] = row.weights[i * row.channel_stride + tap];
    }
}

gint64 xpu_pack_weights(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                        const XpuTileShape *shape)
{
  XpuStore store = xpu_store_for(XPU_TYPE_FLOAT32, gemm->fp16);
  Packing packing = choose_packing(gemm, tile, shape, &writer->plan->limits);
  gint64 offset, rows = gemm->groups * packing.rows, bytes = rows * packing.length * xpu_store_bytes(store);
  gboolean has_scales = xpu_tile_has_runs(tile), transforms = tile->kind == XPU_TILE_WINOGRAD;
  g_autofree float *room = transforms ? g_new(float, gemm->channels *XPU_WINOGRAD_TAPS) : NULL;
  char *memory = xpu_writer_add_constants(writer, bytes + (has_scales ? rows * sizeof(float) : 0), &offset);
  for (gint64 i = 0; memory && i < gemm->groups * gemm->n; i++) {
    gint64 g = i / gemm->n, n = i % gemm->n;
    Row row = transforms ? transform_row(gemm, find_row(gemm, g, n), room) : find_row(gemm, g, n);
    float scale = has_scales ? scale_of(gemm, row) : 1;
    pack_row(gemm, &packing, row, g * packing.rows + n, 1 / scale, memory);
    if (has_scales)
      ((float *)(memory + bytes))[g * packing.rows + n] = scale;
  }
  if (!offset)
    g_string_append_printf(writer->defines, "#define WEIGHTS %s\n",
                           xpu_writer_constants_array(writer, store));
  if (has_scales)
    xpu_glsl_define(writer->defines, "FIRST_SCALE", bytes / XPU_VECTOR_BYTES);
  return offset / XPU_VECTOR_BYTES;
}

/* What sums.glsl needs to know of a column's weights. */
typedef struct {
  int shift, sum;
} ByteRow;

static ByteRow pack_byte_row(const XpuGemm *gemm, const Packing *packing, Row row, gint64 number,
                             gint8 *memory)
{
  int least = 0, most = 0;
  ByteRow result = {0};
  for (gint64 channel = 0; channel < gemm->channels; channel++)
    for (gint64 tap = 0; tap < row.taps; tap++) {
      int weight = (int)row.weights[channel * row.channel_stride + tap];
      least = channel + tap ? MIN(least, weight) : weight;
      most = channel + tap ? MAX(most, weight) : weight;
      result.sum += weight;
    }
  result.shift = CLAMP(0, most - G_MAXINT8, least - G_MININT8);
  for (gint64 tap = 0; tap < row.taps; tap++)
    for (gint64 channel = 0, end; channel < gemm->channels; channel = end) {
      gint64 pair = packing->place(packing, number, tap, channel / 2);
      end = MIN(gemm->channels, channel + 2 * (packing->run - pair % packing->run));
      for (gint64 i = channel; i < end; i++)
        memory[2 * pair + i - channel] =
            (gint8)((int)row.weights[i * row.channel_stride + tap] - result.shift);
    }
  return result;
}

void xpu_pack_byte_weights(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                           const XpuTileShape *shape)
{
  Packing packing = choose_packing(gemm, tile, shape, &writer->plan->limits);
  /* The tables reach as far as the tiles do, so nothing that reads them tests its column. */
  gint64 offset, columns = shape->column_tiles * shape->columns, entries = gemm->groups * columns;
  gint64 bytes = gemm->groups * packing.rows * packing.length * 2,
         table_bytes = entries * (gint64)sizeof(gint32);
  char *memory = xpu_writer_add_constants(writer, bytes + 2 * table_bytes, &offset);
  g_assert(offset == 0);
  for (gint64 i = 0; memory && i < gemm->groups * gemm->n; i++) {
    gint64 g = i / gemm->n, n = i % gemm->n;
    ByteRow row = pack_byte_row(gemm, &packing, find_row(gemm, g, n), g * packing.rows + n, (gint8 *)memory);
    gint32 *entry = (gint32 *)(memory + bytes) + g * columns + n;
    entry[0] = -gemm->zero_point * row.sum;
    entry[entries] = row.shift;
  }
  g_string_append_printf(writer->defines, "#define WEIGHTS %s\n#define COLUMN_TABLES %s\n",
                         xpu_writer_constants_array(writer, XPU_STORE_INT8),
                         xpu_writer_constants_array(writer, XPU_STORE_INT32));
  xpu_glsl_define_all(writer->defines,
                      (XpuGlslDefine[]){{"TABLE_VECTORS", columns / XPU_LANES},
                                        {"FIRST_START", bytes / XPU_VECTOR_BYTES},
                                        {"FIRST_SHIFT", (bytes + table_bytes) / XPU_VECTOR_BYTES},
                                        {0}});
}
