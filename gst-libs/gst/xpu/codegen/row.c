/* The kernel of a long reduction, a softmax, or a normalisation with all its reductions. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

enum {
  INVOCATIONS_FOR_EACH_UNIT = 512,
  MAX_UNROLLED_TURNS = 16,
  MAX_TURNS = 1024,
  LEAST_TURNS_OF_SUBGROUP = 3
};
enum { LARGE_FOR_EACH_UNIT = 16384 }; /* elements */

typedef struct {
  XpuWriter *writer;
  const XpuNode *anchor;
  gboolean is_softmax, stores_items;
  gboolean along_row; /* the elements of a row lie closer together than those of neighbouring rows */
  int axis, lanes, row_lanes;
  XpuShape rows, items; /* with the lanes' axis counted in vectors */
  GString *reductions;
} Rows;

/* The axis of the anchor's input along which its elements are neighbours in memory, or -1. */
static int find_inner_axis(const XpuWriter *writer, const XpuNode *first)
{
  static const char *const names[XPU_MAX_RANK] = {"a", "b", "c", "d", "e", "f", "g", "h"};
  const XpuShape *shape = &first->inputs[0]->shape;
  XpuPosition position = {0};
  g_auto(XpuWriter) trial;
  xpu_writer_init(&trial, writer->plan, writer->step);
  for (int i = 0; i < shape->rank; i++)
    position[i] = xpu_index_variable(trial.code, names[i], shape->dims[i]);
  xpu_write_element(&trial, first->inputs[0], position, NULL);
  for (int i = shape->rank; trial.first_address && i-- > 0;)
    if (ABS(xpu_index_factor(trial.first_address, names[i])) == 1)
      return i;
  return -1;
}

/* A normalisation reads fp32. Eight of those are two loads, each of which takes half of every line of the
 * cache, so a large one is faster with four. */
static int count_lanes(const Rows *rows)
{
  const XpuLimits *limits = &rows->writer->plan->limits;
  gboolean is_large = !limits->is_cpu && xpu_shape_count(&rows->anchor->inputs[0]->shape) >=
                                             (gint64)LARGE_FOR_EACH_UNIT * xpu_limits_units(limits);
  return is_large && rows->along_row && rows->stores_items && !rows->is_softmax ? XPU_LANES / 2 : XPU_LANES;
}

static void choose_lanes(Rows *rows)
{
  const XpuStep *step = rows->writer->step;
  const XpuShape *shape = &rows->anchor->inputs[0]->shape;
  int axis = find_inner_axis(rows->writer, step->stages[0]);
  rows->along_row = axis < 0 || (rows->anchor->reduced_axes >> axis & 1);
  gboolean one_row_only = rows->stores_items && !rows->is_softmax;
  rows->lanes = axis >= 0 && shape->dims[axis] > XPU_LANES / 2 &&
                        (rows->along_row || !(one_row_only || step->n_stages > 1))
                    ? count_lanes(rows)
                    : 1;
  rows->row_lanes = rows->along_row ? 1 : rows->lanes;
  rows->axis = MAX(axis, 0);
  rows->rows = xpu_node_kept_shape(rows->anchor);
  rows->items = xpu_node_reduced_shape(rows->anchor);
  gint64 *length = &(rows->along_row ? &rows->items : &rows->rows)->dims[rows->axis];
  *length = xpu_div_up(*length, rows->lanes);
}

/* The lanes of the function's item, or with @of_totals those of its row's results. */
static XpuLanes place_lanes(const Rows *rows, gboolean of_totals)
{
  XpuCode *code = rows->writer->code;
  XpuLanes lanes = {.axis = rows->axis,
                    .count = of_totals ? rows->row_lanes : rows->lanes,
                    .offset = xpu_index_constant(code, 0),
                    .extent = 1};
  XpuPosition item = {0};
  xpu_index_unravel(code, xpu_index_variable(code, "row", xpu_shape_count(&rows->rows)), &rows->rows,
                    lanes.first);
  xpu_index_unravel(code, xpu_index_variable(code, "item", of_totals ? 1 : xpu_shape_count(&rows->items)),
                    &rows->items, item);
  for (int i = 0; i < rows->items.rank; i++)
    if (rows->anchor->reduced_axes >> i & 1)
      lanes.first[i] = item[i];
  if (lanes.count > 1) {
    lanes.offset = lanes.first[lanes.axis] = xpu_index_affine(code, lanes.first[lanes.axis], lanes.count, 0);
    lanes.extent = rows->anchor->inputs[0]->shape.dims[lanes.axis];
  }
  return lanes;
}

