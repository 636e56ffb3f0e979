#include "model/probe.h"

#include "model/network.h"

#include <math.h>

/* A few tenths of a second. What comes before a first layer is a short chain. */
enum { MAX_STEPS = 1 << 23, MAX_DEPTH = 200 };

struct XpuProbe {
  const XpuNode *picture;
  GPtrArray *inputs;
  XpuPictureAxes axes;
  double level, contrast;
  GHashTable *known; /* a node's id and an offset -> Known */
  gint64 steps;
  int depth;
};

typedef struct {
  gint64 key;
  double value;
} Known;

/* From -0.5 to 0.5, and the same for the same numbers. */
static double noise(gint64 x, gint64 y, guint32 seed)
{
  guint32 bits = (guint32)x * 0x9e3779b1U ^ (guint32)y * 0x85ebca77U ^ (seed + 1) * 0xc2b2ae3dU;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
  bits = (bits ^ bits >> 12) * 0x297a2d39U;
  return (double)(bits >> 8) / 0x1p24 - 0.5;
}

double xpu_probe_pixel(gint64 x, gint64 y, gint64 channel)
{
  /* Patches of each size lie over one another. The sizes are odd, so that no stride hides their edges. */
  static const struct {
    int side;
    double brightness, colour;
  } LAYERS[] = {{37, 0.55, 0.25}, {11, 0.4, 0.12}, {3, 0.15, 0}, {1, 0.07, 0}};
  double value = 0.45;
  for (guint32 i = 0; i < G_N_ELEMENTS(LAYERS); i++) {
    gint64 column = x / LAYERS[i].side, row = y / LAYERS[i].side;
    value += LAYERS[i].brightness * noise(column, row, 4 * i) +
             LAYERS[i].colour * noise(column, row, 4 * i + 1 + channel);
  }
  return CLAMP(value, 0, 1);
}

XpuTensor *xpu_probe_tensor(XpuType type, const XpuShape *shape, const XpuPreprocessing *steps)
{
  XpuTensor *tensor = xpu_tensor_new(type, shape);
  gint64 at[XPU_MAX_RANK] = {0};
  XpuPictureAxes axes;
  xpu_picture_axes(shape, &axes);
  for (gint64 i = 0; i < tensor->count; i++, xpu_shape_next(shape, at)) {
    gint64 channel = at[axes.channels];
    double pixel = 255 * xpu_probe_pixel(at[axes.width], at[axes.height], channel);
    xpu_tensor_set(tensor, i, (pixel - steps->mean[channel]) / steps->std[channel]);
  }
  return tensor;
}

XpuProbe *xpu_probe_new(const XpuIr *ir, double level, double contrast)
{
  XpuProbe probe = {.picture = ir->inputs->pdata[0],
                    .inputs = ir->inputs,
                    .level = level,
                    .contrast = contrast,
                    .known = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
  xpu_picture_axes(&probe.picture->shape, &probe.axes);
  return g_memdup2(&probe, sizeof probe);
}

void xpu_probe_free(XpuProbe *probe)
{
  if (probe)
    g_hash_table_unref(probe->known);
  g_free(probe);
}

static void locate(const XpuShape *shape, gint64 at, gint64 *position)
{
  for (int axis = shape->rank; axis-- > 0; at /= shape->dims[axis])
    position[axis] = at % shape->dims[axis];
}

static double value_at(XpuProbe *probe, const XpuNode *node, const gint64 *position)
{
  gint64 at = 0;
  for (int axis = 0; axis < node->shape.rank; axis++)
    at = at * node->shape.dims[axis] + position[axis];
  return xpu_probe_value(probe, node, at);
}

static gboolean has_time(const XpuProbe *probe)
{
  return probe->steps < MAX_STEPS;
}

/* Each of these gets the element's offset and its position, which it may change. */
typedef double Reader(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position);

static double read_input(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  const XpuPictureAxes *axes = &probe->axes;
  if (node != probe->picture && !g_ptr_array_find(probe->inputs, node, NULL)) /* a stand-in */
    return NAN;
  if (node != probe->picture || probe->contrast == 0)
    return node == probe->picture ? probe->level : 0;
  return probe->level + probe->contrast * xpu_probe_pixel(position[axes->width], position[axes->height],
                                                          position[axes->channels]);
}

static double read_view(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  gint64 source[XPU_MAX_RANK] = {0};
  for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++) {
    const XpuViewAxis *view = &node->view[axis];
    source[axis] = view->start + (view->axis < 0 ? 0 : view->step * position[view->axis]);
  }
  return value_at(probe, node->inputs[0], source);
}

static double read_reshape(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  return xpu_probe_value(probe, node->inputs[0], at);
}

static double read_concat(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  XpuNode *const *piece = node->inputs;
  for (; position[node->axis] >= (*piece)->shape.dims[node->axis]; piece++, probe->steps++)
    position[node->axis] -= (*piece)->shape.dims[node->axis];
  return value_at(probe, *piece, position);
}

static double read_gather(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  double length = (double)node->inputs[0]->shape.dims[node->axis];
  double pick = xpu_probe_value(probe, node->inputs[1], position[node->axis]);
  if (isnan(pick))
    return NAN;
  position[node->axis] = (gint64)CLAMP(pick < 0 ? pick + length : pick, 0, length - 1);
  return value_at(probe, node->inputs[0], position);
}

