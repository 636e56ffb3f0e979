/* Some of ONNX Runtime's kernels trust their inputs, and a wild index, coordinate or divisor ends the
 * process. A guard is a few nodes before such a node, which change only values for which it has no useful
 * result. */
#pragma once

#include "onnx/file.h"

/* Whether it is a Div or a Mod, with a divisor. */
gboolean xpu_onnx_divides(const Xpu__Pb__Node *node);

/* Appends the guard of @node, if it needs one, to @nodes, and has @node read from it. @node is a copy that
 * still shares its lists with the parsed file. @divisions is as in XpuOnnxRisks. All that is allocated goes
 * into @memory, for g_free(). */
gboolean xpu_onnx_guard(Xpu__Pb__Node *node, GHashTable *divisions, GPtrArray *nodes, GPtrArray *memory,
                        GError **error);
