#include "weights.h"

#include <math.h>

/* Half of int32's range, which leaves the rest for the products that are added to it. */
static const double MAX_BIAS_STEPS = 1 << 30;
static const float LEAST_SCALE = 1e-12F;

static XpuTensor *choose_scales(const Layer *layer, float input_scale)
{
  XpuTensor *scales = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(layer->channels));
  /* A channel that training has switched off has tiny weights, and its bias must still fit. */
  for (gint64 i = 0; i < layer->channels; i++) {
    double bias = layer->bias ? fabsf(layer->bias->floats[i]) : 0;
    scales->floats[i] = fmaxf((float)(bias / input_scale / MAX_BIAS_STEPS), LEAST_SCALE);
  }
  for (gint64 i = 0, inner = layer_inner(layer); i < layer->weights->count; i++) {
    float *scale = &scales->floats[layer_channel_of(layer, i, inner)];
    *scale = fmaxf(*scale, fabsf(layer->weights->floats[i]) / G_MAXINT8);
  }
  return scales;
}

/* Rounding a convolution's weights shifts the mean of its output, most of all where it has few. */
static double mean_shift(const Layer *layer, const IntegerWeights *rounded, const double *means,
                         gint64 channel)
{
  gint64 inner = layer_inner(layer), depth = layer->weights->shape.dims[1], taps = inner / depth;
  gint64 group = channel / (layer->channels / operation_integer(layer->operation, "group", 1));
  double shift = 0, scale = rounded->weight_scales->floats[channel];
  for (gint64 i = 0, at = channel * inner; i < inner; i++, at++)
    shift += ((double)rounded->weights->ints[at] * scale - layer->weights->floats[at]) *
             means[group * depth + i / taps];
  return shift;
}

IntegerWeights quantise_weights(const Unit *unit)
{
  const Layer *layer = &unit->layer;
  Signal *input = unit->inputs->pdata[0];
  float input_scale = signal_quantiser(input).scale;
  IntegerWeights rounded = {.weights = xpu_tensor_new(XPU_TYPE_INT8, &layer->weights->shape),
                            .weight_scales = choose_scales(layer, input_scale)};
  const float *scales = rounded.weight_scales->floats;
  for (gint64 i = 0, inner = layer_inner(layer); i < layer->weights->count; i++)
    rounded.weights->ints[i] = lrintf(layer->weights->floats[i] / scales[layer_channel_of(layer, i, inner)]);
  gboolean is_convolution = operation_is(layer->operation, "Conv");
  if (!layer->bias && !is_convolution)
    return rounded;
  rounded.bias = xpu_tensor_new(XPU_TYPE_INT32, &XPU_SHAPE(layer->channels));
  rounded.bias_scales = xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(layer->channels));
  for (gint64 i = 0; i < layer->channels; i++) {
    double bias = layer->bias ? layer->bias->floats[i] : 0;
    bias -= is_convolution ? mean_shift(layer, &rounded, input->channel_means, i) : 0;
    rounded.bias_scales->floats[i] = input_scale * scales[i];
    xpu_tensor_set(rounded.bias, i, nearbyint(bias / rounded.bias_scales->floats[i]));
  }
  return rounded;
}

void integer_weights_clear(IntegerWeights *weights)
{
  xpu_tensor_unref(weights->weights);
  xpu_tensor_unref(weights->weight_scales);
  xpu_tensor_unref(weights->bias);
  xpu_tensor_unref(weights->bias_scales);
}
