/* Checks a whole network on a device against the plain-C evaluator, and looks for where they part. Of ONNX
 * Runtime only the outputs can be seen: the CPU's are checked against plain C, and any other provider's
 * against the CPU's. */
#pragma once

#include "model/network.h"

typedef struct {
  /* Gives the specialised network anew, since compiling uses one up. */
  XpuNetwork *(*open)(gconstpointer data, XpuProvider *provider, GError **error);
  gconstpointer data;
  XpuTensor *const *inputs;
  XpuDevice *device;
  XpuPrecision precision;
  XpuProvider *provider; /* that is on trial in place of the device, or NULL */
} XpuTrial;

typedef enum {
  XPU_VERDICT_AGREES,
  XPU_VERDICT_TIES, /* a node that sorts or rounds is right for its operands, and those differ only by
                       rounding */
  XPU_VERDICT_DIVERGES,
  XPU_VERDICT_RUNS, /* Nothing else can run it, or it sorts and so may differ for a near tie. */
} XpuVerdict;

/* A difference is xpu_tensor_difference() from the evaluator's result. */
typedef struct {
  XpuVerdict verdict;
  double difference; /* of the worst output */
  /* Unless it agrees: the node that differs although its operands do not. */
  char *node;
  const char *operation;
  double node_difference;
  XpuModel *model;       /* that had the provider, or NULL */
  const char *reference; /* "plain C" or "the CPU"; NULL when there is none */
} XpuComparison;

gboolean xpu_compare(const XpuTrial *trial, XpuComparison *comparison, GError **error);
