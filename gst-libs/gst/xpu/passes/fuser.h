/* What fuse.c and kernel-size.c share while they choose the values to store. */
#pragma once

#include "passes/groups.h"

typedef struct {
  int depth;         /* anchors on the longest path from an input */
  gboolean is_inner; /* stays in its user's kernel, however often that needs it */
  const XpuGroup *attention;
  const XpuNode *anchor; /* whose epilogue it is in */
  const XpuNode *window; /* of an anchor: the depthwise layer that follows it in a chain */
  const XpuNode *kernel; /* the root of a kernel that needs it */
  gboolean shared;       /* another kernel does too */
  gboolean repeated;     /* a kernel needs some element more than once */
  gboolean is_operand;   /* a convolution, product, pool or search reads it */
  guint stamp;
} Facts;

typedef struct {
  XpuPlan *plan;
  XpuUses *uses;
  Facts *facts;
  GPtrArray *attentions;  /* XpuGroup */
  GArray *normalisations; /* XpuGroup */
  const XpuNode **ends;   /* of each anchor's epilogue, by its id */
  guint last_stamp;
  gboolean has_split; /* a kernel that was too large */
} Fuser;

/* Stores whatever else it takes to keep each kernel's code short and its buffers few. */
void xpu_fuser_limit_kernels(Fuser *fuser);
