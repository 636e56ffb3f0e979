/* The label that most of a track's detections have had. */
#pragma once

#include <glib.h>

/* Zero has no votes. Beyond so many labels, a new one takes the place of the rarest. */
typedef struct {
  struct {
    GQuark label;
    guint64 count;
  } tallies[8]; /* the winner first */
} XpuVotes;

/* Returns the winner. After a tie, that is the label which was ahead before. */
GQuark xpu_votes_cast(XpuVotes *votes, GQuark label);
