/* The kernel of a product of queries and keys, the maps and the softmax after it, and the product with the
 * values. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

enum { SPAN_COLUMNS = 64, MAX_SUBGROUPS = 8, SUBGROUPS_FOR_EACH_UNIT = 8 };

typedef struct {
  XpuWriter *writer;
  const XpuNode *scores, *softmax, *result;
  gint64 groups, queries, keys, depth, width;
  int wm, wk, staged;
  double scale; /* that the queries and keys were spared */
} Attention;

/* Element @row, @column of matrix "g" of @node. */
static void place(const Attention *attention, const XpuNode *node, const XpuIndex *row,
                  const XpuIndex *column, XpuPosition position)
{
  XpuCode *code = attention->writer->code;
  XpuShape stack = node->shape;
  stack.rank -= 2;
  xpu_index_unravel(code, xpu_index_variable(code, "g", attention->groups), &stack, position);
  position[stack.rank] = row;
  position[stack.rank + 1] = column;
}

/* A factor is cheaper on the sums than on the halves that go into them. */
static const XpuNode *without_factor(Attention *attention, const XpuNode *node)
{
  if (node->kind != XPU_NODE_MAP || node->op != XPU_OP_MUL ||
      xpu_plan_value(attention->writer->plan, node)->stored)
    return node;
  const XpuNode *factor =
      node->inputs[1]->kind == XPU_NODE_VIEW ? node->inputs[1]->inputs[0] : node->inputs[1];
  if (factor->kind != XPU_NODE_CONSTANT || factor->value->count != 1)
    return node;
  /* Where it brings the operand into fp16's range, it must stay. */
  double value = factor->value->floats[0];
  const XpuNode *source = node->inputs[0];
  while (!xpu_plan_value(attention->writer->plan, source)->stored &&
         (source->kind == XPU_NODE_VIEW || source->kind == XPU_NODE_RESHAPE))
    source = source->inputs[0];
  const XpuValue *stored = xpu_plan_value(attention->writer->plan, source);
  if (!stored->stored || stored->layout.store != XPU_STORE_FLOAT16)
    return node;
  attention->scale *= value;
  return node->inputs[0];
}

/* Loads @vector of line "m", where a line is a row, or with @is_transposed a column. It is 0 past its end. */
static void write_load(Attention *attention, const XpuNode *node, gboolean is_transposed,
                       const XpuIndex *vector, const char *declarator)
{
  XpuWriter *writer = attention->writer;
  const gint64 *sizes = node->shape.dims + node->shape.rank - 2;
  const XpuIndex *line = xpu_index_variable(writer->code, "m", sizes[is_transposed]);
  XpuScalar values[XPU_LANES];
  for (int lane = 0; lane < XPU_LANES; lane++) {
    XpuPosition position = {0};
    const char *inside = NULL;
    const XpuIndex *along = xpu_index_affine(writer->code, vector, XPU_LANES, lane);
    place(attention, node, is_transposed ? along : line, is_transposed ? line : along, position);
    values[lane] = xpu_index_within(writer->code, along, sizes[!is_transposed], &inside)
                       ? xpu_write_masked(writer, xpu_write_element(writer, node, position, NULL), inside)
                       : xpu_writer_literal(writer, XPU_TYPE_FLOAT32, 0);
    xpu_writer_check_half(writer, node, values[lane], NULL);
  }
  xpu_write_return_vector(writer, values, TRUE, declarator);
}

static void write_loads(Attention *attention)
{
  XpuWriter *writer = attention->writer;
  gint64 slices = xpu_div_up(attention->depth, XPU_SLICE_TERMS);
  write_load(attention, without_factor(attention, attention->scores->inputs[0]), FALSE,
             xpu_write_lane_vector(writer->code, slices),
             "load_query(uint g, uint m, uint slice, uint place)");
  write_load(attention, without_factor(attention, attention->scores->inputs[1]), TRUE,
             xpu_write_lane_vector(writer->code, slices), "load_key(uint g, uint m, uint slice, uint place)");
  write_load(attention, attention->result->inputs[1], FALSE,
             xpu_index_variable(writer->code, "n8", xpu_div_up(attention->width, XPU_LANES)),
             "load_value(uint g, uint m, uint n8)");
}

/* What goes into the softmax. Past the last key, it is minus infinity. */
static void write_score(Attention *attention)
{
  XpuWriter *writer = attention->writer;
  XpuCode *code = writer->code;
  gint64 vectors = xpu_round_up(attention->keys, (gint64)XPU_SLICE_TERMS * attention->wk) / XPU_LANES;
  const char *nothing = xpu_writer_literal(writer, XPU_TYPE_FLOAT32, -INFINITY).text;
  XpuScalar values[XPU_LANES];
  for (int lane = 0; lane < XPU_LANES; lane++) {
    XpuPosition position = {0};
    const char *inside = NULL;
    const XpuIndex *key = xpu_index_affine(code, xpu_index_variable(code, "n8", vectors), XPU_LANES, lane);
    xpu_index_within(code, key, attention->keys, &inside);
    place(attention, attention->softmax, xpu_index_variable(code, "m", attention->queries), key, position);
    writer->inner[0].text = xpu_code_let(code, "float", "v[%d][%d] * %s", lane / 4, lane % 4,
                                         xpu_writer_literal(writer, XPU_TYPE_FLOAT32, attention->scale).text);
    values[lane] = xpu_write_element(writer, attention->softmax->inputs[0], position, NULL);
    if (inside)
      values[lane] = (XpuScalar){
          .text = xpu_code_let(code, "float", "%s ? %s : %s", inside, values[lane].text, nothing)};
  }
  xpu_write_return_vector(writer, values, FALSE, "score(uint g, uint m, uint n8, vec8 v)");
}

