/* Compares quantised models with the original on some frames. Both run in xpuinfer, so what is compared is
 * what a user would get. */
#pragma once

#include "agreement.h"
#include "runner.h"
#include "scratch.h"

typedef struct {
  const char *path;
  const Draft *draft; /* of the file as it is */
  const Feed *feed;
  const char *const *properties; /* for xpuinfer: names and values in turn */
  const Scratch *scratch;        /* in which the .modelinfo file is ready */
} Original;

typedef struct Judge Judge;

/* Fails when the original finds nothing in the @frames. Both arguments outlive the judge. */
Judge *judge_new(const Original *original, const GPtrArray *frames, GError **error);
void judge_free(Judge *judge);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Judge, judge_free)

gboolean judge_try(const Judge *judge, Draft *quantised, Agreement *agreement, GError **error);
/* What it compares: "objects", "classes", "regions" or "tensors". */
const char *judge_subject(const Judge *judge);
