#pragma once

#include "model/compile.h"

/* Runs a small network of convolutions, a pool and a softmax, and fails unless it agrees with the plain-C
 * evaluator. */
gboolean xpu_self_test(XpuDevice *device, XpuPrecision precision, GError **error);
/* Compares a provider with the CPU's, or that with our kernels on @device. *@places tells who ran the nodes.
 */
gboolean xpu_self_test_provider(XpuDevice *device, XpuProvider *provider, char **places, GError **error);
