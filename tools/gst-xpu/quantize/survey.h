/* What is known of each tensor of a draft: who makes and reads it, and what the importer makes of it. */
#pragma once

#include "runner.h"

typedef struct {
  const char *name;
  XpuNode *node;       /* which has its type and shape */
  GPtrArray *readers;  /* Operation, once for each time that it is an input */
  gboolean is_fixed;   /* whatever the inputs and their sizes are */
  gboolean is_exposed; /* an output of the model, or read by a branch */
  gboolean is_counted; /* its shape depends on the data */
} Value;

typedef struct {
  XpuIr *ir;
  GHashTable *values; /* by name */
} Survey;

Survey *survey_new(const Draft *draft, const Feed *feed, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* These give NULL for one that is left out. */
Value *survey_value(const Survey *survey, const char *name);
Value *survey_input(const Survey *survey, const Operation *operation, guint index);
/* The elements of a fixed @value, or NULL for any other. */
XpuTensor *survey_constant(const Survey *survey, const Value *value);

/* Whether it is floats that depend on the frame, in a shape that does not. */
gboolean value_is_activation(const Value *value);
/* The one operation that reads it, if nothing else sees it. */
Operation *value_only_reader(const Value *value);