static double read_map(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  double a = xpu_probe_value(probe, node->inputs[0], at);
  if (node->op == XPU_OP_SELECT)
    return isnan(a) ? NAN : xpu_probe_value(probe, node->inputs[a != 0 ? 1 : 2], at);
  double b = node->n_inputs > 1 ? xpu_probe_value(probe, node->inputs[1], at) : a;
  if (isnan(a) || isnan(b))
    return NAN;
  double result = node->op == XPU_OP_CAST ? a : xpu_op_apply_float(node->op, a, b);
  if (node->type == XPU_TYPE_BOOL)
    return result != 0;
  return xpu_type_is_float(node->type) ? result : trunc(result);
}

/* A convolution or a pool. */
static double read_window(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  const XpuWindow *window = &node->window;
  const XpuNode *x = node->inputs[0], *weights = node->kind == XPU_NODE_CONV ? node->inputs[1] : NULL;
  XpuShape taps = XPU_SHAPE(weights ? weights->shape.dims[1] : 1, window->size[0], window->size[1]);
  gint64 group = weights ? position[1] / (node->shape.dims[1] / window->groups) : position[1];
  gint64 tap[XPU_MAX_RANK] = {0}, n_taps = xpu_shape_count(&taps);
  double total = weights ? 0 : xpu_op_identity(node->op);
  for (gint64 i = 0; i < n_taps && has_time(probe); i++, probe->steps++, xpu_shape_next(&taps, tap)) {
    gint64 source[XPU_MAX_RANK] = {position[0], group * taps.dims[0] + tap[0]};
    gboolean is_inside = TRUE;
    for (int j = 0; j < 2; j++) {
      source[2 + j] = position[2 + j] * window->stride[j] + tap[1 + j] * window->dilation[j] - window->pad[j];
      is_inside &= source[2 + j] >= 0 && source[2 + j] < x->shape.dims[2 + j];
    }
    if (!is_inside)
      continue;
    double value = value_at(probe, x, source);
    total = weights ? total + value * xpu_probe_value(probe, weights, position[1] * n_taps + i)
                    : xpu_op_apply_float(node->op, total, value);
  }
  return total;
}

static double read_matmul(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  int rank = node->shape.rank;
  const XpuNode *a = node->inputs[0], *b = node->inputs[1];
  gint64 m = node->shape.dims[rank - 2], n = node->shape.dims[rank - 1], k = a->shape.dims[rank - 1];
  gint64 column = (b->shape.rank > 2 ? at / (m * n) * k * n : 0) + at % n;
  double total = 0;
  for (gint64 i = 0; i < k && has_time(probe); i++)
    total += xpu_probe_value(probe, a, at / n * k + i) * xpu_probe_value(probe, b, column + i * n);
  return total;
}

static double read_reduce(XpuProbe *probe, const XpuNode *node, gint64 at, gint64 *position)
{
  XpuShape reduced = xpu_node_reduced_shape(node);
  gint64 offset[XPU_MAX_RANK] = {0}, source[XPU_MAX_RANK] = {0};
  double total = xpu_op_identity(node->op);
  do {
    for (int axis = 0; axis < reduced.rank; axis++)
      source[axis] = position[axis] + offset[axis];
    total = xpu_op_apply_float(node->op, total, value_at(probe, node->inputs[0], source));
  } while (has_time(probe) && xpu_shape_next(&reduced, offset));
  return total;
}

double xpu_probe_value(XpuProbe *probe, const XpuNode *node, gint64 at)
{
  static Reader *const READERS[] = {
      [XPU_NODE_INPUT] = read_input,   [XPU_NODE_VIEW] = read_view,     [XPU_NODE_RESHAPE] = read_reshape,
      [XPU_NODE_CONCAT] = read_concat, [XPU_NODE_GATHER] = read_gather, [XPU_NODE_MAP] = read_map,
      [XPU_NODE_CONV] = read_window,   [XPU_NODE_POOL] = read_window,   [XPU_NODE_MATMUL] = read_matmul,
      [XPU_NODE_REDUCE] = read_reduce,
  };
  if (probe->depth == MAX_DEPTH)
    probe->steps = MAX_STEPS;
  if (++probe->steps >= MAX_STEPS)
    return NAN;
  if (node->value)
    return xpu_tensor_get(node->value, at);
  if (node->kind >= G_N_ELEMENTS(READERS) || !READERS[node->kind])
    return NAN;
  /* Sums and scalars are worth remembering: every pixel may be divided by one. */
  gboolean is_shared = node->kind == XPU_NODE_REDUCE || node->kind == XPU_NODE_POOL ||
                       xpu_node_contracts(node) || xpu_shape_count(&node->shape) == 1;
  Known result = {at * XPU_MAX_OPERATIONS + node->id};
  const Known *known = is_shared ? g_hash_table_lookup(probe->known, &result) : NULL;
  if (known)
    return known->value;
  gint64 position[XPU_MAX_RANK] = {0};
  locate(&node->shape, at, position);
  probe->depth++;
  result.value = READERS[node->kind](probe, node, at, position);
  probe->depth--;
  if (is_shared)
    g_hash_table_add(probe->known, g_memdup2(&result, sizeof result));
  return has_time(probe) ? result.value : NAN;
}
