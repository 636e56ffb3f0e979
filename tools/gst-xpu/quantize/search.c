#include "search.h"
#include "qdq.h"
#include "sensitivity.h"

#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* Each round leaves half of the harm of the one before. */
enum { MAX_ROUNDS = 8 };
/* A model with less of its arithmetic in integers than this share of what it could have is not worth having.
 */
static const double LEAST_COVERAGE = 0.25;
/* Less than this is chance, and not worth more layers in floats. */
static const double LEAST_GAIN = 0.01;

typedef struct {
  Placement *placement;
  const Judge *judge;
  GArray *suspects;
  gboolean *was_kept; /* for each unit, before the search */
} Search;

static gboolean measure(const Search *search, double *share, GError **error)
{
  g_autoptr(Draft) draft = write_qdq(search->placement);
  Agreement agreement;
  if (!judge_try(search->judge, draft, &agreement, error))
    return FALSE;
  *share = agreement_share(agreement);
  GST_INFO("with %u layers in int8, %.1f %% of the results on the calibration frames agree",
           placement_coverage(search->placement).integer_layers, 100 * *share);
  return TRUE;
}

static void keep_worst(const Search *search, guint count)
{
  for (guint i = 0; i < search->placement->units->len; i++)
    ((Unit *)search->placement->units->pdata[i])->is_kept = search->was_kept[i];
  for (guint i = 0; i < count; i++)
    signal_keep(g_array_index(search->suspects, Suspect, i).signal);
  placement_decide(search->placement);
}

/* How many it takes to halve the harm that is left after the first @count. */
static guint halve_harm(const GArray *suspects, guint count)
{
  double left = 0, removed = 0;
  for (guint i = count; i < suspects->len; i++)
    left += g_array_index(suspects, Suspect, i).harm;
  do
    removed += g_array_index(suspects, Suspect, count++).harm;
  while (count < suspects->len && removed < left / 2);
  return count;
}

gboolean keep_sensitive_layers(Placement *placement, const Original *original, const GPtrArray *frames,
                               double goal, GError **error)
{
  g_autoptr(Judge) judge = judge_new(original, frames, error);
  g_autofree gboolean *was_kept = g_new(gboolean, placement->units->len);
  Search search = {placement, judge, .was_kept = was_kept};
  double best, share, least_work = LEAST_COVERAGE * placement_coverage(placement).integer_multiply_adds;
  if (!judge || !measure(&search, &best, error))
    return FALSE;
  if (best >= goal)
    return TRUE;
  g_autoptr(GArray) suspects = search.suspects = rank_suspects(placement, original->feed, frames, error);
  if (!suspects)
    return FALSE;
  for (guint i = 0; i < placement->units->len; i++)
    was_kept[i] = ((Unit *)placement->units->pdata[i])->is_kept;
  guint best_count = 0;
  for (guint round = 0, count = 0; round < MAX_ROUNDS && best < goal && count < suspects->len; round++) {
    count = halve_harm(suspects, count);
    keep_worst(&search, count);
    if (placement_coverage(placement).integer_multiply_adds < least_work)
      break;
    if (!measure(&search, &share, error))
      return FALSE;
    if (share >= MIN(goal, best + LEAST_GAIN)) {
      best = share;
      best_count = count;
    }
  }
  keep_worst(&search, best_count);
  return TRUE;
}
