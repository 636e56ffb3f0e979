/* Checks a whole network on a device against the plain-C evaluator, and looks for where they part. */
#pragma once

#include "model/network.h"

typedef struct {
  /* Gives the specialised network anew, since compiling uses one up. */
  XpuNetwork *(*open)(gconstpointer data, GError **error);
  gconstpointer data;
  XpuTensor *const *inputs;
  XpuDevice *device;
  XpuPrecision precision;
} XpuTrial;

typedef enum {
  XPU_VERDICT_AGREES,
  XPU_VERDICT_TIES, /* a node that sorts or rounds is right for its operands, and those differ only by
                       rounding */
  XPU_VERDICT_DIVERGES,
} XpuVerdict;

/* A difference is xpu_tensor_difference() from the evaluator's result. */
typedef struct {
  XpuVerdict verdict;
  double difference; /* of the worst output */
  /* Unless it agrees: the node that differs although its operands do not. */
  char *node;
  const char *operation;
  double node_difference;
} XpuComparison;

gboolean xpu_compare(const XpuTrial *trial, XpuComparison *comparison, GError **error);
