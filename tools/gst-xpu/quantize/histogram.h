/* The spread of a tensor's values over any number of frames, and the quantiser that suits it best. */
#pragma once

#include "placement.h"

enum { HISTOGRAM_BINS = 4096 };

/* It starts as zeros. The bins span from -@reach to @reach, and are merged in pairs when a value lies beyond.
 */
typedef struct {
  double reach, low, high;
  gboolean is_not_finite; /* Some value was not. */
  double counts[HISTOGRAM_BINS];
} Histogram;

void histogram_add(Histogram *histogram, const XpuTensor *tensor);
/* The middle of a bin, as far as there were values. */
double histogram_centre(const Histogram *histogram, int bin);
/* The one with the least squared error in what is made of the values, which @results gives for each bin. */
Quantiser histogram_choose(const Histogram *histogram, const double *results);

/* Widens the range to hold 0. Its top is never above @high when @low is 0. */
Quantiser quantiser_for_range(double low, double high);
