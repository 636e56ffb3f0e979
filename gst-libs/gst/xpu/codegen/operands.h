/* Writes the functions through which a GEMM's template reaches memory. The templates know only matrices:
 * finding an element of one in a picture, behind padding, views and concats, is the work of these. */
#pragma once

#include "codegen/writer.h"

/* Those that the tile's template calls, for each operand that is not packed beforehand. */
void xpu_write_gemm_loads(XpuWriter *writer, const XpuGemm *gemm, const XpuTile *tile,
                          const XpuTileShape *shape);
/* store(), and if it @holds, hold() too. */
void xpu_write_gemm_store(XpuWriter *writer, const XpuGemm *gemm, gboolean holds);

/* XPU_LANES channels of a node that has the same rows as a GEMM's result. */
typedef struct {
  const XpuNode *node;
  const XpuIndex *index; /* of the vector in its row */
  double padding;        /* the value past the last channel */
  XpuScalar *stage;      /* of the writer's, which the function's "vec8 v" gives; or NULL */
} XpuRowVector;

/* Computes its @values in row "m". */
void xpu_write_row_vector(XpuWriter *writer, const XpuGemm *gemm, const XpuRowVector *vector,
                          XpuScalar *values);
/* Ends a function that returns XPU_LANES @values of @node as halves, once their range is checked. */
void xpu_write_return_halves(XpuWriter *writer, const XpuNode *node, const XpuScalar *values,
                             const char *declarator);
