/* The orders in which the YOLO family puts a row's fields, and which of them a model's graph allows. */
#pragma once

#include "decoders/fields.h"

/* Fields are by number, and 0 stands for one that the form lacks. */
typedef struct {
  const char *meaning;
  int box; /* after the number of the image, if it is 1 */
  int objectness;
  int score;              /* the first of them, but for any landmarks before it */
  int class_number;       /* with one score, rather than one for each class */
  gboolean has_landmarks; /* before the scores */
  gboolean has_angle;     /* at the end */
  XpuBoxFormat format;
} XpuRowForm;

/* By XpuRowOrder, from 1. */
extern const XpuRowForm XPU_ROW_FORMS[XPU_N_ROW_ORDERS];

/* What the user, the metadata and the other outputs tell of the rows. */
typedef struct {
  gint64 n_weights;    /* of a mask's prototypes */
  gint64 keypoints[2]; /* how many, and the numbers in each */
  gboolean is_oriented;
} XpuRowFacts;

/* Some rows, read in one form. */
typedef struct {
  const XpuRowForm *form;
  XpuBoxTrace box;
  gint64 first_score, n_classes; /* n_classes is 0 with a class number */
  gint64 first_extra;            /* of the keypoints or the weights */
  gint64 keypoints[2];
  gboolean has_room;  /* The row is long enough for the form. */
  gboolean fits;      /* and nothing in the graph speaks against it */
  gboolean is_marked; /* and the graph has something that only this form has */
} XpuRowReading;

XpuRowReading xpu_rows_read_as(const XpuModelView *model, const XpuRows *rows, const XpuRowFacts *facts,
                               XpuRowOrder order);
