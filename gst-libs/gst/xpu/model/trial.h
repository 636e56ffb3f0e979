/* Random tensors and layers for trying out a device, and how far a result is off. */
#pragma once

#include "ir/build.h"

/* Uniform in [@low, @high). */
XpuTensor *xpu_tensor_new_random(XpuType type, const XpuShape *shape, GRand *random, double low, double high);
/* The L2 distance from @reference, as a part of its size. NaN when only one has a NaN somewhere. */
double xpu_tensor_relative_error(const XpuTensor *tensor, const XpuTensor *reference);
/* The largest between two elements, over the largest that is @wanted. Any difference in an integer, or in
 * what is not finite, is infinite. */
double xpu_tensor_difference(const XpuTensor *wanted, const XpuTensor *got);

/* A 3x3 convolution that keeps the size. */
XpuNode *xpu_build_random_conv(XpuIr *ir, GRand *random, XpuNode *x, gint64 channels, gint64 groups);
