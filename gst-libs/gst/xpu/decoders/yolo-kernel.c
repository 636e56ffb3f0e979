#include "decoders/yolo-kernel.h"

#include "base/glsl.h"

static void describe_keypoints(const XpuModelView *model, const XpuRows *rows, const XpuRowReading *reading,
                               XpuHead *head)
{
  XpuRowField x = xpu_row_field_trace(model, rows, reading->first_extra);
  gboolean has_logits = reading->keypoints[1] == 3 &&
                        xpu_row_field_trace(model, rows, reading->first_extra + 2).kind == XPU_HOLDS_RAW &&
                        x.kind == XPU_HOLDS_POSITION;
  /* Some exports divide only the boxes by the input's size. */
  gboolean stays_in_pixels = x.kind == XPU_HOLDS_POSITION && x.gain > 1;
  head->n_keypoints = reading->keypoints[0];
  xpu_glsl_define_all(
      head->defines,
      (XpuGlslDefine[]){{"KEYPOINT_FIELDS", reading->keypoints[1]},
                        {"KEYPOINT_SIGMOID", has_logits},
                        {"KEYPOINT_FRACTIONS", head->units == XPU_UNITS_FRACTIONS && !stays_in_pixels},
                        {0}});
}

/* Whether nothing shows that the field at @place after the box is a score. The numbers then have to. */
static gboolean is_open_score(const XpuModelView *model, const XpuRows *rows, const XpuRowReading *reading,
                              int grids, int place)
{
  const XpuRowForm *form = reading->form;
  gboolean is_told = model->hints.rows || model->hints.activation || (grids && model->chosen);
  gboolean has_only_scores = !form->class_number && !form->has_angle && !form->has_landmarks;
  return !is_told && has_only_scores && reading->first_score + reading->n_classes >= XPU_BOX_FIELDS + 2 &&
         xpu_row_field_trace(model, rows, XPU_BOX_FIELDS + place).kind == XPU_HOLDS_UNKNOWN;
}

/* YOLOv6's rows have the shape of YOLOX's, and of YOLOv8's once those are transposed. */
static gboolean may_be_v6(const XpuModelView *model, const XpuRows *rows, const XpuRowReading *reading,
                          int grids)
{
  gboolean has_rival = grids ? (reading->box.steps & XPU_VIA_UNTRACED) != 0
                             : !reading->form->objectness && rows->field_stride == 1 && model->chosen &&
                                   model->labels->len != reading->n_classes;
  return has_rival && is_open_score(model, rows, reading, grids, 0);
}

static gboolean may_be_best_class(const XpuModelView *model, const XpuRows *rows,
                                  const XpuRowReading *reading, int grids)
{
  return rows->n_fields == XPU_BOX_FIELDS + 2 && model->labels->len != 1 &&
         is_open_score(model, rows, reading, grids, 1);
}

void xpu_yolo_describe(const XpuModelView *model, const XpuRows *rows, const XpuRowReading *reading,
                       int grids, XpuHead *head)
{
  const XpuRowForm *form = reading->form;
  const XpuHints *hints = &model->hints;
  XpuBoxFormat format = reading->box.format && !form->has_angle ? reading->box.format : form->format;
  format = hints->box_format && !grids ? hints->box_format : format;
  head->units = hints->box_units ? hints->box_units : reading->box.units;
  head->units = grids ? XPU_UNITS_PIXELS : head->units;
  /* An objectness and one class take as many fields as a score and a class's number. */
  gboolean doubts_class = form->objectness && reading->n_classes == 1 && !hints->rows && !hints->activation &&
                          xpu_row_field_trace(model, rows, reading->first_score).kind == XPU_HOLDS_UNKNOWN;
  head->sources[0] = rows->output;
  head->n_candidates = rows->n_rows;
  head->n_classes = reading->n_classes;
  head->is_oriented = form->has_angle;
  head->reading = form->meaning;
  if (reading->keypoints[0])
    describe_keypoints(model, rows, reading, head);
  xpu_glsl_define_all(head->defines,
                      (XpuGlslDefine[]){{"ROW_STRIDE", rows->row_stride},
                                        {"FIELD_STRIDE", rows->field_stride},
                                        {"FIRST_BOX", form->box},
                                        {"OBJECTNESS", form->objectness},
                                        {"FIRST_SCORE", reading->first_score},
                                        {"CLASS_NUMBER", form->class_number},
                                        {"FIRST_EXTRA", reading->first_extra},
                                        {"ANGLE", form->has_angle ? rows->n_fields - 1 : 0},
                                        {"GRIDS", grids},
                                        {"DOUBTS_GRIDS", grids && reading->box.steps & XPU_VIA_UNTRACED},
                                        {"DOUBTS_CLASS", doubts_class},
                                        {"DOUBTS_FIRST", may_be_v6(model, rows, reading, grids)},
                                        {"DOUBTS_SECOND", may_be_best_class(model, rows, reading, grids)},
                                        {"CENTRED", format == XPU_BOX_CXCYWH},
                                        {"Y_FIRST", format == XPU_BOX_YXYX},
                                        {"FRACTIONS", head->units == XPU_UNITS_FRACTIONS},
                                        {"SIGMOID", hints->activation == XPU_ACTIVATION_SIGMOID},
                                        {0}});
}
