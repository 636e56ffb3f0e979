/* What the graph shows of the fields in a detector's rows: which are scores, numbers and positions. */
#pragma once

#include "decoders/decoder.h"

enum { XPU_BOX_FIELDS = 4 };

/* An output as rows of fields. The strides are in elements. */
typedef struct {
  guint output;
  gint64 n_rows, n_fields;
  gint64 row_stride, field_stride;
} XpuRows;

typedef enum {
  XPU_HOLDS_UNKNOWN,
  XPU_HOLDS_CONSTANT,
  XPU_HOLDS_RAW,      /* a layer's result, with no activation */
  XPU_HOLDS_SCORE,    /* It cannot leave 0 to 1. */
  XPU_HOLDS_WHOLE,    /* an integer */
  XPU_HOLDS_POSITION, /* A grid was added, or a stride multiplied. */
  XPU_HOLDS_LARGE,    /* too large for a score, a fraction or a logarithm, and otherwise unknown */
} XpuRowFieldKind;

typedef struct {
  XpuRowFieldKind kind;
  XpuVia steps;
  const XpuNode *source; /* in the first row */
  double gain;           /* the largest */
  double first, largest; /* at rest: in the first row, and in any */
  double step;           /* at rest: from the first row to the second */
} XpuRowField;

XpuRowField xpu_row_field_trace(const XpuModelView *model, const XpuRows *rows, gint64 field);
/* Of an output that has one field. */
XpuRowField xpu_row_field_trace_list(const XpuModelView *model, guint output);
gboolean xpu_row_field_may_be_score(const XpuRowField *field);

/* The format and the units are automatic where the graph does not show them. */
typedef struct {
  XpuBoxFormat format;
  XpuBoxUnits units;
  XpuVia steps;
  gboolean is_decoded;   /* so it is no offset from a cell */
  gboolean has_grid;     /* Its rows are seen to be those of a grid. */
  gboolean has_exp_size; /* as YOLOX's has */
  gboolean is_squashed;  /* straight from a sigmoid, as DETR's is */
  gboolean has_integers; /* so it is no box at all */
} XpuBoxTrace;

/* Of the four fields from @first. */
XpuBoxTrace xpu_box_trace(const XpuModelView *model, const XpuRows *rows, gint64 first);

/* A sentence on what each field was seen to be. It is interned. */
const char *xpu_rows_describe(const XpuModelView *model, const XpuRows *rows);
