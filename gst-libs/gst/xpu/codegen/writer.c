#include "codegen/writer.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/headroom.h"
#include "base/maxima.h"
#include "base/numbers.h"
#include "codegen/bytes.h"
#include "codegen/codegen-glsl.h"

/* The ways to see a buffer, widest first for each store. */
typedef struct {
  XpuStore store;
  int lanes;
  const char *type;
} View;

static const View VIEWS[] = {
    {XPU_STORE_FLOAT16, 8, "uvec4"}, {XPU_STORE_FLOAT16, 4, "uvec2"}, {XPU_STORE_FLOAT16, 1, "float16_t"},
    {XPU_STORE_FLOAT32, 4, "vec4"},  {XPU_STORE_FLOAT32, 1, "float"}, {XPU_STORE_INT32, 4, "ivec4"},
    {XPU_STORE_INT32, 1, "int"},     {XPU_STORE_INT8, 16, "uvec4"},   {XPU_STORE_INT8, 8, "uvec2"},
    {XPU_STORE_INT8, 4, "uint"},     {XPU_STORE_INT8, 1, "int8_t"},
};

void xpu_writer_init(XpuWriter *writer, const XpuPlan *plan, const XpuStep *step)
{
  *writer = (XpuWriter){
      .plan = plan,
      .step = step,
      .defines = g_string_new(NULL),
      .functions = g_string_new(NULL),
      .held_members = g_string_new(NULL),
      .code = xpu_code_new(),
      .constants = g_byte_array_new(),
      .constant_offsets = g_hash_table_new(NULL, NULL),
  };
}

void xpu_writer_clear(XpuWriter *writer)
{
  g_string_free(writer->defines, TRUE);
  g_string_free(writer->functions, TRUE);
  g_string_free(writer->held_members, TRUE);
  xpu_code_free(writer->code);
  g_clear_pointer(&writer->constants, g_byte_array_unref);
  g_hash_table_unref(writer->constant_offsets);
  g_clear_error(&writer->error);
}

void xpu_writer_end_function(XpuWriter *writer, const char *signature)
{
  if (writer->holding == XPU_HOLDING_FETCHES) {
    g_autoptr(GString) values = g_string_new("0u");
    for (guint i = 0; i < writer->n_held; i++)
      g_string_append_printf(values, ", v%u", i);
    xpu_code_do(writer->code, NULL, "return %s(%s)", writer->held_type, values->str);
    g_string_append_printf(writer->functions, "\nstruct %s { uint never_empty;%s };\n", writer->held_type,
                           writer->held_members->str);
    g_string_truncate(writer->held_members, 0);
  }
  writer->holding = XPU_HOLDING_NOTHING;
  writer->n_held = 0;
  xpu_code_print(writer->code, signature, writer->functions);
  xpu_code_free(writer->code);
  writer->code = xpu_code_new();
  memset(writer->stages, 0, sizeof writer->stages);
  writer->first_address = NULL;
}

static guint constants_binding(const XpuWriter *writer)
{
  return 1 + writer->step->reads->len;
}

static char *array_name(const XpuWriter *writer, guint binding, const View *view)
{
  if (binding == 0 || binding == constants_binding(writer))
    return g_strdup_printf("%s_%s", binding ? "constants" : "result", view->type);
  return g_strdup_printf("source%u_%s", binding, view->type);
}

static const char *use_array(XpuWriter *writer, guint binding, const View *view)
{
  g_autofree char *name = array_name(writer, binding, view);
  writer->used_views[binding] |= 1U << (view - VIEWS);
  writer->has_single_bytes |= view->store == XPU_STORE_INT8 && view->lanes == 1;
  return xpu_code_text(writer->code, "%s", name);
}

static void declare_arrays(const XpuWriter *writer, GString *source)
{
  for (guint binding = 0; binding <= constants_binding(writer); binding++)
    for (guint i = 0; i < G_N_ELEMENTS(VIEWS); i++) {
      if (!(writer->used_views[binding] >> i & 1))
        continue;
      g_autofree char *name = array_name(writer, binding, &VIEWS[i]);
      g_string_append_printf(source, "layout(binding = %u) restrict %s buffer B_%s { %s %s[]; };\n", binding,
                             binding ? "readonly" : "writeonly", name, VIEWS[i].type, name);
    }
}

/* A GPU starts workgroups in their order. When a tensor is too large for its cache, only the end is still
 * there for the next kernel, so every other level starts at that end. */
