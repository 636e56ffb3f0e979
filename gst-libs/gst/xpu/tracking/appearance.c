#include "tracking/appearance.h"

#include <math.h>

/* The means are of about so many of the latest values. */
enum { APPEARANCE_MEMORY = 20, SPREAD_MEMORY = 500 };
enum { LEAST_SAMPLES = 3 };

void xpu_appearance_clear(XpuAppearance *self)
{
  g_free(self->values);
  *self = (XpuAppearance){0};
}

/* In several sums, which the compiler may not choose by itself, and can then make one vector of. */
static double dot(const float *a, const float *b, guint size)
{
  enum { LANES = 8 };
  float sums[LANES] = {0};
  double sum = 0;
  gsize i = 0;
  for (; i + LANES <= size; i += LANES)
    for (gsize lane = 0; lane < LANES; lane++)
      sums[lane] += a[i + lane] * b[i + lane];
  for (; i < size; i++)
    sum += a[i] * b[i];
  for (guint lane = 0; lane < LANES; lane++)
    sum += sums[lane];
  return sum;
}

XpuEmbedding xpu_embedding_of(const float *values, guint size)
{
  static const double TOLERANCE = 0.01;
  gboolean is_usable = values && fabs(dot(values, values, size) - 1) < TOLERANCE;
  return is_usable ? (XpuEmbedding){.values = values, .size = size} : (XpuEmbedding){0};
}

void xpu_appearance_add(XpuAppearance *self, const XpuEmbedding *embedding)
{
  if (!embedding->values)
    return;
  if (self->size != embedding->size) {
    xpu_appearance_clear(self);
    *self = (XpuAppearance){.values = g_new0(float, embedding->size), .size = embedding->size};
  }
  self->count = MIN(self->count + 1, APPEARANCE_MEMORY);
  /* Both have length 1, so that of their mixture follows from their cosine. */
  double part = 1.0 / self->count, rest = 1 - part;
  double square =
      rest * rest + part * part + 2 * rest * part * dot(self->values, embedding->values, self->size);
  gboolean cancels = square < 1e-3;
  float old = cancels ? 0 : (float)(rest / sqrt(square)), new = cancels ? 1 : (float)(part / sqrt(square));
  for (guint i = 0; i < self->size; i++)
    self->values[i] = old * self->values[i] + new * embedding->values[i];
}

double xpu_embedding_distance(XpuEmbedding a, XpuEmbedding b)
{
  if (!a.values || !b.values || a.size != b.size)
    return NAN;
  return 1 - dot(a.values, b.values, a.size);
}

void xpu_spread_add(XpuSpread *self, double distance)
{
  if (isnan(distance))
    return;
  double surprise = distance - self->mean;
  self->count = MIN(self->count + 1, SPREAD_MEMORY);
  self->mean += surprise / self->count;
  self->variance += (surprise * (distance - self->mean) - self->variance) / self->count;
}

static double place(double distance, double usual, double limit)
{
  return CLAMP((limit - distance) / (limit - usual), -1, 1);
}

double xpu_distances_likeness(const XpuDistances *self, double limit, double distance)
{
  static const double ROUNDING = 1e-3, MOST_LONE_LIMIT = 0.5;
  const XpuSpread *same = &self->same, *other = &self->other;
  if (isnan(distance))
    return 0;
  if (limit > 0)
    return place(distance, limit / 2, limit);
  if (same->count < LEAST_SAMPLES)
    return 0;
  /* Until two objects have been seen together, only a close likeness counts, and no unlikeness. */
  if (other->count < LEAST_SAMPLES) {
    limit = CLAMP(2 * same->mean, ROUNDING, MOST_LONE_LIMIT);
    return MAX(place(distance, limit / 2, limit), 0);
  }
  limit = MIN((same->mean + other->mean) / 2, other->mean - 2 * sqrt(other->variance));
  /* A model that cannot tell these objects apart, as in a team's shirts, leaves it to their motion. */
  return limit > same->mean + sqrt(same->variance) + ROUNDING ? place(distance, same->mean, limit) : 0;
}
