/* Shows a network a made-up photograph, and computes single values of its first nodes on the host. Unlike
 * ir/evaluate.h, it costs only what those values need, and leaves the graph as it was. */
#pragma once

#include "ir/ir.h"
#include "model/preprocessing.h"

/* From 0 to 1. Its colours, edges and grain vary about as much as a photograph's do. */
double xpu_probe_pixel(gint64 x, gint64 y, gint64 channel);
/* That picture as an input of this @shape, after the @steps. */
XpuTensor *xpu_probe_tensor(XpuType type, const XpuShape *shape, const XpuPreprocessing *steps);

typedef struct XpuProbe XpuProbe;

/* The first input of @ir is @level + @contrast * that picture, and any others are zeros. */
XpuProbe *xpu_probe_new(const XpuIr *ir, double level, double contrast);
void xpu_probe_free(XpuProbe *probe);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuProbe, xpu_probe_free)

/* The element of @node at the row-major offset @at. NaN when that is too much work, or needs a sort. */
double xpu_probe_value(XpuProbe *probe, const XpuNode *node, gint64 at);
