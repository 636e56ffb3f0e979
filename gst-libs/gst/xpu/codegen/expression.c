#include "codegen/expression.h"

#include "codegen/bytes.h"
#include "codegen/positions.h"

const char *xpu_glsl_type(XpuType type)
{
  return xpu_type_is_float(type) ? "float" : "int";
}

const char *xpu_write_op(XpuCode *code, XpuOp op, XpuType type, const char *const *operands)
{
  g_autoptr(GString) text = g_string_new(NULL);
  for (const char *c = xpu_type_is_float(type) ? xpu_op_info(op)->float_glsl : xpu_op_info(op)->int_glsl; *c;
       c++) {
    if (*c == '$')
      g_string_append(text, operands[*++c - '0']);
    else
      g_string_append_c(text, *c);
  }
  return xpu_code_text(code, "%s", text->str);
}

static XpuScalar write_view(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                            const char *condition)
{
  XpuPosition source = {0};
  for (int i = 0; i < node->inputs[0]->shape.rank; i++) {
    const XpuViewAxis *view = &node->view[i];
    source[i] = view->axis < 0
                    ? xpu_index_constant(writer->code, view->start)
                    : xpu_index_affine(writer->code, position[view->axis], view->step, view->start);
  }
  return xpu_write_element(writer, node->inputs[0], source, condition);
}

/* Takes the axes in the smallest groups that hold as many elements on both sides, and divides only in those.
 */
static XpuScalar write_reshape(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                               const char *condition)
{
  XpuCode *code = writer->code;
  const XpuShape *to = &node->shape, *from = &node->inputs[0]->shape;
  XpuPosition source = {0};
  for (int i = 0, j = 0; j < from->rank;) {
    const XpuIndex *offset = xpu_index_constant(code, 0);
    XpuShape group = XPU_SHAPE(from->dims[j]);
    for (gint64 count = 1; count != xpu_shape_count(&group);) {
      if (count > xpu_shape_count(&group)) {
        group.dims[group.rank] = from->dims[j + group.rank];
        group.rank++;
        continue;
      }
      if (to->dims[i] > 1)
        offset = xpu_index_mad(code, offset, to->dims[i], position[i]);
      count *= to->dims[i++];
    }
    xpu_index_unravel(code, offset, &group, source + j);
    j += group.rank;
  }
  return xpu_write_element(writer, node->inputs[0], source, condition);
}

static XpuScalar choose(XpuWriter *writer, XpuType type, const char *condition, XpuScalar a, XpuScalar b)
{
  XpuCode *code = writer->code;
  if (!a.word || !b.word || a.half != b.half)
    return (XpuScalar){
        .text = xpu_code_let(code, xpu_glsl_type(type), "%s ? %s : %s", condition, a.text, b.text)};
  const char *word = xpu_code_let(code, "uint", "%s ? %s : %s", condition, a.word, b.word);
  return (XpuScalar){xpu_code_text(code, "unpackHalf2x16(%s).%c", word, "xy"[a.half]), word, a.half};
}

XpuScalar xpu_write_byte_choice(XpuWriter *writer, int zero_point, const char *condition, XpuScalar a,
                                XpuScalar b)
{
  XpuCode *code = writer->code;
  int place = a.byte.word ? a.byte.place : b.byte.place;
  XpuByte first = xpu_byte_of(code, a, zero_point, place), second = xpu_byte_of(code, b, zero_point, place);
  if (first.place != second.place || (!a.byte.word && !b.byte.word))
    return choose(writer, XPU_TYPE_FLOAT32, condition, a, b);
  const char *word = xpu_code_let(code, "uint", "%s ? %s : %s", condition, first.word, second.word);
  return xpu_byte_scalar(code, (XpuByte){word, first.place, zero_point});
}

XpuScalar xpu_write_masked(XpuWriter *writer, XpuScalar value, const char *condition)
{
  if (!condition || value.zero_unless == condition)
    return value;
  if (value.byte.word)
    return xpu_write_byte_choice(writer, value.byte.zero_point, condition, value, (XpuScalar){.text = "0.0"});
  return choose(writer, XPU_TYPE_FLOAT32, condition, value, (XpuScalar){"0.0", "0u", value.half});
}

