/* Finds the quantisers that do the most harm. */
#pragma once

#include "placement.h"

typedef struct {
  Signal *signal;
  double harm; /* the squared error that it alone causes in the heads, against their variance */
  double cost; /* of keeping it in floats */
} Suspect;

/* Of Suspect, with the most harm for its cost first. It takes a fixed number of trials, on a few of the
 * @frames, however many layers there are. */
GArray *rank_suspects(const Placement *placement, const Feed *feed, const GPtrArray *frames, GError **error);
