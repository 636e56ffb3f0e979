/* Finds the boxes that touch a given one, without looking at all the others. */
#pragma once

#include "tracking/motion.h"

double xpu_box_shared_area(XpuBox a, XpuBox b);
/* The IoU. */
double xpu_box_overlap(XpuBox a, XpuBox b);

typedef struct XpuBoxIndex XpuBoxIndex;

/* It copies the @boxes. */
XpuBoxIndex *xpu_box_index_new(const XpuBox *boxes, guint count);
void xpu_box_index_free(XpuBoxIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuBoxIndex, xpu_box_index_free)

/* Returns their numbers as guint, in rising order. The array lasts until the next call. */
const GArray *xpu_box_index_find(XpuBoxIndex *index, const XpuBox *box);
