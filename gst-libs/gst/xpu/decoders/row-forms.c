#include "decoders/row-forms.h"

#include "decoders/yolo-outputs.h"

enum { FACE_LANDMARKS = 5 };

const char *const XPU_ROW_ORDER_NAMES[] = {"auto",       "scores",   "objectness", "landmarks",
                                           "best-class", "numbered", "oriented",   "oriented-best-class",
                                           NULL};

const XpuRowForm XPU_ROW_FORMS[] = {
    [XPU_ROWS_SCORES] = {"a box and a score for each class", .score = 4, .format = XPU_BOX_CXCYWH},
    [XPU_ROWS_OBJECTNESS] = {"a box, an objectness and a score for each class", .objectness = 4, .score = 5,
                             .format = XPU_BOX_CXCYWH},
    [XPU_ROWS_LANDMARKS] = {"a box, an objectness, landmarks and a score for each class", .objectness = 4,
                            .score = 5, .has_landmarks = TRUE, .format = XPU_BOX_CXCYWH},
    [XPU_ROWS_BEST_CLASS] = {"a box, a score and a class", .score = 4, .class_number = 5,
                             .format = XPU_BOX_XYXY},
    [XPU_ROWS_NUMBERED] = {"the image's number, a box, a class and a score", .box = 1, .score = 6,
                           .class_number = 5, .format = XPU_BOX_XYXY},
    [XPU_ROWS_ORIENTED] = {"a box, a score for each class and an angle", .score = 4, .has_angle = TRUE,
                           .format = XPU_BOX_CXCYWH},
    [XPU_ROWS_ORIENTED_BEST_CLASS] = {"a box, a score, a class and an angle", .score = 4, .class_number = 5,
                                      .has_angle = TRUE, .format = XPU_BOX_CXCYWH},
};

typedef struct {
  const XpuModelView *model;
  const XpuRows *rows;
} Row;

static XpuRowField field_of(const Row *row, gint64 field)
{
  return xpu_row_field_trace(row->model, row->rows, field);
}

static gboolean may_be_score(const Row *row, gint64 field)
{
  XpuRowField found = field_of(row, field);
  return xpu_row_field_may_be_score(&found);
}

static gboolean is_position(const Row *row, gint64 field)
{
  XpuRowFieldKind kind = field_of(row, field).kind;
  return kind == XPU_HOLDS_POSITION || kind == XPU_HOLDS_LARGE;
}

/* Beside scores that have an activation, such a field is none of them. */
static gboolean is_bare(const Row *row, gint64 field)
{
  XpuRowField found = field_of(row, field);
  return found.kind == XPU_HOLDS_UNKNOWN &&
         !(found.steps & (XPU_VIA_SIGMOID | XPU_VIA_SOFTMAX | XPU_VIA_EXP));
}

/* Where positions cannot be traced, the activation of every third field still shows x, y and a confidence. */
static gboolean starts_point(const Row *row, gint64 field, gint64 end)
{
  return field + 2 < end && is_bare(row, field) && is_bare(row, field + 1) &&
         field_of(row, field + 2).kind == XPU_HOLDS_SCORE;
}

/* The scores of the classes end at a field that is no score, or that lacks the activation of the first. */
static gint64 find_end_of_scores(const Row *row, gint64 first, gint64 end)
{
  gboolean is_activated = first < end && field_of(row, first).kind == XPU_HOLDS_SCORE;
  while (first < end && may_be_score(row, first) &&
         !(is_activated && (field_of(row, first).kind == XPU_HOLDS_RAW || starts_point(row, first, end))))
    first++;
  return first;
}

/* Whether the fields from @first to @end are x and y, with or without a confidence, over and over. */
static gboolean find_keypoints(const Row *row, gint64 first, gint64 end, gint64 keypoints[2])
{
  gint64 size = first + 2 < end && !is_position(row, first + 2) ? 3 : 2;
  if ((end - first) % size)
    return FALSE;
  for (gint64 i = first; i < end; i += size) {
    gboolean is_placed =
        is_position(row, i) && is_position(row, i + 1) && (size == 2 || !is_position(row, i + 2));
    if (!is_placed && !starts_point(row, i, i + size))
      return FALSE;
  }
  keypoints[0] = (end - first) / size;
  keypoints[1] = size;
  return TRUE;
}

static void place_landmarks(const Row *row, XpuRowReading *reading)
{
  gint64 first = reading->first_score, end = first;
  gboolean is_between_scores = field_of(row, first - 1).kind == XPU_HOLDS_SCORE &&
                               field_of(row, row->rows->n_fields - 1).kind == XPU_HOLDS_SCORE;
  while (end < row->rows->n_fields && (is_position(row, end) || (is_between_scores && is_bare(row, end))))
    end++;
  /* One point and its confidence would look like one landmark and a class. */
  reading->is_marked = end > first + 2 && (end - first) % 2 == 0;
  if (!reading->keypoints[0]) {
    reading->keypoints[0] = end > first + 1 ? (end - first) / 2 : FACE_LANDMARKS;
    reading->keypoints[1] = 2;
  }
  reading->first_extra = first;
  reading->first_score += reading->keypoints[0] * reading->keypoints[1];
}

