/* The kernel of a product of queries and keys, the maps and the softmax after it, and the product with the
 * values. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/attention-tiles.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

typedef struct {
  XpuWriter *writer;
  const XpuNode *scores, *softmax, *result;
  XpuAttention size;
  XpuFamily family;
  XpuAttentionTile tile;
  double scale; /* that the queries and keys were spared */
} Attention;

/* Element @row, @column of matrix "g" of @node. */
static void place(const Attention *attention, const XpuNode *node, const XpuIndex *row,
                  const XpuIndex *column, XpuPosition position)
{
  XpuCode *code = attention->writer->code;
  XpuShape stack = node->shape;
  stack.rank -= 2;
  xpu_index_unravel(code, xpu_index_variable(code, "g", attention->size.groups), &stack, position);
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

/* The queries, or with @is_transposed the keys. */
static void write_load_terms(Attention *attention, gboolean is_transposed, const char *name)
{
  XpuCode *code = attention->writer->code;
  gint64 depth = attention->size.depth;
  gboolean in_registers = attention->family == XPU_FAMILY_REGISTER_ATTENTION;
  write_load(attention, without_factor(attention, attention->scores->inputs[is_transposed]), is_transposed,
             in_registers ? xpu_write_lane_vector(code, xpu_div_up(depth, XPU_SLICE_TERMS))
                          : xpu_index_variable(code, "k8", xpu_div_up(depth, XPU_LANES)),
             xpu_code_text(code, "%s(uint g, uint m, %s)", name,
                           in_registers ? "uint slice, uint place" : "uint k8"));
}

static void write_loads(Attention *attention)
{
  XpuWriter *writer = attention->writer;
  write_load_terms(attention, FALSE, "load_query");
  write_load_terms(attention, TRUE, "load_key");
  write_load(attention, attention->result->inputs[1], FALSE,
             xpu_index_variable(writer->code, "n8", xpu_div_up(attention->size.width, XPU_LANES)),
             "load_value(uint g, uint m, uint n8)");
}

/* What goes into the softmax. Past the last key, it is minus infinity. */
static void write_score(Attention *attention)
{
  XpuWriter *writer = attention->writer;
  XpuCode *code = writer->code;
  gint64 vectors = xpu_round_up(attention->size.keys, attention->tile.keys) / XPU_LANES;
  const char *nothing = xpu_writer_literal(writer, XPU_TYPE_FLOAT32, -INFINITY).text;
  XpuScalar values[XPU_LANES];
  for (int lane = 0; lane < XPU_LANES; lane++) {
    XpuPosition position = {0};
    const char *inside = NULL;
    const XpuIndex *key = xpu_index_affine(code, xpu_index_variable(code, "n8", vectors), XPU_LANES, lane);
    xpu_index_within(code, key, attention->size.keys, &inside);
    place(attention, attention->softmax, xpu_index_variable(code, "m", attention->size.queries), key,
          position);
    writer->stages[0].text =
        xpu_code_let(code, "float", "v[%d][%d] * %s", lane / 4, lane % 4,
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
      .axis = attention->result->shape.rank - 1, .count = XPU_LANES, .extent = attention->size.width};
  lanes.offset = xpu_index_affine(
      code, xpu_index_variable(code, "n8", xpu_div_up(attention->size.width, XPU_LANES)), XPU_LANES, 0);
  place(attention, attention->result, xpu_index_variable(code, "m", attention->size.queries), lanes.offset,
        lanes.first);
  xpu_write_vector_result(attention->writer, &lanes, "void store(uint g, uint m, uint n8, vec8 v)");
}

static void define_tile(const Attention *attention)
{
  XpuWriter *writer = attention->writer;
  const XpuAttentionTile *tile = &attention->tile;
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"QUERIES", attention->size.queries},
                                                         {"KEYS", attention->size.keys},
                                                         {"DEPTH", attention->size.depth},
                                                         {"WIDTH", attention->size.width},
                                                         {0}});
  if (attention->family == XPU_FAMILY_REGISTER_ATTENTION) {
    xpu_glsl_define_all(
        writer->defines,
        (XpuGlslDefine[]){
            {"TM", tile->tm}, {"WM", tile->wm}, {"WK", tile->wk}, {"STAGED", tile->staged}, {0}});
    return;
  }
  xpu_glsl_define_all(writer->defines, (XpuGlslDefine[]){{"BM", tile->rows},
                                                         {"BN", tile->keys},
                                                         {"TM", tile->tm},
                                                         {"WN", tile->wn},
                                                         {"TEAM", tile->team},
                                                         {"PREFETCHES", tile->prefetches},
                                                         {"DEPTH_VECTORS", tile->depth_vectors},
                                                         {"WIDTH_VECTORS", tile->width_vectors},
                                                         {"SHARED_VECTORS", tile->shared_vectors},
                                                         {0}});
  if (tile->is_rolled)
    xpu_glsl_define(writer->defines, "ROLLED", TRUE);
  if (attention->family == XPU_FAMILY_MATRIX_ATTENTION)
    xpu_emit_fragments(writer, writer->plan->limits.fragment_k);
}