static XpuScalar write_concat(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                              const char *condition)
{
  XpuByteRange range = xpu_plan_value(writer->plan, node)->bytes;
  XpuScalar result = {0};
  XpuPosition source;
  gint64 start = 0;
  memcpy(source, position, sizeof source);
  for (guint i = 0; i < node->n_inputs; i++) {
    gint64 length = node->inputs[i]->shape.dims[node->axis];
    const char *inside = condition;
    source[node->axis] = xpu_index_within(
        writer->code, xpu_index_affine(writer->code, position[node->axis], 1, -start), length, &inside);
    start += length;
    if (!source[node->axis])
      continue;
    XpuScalar piece = xpu_write_element(writer, node->inputs[i], source, inside);
    if (!result.text)
      result = piece;
    else if (range.fits)
      result = xpu_write_byte_choice(writer, range.zero_point, inside, piece, result);
    else
      result = choose(writer, node->type, inside, piece, result);
  }
  return result.text ? result : xpu_writer_literal(writer, node->type, 0);
}

static XpuScalar write_gather(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                              const char *condition)
{
  gint64 length = node->inputs[0]->shape.dims[node->axis];
  XpuScalar pick = xpu_write_element(writer, node->inputs[1], (XpuPosition){position[node->axis]}, condition);
  XpuPosition source;
  memcpy(source, position, sizeof source);
  source[node->axis] = xpu_index_variable(
      writer->code, xpu_code_let(writer->code, "uint", "gather_index(%s, %d)", pick.text, (int)length),
      length);
  return xpu_write_element(writer, node->inputs[0], source, condition);
}

const char *xpu_write_wrapped(XpuCode *code, XpuType type, const char *text)
{
  const XpuTypeInfo *info = xpu_type_info(type);
  if (info->is_float || info->bytes >= 4 || type == XPU_TYPE_BOOL)
    return text;
  return xpu_code_text(code, "int(bitfieldExtract(%s(%s), 0, %d))", info->is_signed ? "int" : "uint", text,
                       8 * info->bytes);
}

/* Rounds or wraps an expression as a value of the node's type would be. */
static XpuScalar name_result(XpuCode *code, const XpuNode *node, const char *text)
{
  gboolean casts = node->kind == XPU_NODE_MAP && node->op == XPU_OP_CAST;
  if (casts && node->type == XPU_TYPE_BOOL)
    text = xpu_code_text(code, "int(%s != 0)", text);
  else if (casts)
    text = xpu_code_text(code, "%s(%s)", xpu_glsl_type(node->type), text);
  if (casts && node->type == XPU_TYPE_FLOAT16)
    text = xpu_code_text(code, "round_to_half(%s)", text);
  text = xpu_write_wrapped(code, node->type, text);
  return (XpuScalar){.text = xpu_code_let(code, xpu_glsl_type(node->type), "%s", text)};
}

static XpuScalar write_map(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                           const char *condition)
{
  XpuScalar first = xpu_write_element(writer, node->inputs[0], position, condition);
  XpuByteRange range = xpu_plan_value(writer->plan, node)->bytes;
  if (node->op == XPU_OP_TO_BYTE)
    return xpu_byte_round(writer->code, first.text);
  if (range.fits && first.byte.word) { /* It takes a zero point away, which costs nothing this way. */
    first.byte.zero_point += range.zero_point;
    return xpu_byte_scalar(writer->code, first.byte);
  }
  const char *operands[3] = {first.text};
  for (guint i = 1; i < node->n_inputs; i++)
    operands[i] = xpu_write_element(writer, node->inputs[i], position, condition).text;
  XpuType type = node->inputs[node->n_inputs - 1]->type;
  if (node->op == XPU_OP_MUL && xpu_type_is_float(type) && writer->plan->ir->needs_exact_products)
    return name_result(writer->code, node,
                       xpu_code_text(writer->code, "multiply_exactly(%s, %s)", operands[0], operands[1]));
  return name_result(writer->code, node, xpu_write_op(writer->code, node->op, type, operands));
}