static const char *total_text(const Rows *rows, guint stage, int lane)
{
  return xpu_code_text(rows->writer->code, "totals[%u][%d]", stage, lane % rows->row_lanes);
}

static void give_inner_totals(const Rows *rows)
{
  for (guint i = 0; i + 1 < rows->writer->step->n_stages; i++)
    rows->writer->stages[i] = (XpuScalar){.text = total_text(rows, i, 0)};
}

static const char *write_lane(const Rows *rows, const XpuNode *node, XpuLanes lanes, int lane)
{
  lanes.first[lanes.axis] = xpu_index_affine(rows->writer->code, lanes.first[lanes.axis], 1, lane);
  return xpu_write_element(rows->writer, node->inputs[0], lanes.first, NULL).text;
}

/* A softmax's term: @value less the first stage's peak, as a power of e. */
static const char *write_power(const Rows *rows, const char *value, int lane)
{
  return xpu_code_let(rows->writer->code, "float", "exp(%s - %s)", value, total_text(rows, 0, lane));
}

static void write_stage(Rows *rows, guint stage, const XpuNode *node, XpuOp op)
{
  XpuWriter *writer = rows->writer;
  XpuCode *code = writer->code;
  XpuLanes lanes = place_lanes(rows, FALSE);
  double start = xpu_op_identity(op);
  const char *identity =
      xpu_writer_literal(writer, node->type,
                         xpu_type_is_float(node->type) ? start : CLAMP(start, G_MININT32, G_MAXINT32))
          .text;
  g_autoptr(GString) values = g_string_new(NULL);
  give_inner_totals(rows);
  for (int i = 0; i < lanes.count; i++) {
    const char *inside = NULL, *value = identity;
    if (xpu_index_within(code, xpu_index_affine(code, lanes.offset, 1, i), lanes.extent, &inside))
      value = rows->is_softmax && stage ? write_power(rows, write_lane(rows, node, lanes, i), i)
                                        : write_lane(rows, node, lanes, i);
    g_string_append_printf(values, "%s%s", i ? ", " : "",
                           inside ? xpu_code_let(code, "VALUE", "%s ? %s : %s", inside, value, identity)
                                  : value);
  }
  xpu_code_do(code, NULL, "return VALUE[](%s)", values->str);
  g_string_append_printf(writer->defines, "#define COMBINE%u(a, b) (%s)\n", stage,
                         xpu_write_op(code, op, node->type, (const char *[]){"a", "b"}));
  g_string_append_printf(rows->reductions, " REDUCE(%u, load%u, COMBINE%u, %s)", stage, stage, stage,
                         identity);
  xpu_writer_end_function(writer, xpu_code_text(code, "VALUE[LANES] load%u(uint row, uint item)", stage));
}

static void write_store(XpuWriter *writer, gconstpointer data, const char *signature)
{
  const Rows *rows = data;
  XpuLanes lanes = place_lanes(rows, !rows->stores_items);
  const char *values[XPU_LANES];
  give_inner_totals(rows);
  for (int i = 0; i < lanes.count; i++)
    values[i] = rows->is_softmax
                    ? xpu_code_let(writer->code, "float", "%s / %s",
                                   write_power(rows, write_lane(rows, rows->anchor, lanes, i), i),
                                   total_text(rows, 1, i))
                    : xpu_write_wrapped(writer->code, rows->anchor->type,
                                        total_text(rows, writer->step->n_stages - 1, i));
  xpu_write_result(writer, &lanes, values);
  xpu_writer_end_function(writer, signature);
}

/* The largest team that can do without barriers. A known matrix layout means an NVIDIA GPU, whose subgroups
 * hold neighbouring invocations. */
static int most_in_subgroup(const Rows *rows)
{
  const XpuLimits *limits = &rows->writer->plan->limits;
  if (!rows->along_row || !xpu_limits_has_register_tiles(limits))
    return 0;
  return limits->matrix_layout.emulated ? limits->subgroup_size : XPU_LAYOUT_LANES;
}