static XpuShader *finish(const Attention *attention)
{
  XpuWriter *writer = attention->writer;
  const XpuLimits *limits = &writer->plan->limits;
  const XpuAttentionTile *tile = &attention->tile;
  gboolean in_registers = attention->family == XPU_FAMILY_REGISTER_ATTENTION;
  const char *multiply_add = in_registers ? xpu_emit_matrix_layout(writer, &limits->matrix_layout) : NULL;
  const char *const templates[][5] = {
      [XPU_FAMILY_SHARED_ATTENTION] = {ATTENTION_STAGED_GLSL, ATTENTION_PLAIN_GLSL},
      [XPU_FAMILY_MATRIX_ATTENTION] = {FRAGMENT_TYPES_GLSL, ATTENTION_STAGED_GLSL, ATTENTION_MATRIX_GLSL},
      [XPU_FAMILY_REGISTER_ATTENTION] = {FILL_GLSL, MATRIX_LAYOUT_GLSL, multiply_add,
                                         ATTENTION_REGISTER_GLSL},
  };
  XpuShader *shader =
      xpu_writer_finish(writer, templates[attention->family], tile->threads,
                        attention->size.groups * xpu_div_up(attention->size.queries, tile->rows));
  gboolean has_matrices =
      attention->family == XPU_FAMILY_MATRIX_ATTENTION || (in_registers && !limits->matrix_layout.emulated);
  shader->variant =
      in_registers ? g_strdup_printf("%sattention %dx%d", tile->tm > 1 ? "paired " : "", tile->wm, tile->wk)
                   : g_strdup_printf("%s attention %dx%d /%d", has_matrices ? "staged" : "shared", tile->rows,
                                     tile->keys, tile->team);
  shader->subgroup_size = has_matrices ? limits->matrix_subgroup_size : 0;
  shader->family = attention->family;
  shader->flops = xpu_node_flops(attention->scores) + xpu_node_flops(attention->result);
  return shader;
}

XpuShader *xpu_emit_attention(XpuWriter *writer)
{
  const XpuLimits *limits = &writer->plan->limits;
  const XpuNode *scores = writer->step->stages[0], *result = writer->step->anchor;
  const XpuShape *shape = &scores->shape;
  Attention attention = {writer,
                         scores,
                         writer->step->stages[1],
                         result,
                         .size = {.groups = xpu_shape_product(shape, 0, shape->rank - 2),
                                  .queries = shape->dims[shape->rank - 2],
                                  .keys = shape->dims[shape->rank - 1],
                                  .depth = scores->inputs[0]->shape.dims[shape->rank - 1],
                                  .width = result->shape.dims[result->shape.rank - 1]},
                         .family = xpu_limits_attention(limits),
                         .scale = 1};
  attention.tile = xpu_attention_tile(&attention.size, attention.family, limits);
  write_loads(&attention);
  write_score(&attention);
  write_store(&attention);
  define_tile(&attention);
  return finish(&attention);
}
