/* The kernel of a pool or a depthwise convolution. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "codegen/codegen-glsl.h"
#include "codegen/kernels.h"

enum { MAX_UNROLLED_COLUMNS = 3, REGISTERS_FOR_UNROLLED_COLUMNS = 96, TEAMS = 32 };
/* An invocation's loads mostly wait for one another, unless a compute unit has about so many to turn to. */
enum { INVOCATIONS_THAT_HIDE_A_LOAD = 600 };

typedef struct {
  const XpuNode *node;
  int lanes; /* the channels of a vector that are used */
  gint64 vectors;
  int height, team; /* of a strip, and the invocations that share it */
} Window;

/* The most that are loaded at once, each into 8 registers. */
static int most_lines(const Window *window, const XpuLimits *limits)
{
  return MIN(16, limits->registers / 14) * XPU_LANES / window->lanes;
}

static const XpuIndex *channel_of(XpuCode *code, const Window *window, int lane)
{
  return xpu_index_affine(code, xpu_index_variable(code, "vector", window->vectors), window->lanes,
                          lane % window->lanes);
}

static void write_load(XpuWriter *writer, const Window *window)
{
  XpuCode *code = writer->code;
  const XpuNode *node = window->node, *x = node->inputs[0];
  gboolean takes_max = node->kind == XPU_NODE_POOL && node->op == XPU_OP_MAX;
  XpuPosition position = {0};
  XpuScalar values[XPU_LANES];
  const char *inside = NULL;
  gboolean reachable = xpu_write_line_position(
      code, node, xpu_index_variable(code, "column", node->window.size[1]), position, &inside);
  for (int i = 0; i < XPU_LANES; i++) {
    XpuScalar padding = xpu_writer_literal(writer, x->type, takes_max ? -INFINITY : 0);
    position[1] =
        xpu_index_divide(code, channel_of(code, window, i), node->shape.dims[1] / x->shape.dims[1], NULL);
    values[i] =
        reachable && i < node->shape.dims[1] ? xpu_write_element(writer, x, position, inside) : padding;
    if (takes_max && inside)
      values[i] = (XpuScalar){
          .text = xpu_code_let(code, "float", "%s ? %s : %s", inside, values[i].text, padding.text)};
    else
      values[i] = xpu_write_masked(writer, values[i], inside);
  }
  xpu_write_return_vector(writer, values, FALSE,
                          "load(uint image, uint y, uint x, uint column, uint vector)");
}

static void write_load_weights(XpuWriter *writer, const Window *window)
{
  XpuCode *code = writer->code;
  const gint64 *size = window->node->window.size;
  XpuPosition position = {NULL, xpu_index_constant(code, 0), xpu_index_variable(code, "row", size[0]),
                          xpu_index_variable(code, "column", size[1])};
  XpuScalar values[XPU_LANES];
  for (int i = 0; i < XPU_LANES; i++) {
    position[0] = channel_of(code, window, i);
    values[i] = xpu_write_element(writer, window->node->inputs[1], position, NULL);
  }
  xpu_write_return_vector(writer, values, FALSE, "load_weights(uint row, uint column, uint vector)");
}

static void write_store(XpuWriter *writer, gconstpointer data, const char *signature)
{
  const Window *window = data;
  XpuCode *code = writer->code;
  const gint64 *dims = window->node->shape.dims;
  const XpuIndex *channel = channel_of(code, window, 0);
  XpuLanes lanes = {{xpu_index_variable(code, "image", dims[0]), channel,
                     xpu_index_variable(code, "y", dims[2]), xpu_index_variable(code, "x", dims[3])},
                    1,
                    window->lanes,
                    channel,
                    dims[1]};
  xpu_write_vector_result(writer, &lanes, signature);
}

static gint64 count_strips(const XpuNode *node, int height)
{
  return node->shape.dims[0] * xpu_div_up(node->shape.dims[2], height) * node->shape.dims[3];
}

/* Counts the vectors that pass through the caches and shared memory. */
static double cost_of(const Window *window, const XpuLimits *limits)
{
  const XpuNode *node = window->node;
  gint64 weights = node->kind == XPU_NODE_CONV ? node->window.size[0] * window->lanes / 4 : 0; /* in fp32 */
  gint64 vectors =
      node->window.size[1] / window->team * (xpu_window_lines(&node->window, window->height) + weights) +
      (gint64)window->height * (window->team > 1 ? 9 : 2);
  double invocations = (double)count_strips(node, window->height) * (double)window->vectors * window->team;
  return (double)vectors *
         hypot(invocations / xpu_limits_units(limits),
               limits->is_cpu ? 0 : (double)INVOCATIONS_THAT_HIDE_A_LOAD * window->lanes / XPU_LANES);
}

