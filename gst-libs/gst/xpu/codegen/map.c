/* The kernel of a step with no loop: each invocation computes a few neighbouring elements. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

/* Beyond this much code, more lanes cost registers and compile time for nothing. */
enum { MAX_VECTOR_CODE_BYTES = 24000 };

typedef struct {
  int axis, count;
} Vector;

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
    items.dims[i] = xpu_div_up(layout->shape.dims[order[i]], order[i] == vector.axis ? vector.count : 1);

  XpuPosition item = {0};
  XpuLanes lanes = {
      .axis = vector.axis, .count = vector.count, .offset = xpu_index_constant(code, 0), .extent = 1};
  xpu_index_unravel(code, xpu_index_variable(code, "item", xpu_shape_count(&items)), &items, item);
  for (int i = 0; i < items.rank; i++)
    lanes.first[order[i]] = item[i];
  if (vector.count > 1) {
    lanes.offset = lanes.first[vector.axis] =
        xpu_index_affine(code, lanes.first[vector.axis], vector.count, 0);
    lanes.extent = layout->shape.dims[vector.axis];
  }
  xpu_write_result(writer, &lanes, NULL);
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
  Vector best = {0, 1};
  double least = 0.8 * memory_cost(writer, best); /* single elements give the most invocations */
  for (int axis = 0; axis < shape->rank; axis++) {
    Vector vector = {axis, shape->dims[axis] <= XPU_LANES / 2 ? XPU_LANES / 2 : XPU_LANES};
    double cost = shape->dims[axis] > 1 ? memory_cost(writer, vector) : INFINITY;
    if (cost < least) {
      least = cost;
      best = vector;
    }
  }
  return best;
}

XpuShader *xpu_emit_map(XpuWriter *writer)
{
  Vector vector = choose_vector(writer);
  gint64 items = write_compute(writer, vector);
  int threads = xpu_plain_threads(&writer->plan->limits);
  xpu_glsl_define(writer->defines, "ITEMS", items);
  XpuShader *shader =
      xpu_writer_finish(writer, (const char *[]){MAP_GLSL, NULL}, threads, xpu_div_up(items, threads));
  shader->variant = g_strdup_printf("map x%d", vector.count);
  return shader;
}