/* The position in the input of a reduce or softmax @node: @kept, with element @inner of the reduced axes. */
static void write_row_position(XpuCode *code, const XpuNode *node, const XpuPosition kept,
                               const XpuIndex *inner, XpuPosition position)
{
  XpuShape reduced = xpu_node_reduced_shape(node);
  xpu_index_unravel(code, inner, &reduced, position);
  for (int i = 0; i < reduced.rank; i++)
    if (reduced.dims[i] == 1)
      position[i] = kept[i];
}

/* Lists the row of a short reduce or softmax node, and returns its length. */
static int write_row(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                     const char *condition, const char **row)
{
  XpuShape reduced = xpu_node_reduced_shape(node);
  int length = (int)xpu_shape_count(&reduced);
  for (int i = 0; i < length; i++) {
    XpuPosition source = {0};
    write_row_position(writer->code, node, position, xpu_index_constant(writer->code, i), source);
    row[i] = xpu_write_element(writer, node->inputs[0], source, condition).text;
  }
  return length;
}

static const char *fold_row(XpuCode *code, XpuOp op, XpuType type, const char *const *row, int length)
{
  const char *total = row[0];
  for (int i = 1; i < length; i++)
    total = xpu_code_let(code, xpu_glsl_type(type), "%s",
                         xpu_write_op(code, op, type, (const char *[]){total, row[i]}));
  return total;
}

static XpuScalar write_reduce(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                              const char *condition)
{
  const char *row[XPU_MAX_UNROLLED] = {0};
  int length = write_row(writer, node, position, condition, row);
  return name_result(writer->code, node, fold_row(writer->code, node->op, node->type, row, length));
}

static XpuScalar write_softmax(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                               const char *condition)
{
  XpuCode *code = writer->code;
  const char *row[XPU_MAX_UNROLLED] = {0};
  int length = write_row(writer, node, position, condition, row);
  const char *peak = fold_row(code, XPU_OP_MAX, node->type, row, length);
  for (int i = 0; i < length; i++)
    row[i] = xpu_code_let(code, "float", "exp(%s - %s)", row[i], peak);
  const char *scale =
      xpu_code_let(code, "float", "1.0 / %s", fold_row(code, XPU_OP_ADD, node->type, row, length));
  const char *own = xpu_write_element(writer, node->inputs[0], position, condition).text;
  return (XpuScalar){.text = xpu_code_let(code, "float", "%s * %s",
                                          xpu_code_let(code, "float", "exp(%s - %s)", own, peak), scale)};
}

static XpuScalar write_depthwise(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                                 const char *condition)
{
  XpuCode *code = writer->code;
  const gint64 *size = node->window.size;
  const char *total = "0.0";
  for (gint64 tap = 0; tap < size[0] * size[1]; tap++) {
    XpuPosition source = {position[0], position[1], position[2], position[3]};
    XpuPosition weight = {position[1], xpu_index_constant(code, 0), xpu_index_constant(code, tap / size[1]),
                          xpu_index_constant(code, tap % size[1])};
    const char *inside = condition;
    if (xpu_write_tap_position(code, node, xpu_index_constant(code, tap), source, &inside))
      total = xpu_code_let(
          code, "float", "%s + %s * %s", total,
          xpu_write_masked(writer, xpu_write_element(writer, node->inputs[0], source, inside), inside).text,
          xpu_write_element(writer, node->inputs[1], weight, NULL).text);
  }
  return (XpuScalar){.text = total};
}

/* Two indices of one text can differ in range, which is known to be narrower only under a condition. */
static const char *memo_key(XpuCode *code, const XpuNode *node, const XpuPosition position,
                            const char *condition)
{
  g_autoptr(GString) key = g_string_new(condition);
  for (int i = 0; i < node->shape.rank; i++)
    g_string_append_printf(key, ", %s", position[i]->text);
  return xpu_code_text(code, "node %u if %s", node->id, key->str);
}

