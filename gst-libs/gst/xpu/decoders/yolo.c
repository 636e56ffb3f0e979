/* The YOLOs whose graphs decode their own boxes. */
#include "base/glsl.h"
#include "base/log.h"
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/table.h"
#include "decoders/ultralytics.h"
#include "decoders/yolo-kernel.h"
#include "decoders/yolo-outputs.h"
#include "decoders/yolox.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DECODER)

enum { BODY_KEYPOINTS = 17, MAX_MASK_SIDE = 1024 };

typedef struct {
  const XpuModelView *model;
  const char *task; /* in Ultralytics' metadata, or NULL */
  XpuYoloOutputs outputs;
  XpuRowFacts facts;
  XpuRowReading readings[XPU_N_ROW_ORDERS];
} Yolo;

static void add_masks(const Yolo *self, XpuHead *head)
{
  const gint64 *dims = self->model->outputs[self->outputs.prototypes].shape.dims;
  head->sources[head->n_sources++] = self->outputs.prototypes;
  head->mask_side = MIN(xpu_round_up(2 * MAX(dims[2], dims[3]), 32), MAX_MASK_SIDE);
  xpu_glsl_define_all(
      head->defines,
      (XpuGlslDefine[]){{"PROTOTYPES", dims[1]}, {"MAP_HEIGHT", dims[2]}, {"MAP_WIDTH", dims[3]}, {0}});
}

static void read_every_way(Yolo *self)
{
  for (XpuRowOrder order = 1; order < XPU_N_ROW_ORDERS; order++)
    self->readings[order] = xpu_rows_read_as(self->model, &self->outputs.rows, &self->facts, order);
}

static gboolean find_rows(Yolo *self)
{
  const XpuModelView *model = self->model;
  gint64 *keypoints = self->facts.keypoints;
  memcpy(keypoints, model->hints.keypoints, sizeof model->hints.keypoints);
  if (!keypoints[0] && !g_strcmp0(self->task, "pose") &&
      xpu_network_metadata_pair(model->network, "kpt_shape", keypoints) && keypoints[1] != 2 &&
      keypoints[1] != 3)
    return FALSE;
  if (!xpu_yolo_find_outputs(model, keypoints[0] * keypoints[1], &self->outputs))
    return FALSE;
  if (self->outputs.prototypes >= 0)
    self->facts = (XpuRowFacts){.n_weights = model->outputs[self->outputs.prototypes].shape.dims[1]};
  self->facts.is_oriented = !g_strcmp0(self->task, "obb");
  read_every_way(self);
  return self->facts.n_weights || g_strcmp0(self->task, "segment") != 0;
}

/* Where the graph does not tell keypoints from classes, something else must. */
static gboolean settle_bodies(Yolo *self, XpuHead *head)
{
  const XpuRows *rows = &self->outputs.rows;
  gboolean is_pose = !g_strcmp0(self->task, "pose");
  guint n_labels = self->model->labels->len;
  for (XpuRowOrder order = 1; order < XPU_N_ROW_ORDERS; order++)
    if (self->readings[order].fits && self->readings[order].keypoints[0] && order != XPU_ROWS_LANDMARKS)
      return TRUE;
  gboolean fits_bodies = rows->n_fields == XPU_BOX_FIELDS + 1 + 3 * BODY_KEYPOINTS &&
                         self->outputs.fields_first && self->outputs.anchors == 1 && !self->facts.n_weights &&
                         xpu_row_field_trace(self->model, rows, XPU_BOX_FIELDS + 1).kind != XPU_HOLDS_SCORE;
  if (self->facts.keypoints[0] || (!is_pose && (self->task || !fits_bodies || n_labels > 1)))
    return TRUE;
  if (!fits_bodies || (!is_pose && !n_labels)) {
    head->advice = "If it is a pose model, give xpu-keypoints in a .modelinfo file; if not, set labels-file.";
    return FALSE;
  }
  self->facts.keypoints[0] = BODY_KEYPOINTS;
  self->facts.keypoints[1] = 3;
  read_every_way(self);
  return TRUE;
}

static XpuRowOrder order_by_hint(const Yolo *self)
{
  return self->model->hints.rows;
}

