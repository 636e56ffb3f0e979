/* The kinds of line in a graph file. */
#pragma once

#include "filters/filter-builder.h"

typedef struct XpuStatement XpuStatement;

typedef struct {
  const char *keyword, *form;
  gboolean takes_file, takes_options;
  guint least_words, most_words; /* after the file, and without the options */
  gboolean (*add)(const XpuStatement *statement, XpuFilterBuilder *builder, GError **error);
  /* Optional: what can be done once, before the frames' size is known. */
  gpointer (*load)(const XpuStatement *statement, XpuDevice *device, GError **error);
  GDestroyNotify unload;
} XpuStatementKind;

struct XpuStatement {
  const XpuStatementKind *kind;
  int line;
  char *path;            /* from where the process is */
  GPtrArray *words;      /* and then NULL */
  GstStructure *options; /* of strings */
  gpointer loaded;
  const char *folder; /* of the graph file */
};

/* The last has no keyword. */
extern const XpuStatementKind XPU_STATEMENT_KINDS[];
