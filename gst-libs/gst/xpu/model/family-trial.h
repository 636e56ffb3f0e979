/* Runs one tiny layer with the kernel of one family, and compares the result with plain C's. */
#pragma once

#include "runtime/device.h"

/* A convolution of @depth channels with a square @window, or else attention to so many @keys. */
typedef struct {
  int window, keys, depth;
  int middle; /* Not 0 for a chain that is so wide inside. The window is then that of its depthwise layer. */
  gboolean normalises; /* its pixels, before it convolves them */
  double size;         /* of a convolution's operands; 0 for 1 */
  int largest_byte; /* Not 0 for a convolution of bytes, whose weights go from 255 less than this up to it. */
} XpuTrialLayer;

typedef struct {
  XpuFamily family;
  XpuTrialLayer layer;
  gboolean has_many_steps; /* or else as few as the family's tiles allow */
  guint kind;              /* which of the family's kinds of tile, counting from 0 */
  XpuLimits limits;
  gboolean fp16;
} XpuFamilyTrial;

typedef enum {
  XPU_OUTCOME_NO_KERNEL, /* the family has none of that kind for the layer */
  XPU_OUTCOME_RIGHT,
  XPU_OUTCOME_WRONG,
  XPU_OUTCOME_REFUSED, /* by either compiler */
} XpuOutcome;

/* It fails only for a fault of the device or a lack of memory. */
gboolean xpu_family_trial_run(XpuDevice *device, const XpuFamilyTrial *trial, XpuOutcome *outcome,
                              GError **error);
