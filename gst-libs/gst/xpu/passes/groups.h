/* Finds nodes that can share one kernel although several of them need a loop. */
#pragma once

#include "ir/plan.h"

enum { XPU_MAX_GROUP_NODES = 32 };

/* Who needs a node's value. There is one for each node, by id. */
typedef struct {
  GPtrArray *users; /* XpuNode */
  gboolean is_output;
  gboolean is_taken; /* by a group */
  /* A map that turns bytes into what they stand for. Each reader does that for itself, so that only the bytes
   * are stored. */
  gboolean dequantises;
} XpuUses;

XpuUses *xpu_uses_new(const XpuIr *ir);
void xpu_uses_free(XpuUses *uses, guint count);
/* NULL unless one node needs @node, once, and it is no output. */
const XpuNode *xpu_uses_sole_user(const XpuUses *uses, const XpuNode *node);

/* In the graph's order. Only the last is needed outside. */
typedef struct {
  int count;
  const XpuNode *members[XPU_MAX_GROUP_NODES];
} XpuGroup;

/* The place of @node among the members, or -1. */
int xpu_group_find(const XpuGroup *group, const XpuNode *node);
int xpu_group_count(const XpuGroup *group, XpuNodeKind kind);

/* @anchor and the maps that follow it. */
XpuGroup xpu_group_epilogue(const XpuUses *uses, const XpuNode *anchor);
/* From a reduction along short rows: the maps that bring its result back to the rows, further reductions
 * along them, and so on. Empty if there are none. */
XpuGroup xpu_group_normalisation(const XpuUses *uses, const XpuNode *reduce);
/* All that leads from a product of queries and keys, through a softmax, to the first operand of @product.
 * Empty if that is not so. */
XpuGroup xpu_group_attention(const XpuUses *uses, const XpuNode *product);

/* The node that only reaches @node, through moves that repeat nothing; NULL if something else needs it too.
 */
const XpuNode *xpu_group_sole_source(const XpuUses *uses, const XpuNode *node);
