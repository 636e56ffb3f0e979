#pragma once

#include "agreement.h"
#include "placement.h"
#include "samples.h"

typedef struct {
  const char *path;
  gsize bytes;
  const Samples *samples;
  const Placement *placement;
  const char *subject; /* of the agreement */
  Agreement agreement; /* on the frames that were held out */
} Outcome;

/* Prints it, or adds it to @json unless that is NULL. */
void report_outcome(JsonObject *json, const Outcome *outcome);
