#include "calibration.h"
#include "curve.h"
#include "histogram.h"
#include "probe.h"

#include <math.h>

typedef struct {
  GPtrArray *signals;
  Histogram *histograms;
  guint n_frames;
} Calibration;

static void observe(guint index, const XpuTensor *tensor, gpointer data)
{
  const Calibration *calibration = data;
  double *means = ((Signal *)calibration->signals->pdata[index])->channel_means;
  histogram_add(&calibration->histograms[index], tensor);
  if (!means)
    return;
  gint64 channels = tensor->shape.dims[1], plane = xpu_shape_product(&tensor->shape, 2, tensor->shape.rank);
  double weight = (double)channels / (double)tensor->count / calibration->n_frames;
  for (gint64 start = 0; start < tensor->count; start += plane) {
    double sum = 0;
    for (gint64 i = 0; i < plane; i++)
      sum += tensor->floats[start + i];
    means[start / plane % channels] += sum * weight;
  }
}

static gboolean is_convolved(const Signal *signal)
{
  for (guint i = 0; i < signal->takers->len; i++) {
    const Unit *taker = signal->takers->pdata[i];
    if (taker->kind == UNIT_LAYER && operation_is(taker->layer.operation, "Conv"))
      return TRUE;
  }
  return FALSE;
}

/* From black to white, however dim the samples are. */
static Quantiser picture_quantiser(const XpuInferenceSetup *setup)
{
  double low = 0, high = 0;
  for (gint64 i = 0; i < setup->channels; i++)
    for (int pixel = 0; pixel <= G_MAXUINT8; pixel += G_MAXUINT8) {
      double value = ((double)pixel - setup->preprocessing.mean[i]) / setup->preprocessing.std[i];
      low = MIN(low, value);
      high = MAX(high, value);
    }
  return quantiser_for_range(low, high);
}

/* The error counts after the activation, so no steps are spent where that is flat. */
static Quantiser choose(const Placement *placement, const Signal *signal, const Histogram *histogram)
{
  double results[HISTOGRAM_BINS];
  for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
    double x = histogram_centre(histogram, bin);
    results[bin] = signal->curve_result ? curve_apply(placement->survey->ir, signal->value->node,
                                                      signal->curve_result->node, x)
                                        : x;
  }
  Quantiser quantiser = histogram_choose(histogram, results);
  gboolean is_too_wide = signal->ceiling > 0 && quantiser.scale * G_MAXUINT8 > signal->ceiling;
  return is_too_wide ? quantiser_for_range(0, signal->ceiling) : quantiser;
}

gboolean calibrate(Placement *placement, const Feed *feed, const GPtrArray *frames, GError **error)
{
  g_autoptr(GPtrArray) signals = g_ptr_array_new(), values = g_ptr_array_new();
  for (guint i = 0; i < placement->signals->len; i++) {
    Signal *signal = placement->signals->pdata[i];
    if (signal->is_gate)
      signal->own = quantiser_for_range(0, 1);
    if (signal->is_gate || !signal_is_quantised(signal))
      continue;
    if (is_convolved(signal))
      signal->channel_means = g_new0(double, signal->value->node->shape.dims[1]);
    g_ptr_array_add(signals, signal);
    g_ptr_array_add(values, signal->value);
  }
  g_autofree Histogram *histograms = g_new0(Histogram, signals->len);
  Calibration calibration = {signals, histograms, frames->len};
  if (!probe_values(placement->draft, feed, values, frames, "Calibrating", observe, &calibration, error))
    return FALSE;
  for (guint i = 0; i < signals->len; i++) {
    Signal *signal = signals->pdata[i];
    signal->own = signal->is_picture ? picture_quantiser(&feed->description->setup)
                                     : choose(placement, signal, &histograms[i]);
    if (histograms[i].is_not_finite)
      signal_keep(signal);
  }
  placement_decide(placement);
  return TRUE;
}
