/* Picks frames evenly from the user's pictures and videos. */
#pragma once

#include "scratch.h"

/* Of GstSample, in RGBA and with their orientation. Their pixels are in temporary files. No two are the same.
 */
typedef struct {
  GPtrArray *calibration;
  GPtrArray *held_out; /* which nothing is chosen by */
} Samples;

/* Takes at most @most frames from the files at these @paths. @samples needs clearing after a failure too. */
gboolean samples_read(Samples *samples, char *const *paths, guint most, const Scratch *scratch,
                      GError **error);
void samples_clear(Samples *samples);