static void choose_strips(Window *window, const XpuLimits *limits)
{
  gint64 columns = window->node->window.size[1], team_threads = columns * TEAMS;
  gboolean has_teams = !limits->is_cpu && team_threads <= MIN(limits->max_workgroup_size, 512);
  int most_height = limits->is_cpu || columns <= MAX_UNROLLED_COLUMNS
                        ? 4
                        : 7 * XPU_LANES / window->lanes; /* for want of registers */
  for (Window next = *window; next.height <= most_height; next.height++) {
    if (next.height > 1 && xpu_window_lines(&window->node->window, next.height) > most_lines(window, limits))
      break;
    gboolean team_fits =
        has_teams && team_threads * next.height * XPU_LANES * 4 <= limits->shared_memory_bytes;
    for (int shares = 0; shares <= team_fits; shares++) {
      next.team = shares ? (int)columns : 1;
      if (cost_of(&next, limits) < cost_of(window, limits))
        *window = next;
    }
  }
}

/* Unrolling spares a small layer the waits for its loads. In a large one other invocations hide those, and
 * the compiler's order for the rolled loop is about a tenth faster on an H100. */
static gboolean unrolls_columns(const Window *window, const XpuLimits *limits)
{
  const XpuWindow *taps = &window->node->window;
  return !limits->is_cpu && limits->registers >= REGISTERS_FOR_UNROLLED_COLUMNS &&
         taps->size[1] <= MAX_UNROLLED_COLUMNS &&
         xpu_window_lines(taps, window->height) <= most_lines(window, limits) &&
         count_strips(window->node, window->height) * window->vectors <=
             (gint64)INVOCATIONS_THAT_HIDE_A_LOAD * xpu_limits_units(limits);
}

XpuShader *xpu_emit_window(XpuWriter *writer)
{
  const XpuNode *node = writer->step->anchor;
  const XpuLimits *limits = &writer->plan->limits;
  const gint64 *size = node->window.size;
  /* Half a vector leaves registers for strips twice as tall, which load less for each product. */
  gboolean is_wide = node->kind == XPU_NODE_CONV && size[1] > MAX_UNROLLED_COLUMNS;
  int lanes = is_wide && !limits->is_cpu ? XPU_LANES / 2 : XPU_LANES;
  Window window = {node, lanes, xpu_div_up(node->shape.dims[1], lanes), 1, 1};
  const char *kind = node->kind == XPU_NODE_CONV ? "DEPTHWISE"
                     : node->op == XPU_OP_MAX    ? "MAX_POOL"
                                                 : "SUM_POOL";
  choose_strips(&window, limits);
  write_load(writer, &window);
  if (node->kind == XPU_NODE_CONV)
    write_load_weights(writer, &window);
  xpu_write_held_store(writer, write_store, &window, "uint image, uint y, uint x, uint vector", ", vec8 v");

  int teams = window.team > 1 ? TEAMS : xpu_plain_threads(limits);
  gint64 strips = count_strips(node, window.height), lines = xpu_window_lines(&node->window, window.height);
  gint64 workgroups = limits->is_cpu ? xpu_div_up(strips, teams) * window.vectors
                                     : xpu_div_up(strips * window.vectors, teams);
  xpu_glsl_define_all(writer->defines,
                      (XpuGlslDefine[]){{kind, 1},
                                        {"STRIPS", strips},
                                        {"VECTORS", window.vectors},
                                        {"TM", window.height},
                                        {"TEAM", window.team},
                                        {"WINDOW_H", size[0]},
                                        {"WINDOW_W", size[1]},
                                        {"UNROLL_LINES", lines <= most_lines(&window, limits)},
                                        {"UNROLL_COLUMNS", unrolls_columns(&window, limits)},
                                        {"SHARED_CHANNELS", limits->is_cpu},
                                        {0}});
  xpu_emit_strips(writer, node);
  XpuShader *shader =
      xpu_writer_finish(writer, (const char *[]){WINDOW_GLSL, NULL}, teams * window.team, workgroups);
  shader->variant = g_strdup_printf("window x%d /%d", window.height, window.team);
  shader->flops = xpu_node_flops(node);
  return shader;
}