static gboolean runs_backwards(const XpuWriter *writer)
{
  static const gint64 LARGE_BYTES_FOR_A_UNIT = 384 * XPU_KIB;
  const XpuStep *step = writer->step;
  const XpuLimits *limits = &writer->plan->limits;
  return step->level % 2 && !limits->is_cpu &&
         step->read_bytes + xpu_layout_content_bytes(&step->layout) >
             LARGE_BYTES_FOR_A_UNIT * xpu_limits_units(limits);
}

XpuShader *xpu_writer_finish(XpuWriter *writer, const char *const *templates, int workgroup_size,
                             gint64 workgroups)
{
  GString *source = g_string_new("#version 460\n");
  xpu_glsl_define(source, "THREADS", workgroup_size);
  xpu_glsl_define(source, "WORKGROUPS", workgroups);
  gboolean is_backwards = runs_backwards(writer);
  if (is_backwards)
    xpu_glsl_define(source, "BACKWARDS", TRUE);
  if (writer->has_single_bytes)
    xpu_glsl_define(source, "SINGLE_BYTES", TRUE);
  g_string_append(source, writer->defines->str);
  g_string_append(source, COMMON_GLSL);
  declare_arrays(writer, source);
  guint n_bindings = constants_binding(writer) + (writer->constants->len > 0);
  gboolean has_alarm = writer->checks_halves || writer->checks_integers;
  if (has_alarm) {
    xpu_glsl_define_all(
        source,
        (XpuGlslDefine[]){{"ALARM_BINDING", n_bindings++}, {"HALF_OVERFLOW", XPU_HALF_OVERFLOW}, {0}});
    g_string_append(source, ALARM_GLSL);
  }
  g_string_append(source, writer->functions->str);
  for (; *templates; templates++)
    g_string_append_printf(source, "\n%s", *templates);

  XpuShader *shader = g_new0(XpuShader, 1);
  shader->source = g_string_free(source, FALSE);
  shader->constants = g_byte_array_free_to_bytes(g_steal_pointer(&writer->constants));
  shader->n_bindings = n_bindings;
  shader->runs_backwards = is_backwards;
  shader->checks_halves = writer->checks_halves;
  shader->checks_integers = writer->checks_integers;
  xpu_limits_grid(&writer->plan->limits, workgroups, shader->grid);
  return shader;
}

gpointer xpu_writer_add_constants(XpuWriter *writer, gsize bytes, gint64 *offset)
{
  gint64 limit = MIN(writer->plan->limits.max_binding_bytes, G_MAXINT32);
  *offset = writer->constants->len;
  if (!writer->error && *offset + (gint64)bytes > limit)
    xpu_fail(&writer->error, XPU_ERROR_UNSUPPORTED,
             "has %" G_GSIZE_FORMAT " MiB of weights, but the device addresses at most %" G_GINT64_FORMAT
             " MiB in one buffer",
             bytes >> 20, limit >> 20);
  gint64 size = *offset + xpu_round_up((gint64)bytes, 32), room = 2 * size; /* The array grows by doubling. */
  if (!writer->error && !xpu_headroom_claim(room))
    xpu_fail(&writer->error, XPU_ERROR_UNSUPPORTED, XPU_NEEDS_MEMORY);
  if (writer->error)
    return NULL;
  g_byte_array_set_size(writer->constants, size);
  xpu_headroom_release(room);
  return memset(writer->constants->data + *offset, 0, writer->constants->len - *offset);
}

/* The widest view of @store whose lanes divide @alignment. */
static const View *widest_view(XpuStore store, gint64 alignment)
{
  const View *view = VIEWS;
  while (view->store != store || alignment % view->lanes)
    view++;
  return view;
}

const char *xpu_writer_constants_array(XpuWriter *writer, XpuStore store)
{
  return use_array(writer, constants_binding(writer), widest_view(store, 0));
}

static gint64 place_constant(XpuWriter *writer, const XpuNode *node)
{
  const XpuLayout *layout = &xpu_plan_value(writer->plan, node)->layout;
  gint64 offset = (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(writer->constant_offsets, node)) - 1;
  if (offset < 0) {
    void *memory = xpu_writer_add_constants(writer, layout->bytes, &offset);
    if (memory)
      xpu_layout_pack(layout, node->value, memory, &writer->error);
    g_hash_table_insert(writer->constant_offsets, (gpointer)node, GSIZE_TO_POINTER(offset + 1));
  }
  return offset;
}

XpuScalar xpu_writer_literal(XpuWriter *writer, XpuType type, double value)
{
  if (xpu_type_is_float(type))
    return (XpuScalar){.text = xpu_code_text(writer->code, "%s", xpu_glsl_float((float)value).text)};
  return (XpuScalar){.text = xpu_code_text(writer->code, "int(0x%xu)", (guint32)(gint32)value)};
}

