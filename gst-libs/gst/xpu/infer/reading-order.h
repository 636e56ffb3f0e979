/* The order in which people read lines of text. */
#pragma once

#include "infer/crops.h"

/* Sorts the @findings from @first on, which are lines: row by row from the top of the page, and each row from
 * the left. The page is turned as most of its text is. */
void xpu_sort_for_reading(GArray *findings, guint first, const XpuCanvas *canvas);
