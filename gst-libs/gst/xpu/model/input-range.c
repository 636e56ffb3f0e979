#include "model/input-range.h"

#include "base/log.h"
#include "model/probe.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

enum { MAX_CHANNELS = 32, MIN_PLACES = 24, MAX_PLACES = 256, MAX_TERMS = 1 << 19 };

/* The median over channels of the first layer's standard deviation, for raw pixels. Trained models that take
 * those have had from 0.4 to 2.8, and the others 9.6 and more. No convention explains a tiny one. */
static const double LEAST_RAW_SPREAD = 0.05, MOST_RAW_SPREAD = 5;

/* A graph that computes gain * (input - centre) before its first layer. */
static const struct {
  double least_gain, most_gain, least_centre, most_centre;
  XpuConventionId input;
} STEMS[] = {
    {1e-3, 3, 60, 190, XPU_CONVENTION_RAW},        /* takes away a mean in levels, and may divide by a std */
    {0.0035, 0.0045, -10, 60, XPU_CONVENTION_RAW}, /* divides by 255 */
    {0.9, 300, 0.25, 0.75, XPU_CONVENTION_UNIT},   /* takes away a mean in fractions */
    {200, 300, -0.05, 0.25, XPU_CONVENTION_UNIT},  /* multiplies by 255 */
    {0.45, 0.55, -1.05, -0.95, XPU_CONVENTION_SIGNED}, /* to fractions */
    {120, 135, -1.05, -0.95, XPU_CONVENTION_SIGNED},   /* to levels */
};

/* Exporters spell a normalisation, or a change of colour space, as such a convolution too. */
static gboolean only_mixes_colours(const XpuNode *layer)
{
  const XpuShape *weights = &layer->inputs[1]->shape;
  return layer->kind == XPU_NODE_CONV && weights->dims[2] * weights->dims[3] == 1 && weights->dims[0] <= 3 &&
         weights->dims[0] == layer->inputs[0]->shape.dims[1];
}

/* The first convolution or product of the picture with weights, or NULL. */
static const XpuNode *find_first_layer(const XpuIr *ir)
{
  g_autofree gboolean *sees_picture = g_new0(gboolean, ir->nodes->len);
  const XpuNode *mixer = NULL;
  for (guint i = 0; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    sees_picture[i] = node == ir->inputs->pdata[0];
    for (guint j = 0; j < node->n_inputs; j++)
      sees_picture[i] |= sees_picture[node->inputs[j]->id];
    if (!xpu_node_contracts(node) || !sees_picture[i] || !node->inputs[1]->is_constant)
      continue;
    if (!only_mixes_colours(node))
      return node;
    mixer = mixer ? mixer : node;
  }
  return mixer;
}

/* What the layer is given for a flat picture, in the middle, which is clear of any padding. */
static double respond(const XpuIr *ir, const XpuNode *layer, double level)
{
  const XpuNode *operand = layer->inputs[0];
  g_autoptr(XpuProbe) probe = xpu_probe_new(ir, level, 0);
  gint64 at = 0;
  for (int axis = 0; axis < operand->shape.rank; axis++)
    at = at * operand->shape.dims[axis] + operand->shape.dims[axis] / 2;
  return xpu_probe_value(probe, operand, at);
}

/* Whether inputs from 0 to @top reach the layer in proportion, but for the steps of a quantisation. */
static gboolean measure_stem(const XpuIr *ir, const XpuNode *layer, double top, double *gain, double *centre)
{
  double low = respond(ir, layer, 0), middle = respond(ir, layer, top * 0.4),
         high = respond(ir, layer, top * 0.8);
  *gain = (high - low) / (top * 0.8);
  *centre = 0 - low / *gain;
  return *gain > 0 && fabs(2 * middle - low - high) < 0.1 * (high - low);
}

/* A quantised model clamps its input to what it met in calibration, which is nearly its convention's range.
 */
static const XpuConvention *match_limits(double low, double high)
{
  for (const XpuConvention *usual = XPU_CONVENTIONS; usual->name; usual++) {
    double least, most;
    xpu_convention_range(usual, &least, &most);
    if (MAX(fabs(low - least), fabs(high - most)) < 0.08 * (most - least))
      return usual;
  }
  return NULL;
}

const XpuConvention *xpu_input_range_of_graph(const XpuNetwork *network)
{
  const XpuIr *ir = xpu_network_ir(network);
  const XpuNode *layer = find_first_layer(ir);
  double gain, centre;
  if (!layer || !(measure_stem(ir, layer, 255, &gain, &centre) || measure_stem(ir, layer, 1, &gain, &centre)))
    return NULL;
  GST_DEBUG("the first layer, \"%s\", gets %g * (input - %g)", layer->name, gain, centre);
  for (guint i = 0; i < G_N_ELEMENTS(STEMS); i++)
    if (gain >= STEMS[i].least_gain && gain <= STEMS[i].most_gain && centre >= STEMS[i].least_centre &&
        centre <= STEMS[i].most_centre)
      return &XPU_CONVENTIONS[STEMS[i].input];
  gboolean keeps_values = fabs(gain - 1) < 0.05 && fabs(centre) < 0.05;
  return keeps_values ? match_limits(respond(ir, layer, -1e4), respond(ir, layer, 1e4)) : NULL;
}

/* Whether @node scales or shifts its input @from, as a bias, a batch normalisation or a dequantisation does.
 */
