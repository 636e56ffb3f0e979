/* Megvii's YOLOX: a row for each cell of each grid. */
#include "decoders/yolox.h"

#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"
#include "decoders/ultralytics.h"
#include "decoders/yolo-kernel.h"

/* Returns how many grids there are, or 0 if the output cannot be YOLOX's. */
static int read_rows(const XpuModelView *model, XpuRows *rows, XpuRowReading *reading)
{
  const gint64 *dims = model->outputs->shape.dims;
  if (model->n_outputs != 1 || !xpu_decoder_is_matrix(model->outputs) || model->outputs->shape_output)
    return 0;
  int grids = xpu_decoder_count_grids(model, dims[1]);
  if (!grids)
    return 0;
  *rows = (XpuRows){.n_rows = dims[1], .n_fields = dims[2], .row_stride = dims[2], .field_stride = 1};
  *reading = xpu_rows_read_as(model, rows, &(XpuRowFacts){0}, XPU_ROWS_OBJECTNESS);
  return reading->fits ? grids : 0;
}

gboolean xpu_yolox_is_likely(const XpuModelView *model)
{
  const XpuHints *hints = &model->hints;
  XpuRows rows;
  XpuRowReading reading;
  if (xpu_ultralytics_task(model->network) || hints->rows || !read_rows(model, &rows, &reading))
    return FALSE;
  /* Some exports decode the boxes themselves, which takes an exp. The other YOLOs with such rows have none.
   */
  if (reading.box.has_exp_size)
    return TRUE;
  if (reading.box.is_decoded || reading.box.is_squashed || reading.is_marked || reading.keypoints[0])
    return FALSE;
  gboolean has_label_for_objectness = model->labels->len == reading.n_classes + 1;
  gboolean is_told_otherwise =
      has_label_for_objectness || hints->box_units == XPU_UNITS_FRACTIONS || hints->keypoints[0];
  return !(reading.box.steps & XPU_VIA_UNTRACED && is_told_otherwise);
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  XpuRows rows;
  XpuRowReading reading;
  int grids = read_rows(model, &rows, &reading);
  if (!grids)
    return FALSE;
  gboolean is_likely = xpu_yolox_is_likely(model);
  gboolean is_decoded = reading.box.has_exp_size || reading.box.is_decoded;
  head->is_far_fetched = !is_likely;
  head->suppresses = TRUE;
  xpu_yolo_describe(model, &rows, &reading, is_decoded ? 0 : grids, head);
  head->seen = xpu_rows_describe(model, &rows);
  head->alternatives =
      "If the rows are a transposed YOLOv8's, set decoder=yolo. If they have an objectness, or "
      "a score and a class, also give xpu-rows=objectness or xpu-rows=best-class in a .modelinfo file.";
  return is_likely || model->chosen;
}

const XpuDecoder XPU_DECODER_YOLOX = {
    .name = "yolox",
    .description = "YOLOX",
    .expects = "one output of [1, N, 5 + classes], with a row for each cell of strides 8, 16 and 32",
    .preprocessing = {XPU_RESIZE_LETTERBOX_TOP_LEFT, XPU_ORDER_BGR, 114, {0, 0, 0}, {1, 1, 1}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = YOLO_GLSL,
};
