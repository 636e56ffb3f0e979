/* Running a model at a size that the user gives. Exporters declare the size and the batch that they traced it
 * with, though a convolutional model works at any that its strides divide. */
#pragma once

#include "model/network.h"

/* Specialises @network for one picture of this size, and does whatever else may fail for a size. */
typedef gboolean XpuSizeTrial(XpuNetwork *network, gint64 width, gint64 height, gpointer data,
                              GError **error);

/* Leaves that shape open, and runs @trial for @size, which is "WIDTHxHEIGHT", whatever the picture's input
 * declares. If that fails, an XPU_ERROR_INVALID tells which sizes work, or that the declared one is built in.
 * If neither is so, the error is the trial's. */
gboolean xpu_input_size_apply(XpuNetwork *network, const char *size, XpuSizeTrial *trial, gpointer data,
                              GError **error);
/* As xpu_network_specialise_as_declared(), or where that fails, with @size in place of the declared one. */
gboolean xpu_input_size_specialise(XpuNetwork *network, gint64 batch, const char *size, GError **error);