/* Enough invocations to fill the device, and enough neighbours on a row to read whole lines of the cache. */
static int choose_team(const Rows *rows, int threads)
{
  const XpuLimits *limits = &rows->writer->plan->limits;
  gint64 count = xpu_shape_count(&rows->rows), length = xpu_shape_count(&rows->items);
  gint64 enough = limits->is_cpu ? threads : (gint64)INVOCATIONS_FOR_EACH_UNIT * xpu_limits_units(limits);
  int team = 1, least_turns = rows->along_row && !limits->is_cpu ? 1 : 4;
  int most = rows->along_row || count < 2 * (gint64)xpu_limits_units(limits) ? threads : threads / 4;
  while (team < most && (gint64)least_turns * team < length &&
         (count * team < enough || length / team > MAX_TURNS ||
          (rows->along_row && team < 16 && !limits->is_cpu)))
    team *= 2;
  /* With no barrier to pay for, a long row is faster with a whole subgroup than with half of one. */
  int whole = most_in_subgroup(rows);
  return 2 * team == whole && length >= (gint64)LEAST_TURNS_OF_SUBGROUP * whole ? whole : team;
}

XpuShader *xpu_emit_row(XpuWriter *writer)
{
  const XpuStep *step = writer->step;
  const XpuLimits *limits = &writer->plan->limits;
  g_autoptr(GString) reductions = g_string_new("#define REDUCTIONS");
  Rows rows = {writer, step->anchor, step->anchor->kind == XPU_NODE_SOFTMAX,
               xpu_shape_equal(&step->root->shape, &step->anchor->inputs[0]->shape),
               .reductions = reductions};
  guint n_stages = rows.is_softmax ? 2 : step->n_stages;
  choose_lanes(&rows);
  g_string_append_printf(writer->functions, "\nVALUE totals[%u][ROW_LANES];\n", n_stages);
  for (guint i = 0; i < n_stages; i++) {
    const XpuNode *node = rows.is_softmax ? step->anchor : step->stages[i];
    write_stage(&rows, i, node, !rows.is_softmax ? node->op : i ? XPU_OP_ADD : XPU_OP_MAX);
  }
  xpu_write_held_store(writer, write_store, &rows, "uint row, uint item", "");

  gint64 count = xpu_shape_count(&rows.rows), length = xpu_shape_count(&rows.items);
  int threads = limits->max_workgroup_size < 256 ? 128 : 256, team = choose_team(&rows, threads);
  /* A few rows are spread over more compute units. */
  while (!limits->is_cpu && threads > MAX(team, 64) && count * team / threads < xpu_limits_units(limits))
    threads /= 2;
  g_string_append_printf(writer->defines, "#define VALUE %s\n%s\n", xpu_glsl_type(step->anchor->type),
                         reductions->str);
  xpu_glsl_define_all(
      writer->defines,
      (XpuGlslDefine[]){{"ROWS", count},
                        {"LENGTH", length},
                        {"LANES", rows.lanes},
                        {"ROW_LANES", rows.row_lanes},
                        {"TEAM", team},
                        {"TEAM_STRIDE", rows.along_row ? 1 : threads / team},
                        {"STORES_ITEMS", rows.stores_items},
                        {"TURNS_UNROLL", length <= (gint64)MAX_UNROLLED_TURNS * team && !limits->is_cpu},
                        {0}});
  gboolean shuffles = team > 1 && team <= most_in_subgroup(&rows);
  if (shuffles)
    xpu_glsl_define(writer->defines, "SHUFFLES", TRUE);
  XpuShader *shader =
      xpu_writer_finish(writer, (const char *[]){ROW_GLSL, NULL}, threads, xpu_div_up(count, threads / team));
  shader->variant =
      g_strdup_printf("%s x%d /%d%s", rows.stores_items && !rows.is_softmax ? "normalisation" : "row",
                      rows.lanes, team, shuffles ? " shuffled" : "");
  shader->subgroup_size = shuffles && !limits->matrix_layout.emulated ? XPU_LAYOUT_LANES : 0;
  return shader;
}
