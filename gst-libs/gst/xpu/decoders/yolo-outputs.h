/* Which of a YOLO's outputs holds its rows, which way round they lie, and what the other outputs are. */
#pragma once

#include "decoders/fields.h"

typedef struct {
  XpuRows rows;
  int prototypes;      /* the output that has them, or -1 */
  int anchors;         /* rows for each cell of the usual grids, or 0 when they are not known to be cells */
  gboolean is_counted; /* How many rows there are depends on the data. */
  gboolean fields_first;
} XpuYoloOutputs;

/* @n_extras is how many fields are known to follow a row's classes, apart from a mask's weights. */
gboolean xpu_yolo_find_outputs(const XpuModelView *model, gint64 n_extras, XpuYoloOutputs *found);
/* 1 or 3 when so many rows are those of every cell of the usual grids, and otherwise 0. */
int xpu_yolo_count_anchors(const XpuModelView *model, gint64 n_rows);
