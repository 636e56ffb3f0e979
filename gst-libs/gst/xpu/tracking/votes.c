#include "tracking/votes.h"

GQuark xpu_votes_cast(XpuVotes *votes, GQuark label)
{
  guint at = 0;
  while (at + 1 < G_N_ELEMENTS(votes->tallies) && votes->tallies[at].count &&
         votes->tallies[at].label != label)
    at++;
  guint64 count = votes->tallies[at].label == label ? votes->tallies[at].count + 1 : 1;
  for (; at > 0 && votes->tallies[at - 1].count < count; at--)
    votes->tallies[at] = votes->tallies[at - 1];
  votes->tallies[at].label = label;
  votes->tallies[at].count = count;
  return votes->tallies[0].label;
}
