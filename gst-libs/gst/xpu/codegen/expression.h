/* Writes the code for single elements of the nodes that a kernel fuses. */
#pragma once

#include "codegen/writer.h"

/* The element of @node at @position. It is loaded only if @condition holds, and is undefined otherwise. */
XpuScalar xpu_write_element(XpuWriter *writer, const XpuNode *node, const XpuPosition position,
                            const char *condition);
/* @value if @condition holds, and 0 otherwise. */
XpuScalar xpu_write_masked(XpuWriter *writer, XpuScalar value, const char *condition);
/* @a if @condition holds, or else @b. Both are bytes less @zero_point, and whole words are chosen where they
 * can be. */
XpuScalar xpu_write_byte_choice(XpuWriter *writer, int zero_point, const char *condition, XpuScalar a,
                                XpuScalar b);
/* Computes the step's root at @lanes, and stores it. @anchor has the anchor's value for each lane, or is
 * NULL. */
void xpu_write_result(XpuWriter *writer, const XpuLanes *lanes, const char *const *anchor);

/* Ends a function that returns XPU_LANES values: as a uvec4 of halves if @packed, and else as a vec8. */
void xpu_write_return_vector(XpuWriter *writer, const XpuScalar *values, gboolean packed,
                             const char *declarator);
/* Ends a function whose last parameter is the anchor's "vec8 v". */
void xpu_write_vector_result(XpuWriter *writer, const XpuLanes *lanes, const char *signature);

typedef void XpuStoreWriter(XpuWriter *writer, gconstpointer data, const char *signature);
/* Has @write make both functions of XpuHolding: hold(@place), and store(@place @values, held). */
void xpu_write_held_store(XpuWriter *writer, XpuStoreWriter *write, gconstpointer data, const char *place,
                          const char *values);

/* @op's GLSL with its operands filled in. */
const char *xpu_write_op(XpuCode *code, XpuOp op, XpuType type, const char *const *operands);
/* Wraps an expression round, if @type is a narrow integer. */
const char *xpu_write_wrapped(XpuCode *code, XpuType type, const char *text);
const char *xpu_glsl_type(XpuType type);