XpuScalar xpu_write_element(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                            const char *condition)
{
  static XpuScalar (*const writers[])(XpuWriter *, const XpuNode *, const XpuPosition, const char *) = {
      [XPU_NODE_CONSTANT] = xpu_writer_load, [XPU_NODE_VIEW] = write_view,
      [XPU_NODE_RESHAPE] = write_reshape,    [XPU_NODE_CONCAT] = write_concat,
      [XPU_NODE_GATHER] = write_gather,      [XPU_NODE_MAP] = write_map,
      [XPU_NODE_REDUCE] = write_reduce,      [XPU_NODE_SOFTMAX] = write_softmax,
      [XPU_NODE_CONV] = write_depthwise,
  };
  const XpuStep *step = writer->step;
  for (guint i = 0; i < step->n_stages; i++)
    if (node == step->stages[i])
      return writer->stages[i];
  XpuScalar **known =
      (XpuScalar **)xpu_code_memo(writer->code, memo_key(writer->code, node, position, condition));
  if (!*known) {
    gboolean loads = xpu_plan_value(writer->plan, node)->stored && (node != step->root || step->copies);
    XpuScalar value = (loads ? xpu_writer_load : writers[node->kind])(writer, node, position, condition);
    *known = xpu_code_alloc(writer->code, sizeof value);
    **known = value;
  }
  return **known;
}

void xpu_write_result(XpuWriter *writer, const XpuLanes *lanes, const char *const *anchor)
{
  const XpuNode *root = writer->step->root;
  XpuScalar values[XPU_LANES];
  XpuPosition position;
  memcpy(position, lanes->first, sizeof position);
  for (int i = 0; i < lanes->count; i++) {
    if (i > 0)
      position[lanes->axis] = xpu_index_affine(writer->code, lanes->first[lanes->axis], 1, i);
    if (anchor)
      writer->stages[writer->step->n_stages - 1] = (XpuScalar){.text = anchor[i]};
    values[i] = lanes->offset->min + i < lanes->extent ? xpu_write_element(writer, root, position, NULL)
                                                       : xpu_writer_literal(writer, root->type, 0);
    if (xpu_node_is_guard(root) && !writer->step->copies && lanes->offset->min + i < lanes->extent)
      xpu_writer_check_integer(writer, lanes, i, xpu_write_element(writer, root->inputs[1], position, NULL));
  }
  if (writer->holding != XPU_HOLDING_FETCHES)
    xpu_writer_store(writer, lanes, values);
}

void xpu_write_return_vector(XpuWriter *writer, const XpuScalar *values, gboolean packed,
                             const char *declarator)
{
  const char *type = packed ? "uvec4" : "vec8";
  g_autoptr(GString) parts = g_string_new(NULL);
  for (int i = 0; i < XPU_LANES; i += packed ? 2 : 1)
    g_string_append_printf(parts, "%s%s", i ? ", " : "",
                           packed ? xpu_writer_pack(writer, values + i) : values[i].text);
  xpu_code_do(writer->code, NULL, "return %s(%s)", type, parts->str);
  xpu_writer_end_function(writer, xpu_code_text(writer->code, "%s %s", type, declarator));
}

void xpu_write_vector_result(XpuWriter *writer, const XpuLanes *lanes, const char *signature)
{
  static const char *const anchor[XPU_LANES] = {"v[0].x", "v[0].y", "v[0].z", "v[0].w",
                                                "v[1].x", "v[1].y", "v[1].z", "v[1].w"};
  xpu_write_result(writer, lanes, anchor);
  xpu_writer_end_function(writer, signature);
}

void xpu_write_held_store(XpuWriter *writer, XpuStoreWriter *write, gconstpointer data, const char *place,
                          const char *values)
{
  writer->held_type = "Held";
  writer->holding = XPU_HOLDING_FETCHES;
  write(writer, data, xpu_code_text(writer->code, "Held hold(%s)", place));
  writer->holding = XPU_HOLDING_USES;
  write(writer, data, xpu_code_text(writer->code, "void store(%s%s, Held held)", place, values));
}