/* Whether the element is a constant that is known now, and fits a literal. */
static gboolean known_element(const XpuNode *node, const XpuPosition position, double *value)
{
  gint64 at = 0;
  for (int i = 0; i < node->shape.rank; i++) {
    if (node->shape.dims[i] > 1 && position[i]->n_terms)
      return FALSE;
    at = at * node->shape.dims[i] + CLAMP(position[i]->constant, 0, node->shape.dims[i] - 1);
  }
  *value = xpu_tensor_get(node->value, at);
  return xpu_type_is_float(node->type) || (*value >= G_MININT32 && *value <= G_MAXINT32);
}

static const XpuIndex *address_of(XpuCode *code, const XpuLayout *layout, const XpuPosition position)
{
  const XpuIndex *address = xpu_index_constant(code, layout->offset);
  for (int i = 0; i < layout->shape.rank; i++)
    if (layout->shape.dims[i] > 1)
      address = xpu_index_mad(code, position[i], layout->strides[i], address);
  return address;
}

static XpuScalar lane_of(XpuCode *code, const View *view, const char *vector, int lane)
{
  if (view->store == XPU_STORE_INT8) {
    const char *word = view->lanes > 4 ? xpu_code_text(code, "%s.%c", vector, "xyzw"[lane / 4]) : vector;
    return xpu_byte_scalar(code, (XpuByte){word, lane % 4});
  }
  if (view->lanes == 1)
    return (XpuScalar){.text = vector};
  if (view->store != XPU_STORE_FLOAT16)
    return (XpuScalar){.text = xpu_code_text(code, "%s.%c", vector, "xyzw"[lane])};
  const char *word = xpu_code_text(code, "%s.%c", vector, "xyzw"[lane / 2]);
  return (XpuScalar){xpu_code_text(code, "unpackHalf2x16(%s).%c", word, "xy"[lane % 2]), word, lane % 2};
}

/* Both writings of a function meet its loads in the same order. */
static const char *hold(XpuWriter *writer, const char *type, const char *load)
{
  gpointer *member = xpu_code_memo(writer->code, xpu_code_text(writer->code, "held %s", load));
  if (*member)
    return *member;
  guint number = writer->n_held++;
  if (writer->holding == XPU_HOLDING_USES)
    return *member = (gpointer)xpu_code_text(writer->code, "held.v%u", number);
  g_string_append_printf(writer->held_members, " %s v%u;", type, number);
  xpu_code_do(writer->code, NULL, "%s v%u = %s", type, number, load);
  return *member = (gpointer)load;
}

XpuScalar xpu_writer_load(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                          const char *condition)
{
  XpuCode *code = writer->code;
  const XpuValue *value = xpu_plan_value(writer->plan, node);
  double known;
  if (node->kind == XPU_NODE_CONSTANT && known_element(node, position, &known))
    return xpu_writer_literal(writer, node->type, known);

  const XpuIndex *address = address_of(code, &value->layout, position), *lane;
  const View *view = widest_view(value->layout.store, xpu_index_stride(address));
  gint64 vector_bytes = (gint64)view->lanes * xpu_store_bytes(view->store),
         last = value->layout.bytes / vector_bytes - 1;
  const XpuIndex *vector = xpu_index_divide(code, address, view->lanes, &lane);
  /* Lanes past the end of an axis are computed and then dropped, so their addresses can be anything. */
  if (vector->min < 0 || vector->max > last)
    vector = xpu_index_variable(code, xpu_code_let(code, "uint", "min(%s, %uu)", vector->text, (guint32)last),
                                last + 1);

  guint binding = constants_binding(writer);
  if (node->kind == XPU_NODE_CONSTANT) {
    vector = xpu_index_affine(code, vector, 1, place_constant(writer, node) / vector_bytes);
  } else {
    g_ptr_array_find(writer->step->reads, value->allocation, &binding);
    binding++;
    writer->first_address = writer->first_address ? writer->first_address : address;
  }
  const char *type = view->type;
  const char *load = xpu_code_text(code, "%s[%s]", use_array(writer, binding, view), vector->text);
  if (vector_bytes < 4) { /* Such types can only be loaded and stored. */
    type = view->store == XPU_STORE_INT8 ? "uint" : "float";
    load = xpu_code_text(code, view->store == XPU_STORE_INT8 ? "uint(int(%s))" : "float(%s)", load);
  }
  const char *name = condition ? xpu_code_let(code, type, "%s ? %s : %s(0)", condition, load, type)
                               : xpu_code_let(code, type, "%s", load);
  XpuScalar scalar =
      lane_of(code, view, writer->holding ? hold(writer, type, name) : name, (int)lane->constant);
  scalar.zero_unless = condition;
  return scalar;
}