static XpuRowOrder order_by_mark(const Yolo *self)
{
  /* From the last, since an oriented list is a list too. */
  for (XpuRowOrder order = XPU_N_ROW_ORDERS - 1; order > 0; order--)
    if (self->readings[order].is_marked)
      return order;
  return XPU_ROWS_AUTO;
}

static gboolean has_cells(const Yolo *self)
{
  return self->outputs.anchors || self->readings[XPU_ROWS_SCORES].box.has_grid;
}

/* An objectness has a layer of its own, unless one layer gives the whole row, and then a sigmoid is in the
 * box too. */
static XpuRowOrder order_by_layers(const Yolo *self)
{
  const XpuRowReading *scores = &self->readings[XPU_ROWS_SCORES];
  if (!has_cells(self) || !scores->fits || !scores->box.is_decoded)
    return XPU_ROWS_AUTO;
  if (!self->readings[XPU_ROWS_OBJECTNESS].fits)
    return XPU_ROWS_SCORES;
  XpuRowField first = xpu_row_field_trace(self->model, &self->outputs.rows, XPU_BOX_FIELDS);
  XpuRowField second = xpu_row_field_trace(self->model, &self->outputs.rows, XPU_BOX_FIELDS + 1);
  if (first.kind != XPU_HOLDS_SCORE || second.kind != XPU_HOLDS_SCORE ||
      (first.steps | second.steps) & XPU_VIA_UNTRACED)
    return XPU_ROWS_AUTO;
  if (first.source != second.source)
    return XPU_ROWS_OBJECTNESS;
  return scores->box.steps & (XPU_VIA_SIGMOID | XPU_VIA_EXP) ? XPU_ROWS_AUTO : XPU_ROWS_SCORES;
}

/* A head may have been joined from several, so a label for each score outweighs the layers. */
static gboolean has_own_objectness(const Yolo *self)
{
  return order_by_layers(self) == XPU_ROWS_OBJECTNESS &&
         self->model->labels->len != self->readings[XPU_ROWS_SCORES].n_classes;
}

/* The shapes that only one kind of export has. */
static XpuRowOrder order_by_shape(const Yolo *self)
{
  const XpuYoloOutputs *outputs = &self->outputs;
  const XpuRowReading *list = &self->readings[XPU_ROWS_BEST_CLASS];
  XpuRowOrder order = XPU_ROWS_AUTO;
  if (outputs->anchors > 1)
    order = XPU_ROWS_OBJECTNESS;
  else if (!outputs->anchors && !outputs->fields_first && list->fits &&
           (self->task || !list->box.is_squashed))
    order = XPU_ROWS_BEST_CLASS;
  else if (self->task || (outputs->anchors && outputs->fields_first && !has_own_objectness(self)))
    order = XPU_ROWS_SCORES;
  return self->readings[order].fits ? order : XPU_ROWS_AUTO;
}

static XpuRowOrder order_by_labels(const Yolo *self)
{
  for (XpuRowOrder order = XPU_ROWS_SCORES; has_cells(self) && order <= XPU_ROWS_OBJECTNESS; order++)
    if (self->readings[order].fits && self->readings[order].n_classes == self->model->labels->len)
      return order;
  return XPU_ROWS_AUTO;
}

static XpuRowOrder order_by_choice(const Yolo *self)
{
  for (XpuRowOrder order = 1; self->model->chosen && order < XPU_N_ROW_ORDERS; order++)
    if (self->readings[order].fits && !(self->outputs.is_counted && self->readings[order].n_classes))
      return order;
  return XPU_ROWS_AUTO;
}

/* From the firmest evidence to the weakest. */
static const struct {
  const char *name;
  XpuRowOrder (*find)(const Yolo *self);
} GROUNDS[] = {
    {"xpu-rows", order_by_hint},     {"its graph", order_by_mark},    {"its shape", order_by_shape},
    {"its layers", order_by_layers}, {"its labels", order_by_labels}, {"default", order_by_choice},
};

