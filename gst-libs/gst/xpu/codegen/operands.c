#include "codegen/operands.h"

#include "base/numbers.h"
#include "codegen/bytes.h"
#include "codegen/expression.h"
#include "codegen/positions.h"

typedef struct {
  XpuWriter *writer;
  const XpuGemm *gemm;
  const XpuTile *tile;
  XpuTileShape shape;
  gboolean packed; /* operands are loaded as halves */
  int lanes;       /* the elements in a vector of an operand */
} Kernel;

enum { MAX_LANES = 2 * XPU_LANES };

/* Where row @m of group @g is, in the result or in the first operand. The last axis, or the channel, is left.
 */
static void row_position(XpuCode *code, const XpuGemm *gemm, XpuPosition position)
{
  const XpuIndex *m = xpu_index_variable(code, "m", gemm->m);
  XpuShape rows = gemm->node->shape;
  rows.rank--;
  if (gemm->node->kind == XPU_NODE_CONV)
    xpu_write_pixel_position(code, gemm->node, m, position);
  else
    xpu_index_unravel(code, xpu_index_mad(code, xpu_index_variable(code, "g", gemm->groups), gemm->m, m),
                      &rows, position);
}

/* @offset within the current group's @count channels, as an index over all of them. */
static const XpuIndex *group_channel(XpuCode *code, const XpuGemm *gemm, gint64 count, const XpuIndex *offset)
{
  if (gemm->node->kind != XPU_NODE_CONV)
    return offset;
  return xpu_index_mad(code, xpu_index_variable(code, "g", gemm->groups), count, offset);
}

/* The element at @position, or 0 unless it is @inside the operand and its @channel is not padding. */
static XpuScalar operand_element(Kernel *kernel, int operand, const XpuPosition position,
                                 const XpuIndex *channel, const char *inside)
{
  XpuWriter *writer = kernel->writer;
  const char *is_real = NULL;
  const XpuNode *node = kernel->gemm->node->inputs[operand];
  if (kernel->gemm->in_bytes) /* No byte is a NaN, so the weights of 0 are enough for the padding. */
    return xpu_write_masked(writer, xpu_write_element(writer, node, position, inside), inside);
  if (!xpu_index_within(writer->code, channel, kernel->gemm->channels, &is_real))
    return xpu_writer_literal(writer, XPU_TYPE_FLOAT32, 0);
  XpuScalar value = xpu_write_element(writer, node, position, inside);
  value = xpu_write_masked(writer, xpu_write_masked(writer, value, inside), is_real);
  if (kernel->packed)
    xpu_writer_check_half(writer, node, value, NULL);
  return value;
}

/* Where rows are summed, a byte that is no term must be 0. It is a term if it @has_tap where @is_tap holds,
 * and if its @channel is not padding. */
static XpuScalar only_terms(Kernel *kernel, XpuScalar value, gboolean has_tap, const char *is_tap,
                            const XpuIndex *channel)
{
  XpuWriter *writer = kernel->writer;
  const XpuGemm *gemm = kernel->gemm;
  if (!gemm->has_shifts)
    return value;
  XpuScalar zero_byte = xpu_writer_literal(writer, XPU_TYPE_FLOAT32, -gemm->zero_point);
  if (!has_tap || !xpu_index_within(writer->code, channel, gemm->channels, &is_tap))
    return zero_byte;
  return is_tap ? xpu_write_byte_choice(writer, gemm->zero_point, is_tap, value, zero_byte) : value;
}

/* Splits term @lane of the function's vector into one of @taps and a channel. NULL when it is past the last
 * tap. */
static const XpuIndex *split_depth(const Kernel *kernel, gint64 taps, int lane, const XpuIndex **channel,
                                   const char **inside)
{
  XpuCode *code = kernel->writer->code;
  const XpuIndex *vector = xpu_tile_is_in_registers(kernel->tile)
                               ? xpu_write_lane_vector(code, kernel->shape.slices)
                               : xpu_index_variable(code, "k8", kernel->gemm->k / XPU_LANES);
  const XpuIndex *k = xpu_index_affine(code, vector, kernel->lanes, lane);
  gint64 depth = kernel->gemm->depth * xpu_gemm_term_size(kernel->gemm);
  return xpu_index_within(code, xpu_index_divide(code, k, depth, channel), taps, inside);
}