static void write_store(Attention *attention)
{
  XpuCode *code = attention->writer->code;
  XpuLanes lanes = {
      .axis = attention->result->shape.rank - 1, .count = XPU_LANES, .extent = attention->width};
  lanes.offset = xpu_index_affine(
      code, xpu_index_variable(code, "n8", xpu_div_up(attention->width, XPU_LANES)), XPU_LANES, 0);
  place(attention, attention->result, xpu_index_variable(code, "m", attention->queries), lanes.offset,
        lanes.first);
  xpu_write_vector_result(attention->writer, &lanes, "void store(uint g, uint m, uint n8, vec8 v)");
}

/* The size of the fewest parts of at most @most that @count splits into evenly. */
static int even_part(gint64 count, gint64 most)
{
  return (int)xpu_div_up(count, xpu_div_up(count, MAX(most, 1)));
}

/* With few queries, the keys are split so that the device is busy. With many, a workgroup shares its keys. */
static void choose_tiling(Attention *attention, const XpuLimits *limits)
{
  gint64 blocks = xpu_div_up(attention->queries, XPU_BLOCK_ROWS),
         key_blocks = xpu_div_up(attention->keys, XPU_SLICE_TERMS);
  gint64 width = xpu_round_up(attention->width, SPAN_COLUMNS),
         extra_bytes = xpu_emulation_shared_bytes(limits);
  gint64 part_bytes = XPU_BLOCK_ROWS * (width + 2) * 4;
  gint64 block_bytes = XPU_SLICE_TERMS * (xpu_round_up(attention->depth, XPU_SLICE_TERMS) + width) * 2;
  gint64 most = MIN(MAX_SUBGROUPS, limits->max_workgroup_size / XPU_LAYOUT_LANES);
  gint64 parts_wanted =
      (gint64)SUBGROUPS_FOR_EACH_UNIT * xpu_limits_units(limits) / (attention->groups * blocks);
  attention->wk = even_part(
      key_blocks, MIN(MIN(most, parts_wanted), limits->shared_memory_bytes / (part_bytes + extra_bytes)));
  attention->wm = attention->wk > 1 ? 1 : even_part(blocks, most);
  gint64 room = (limits->shared_memory_bytes - attention->wm * extra_bytes) / block_bytes;
  attention->staged = attention->wm > 1 && room > 0 ? even_part(key_blocks, MIN(attention->wm, room)) : 0;
}

XpuShader *xpu_emit_attention(XpuWriter *writer)
{
  const XpuLimits *limits = &writer->plan->limits;
  const XpuNode *scores = writer->step->inner[0], *result = writer->step->anchor;
  const XpuShape *shape = &scores->shape;
  Attention attention = {writer,
                         scores,
                         writer->step->inner[1],
                         result,
                         .groups = xpu_shape_product(shape, 0, shape->rank - 2),
                         .queries = shape->dims[shape->rank - 2],
                         .keys = shape->dims[shape->rank - 1],
                         .depth = scores->inputs[0]->shape.dims[shape->rank - 1],
                         .width = result->shape.dims[result->shape.rank - 1],
                         .scale = 1};
  choose_tiling(&attention, limits);
  write_loads(&attention);
  write_score(&attention);
  write_store(&attention);
  const char *multiply_add = xpu_emit_matrix_layout(writer);
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"QUERIES", attention.queries},
                                                         {"KEYS", attention.keys},
                                                         {"DEPTH", attention.depth},
                                                         {"WIDTH", attention.width},

                                                         {"WM", attention.wm},
                                                         {"WK", attention.wk},
                                                         {"STAGED", attention.staged},
                                                         {0}});
  XpuShader *shader = xpu_writer_finish(
      writer, (const char *[]){MATRIX_LAYOUT_GLSL, multiply_add, ATTENTION_GLSL, NULL},
      attention.wm * attention.wk * XPU_LAYOUT_LANES,
      attention.groups * xpu_div_up(attention.queries, (gint64)XPU_BLOCK_ROWS * attention.wm));
  shader->variant = g_strdup_printf("attention %dx%d", attention.wm, attention.wk);
  shader->subgroup_size = limits->matrix_layout.emulated ? 0 : XPU_LAYOUT_LANES;
  shader->family = XPU_FAMILY_REGISTER_ATTENTION;
  shader->flops = xpu_node_flops(scores) + xpu_node_flops(result);
  return shader;
}
