#include "histogram.h"

#include <math.h>

enum { HALF = HISTOGRAM_BINS / 2, CANDIDATES = 64 };

/* The product of two scales must still be a normal float. */
static const double LEAST_RANGE = 1e-9;
/* Rare large values are what a detector finds objects by, and other footage has more of them than the samples
 * do. So cutting one off counts for more than the same error from rounding. */
static const double CLIPPING_WEIGHT = 8;

static void double_reach(Histogram *histogram)
{
  double merged[HISTOGRAM_BINS] = {0};
  for (int i = 0; i < HISTOGRAM_BINS; i++)
    merged[HALF / 2 + i / 2] += histogram->counts[i];
  memcpy(histogram->counts, merged, sizeof merged);
  histogram->reach *= 2;
}

void histogram_add(Histogram *histogram, const XpuTensor *tensor)
{
  float low = 0, high = 0;
  gboolean is_finite = TRUE;
  for (gint64 i = 0; i < tensor->count; i++) {
    low = MIN(low, tensor->floats[i]);
    high = MAX(high, tensor->floats[i]);
    is_finite &= isfinite(tensor->floats[i]) != 0;
  }
  histogram->is_not_finite |= !is_finite;
  if (!is_finite || low == high)
    return;
  histogram->low = MIN(histogram->low, low);
  histogram->high = MAX(histogram->high, high);
  double largest = MAX(-low, high);
  if (histogram->reach == 0)
    histogram->reach = largest;
  while (histogram->reach < largest)
    double_reach(histogram);
  double bins_per_unit = HALF / histogram->reach;
  for (gint64 i = 0; i < tensor->count; i++) {
    int bin = (int)(tensor->floats[i] * bins_per_unit + HALF);
    histogram->counts[MIN(bin, HISTOGRAM_BINS - 1)] += tensor->floats[i] != 0; /* 0 is always exact. */
  }
}

double histogram_centre(const Histogram *histogram, int bin)
{
  double centre = (bin + 0.5 - HALF) * histogram->reach / HALF;
  return CLAMP(centre, histogram->low, histogram->high);
}

Quantiser quantiser_for_range(double low, double high)
{
  low = MIN(low, 0);
  high = MAX(high, low + LEAST_RANGE);
  high = MAX(high, 0);
  float scale = (float)((high - low) / G_MAXUINT8);
  if ((double)scale * G_MAXUINT8 > high - low)
    scale = nextafterf(scale, 0);
  return (Quantiser){.scale = scale, .zero = (int)lround(-low / scale)};
}

/* What it comes to when a range ends at @edge. */
typedef struct {
  double edge;
  double clipping; /* the squared error of the values beyond it */
  double exposure; /* the sum of the squared slopes at the values between it and 0 */
} End;

/* For the side of 0 that @direction points to. */
static void list_ends(const Histogram *histogram, const double *results, int direction, End *ends)
{
  double extreme = direction > 0 ? histogram->high : histogram->low;
  for (int i = 0; i < CANDIDATES; i++) {
    End end = {.edge = extreme * (CANDIDATES - i) / CANDIDATES};
    int last = MIN((int)(end.edge / histogram->reach * HALF + HALF), HISTOGRAM_BINS - 1);
    for (int bin = direction > 0 ? HALF : HALF - 1; bin >= 0 && bin < HISTOGRAM_BINS; bin += direction) {
      if (histogram->counts[bin] == 0)
        continue;
      double run = histogram_centre(histogram, bin) - histogram_centre(histogram, bin - direction);
      double slope = run != 0 ? (results[bin] - results[bin - direction]) / run : 0;
      double cut = results[bin] - results[last];
      if ((bin - last) * direction > 0)
        end.clipping += histogram->counts[bin] * cut * cut;
      else
        end.exposure += histogram->counts[bin] * slope * slope;
    }
    ends[i] = end;
  }
}

Quantiser histogram_choose(const Histogram *histogram, const double *results)
{
  if (histogram->reach == 0) /* It was always 0, so nothing is known of its size. */
    return quantiser_for_range(0, 1);
  End lows[CANDIDATES], highs[CANDIDATES];
  list_ends(histogram, results, -1, lows);
  list_ends(histogram, results, 1, highs);
  double least = INFINITY, low = histogram->low, high = histogram->high;
  for (int i = 0; i < CANDIDATES; i++)
    for (int j = 0; j < CANDIDATES; j++) {
      double step = (highs[j].edge - lows[i].edge) / G_MAXUINT8;
      double cost = CLIPPING_WEIGHT * (lows[i].clipping + highs[j].clipping) +
                    (lows[i].exposure + highs[j].exposure) * step * step / 12;
      if (cost < least) {
        least = cost;
        low = lows[i].edge;
        high = highs[j].edge;
      }
    }
  return quantiser_for_range(low, high);
}
