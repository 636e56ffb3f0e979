#include "decoders/table.h"

#include "base/glsl.h"
#include "decoders/yolo-outputs.h"

enum { BOX_FIELDS = 4 };

/* How much an output of [1, N, 4] looks like the boxes, when there are four classes too. */
static int looks_like_boxes(const XpuNetworkOutput *output)
{
  return xpu_decoder_is_named(output, "box dets") -
         xpu_decoder_is_named(output, "score logit conf label class");
}

gboolean xpu_table_find_pair(const XpuModelView *model, XpuTable *table)
{
  const XpuNetworkOutput *a = model->outputs, *b = a + 1;
  if (model->n_outputs != 2 || !xpu_decoder_is_matrix(a) || !xpu_decoder_is_matrix(b) ||
      a->shape.dims[1] != b->shape.dims[1])
    return FALSE;
  int lead = (b->shape.dims[2] == BOX_FIELDS) - (a->shape.dims[2] == BOX_FIELDS);
  if (!lead && a->shape.dims[2] == BOX_FIELDS)
    lead = looks_like_boxes(b) - looks_like_boxes(a);
  gint64 n_columns = (lead > 0 ? a : b)->shape.dims[2];
  *table = (XpuTable){lead > 0, lead < 0, -1, -1, a->shape.dims[1], BOX_FIELDS, n_columns, 0, n_columns};
  return lead != 0;
}

static gboolean is_boxes(const XpuNetworkOutput *output)
{
  const XpuShape *shape = &output->shape;
  return xpu_type_is_float(output->type) && (shape->rank == 2 || (shape->rank == 3 && shape->dims[0] == 1)) &&
         shape->dims[shape->rank - 1] == BOX_FIELDS && xpu_shape_count(shape) > 0;
}

static gboolean is_classes(const XpuModelView *model, guint index)
{
  const XpuNetworkOutput *output = &model->outputs[index];
  XpuRowFieldKind kind = xpu_row_field_trace_list(model, index).kind;
  if (kind == XPU_HOLDS_WHOLE || kind == XPU_HOLDS_SCORE)
    return kind == XPU_HOLDS_WHOLE;
  return !xpu_type_is_float(output->type) ||
         (xpu_decoder_is_named(output, "label class") && !xpu_decoder_is_named(output, "score conf"));
}

gboolean xpu_table_find_list(const XpuModelView *model, XpuTable *table)
{
  int boxes = -1, scores = -1, classes = -1, count = -1;
  if (model->n_outputs != 3 && model->n_outputs != 4)
    return FALSE;
  for (int i = 0; i < (int)model->n_outputs; i++)
    if (is_boxes(&model->outputs[i]) && (boxes < 0 || xpu_shape_count(&model->outputs[i].shape) >
                                                          xpu_shape_count(&model->outputs[boxes].shape)))
      boxes = i;
  if (boxes < 0)
    return FALSE;
  gint64 n_rows = xpu_shape_count(&model->outputs[boxes].shape) / BOX_FIELDS;
  for (int i = 0; i < (int)model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    gint64 length = xpu_shape_count(&output->shape);
    if (i == boxes)
      continue;
    gboolean is_count = length == 1 && (n_rows > 1 || xpu_decoder_is_named(output, "num count"));
    int *role = is_count ? &count : is_classes(model, i) ? &classes : &scores;
    if (*role >= 0 || (!is_count && length != n_rows))
      return FALSE;
    *role = i;
  }
  *table = (XpuTable){boxes, scores, classes, count, n_rows, BOX_FIELDS, 1, 0, 1};
  /* TensorFlow's object detection API puts y first. */
  table->format =
      g_str_has_prefix(model->outputs[boxes].name, "detection_boxes") ? XPU_BOX_YXYX : XPU_BOX_XYXY;
  table->units = model->is_told_size ? XPU_UNITS_PIXELS : XPU_UNITS_AUTO;
  return scores >= 0 && classes >= 0;
}

XpuBoxTrace xpu_table_trace_boxes(const XpuModelView *model, const XpuTable *table)
{
  XpuRows rows = {.output = table->boxes,
                  .n_rows = table->n_rows,
                  .n_fields = BOX_FIELDS,
                  .row_stride = table->box_stride,
                  .field_stride = 1};
  return xpu_box_trace(model, &rows, 0);
}

gboolean xpu_table_has_cells(const XpuModelView *model, const XpuTable *table)
{
  if (table->count >= 0 || model->outputs[table->boxes].shape_output)
    return FALSE;
  XpuBoxTrace box = xpu_table_trace_boxes(model, table);
  return !(box.steps & XPU_VIA_SORTED) &&
         (xpu_yolo_count_anchors(model, table->n_rows) || (box.has_grid && box.units == XPU_UNITS_PIXELS));
}

void xpu_table_describe(const XpuModelView *model, const XpuTable *table, XpuHead *head)
{
  const XpuHints *hints = &model->hints;
  XpuBoxTrace box = xpu_table_trace_boxes(model, table);
  /* A grid shows centres, but not which of two corners' numbers is x. */
  XpuBoxFormat found = box.format == XPU_BOX_CXCYWH ? box.format : table->format;
  XpuBoxFormat format = hints->box_format ? hints->box_format : found;
  XpuBoxUnits units = hints->box_units ? hints->box_units : table->units;
  head->units = units ? units : box.units;
  XpuActivation activation = hints->activation ? hints->activation : table->activation;
  gboolean is_listed = table->classes >= 0, shifts = table->skips_first && !table->is_first_labelled;
  gint64 end = table->n_columns - table->skips_last;
  head->alternatives =
      "If the scores are logits, give xpu-activation=sigmoid or xpu-activation=softmax in a .modelinfo file.";
  head->sources[0] = table->boxes;
  head->sources[1] = table->scores;
  head->sources[2] = table->classes;
  head->sources[3] = table->count;
  head->n_sources = 2 + is_listed + (table->count >= 0);
  head->n_candidates = table->n_rows * (table->takes_every_class ? table->n_columns : 1);
  head->n_classes = is_listed ? 0 : end - shifts;
  xpu_glsl_define_all(
      head->defines,
      (XpuGlslDefine[]){{"BOX_STRIDE", table->box_stride},
                        {"SCORE_STRIDE", table->score_stride},
                        {"FIRST_SCORE", table->first_score},
                        {"COLUMNS", table->n_columns},
                        {"FIRST_COLUMN", table->skips_first},
                        {"END_COLUMN", end},
                        {"COLUMN_OF_CLASS_0", shifts},
                        {"LISTED", is_listed},
                        {"FIRST_CLASS", table->classes == (int)table->scores ? table->first_score + 1 : 0},
                        {"COUNTED", table->count >= 0},
                        {"EVERY_CLASS", table->takes_every_class},
                        {"CENTRED", format == XPU_BOX_CXCYWH},
                        {"Y_FIRST", format == XPU_BOX_YXYX},
                        {"FRACTIONS", head->units == XPU_UNITS_FRACTIONS},
                        {"SIGMOID", activation == XPU_ACTIVATION_SIGMOID},
                        {"SOFTMAX", activation == XPU_ACTIVATION_SOFTMAX},
                        {0}});
}
