/* How a network was made from its file, so that it can be made again: after an eviction, for another batch
 * size, or in fp32. A compiled model keeps this in place of its graph, which holds all the weights. */
#pragma once

#include "ir/tensor.h"
#include "runtime/model.h"

typedef enum {
  XPU_EDIT_LEAVE_OPEN,
  XPU_EDIT_SPECIALISE,
  XPU_EDIT_FIX_INPUTS,
  XPU_EDIT_BOUND_INPUT,
  XPU_EDIT_APPEND_SOFTMAX,
  XPU_EDIT_MOVE_OUTPUT,
  XPU_EDIT_KEEP_NODES,
  XPU_EDIT_BATCH,
} XpuEditKind;

/* One call of the xpu_network_ function of that name, with its arguments. */
typedef struct {
  XpuEditKind kind;
  guint number;
  int place;         /* an axis, or where an output goes */
  GArray *list;      /* of shapes or node ids, or NULL */
  GPtrArray *values; /* an XpuTensor or NULL for each input, or NULL */
} XpuEdit;

typedef struct {
  XpuModelSource source;
  char *identity;
  XpuProvider *provider; /* that it is for, or NULL for Vulkan */
  GArray *edits;         /* XpuEdit, in order */
} XpuNetworkOrigin;

XpuNetworkOrigin *xpu_network_origin_new(const char *path, const char *identity, XpuProvider *provider);
XpuNetworkOrigin *xpu_network_origin_copy(const XpuNetworkOrigin *origin);
void xpu_network_origin_free(XpuNetworkOrigin *origin);
/* The same for two origins that give the same graph, by whatever path. */
char *xpu_network_origin_key(const XpuNetworkOrigin *origin);
/* Takes references to the edit's arrays. Specialising starts a new graph, so it drops the edits of the last.
 */
void xpu_network_origin_add(XpuNetworkOrigin *origin, XpuEdit edit);
