/* The kernel of a step with no loop: each invocation computes a few neighbouring elements. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

/* Beyond this much code, more lanes cost registers and compile time for nothing. */
enum { MAX_VECTOR_CODE_BYTES = 24000 };
enum {
  MAX_BLOCK_SIDE = 4,
  MAX_BLOCK_VECTORS = 12,
  MAX_DEPTH_OF_SHUFFLE = 6,
  ELEMENTS_FOR_BLOCKS = 16384 /* for each compute unit */
};

typedef struct {
  int axis, count;
  XpuShape block; /* of such vectors, that one invocation computes */
} Vector;

static Vector single_vector(const XpuShape *shape, int axis, int count)
{
  Vector vector = {axis, count, {shape->rank}};
  for (int i = 0; i < XPU_MAX_RANK; i++)
    vector.block.dims[i] = 1;
  return vector;
}

/* Invocations follow the order of the result in memory. Returns how many there are. */
static gint64 write_compute(XpuWriter *writer, Vector vector)
{
  XpuCode *code = writer->code;
  const XpuLayout *layout = &writer->step->layout;
  int order[XPU_MAX_RANK] = {0};
  XpuShape items = {0};
  for (int i = 0; i < layout->shape.rank; i++)
    if (i != layout->inner_axis)
      order[items.rank++] = i;
  if (layout->inner_axis >= 0)
    order[items.rank++] = layout->inner_axis;
  for (int i = 0; i < items.rank; i++)
    items.dims[i] = xpu_div_up(layout->shape.dims[order[i]],
                               order[i] == vector.axis ? vector.count : vector.block.dims[order[i]]);

  XpuPosition item = {0}, within = {0};
  xpu_index_unravel(code, xpu_index_variable(code, "item", xpu_shape_count(&items)), &items, item);
  for (gint64 next = 0; next < xpu_shape_count(&vector.block); next++) {
    XpuLanes lanes = {
        .axis = vector.axis, .count = vector.count, .offset = xpu_index_constant(code, 0), .extent = 1};
    xpu_index_unravel(code, xpu_index_constant(code, next), &vector.block, within);
    for (int i = 0; i < items.rank; i++)
      lanes.first[order[i]] = xpu_index_mad(code, item[i], vector.block.dims[order[i]], within[order[i]]);
    if (vector.count > 1) {
      lanes.offset = lanes.first[vector.axis] =
          xpu_index_affine(code, lanes.first[vector.axis], vector.count, 0);
      lanes.extent = layout->shape.dims[vector.axis];
    }
    xpu_write_result(writer, &lanes, NULL);
  }
  xpu_writer_end_function(writer, "void compute(uint item)");
  return xpu_shape_count(&items);
}

static int count_occurrences(const char *text, const char *word)
{
  int count = 0;
  for (text = strstr(text, word); text; text = strstr(text + 1, word))
    count++;
  return count;
}

/* Writes the function on trial, and counts the loads and stores of the whole kernel. Stores are cheaper,
 * since the order of the invocations keeps them together. */
static double memory_cost(const XpuWriter *writer, Vector vector)
{
  g_auto(XpuWriter) trial;
  xpu_writer_init(&trial, writer->plan, writer->step);
  gint64 items = write_compute(&trial, vector);
  const char *text = trial.functions->str;
  if (vector.count > 1 && trial.functions->len > MAX_VECTOR_CODE_BYTES)
    return INFINITY;
  return (double)items * (count_occurrences(text, "[") - 0.25 * count_occurrences(text, "result_"));
}

static Vector choose_vector(const XpuWriter *writer)
{
  const XpuShape *shape = &writer->step->layout.shape;
  Vector best = single_vector(shape, 0, 1);
  double least = 0.8 * memory_cost(writer, best); /* single elements give the most invocations */
  for (int axis = 0; axis < shape->rank; axis++) {
    Vector vector =
        single_vector(shape, axis, shape->dims[axis] <= XPU_LANES / 2 ? XPU_LANES / 2 : XPU_LANES);
    double cost = shape->dims[axis] > 1 ? memory_cost(writer, vector) : INFINITY;
    if (cost < least) {
      least = cost;
      best = vector;
    }
  }
  return best;
}

/* Whether axes are moved and then merged, within so many nodes of @node. */
static gboolean interleaves(const XpuPlan *plan, const XpuNode *node, int depth)
{
  gboolean found = FALSE;
  for (guint i = 0; depth && !found && node->kind != XPU_NODE_CONCAT && i < node->n_inputs; i++) {
    const XpuNode *input = node->inputs[i];
    if (!xpu_plan_value(plan, input)->stored && !input->is_constant)
      found =
          (node->kind == XPU_NODE_RESHAPE && input->kind == XPU_NODE_VIEW && !xpu_node_is_broadcast(input)) ||
          interleaves(plan, input, depth - 1);
  }
  return found;
}

/* In a pixel shuffle, neighbouring lines of the result come from the same vectors of the source, and a few
 * short axes from the same lines of the cache. An invocation then computes all of those, and reads each once.
 */
static Vector choose_block(const XpuWriter *writer, Vector single)
{
  static const double CLEARLY_LESS = 0.85, NO_MORE = 1.01;
  const XpuLayout *layout = &writer->step->layout;
  const XpuLimits *limits = &writer->plan->limits;
  if (limits->is_cpu || single.count == 1 ||
      xpu_shape_count(&layout->shape) < (gint64)ELEMENTS_FOR_BLOCKS * xpu_limits_units(limits) ||
      !interleaves(writer->plan, writer->step->root, MAX_DEPTH_OF_SHUFFLE))
    return single;
  Vector best = single;
  best.count = layout->store == XPU_STORE_FLOAT32 ? XPU_LANES / 2 : best.count; /* which is one store */
  double least = memory_cost(writer, best);
  for (int axis = layout->shape.rank; axis-- > 0;)
    for (Vector next = best; axis != best.axis && ++next.block.dims[axis] <= MAX_BLOCK_SIDE;) {
      gint64 length = layout->shape.dims[axis];
      if (length % next.block.dims[axis] || xpu_shape_count(&next.block) > MAX_BLOCK_VECTORS)
        continue;
      double cost = memory_cost(writer, next);
      gboolean is_whole_axis = next.block.dims[axis] == length && xpu_shape_count(&best.block) > 1;
      if (cost < (is_whole_axis ? NO_MORE : CLEARLY_LESS) * least) {
        least = cost;
        best = next;
      }
    }
  return xpu_shape_count(&best.block) > 1 ? best : single;
}

XpuShader *xpu_emit_map(XpuWriter *writer)
{
  Vector vector = choose_block(writer, choose_vector(writer));
  gint64 items = write_compute(writer, vector);
  int threads = xpu_plain_threads(&writer->plan->limits);
  xpu_glsl_define(writer->defines, "ITEMS", items);
  XpuShader *shader =
      xpu_writer_finish(writer, (const char *[]){MAP_GLSL, NULL}, threads, xpu_div_up(items, threads));
  int lines = (int)xpu_shape_count(&vector.block);
  shader->variant = lines > 1 ? g_strdup_printf("map x%d, %d lines", vector.count, lines)
                              : g_strdup_printf("map x%d", vector.count);
  return shader;
}