/* The settings for the orders that fit, apart from the one that was @taken. */
static const char *list_orders(const Yolo *self, XpuRowOrder taken)
{
  g_autoptr(GString) text = g_string_new(NULL);
  for (XpuRowOrder order = 1; order < XPU_N_ROW_ORDERS; order++) {
    const XpuRowReading *reading = &self->readings[order];
    if (order != taken && reading->fits && !(self->outputs.is_counted && reading->n_classes))
      g_string_append_printf(text, "%sxpu-rows=%s for %s", text->len ? "; " : "In a .modelinfo file, give ",
                             XPU_ROW_ORDER_NAMES[order], reading->form->meaning);
  }
  if (text->len)
    g_string_append(text, ". ");
  if (taken)
    g_string_append(
        text, "xpu-keypoints tells of keypoints after the scores, and xpu-activation=sigmoid of logits.");
  return text->len ? g_intern_string(g_strchomp(text->str)) : NULL;
}

/* A row for each cell has not been suppressed, though it may hold only its best class. */
static gboolean needs_suppression(const XpuBoxTrace *box, int anchors)
{
  return !(box->steps & XPU_VIA_SORTED) && (anchors || box->has_grid);
}

/* YOLOX's rows may have been cut down to their best class too, and then only its exp is left to show. */
static void follow_yolox(const XpuBoxTrace *box, int anchors, XpuHead *head)
{
  if (anchors == 1 && box->has_exp_size)
    head->preprocessing = XPU_DECODER_YOLOX.preprocessing;
}

static gboolean recognise_lists(const XpuModelView *model, XpuTable *table, XpuHead *head)
{
  if (!model->chosen && !xpu_table_has_cells(model, table))
    return FALSE;
  XpuBoxTrace box = xpu_table_trace_boxes(model, table);
  int anchors = xpu_yolo_count_anchors(model, table->n_rows);
  table->format = box.format ? box.format : table->format;
  xpu_table_describe(model, table, head);
  head->glsl = TABLE_GLSL;
  head->suppresses = xpu_table_has_cells(model, table);
  head->is_far_fetched = !head->suppresses;
  follow_yolox(&box, anchors, head);
  return TRUE;
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  Yolo self = {.model = model, .task = xpu_ultralytics_task(model->network)};
  XpuTable lists;
  if (xpu_ultralytics_is_detr(model->network) || !g_strcmp0(self.task, "classify"))
    return FALSE;
  if (xpu_table_find_list(model, &lists))
    return recognise_lists(model, &lists, head);
  if ((!model->chosen && xpu_yolox_is_likely(model)) || !find_rows(&self))
    return FALSE;
  head->seen = xpu_rows_describe(model, &self.outputs.rows);
  if (!settle_bodies(&self, head))
    return FALSE;
  XpuRowOrder order = XPU_ROWS_AUTO;
  guint ground = 0;
  while (ground < G_N_ELEMENTS(GROUNDS) && !(order = GROUNDS[ground].find(&self)))
    ground++;
  const XpuRowReading *reading = &self.readings[order];
  head->alternatives = list_orders(&self, order);
  if (order && !reading->has_room)
    head->advice = "Its rows do not have the number of fields that xpu-rows and xpu-keypoints ask for.";
  if (!reading->has_room)
    return FALSE;
  GST_DEBUG("by %s, a row is %s. %s", GROUNDS[ground].name, reading->form->meaning, head->seen);
  xpu_yolo_describe(model, &self.outputs.rows, reading, 0, head);
  if (self.facts.n_weights)
    add_masks(&self, head);
  if (GROUNDS[ground].find == order_by_choice) {
    head->is_far_fetched =
        reading->box.is_squashed || (!has_cells(&self) && !self.outputs.is_counted &&
                                     !self.readings[XPU_ROWS_NUMBERED].fits && !reading->box.is_decoded);
    head->choices = list_orders(&self, XPU_ROWS_AUTO);
  }
  head->suppresses = reading->n_classes || needs_suppression(&reading->box, self.outputs.anchors);
  if (!reading->n_classes)
    follow_yolox(&reading->box, self.outputs.anchors, head);
  return TRUE;
}

const XpuDecoder XPU_DECODER_YOLO = {
    .name = "yolo",
    .description = "YOLO v5 to v11 and the end-to-end heads, with keypoints, masks or oriented boxes",
    .expects = "one detection output, of [1, 4 + classes, N], [1, N, 5 + classes], [1, N, 6] or [N, 7], and "
               "for masks "
               "their prototypes",
    .preprocessing = {XPU_RESIZE_LETTERBOX, XPU_ORDER_RGB, 114, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = YOLO_GLSL,
};