void xpu_writer_check_half(XpuWriter *writer, const XpuNode *node, XpuScalar value, const char *condition)
{
  if (value.word || xpu_plan_value(writer->plan, node)->fits_half)
    return;
  writer->checks_halves = TRUE;
  xpu_code_do(writer->code, NULL, "note_half(%s)",
              condition ? xpu_code_text(writer->code, "%s ? %s : 0.0", condition, value.text) : value.text);
}

const char *xpu_writer_pack(XpuWriter *writer, const XpuScalar pair[2])
{
  if (pair[0].word && pair[0].word == pair[1].word && pair[0].half == 0 && pair[1].half == 1)
    return pair[0].word;
  return xpu_code_text(writer->code, "packHalf2x16(vec2(%s, %s))", pair[0].text, pair[1].text);
}

static const char *make_vector(XpuWriter *writer, const View *view, const XpuScalar *values)
{
  if (view->store == XPU_STORE_INT8)
    return xpu_code_text(writer->code, view->lanes == 1 ? "%s(int(%s))" : "%s(%s)", view->type,
                         xpu_bytes_pack(writer->code, values, view->lanes, 0));
  gboolean packs = view->store == XPU_STORE_FLOAT16 && view->lanes > 1;
  g_autoptr(GString) parts = g_string_new(NULL);
  for (int i = 0; i < view->lanes; i += packs ? 2 : 1)
    g_string_append_printf(parts, "%s%s", i ? ", " : "",
                           packs ? xpu_writer_pack(writer, values + i) : values[i].text);
  return xpu_code_text(writer->code, "%s(%s)", view->type, parts->str);
}

static gboolean lane_fits(XpuCode *code, const XpuLanes *lanes, int lane, gint64 size, const char **condition)
{
  *condition = NULL;
  return xpu_index_within(code, xpu_index_affine(code, lanes->offset, 1, lane), size, condition) != NULL;
}

/* The widest view that stores from @lane on, and touches only this tensor's elements and padding. */
static const View *store_view(XpuWriter *writer, const XpuLanes *lanes, int lane, const XpuIndex *address,
                              const char **condition)
{
  const XpuLayout *layout = &writer->step->layout;
  const View *view = widest_view(layout->store, xpu_index_stride(address));
  gboolean whole_axis = lanes->count > 1 && lanes->extent == layout->shape.dims[lanes->axis];
  gint64 room = whole_axis ? layout->inner_room : lanes->extent;
  for (; view->lanes > 1; view++) {
    const char *at_end;
    if (lane + view->lanes <= lanes->count && lanes->axis == layout->inner_axis &&
        address->constant % view->lanes == 0 && lane_fits(writer->code, lanes, lane, room, condition) &&
        lane_fits(writer->code, lanes, lane + view->lanes - 1, room, &at_end) && at_end == *condition)
      return view;
  }
  lane_fits(writer->code, lanes, lane, lanes->extent, condition);
  return view;
}

void xpu_writer_check_integer(XpuWriter *writer, const XpuLanes *lanes, int lane, XpuScalar fault)
{
  const char *is_real;
  writer->checks_integers = TRUE;
  if (lane_fits(writer->code, lanes, lane, lanes->extent, &is_real))
    xpu_code_do(writer->code, is_real, "note_fault(%s)", fault.text);
}

void xpu_writer_store(XpuWriter *writer, const XpuLanes *lanes, const XpuScalar *values)
{
  XpuCode *code = writer->code;
  const XpuLayout *layout = &writer->step->layout;
  const XpuIndex *first = address_of(code, layout, lanes->first);
  const char *condition;
  /* The lanes that are stored as padding may hold anything. */
  for (int lane = 0; layout->store == XPU_STORE_FLOAT16 && lane < lanes->count; lane++)
    if (lane_fits(code, lanes, lane, lanes->extent, &condition))
      xpu_writer_check_half(writer, writer->step->root, values[lane], condition);
  for (int lane = 0; lane < lanes->count && lane_fits(code, lanes, lane, lanes->extent, &condition);) {
    const XpuIndex *address = xpu_index_affine(code, first, 1, lane * layout->strides[lanes->axis]);
    const View *view = store_view(writer, lanes, lane, address, &condition);
    xpu_code_do(code, condition, "%s[%s] = %s", use_array(writer, 0, view),
                xpu_index_divide(code, address, view->lanes, NULL)->text,
                make_vector(writer, view, values + lane));
    lane += view->lanes;
  }
}
