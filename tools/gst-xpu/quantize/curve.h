/* A curve is a function of one number that a graph applies to every element, such as an activation. */
#pragma once

#include "ir/ir.h"

/* Whether @node is constant and has one @number throughout. */
gboolean node_is_number(const XpuIr *ir, XpuNode *node, double *number);
/* What @result is where @source is @x. Only maps and numbers lie between them. */
double curve_apply(const XpuIr *ir, const XpuNode *source, XpuNode *result, double x);