static gboolean adjusts(const XpuNode *node, const XpuNode *from, const gboolean *follows_layer)
{
  if (node->kind == XPU_NODE_RESHAPE || node->kind == XPU_NODE_VIEW)
    return xpu_shape_count(&node->shape) == xpu_shape_count(&from->shape);
  if (node->kind != XPU_NODE_MAP)
    return FALSE;
  const XpuNode *other = node->inputs[node->inputs[0] == from ? node->n_inputs - 1 : 0];
  switch (node->op) {
  case XPU_OP_CAST: return xpu_type_is_float(node->type);
  case XPU_OP_ADD:
  case XPU_OP_SUB:
  case XPU_OP_MUL: return !follows_layer[other->id];
  case XPU_OP_DIV:
  case XPU_OP_EXACT_DIV: return !follows_layer[node->inputs[1]->id];
  default: return FALSE;
  }
}

/* The layer's result just before its activation. *@axis is where its channels have gone. */
static const XpuNode *follow_adjustments(const XpuIr *ir, const XpuNode *layer, int *axis)
{
  g_autofree gboolean *follows_layer = g_new0(gboolean, ir->nodes->len);
  const XpuNode *last = layer, *result = layer;
  gint64 n_channels = layer->shape.dims[*axis];
  follows_layer[layer->id] = TRUE;
  for (guint i = layer->id + 1; i < ir->nodes->len; i++) {
    const XpuNode *node = xpu_ir_node(ir, i);
    gboolean reads_last = FALSE;
    for (guint j = 0; j < node->n_inputs; j++) {
      follows_layer[i] |= follows_layer[node->inputs[j]->id];
      reads_last |= node->inputs[j] == last;
    }
    if (!reads_last)
      continue;
    if (!adjusts(node, last, follows_layer))
      break;
    last = node;
    /* TensorFlow's exports put the channels last before they normalise them. */
    int found =
        *axis < node->shape.rank && node->shape.dims[*axis] == n_channels ? *axis : node->shape.rank - 1;
    if (node->kind == XPU_NODE_MAP && found >= 0 && node->shape.dims[found] == n_channels) {
      result = node;
      *axis = found;
    }
  }
  return result;
}

static double measure_channel(XpuProbe *probe, const XpuNode *node, int axis, gint64 channel, gint64 n_places)
{
  const XpuShape *shape = &node->shape;
  gint64 inner = xpu_shape_product(shape, axis + 1, shape->rank),
         all = xpu_shape_count(shape) / shape->dims[axis];
  double sum = 0, squares = 0;
  for (gint64 i = 0; i < n_places; i++) {
    /* Steps of the golden ratio spread evenly over rows of any length. */
    gint64 place = (gint64)(fmod(0.6180339887 * (double)(i + 1), 1) * (double)all);
    double value =
        xpu_probe_value(probe, node, (place / inner * shape->dims[axis] + channel) * inner + place % inner);
    sum += value / (double)n_places;
    squares += value * value / (double)n_places;
  }
  return sqrt(fabs(squares - sum * sum));
}

static int compare_doubles(const void *a, const void *b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* NaN when it cannot be measured. */
static double measure_spread(const XpuIr *ir, const XpuNode *layer)
{
  int axis = xpu_node_channel_axis(layer);
  gint64 all = layer->shape.dims[axis], n_channels = MIN(all, MAX_CHANNELS);
  gint64 terms = xpu_shape_count(&layer->inputs[1]->shape) / all;
  gint64 n_places = CLAMP(MAX_TERMS / MAX(terms * n_channels, 1), MIN_PLACES, MAX_PLACES);
  if (xpu_shape_count(&layer->shape) / all < MIN_PLACES)
    return NAN;
  const XpuNode *result = follow_adjustments(ir, layer, &axis);
  g_autoptr(XpuProbe) probe = xpu_probe_new(ir, 0, 255);
  double spreads[MAX_CHANNELS];
  int n_alive = 0;
  for (gint64 i = 0; i < n_channels; i++) {
    double spread = measure_channel(probe, result, axis, i * all / n_channels, n_places);
    if (isnan(spread))
      return NAN;
    if (spread > 1e-3) /* Weight decay leaves some channels dead, in MobileNets many. */
      spreads[n_alive++] = spread;
  }
  qsort(spreads, n_alive, sizeof *spreads, compare_doubles);
  return n_alive ? spreads[n_alive / 2] : 0;
}

XpuWeightsVerdict xpu_input_range_of_weights(const XpuNetwork *network)
{
  const XpuIr *ir = xpu_network_ir(network);
  const XpuNode *layer = find_first_layer(ir);
  if (!layer)
    return XPU_WEIGHTS_UNCLEAR;
  /* A quantised input that cuts raw pixels off would make any layer's results look small. */
  if (respond(ir, layer, 100) == respond(ir, layer, 200) &&
      respond(ir, layer, 0.2) != respond(ir, layer, 0.8)) {
    GST_INFO("%s clamps its input below the range of raw pixels", xpu_network_path(network));
    return XPU_WEIGHTS_NORMALISED;
  }
  double spread = measure_spread(ir, layer);
  GST_INFO("for raw pixels, the first layer of %s has a spread of %.3g; one from %g to %g means that it "
           "takes them",
           xpu_network_path(network), spread, LEAST_RAW_SPREAD, MOST_RAW_SPREAD);
  if (spread > MOST_RAW_SPREAD)
    return XPU_WEIGHTS_NORMALISED;
  return spread >= LEAST_RAW_SPREAD ? XPU_WEIGHTS_RAW : XPU_WEIGHTS_UNCLEAR;
}
