/* DETR and its descendants, which give one box for each query and need no suppression. */
#include "decoders/decoders-glsl.h"
#include "decoders/table.h"
#include "decoders/ultralytics.h"
#include "decoders/yolo-outputs.h"

enum { BOX_FIELDS = 4, END_TO_END_FIELDS = 6, COCO_IDS = 91 };

/* The original has a softmax, whose last column is "no object". It is also alone in taking its boxes straight
 * from a layer: its descendants, which score each class by a sigmoid, add them to reference points. */
static gboolean is_original(const XpuModelView *model, const XpuTable *table)
{
  if (model->hints.activation)
    return model->hints.activation == XPU_ACTIVATION_SOFTMAX;
  if (xpu_decoder_is_activated(&model->outputs[table->scores]))
    return !model->outputs[table->scores].has_sigmoid;
  /* They choose those points, or undo a sigmoid on them. Many are trained with a spare class too. */
  if (xpu_network_sorts_or_takes_logs(model->network))
    return FALSE;
  return (model->labels->len ? model->labels->len : COCO_IDS) + 1 == table->n_columns ||
         xpu_network_tail(model->network, table->boxes, TRUE) == XPU_TAIL_BIAS;
}

static gboolean read_queries(const XpuModelView *model, XpuTable *table, XpuHead *head)
{
  const XpuNetworkOutput *boxes = &model->outputs[table->boxes], *scores = &model->outputs[table->scores];
  gboolean is_activated = xpu_decoder_is_activated(scores);
  gboolean is_likely = boxes->has_sigmoid || (!is_activated && xpu_decoder_is_named(scores, "logit"));
  /* Boxes with no activation at all are offsets from anchors that the model does not have. */
  if (scores->shape_output || !(is_likely || model->chosen) ||
      (!model->chosen && xpu_network_tail(model->network, table->boxes, FALSE) == XPU_TAIL_BIAS))
    return FALSE;
  table->skips_last = table->n_columns > 1 && is_original(model, table);
  table->takes_every_class = !table->skips_last;
  table->activation = is_activated        ? XPU_ACTIVATION_NONE
                      : table->skips_last ? XPU_ACTIVATION_SOFTMAX
                                          : XPU_ACTIVATION_SIGMOID;
  table->format = XPU_BOX_CXCYWH;
  table->units = XPU_UNITS_FRACTIONS;
  if (table->skips_last) {
    head->preprocessing = XPU_DECODER_CLASSIFIER.preprocessing;
    head->preprocessing.resize = XPU_RESIZE_STRETCH;
  }
  return TRUE;
}

/* In Ultralytics' RT-DETR, each box is followed by a score for each class, or by a score and a class. */
static gboolean find_joined(const XpuModelView *model, XpuTable *table, XpuHead *head)
{
  if (model->n_outputs != 1 || !xpu_decoder_is_matrix(model->outputs))
    return FALSE;
  gint64 n_rows = model->outputs->shape.dims[1], n_fields = model->outputs->shape.dims[2];
  *table = (XpuTable){0,
                      0,
                      -1,
                      -1,
                      n_rows,
                      n_fields,
                      n_fields,
                      BOX_FIELDS,
                      n_fields - BOX_FIELDS,
                      .format = XPU_BOX_CXCYWH,
                      .units = XPU_UNITS_FRACTIONS};
  guint n_labels = model->labels->len;
  if (n_fields == END_TO_END_FIELDS &&
      ((n_labels && n_labels != table->n_columns) || xpu_network_ends_in_integers(model->network, 0))) {
    table->classes = 0;
    table->n_columns = 1;
  }
  if (n_fields <= BOX_FIELDS)
    return FALSE;
  XpuBoxTrace box = xpu_table_trace_boxes(model, table);
  gboolean may_be_fractions = box.is_squashed || (box.steps & XPU_VIA_UNTRACED && !box.is_decoded);
  head->is_far_fetched = !may_be_fractions || n_fields >= n_rows || xpu_yolo_count_anchors(model, n_rows);
  head->reading = table->classes ? "a box in fractions and a score for each class"
                                 : "a box in fractions, a score and a class";
  return model->chosen || xpu_ultralytics_is_detr(model->network);
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  XpuTable table;
  gboolean fits = xpu_table_find_pair(model, &table) ? read_queries(model, &table, head)
                  : xpu_table_find_list(model, &table)
                      ? model->chosen || (table.count < 0 && !xpu_table_has_cells(model, &table))
                      : find_joined(model, &table, head);
  if (!fits)
    return FALSE;
  xpu_table_describe(model, &table, head);
  /* Ultralytics loads a detector's pictures with OpenCV. Lists come from the code of RT-DETR, D-FINE and
   * DEIM, whose training resizes both with and without a filter. */
  if (xpu_ultralytics_task(model->network) || (table.classes >= 0 && table.classes != (int)table.boxes))
    head->preprocessing.antialiases = FALSE;
  if (table.skips_last && model->labels->len == table.n_columns) /* with one for "no object" */
    head->n_classes++;
  return TRUE;
}

const XpuDecoder XPU_DECODER_DETR = {
    .name = "detr",
    .description = "DETR, RT-DETR, D-FINE and DEIM",
    .expects = "logits [1, N, classes] and boxes [1, N, 4], or labels, boxes and scores",
    .preprocessing = {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {0, 0, 0}, {255, 255, 255}, .antialiases = TRUE},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = TABLE_GLSL,
};
