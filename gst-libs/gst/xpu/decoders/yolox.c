/* Megvii's YOLOX: a row for each cell of each grid. */
#include "base/glsl.h"
#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"
#include "decoders/ultralytics.h"

enum { FIELDS_BEFORE_CLASSES = 5 };

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  const XpuShape *shape =
      model->n_outputs == 1 && xpu_decoder_is_matrix(model->outputs) && !model->outputs->shape_output
          ? &model->outputs->shape
          : NULL;
  int grids = shape ? xpu_decoder_count_grids(model, shape->dims[1]) : 0;
  /* A transposed export of Ultralytics' has a row for each cell too. */
  if (!grids || shape->dims[2] <= FIELDS_BEFORE_CLASSES ||
      (!model->chosen && xpu_ultralytics_task(model->network)))
    return FALSE;
  head->n_candidates = shape->dims[1];
  head->n_classes = shape->dims[2] - FIELDS_BEFORE_CLASSES;
  head->suppresses = TRUE;
  /* Some exports decode the boxes themselves, which takes an exp. */
  xpu_glsl_define_all(head->defines, (XpuGlslDefine[]){{"ROW_STRIDE", shape->dims[2]},
                                                       {"FIELD_STRIDE", 1},
                                                       {"OBJECTNESS", TRUE},
                                                       {"END_TO_END", FALSE},
                                                       {"GRIDS", model->outputs->has_exp ? 0 : grids},
                                                       {0}});
  return TRUE;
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
