#pragma once

#include "model/compile.h"

/* Runs a small network of convolutions, a pool and a softmax, and fails unless it agrees with the plain-C
 * evaluator. */
gboolean xpu_self_test(XpuDevice *device, XpuPrecision precision, GError **error);