/* Shares out the fields after the box. Returns whether the graph agrees. */
static gboolean place_fields(const Row *row, const XpuRowFacts *facts, XpuRowReading *reading)
{
  const XpuRowForm *form = reading->form;
  gint64 n_extras = facts->n_weights + (form->has_landmarks ? 0 : facts->keypoints[0] * facts->keypoints[1]);
  gint64 end = row->rows->n_fields - form->has_angle - n_extras;
  gint64 least_end = MAX(reading->first_score, form->class_number) + 1;
  if (end < least_end)
    return FALSE;
  gint64 end_of_scores = form->class_number ? least_end : find_end_of_scores(row, reading->first_score, end);
  gboolean may_have_keypoints = !n_extras && !form->has_landmarks && !form->has_angle;
  gint64 seen[2];
  if (may_have_keypoints && end_of_scores >= least_end && end_of_scores < end &&
      find_keypoints(row, end_of_scores, end, seen)) {
    memcpy(reading->keypoints, seen, sizeof seen);
    end = end_of_scores;
  }
  reading->has_room = !form->class_number || end == least_end;
  reading->n_classes = form->class_number ? 0 : end - reading->first_score;
  reading->first_extra = form->has_landmarks ? reading->first_extra : end;
  return end_of_scores == end && may_be_score(row, reading->first_score);
}

static gboolean check_objectness(const Row *row, XpuRowReading *reading)
{
  XpuRowField objectness = field_of(row, reading->form->objectness);
  if (!reading->form->has_landmarks) /* YOLOv6 has none, and keeps the place of v5's with a 1. */
    reading->is_marked = objectness.kind == XPU_HOLDS_CONSTANT && objectness.first == 1;
  return xpu_row_field_may_be_score(&objectness);
}

static gboolean check_class_number(const Row *row, XpuRowReading *reading)
{
  XpuRowFieldKind kind = field_of(row, reading->form->class_number).kind;
  reading->is_marked = kind == XPU_HOLDS_WHOLE;
  return kind != XPU_HOLDS_SCORE && kind != XPU_HOLDS_POSITION;
}

static gboolean check_image_number(const Row *row, XpuRowReading *reading)
{
  XpuRowField number = field_of(row, 0);
  reading->is_marked =
      number.kind == XPU_HOLDS_WHOLE || (number.kind == XPU_HOLDS_CONSTANT && number.first == 0);
  return reading->is_marked || number.kind == XPU_HOLDS_UNKNOWN;
}

/* Only a turned box needs a sine to place its centre. */
static gboolean check_angle(const Row *row, const XpuRowFacts *facts, XpuRowReading *reading)
{
  gboolean is_turned = facts->is_oriented || reading->box.steps & XPU_VIA_SINE;
  if (!reading->form->has_angle)
    return !is_turned;
  XpuRowField angle = field_of(row, row->rows->n_fields - 1);
  /* Ultralytics spreads a sigmoid over half a turn. */
  gboolean is_angle = angle.steps & XPU_VIA_SIGMOID && ABS(angle.gain - G_PI) < 0.01;
  /* A score and a class take as many fields as two scores, and no export gives them with an angle for each
   * cell. */
  gboolean may_be_scores = reading->form->class_number && !reading->is_marked &&
                           xpu_yolo_count_anchors(row->model, row->rows->n_rows);
  reading->is_marked = (is_turned || is_angle) && !may_be_scores;
  return is_turned || is_angle || angle.kind == XPU_HOLDS_UNKNOWN || angle.kind == XPU_HOLDS_RAW;
}

XpuRowReading xpu_rows_read_as(const XpuModelView *model, const XpuRows *rows, const XpuRowFacts *facts,
                               XpuRowOrder order)
{
  const XpuRowForm *form = &XPU_ROW_FORMS[order];
  const Row row = {model, rows};
  XpuRowReading reading = {
      .form = form, .first_score = form->score, .keypoints = {facts->keypoints[0], facts->keypoints[1]}};
  if (facts->n_weights && (form->has_landmarks || form->has_angle))
    return reading;
  if (form->has_landmarks)
    place_landmarks(&row, &reading);
  gboolean agrees = place_fields(&row, facts, &reading);
  if (!reading.has_room)
    return (XpuRowReading){.form = form};
  reading.box = xpu_box_trace(model, rows, form->box);
  reading.fits = agrees && !reading.box.has_integers &&
                 (!form->objectness || check_objectness(&row, &reading)) &&
                 (!form->class_number || check_class_number(&row, &reading)) &&
                 (!form->box || check_image_number(&row, &reading)) && check_angle(&row, facts, &reading);
  reading.is_marked &= reading.fits;
  return reading;
}
