/* How far the results of two models are the same. */
#pragma once

#include "decoders/decoder.h"

#include <json-glib/json-glib.h>

typedef struct {
  double agreeing, total; /* The total is 0 when there was nothing to compare. */
} Agreement;

static inline double agreement_share(Agreement agreement)
{
  return agreement.total > 0 ? agreement.agreeing / agreement.total : 0;
}

/* How results of one kind are compared. */
typedef struct {
  const XpuResultKind *kind;
  const char *name;
  /* Optional: what to run the models with, in place of the user's @threshold. */
  double (*least_confidence)(double threshold);
  /* Adds one frame, from two of xpujson's lines. */
  void (*add)(Agreement *agreement, JsonObject *original, JsonObject *quantised, double threshold);
} Comparison;

/* NULL for results that are compared as the model's tensors. */
const Comparison *comparison_for(const XpuResultKind *kind);

/* Adds one frame: 1 less the root of the squared error over the variance, of the worst of these XpuTensors.
 */
void agreement_add_tensors(Agreement *agreement, const GPtrArray *original, const GPtrArray *quantised);
/* The squared error over the variance, up to 1. */
double relative_squared_error(const XpuTensor *exact, const XpuTensor *got);