static void return_vector(Kernel *kernel, const XpuScalar *values, const char *declarator)
{
  XpuCode *code = kernel->writer->code;
  if (!kernel->gemm->in_bytes) {
    xpu_write_return_vector(kernel->writer, values, kernel->packed, declarator);
    return;
  }
  xpu_code_do(code, NULL, "return uvec4(%s)",
              xpu_bytes_pack(code, values, kernel->lanes, kernel->gemm->zero_point));
  xpu_writer_end_function(kernel->writer, xpu_code_text(code, "uvec4 %s", declarator));
}

static void end_load(Kernel *kernel, const XpuScalar *values, const char *opening)
{
  return_vector(kernel, values,
                xpu_code_text(kernel->writer->code, "%s, %s)", opening,
                              xpu_tile_is_in_registers(kernel->tile) ? "uint slice, uint place" : "uint k8"));
}

static void write_load_a(Kernel *kernel)
{
  XpuCode *code = kernel->writer->code;
  const XpuGemm *gemm = kernel->gemm;
  XpuScalar values[MAX_LANES];
  for (int lane = 0; lane < kernel->lanes; lane++) {
    XpuPosition position = {0};
    const char *inside = NULL;
    const XpuIndex *channel, *tap = split_depth(kernel, gemm->taps, lane, &channel, &inside);
    const char *is_tap = inside;
    row_position(code, gemm, position);
    position[xpu_node_channel_axis(gemm->node)] = group_channel(code, gemm, gemm->channels, channel);
    if (tap && (gemm->node->kind != XPU_NODE_CONV ||
                xpu_write_tap_position(code, gemm->node, tap, position, &inside)))
      values[lane] = operand_element(kernel, 0, position, channel, inside);
    else
      values[lane] = xpu_writer_literal(kernel->writer, XPU_TYPE_FLOAT32, 0);
    values[lane] = only_terms(kernel, values[lane], tap != NULL, is_tap, channel);
  }
  end_load(kernel, values, "load_a(uint g, uint m");
}

static void write_load_band(Kernel *kernel)
{
  XpuCode *code = kernel->writer->code;
  const XpuGemm *gemm = kernel->gemm;
  XpuScalar values[MAX_LANES];
  for (int lane = 0; lane < kernel->lanes; lane++) {
    const char *inside = NULL;
    const XpuIndex *channel,
        *column = split_depth(kernel, gemm->node->window.size[1], lane, &channel, &inside);
    XpuPosition position = {NULL, group_channel(code, gemm, gemm->channels, channel)};
    values[lane] = column && xpu_write_line_position(code, gemm->node, column, position, &inside)
                       ? operand_element(kernel, 0, position, channel, inside)
                       : xpu_writer_literal(kernel->writer, XPU_TYPE_FLOAT32, 0);
  }
  end_load(kernel, values, "load_band(uint g, uint image, uint y, uint x");
}

/* For the patch and Winograd kernels. Its coordinates count from the corner of the padding. */
static void write_load_pixel(Kernel *kernel)
{
  XpuCode *code = kernel->writer->code;
  const XpuGemm *gemm = kernel->gemm;
  const XpuShape *shape = &gemm->node->inputs[0]->shape;
  const XpuIndex *vector = xpu_index_variable(code, "k8", gemm->depth / XPU_LANES);
  XpuPosition position = {xpu_index_variable(code, "image", shape->dims[0])};
  XpuScalar values[MAX_LANES];
  const char *inside = NULL;
  for (int i = 0; i < 2; i++) {
    const XpuIndex *padded = xpu_index_variable(code, i ? "x" : "y", G_MAXINT32);
    position[2 + i] = xpu_index_within(code, xpu_index_affine(code, padded, 1, -gemm->node->window.pad[i]),
                                       shape->dims[2 + i], &inside);
  }
  for (int lane = 0; lane < kernel->lanes; lane++) {
    position[1] = xpu_index_affine(code, vector, kernel->lanes, lane);
    values[lane] = only_terms(kernel, operand_element(kernel, 0, position, position[1], inside), TRUE, NULL,
                              position[1]);
  }
  return_vector(kernel, values, "load_pixel(uint image, uint y, uint x, uint k8)");
}

