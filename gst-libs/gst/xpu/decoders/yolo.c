/* Ultralytics' detectors, whose graphs decode their own boxes into the input's pixels. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"
#include "decoders/ultralytics.h"

enum { BOX_FIELDS = 4, END_TO_END_FIELDS = 6, V5_ANCHORS = 3, BODY_KEYPOINTS = 17, MAX_MASK_SIDE = 1024 };

/* The main output, which is [a, b]. */
typedef struct {
  gint64 a, b;
  gint64 n_extras; /* the fields after the classes */
  gboolean is_counted;
  gboolean fields_first, has_objectness, is_end_to_end;
} Rows;

static gboolean find_rows(const XpuNetworkOutput *output, Rows *rows)
{
  const XpuShape *shape = &output->shape;
  gboolean is_list = xpu_type_is_float(output->type) && shape->rank == 2 && xpu_shape_count(shape) > 0 &&
                     (shape->dims[0] > 1 || output->shape_output);
  if (!is_list && !xpu_decoder_is_matrix(output))
    return FALSE;
  *rows = (Rows){shape->dims[shape->rank - 2], shape->dims[shape->rank - 1], 0, output->shape_output != 0};
  return TRUE;
}

static gboolean add_masks(const XpuModelView *model, guint output, Rows *rows, XpuHead *head)
{
  const XpuNetworkOutput *prototypes = &model->outputs[output];
  const gint64 *dims = prototypes->shape.dims;
  if (!xpu_type_is_float(prototypes->type) || prototypes->shape.rank != 4 || dims[0] != 1 ||
      !xpu_shape_count(&prototypes->shape) || prototypes->shape_output ||
      ABS(dims[2] * model->width - dims[3] * model->height) > MAX(model->width, model->height))
    return FALSE;
  rows->n_extras = dims[1];
  head->sources[head->n_sources++] = output;
  head->mask_side = MIN(xpu_round_up(2 * MAX(dims[2], dims[3]), 32), MAX_MASK_SIDE);
  xpu_glsl_define_all(
      head->defines,
      (XpuGlslDefine[]){{"PROTOTYPES", dims[1]}, {"MAP_HEIGHT", dims[2]}, {"MAP_WIDTH", dims[3]}, {0}});
  return TRUE;
}

/* Keypoints look like classes, so something else must tell of them. */
static gboolean add_keypoints(const XpuModelView *model, const char *task, Rows *rows, XpuHead *head)
{
  gint64 shape[2] = {model->hints.keypoints[0], model->hints.keypoints[1]};
  gboolean is_pose = !g_strcmp0(task, "pose");
  if (!shape[0] && !(is_pose && xpu_network_metadata_pair(model->network, "kpt_shape", shape))) {
    gboolean fits_bodies =
        rows->a == BOX_FIELDS + 1 + 3 * BODY_KEYPOINTS && xpu_decoder_count_grids(model, rows->b);
    if (!is_pose && (task || !fits_bodies || model->labels->len > 1))
      return TRUE;
    if (!fits_bodies || (!is_pose && !model->labels->len)) {
      head->advice =
          "If it is a pose model, give xpu-keypoints in a .modelinfo file; if not, set labels-file.";
      return FALSE;
    }
    shape[0] = BODY_KEYPOINTS;
    shape[1] = 3;
  }
  rows->n_extras = shape[0] * shape[1];
  head->n_keypoints = shape[0];
  xpu_glsl_define(head->defines, "KEYPOINT_FIELDS", shape[1]);
  return shape[1] == 2 || shape[1] == 3;
}

static gboolean choose_form(const XpuModelView *model, gboolean is_sure, Rows *rows)
{
  gboolean is_short = rows->b == END_TO_END_FIELDS + rows->n_extras;
  if (rows->is_counted)
    return rows->is_end_to_end = is_short;
  if (xpu_decoder_count_grids(model, rows->b))
    return rows->fields_first = TRUE;
  if (rows->a % V5_ANCHORS == 0 && xpu_decoder_count_grids(model, rows->a / V5_ANCHORS))
    return rows->has_objectness = TRUE;
  if (is_short && !xpu_decoder_count_grids(model, rows->a))
    return rows->is_end_to_end = TRUE;
  rows->fields_first = rows->a < rows->b;
  return is_sure;
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  const char *task = xpu_ultralytics_task(model->network);
  guint first = model->n_outputs == 2 && model->outputs->shape.rank == 4;
  Rows rows;
  if (model->n_outputs > 2 || !find_rows(&model->outputs[first], &rows) ||
      xpu_ultralytics_is_detr(model->network) || !g_strcmp0(task, "classify"))
    return FALSE;
  if (!g_strcmp0(task, "obb")) {
    head->advice = "Oriented boxes are not supported.";
    return FALSE;
  }
  head->sources[0] = first;
  gboolean has_extras = model->n_outputs == 2
                            ? add_masks(model, !first, &rows, head)
                            : g_strcmp0(task, "segment") != 0 && add_keypoints(model, task, &rows, head);
  if (!has_extras || !choose_form(model, model->chosen || task, &rows))
    return FALSE;
  gint64 first_extra = (rows.fields_first ? rows.a : rows.b) - rows.n_extras;
  if (first_extra <= BOX_FIELDS + rows.has_objectness)
    return FALSE;
  head->n_candidates = rows.fields_first ? rows.b : rows.a;
  head->n_classes = rows.is_end_to_end ? 0 : first_extra - BOX_FIELDS - rows.has_objectness;
  head->suppresses = !rows.is_end_to_end;
  xpu_glsl_define_all(head->defines, (XpuGlslDefine[]){{"ROW_STRIDE", rows.fields_first ? 1 : rows.b},
                                                       {"FIELD_STRIDE", rows.fields_first ? rows.b : 1},
                                                       {"OBJECTNESS", rows.has_objectness},
                                                       {"END_TO_END", rows.is_end_to_end},
                                                       {"FIRST_EXTRA", first_extra},
                                                       {"GRIDS", 0},
                                                       {0}});
  return TRUE;
}

const XpuDecoder XPU_DECODER_YOLO = {
    .name = "yolo",
    .description = "YOLO v5 to v11 and the end-to-end heads, with keypoints or masks",
    .expects =
        "one detection output, of [1, 4 + classes, N], [1, N, 5 + classes] or [1, N, 6], and for masks "
        "their prototypes",
    .preprocessing = {XPU_RESIZE_LETTERBOX, XPU_ORDER_RGB, 114, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = YOLO_GLSL,
};
