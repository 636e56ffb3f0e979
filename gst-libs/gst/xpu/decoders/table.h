/* Detectors that give boxes and scores in rows of separate outputs, as kernels/table.glsl reads them. */
#pragma once

#include "decoders/evidence.h"
#include "decoders/fields.h"

/* The outputs are by number. */
typedef struct {
  guint boxes, scores;
  int classes, count; /* -1 when there is none; classes in the scores' output follow them */
  gint64 n_rows;
  gint64 box_stride, score_stride, first_score; /* in elements */
  gint64 n_columns;                             /* of scores */
  gboolean skips_first, skips_last;             /* a column that is no object */
  gboolean is_first_labelled;                   /* although it is skipped */
  gboolean takes_every_class;                   /* rather than the best of each row */
  XpuBoxFormat format;
  XpuBoxUnits units;
  XpuActivation activation;
} XpuTable;

/* Whether the model gives boxes [1, N, 4] and scores [1, N, classes], and no more. */
gboolean xpu_table_find_pair(const XpuModelView *model, XpuTable *table);
/* Whether it gives N boxes, N scores and N classes, and perhaps how many of them count. */
gboolean xpu_table_find_list(const XpuModelView *model, XpuTable *table);
XpuBoxTrace xpu_table_trace_boxes(const XpuModelView *model, const XpuTable *table);
/* Whether a list has a row for every cell of a YOLO's grids, and so has not been suppressed. */
gboolean xpu_table_has_cells(const XpuModelView *model, const XpuTable *table);
/* The model's hints overrule @table. */
void xpu_table_describe(const XpuModelView *model, const XpuTable *table, XpuHead *head);