/* For weights that are computed at run time. */
static void write_load_b(Kernel *kernel)
{
  XpuCode *code = kernel->writer->code;
  const XpuGemm *gemm = kernel->gemm;
  const XpuIndex *n = xpu_index_variable(code, "n", gemm->n);
  XpuShape stack = gemm->node->inputs[1]->shape;
  XpuScalar values[MAX_LANES];
  stack.rank -= 2;
  for (int lane = 0; lane < kernel->lanes; lane++) {
    XpuPosition position = {0};
    const char *inside = NULL;
    const XpuIndex *channel, *tap = split_depth(kernel, gemm->taps, lane, &channel, &inside);
    if (tap && gemm->node->kind == XPU_NODE_CONV) {
      position[0] = group_channel(code, gemm, gemm->n, n);
      position[1] = channel;
      position[2] = xpu_index_divide(code, tap, gemm->node->window.size[1], &position[3]);
    } else {
      xpu_index_unravel(code, xpu_index_variable(code, "g", gemm->groups), &stack, position);
      position[stack.rank] = channel;
      position[stack.rank + 1] = n;
    }
    values[lane] = tap ? operand_element(kernel, 1, position, channel, inside)
                       : xpu_writer_literal(kernel->writer, XPU_TYPE_FLOAT32, 0);
  }
  end_load(kernel, values, "load_b(uint g, uint n");
}

static void write_store(XpuWriter *writer, gconstpointer data, const char *signature)
{
  XpuCode *code = writer->code;
  const XpuGemm *gemm = data;
  const XpuWidened *widened = writer->step->widened;
  XpuLanes lanes = {.axis = xpu_node_channel_axis(gemm->node), .count = XPU_LANES, .extent = gemm->n};
  const XpuIndex *vector = xpu_index_variable(code, "n8", xpu_div_up(gemm->n, XPU_LANES));
  row_position(code, gemm, lanes.first);
  if (widened) {
    lanes.extent = writer->step->anchor->shape.dims[1];
    const XpuIndex *pixel = xpu_index_divide(code, vector, xpu_div_up(lanes.extent, XPU_LANES), &vector);
    lanes.first[3] = xpu_index_mad(code, lanes.first[3], widened->abreast, pixel);
  }
  lanes.offset = xpu_index_affine(code, vector, XPU_LANES, 0);
  lanes.first[lanes.axis] = group_channel(code, gemm, gemm->n, lanes.offset);
  xpu_write_vector_result(writer, &lanes, signature);
}

void xpu_write_gemm_loads(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                          const XpuTileShape *shape)
{
  Kernel kernel = {writer,
                   gemm,
                   tile,
                   *shape,
                   xpu_tile_is_cooperative(tile) || xpu_tile_has_runs(tile),
                   XPU_LANES * xpu_gemm_term_size(gemm)};
  if (!gemm->in_bytes && !gemm->known_weights)
    write_load_b(&kernel);
  if ((tile->kind == XPU_TILE_PATCH && gemm->taps > 1) || tile->kind == XPU_TILE_WINOGRAD)
    write_load_pixel(&kernel);
  else if (tile->kind == XPU_TILE_ROWS)
    write_load_band(&kernel);
  else
    write_load_a(&kernel);
}

void xpu_write_gemm_store(XpuWriter *writer, const XpuGemm *gemm, gboolean holds)
{
  if (holds)
    xpu_write_held_store(writer, write_store, gemm, "uint g, uint m, uint n8", ", vec8 v");
  else
    write_store(writer, gemm, "void store(uint g, uint m, uint n8, vec8 v)");
}

void xpu_write_row_vector(XpuWriter *writer, const XpuGemm *gemm, const XpuRowVector *vector,
                          XpuScalar *values)
{
  XpuCode *code = writer->code;
  gint64 channels = vector->node->shape.dims[xpu_node_channel_axis(gemm->node)];
  for (int lane = 0; lane < XPU_LANES; lane++) {
    XpuPosition position = {0};
    const char *is_real = NULL;
    row_position(code, gemm, position);
    position[xpu_node_channel_axis(gemm->node)] = xpu_index_affine(code, vector->index, XPU_LANES, lane);
    values[lane] = xpu_writer_literal(writer, XPU_TYPE_FLOAT32, vector->padding);
    if (!xpu_index_within(code, position[xpu_node_channel_axis(gemm->node)], channels, &is_real))
      continue;
    if (vector->stage)
      *vector->stage = (XpuScalar){.text = xpu_code_text(code, "v[%d][%d]", lane / 4, lane % 4)};
    XpuScalar value = xpu_write_element(writer, vector->node, position, NULL);
    values[lane] = is_real ? (XpuScalar){.text = xpu_code_let(code, "float", "%s ? %s : %s", is_real,
                                                              value.text, values[lane].text)}
                           : value;
  }
}

void xpu_write_return_halves(XpuWriter *writer, const XpuNode *node, const XpuScalar *values,
                             const char *declarator)
{
  for (int lane = 0; lane < XPU_LANES; lane++)
    xpu_writer_check_half(writer, node, values[lane], NULL);
  xpu_write_return_vector(writer, values, TRUE, declarator);
}
