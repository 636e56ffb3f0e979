/* OpenCV's face detector: four outputs for each of three grids. */
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"

enum { GRIDS = 3, KEYPOINTS = 5 };

static gboolean add_source(const XpuModelView *model, const char *name, const XpuShape *shape, XpuHead *head)
{
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    if (g_str_equal(output->name, name) && xpu_type_is_float(output->type) &&
        xpu_shape_equal(&output->shape, shape)) {
      head->sources[head->n_sources++] = i;
      return TRUE;
    }
  }
  return FALSE;
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  static const struct {
    const char *name;
    gint64 n_fields;
  } KINDS[] = {{"cls", 1}, {"obj", 1}, {"bbox", 4}, {"kps", 2L * KEYPOINTS}};
  head->n_sources = 0;
  for (int stride = 8; stride < 8 << GRIDS; stride *= 2) {
    gint64 n_cells = xpu_div_up(model->width, stride) * xpu_div_up(model->height, stride);
    for (guint i = 0; i < G_N_ELEMENTS(KINDS); i++) {
      g_autofree char *name = g_strdup_printf("%s_%d", KINDS[i].name, stride);
      if (!add_source(model, name, &XPU_SHAPE(1, n_cells, KINDS[i].n_fields), head))
        return FALSE;
    }
    head->n_candidates += n_cells;
  }
  head->n_classes = 1;
  head->n_keypoints = KEYPOINTS;
  head->suppresses = TRUE;
  return TRUE;
}

const XpuDecoder XPU_DECODER_YUNET = {
    .name = "yunet",
    .description = "YuNet's faces, with five keypoints",
    .expects = "cls_8, obj_8, bbox_8 and kps_8 with a row for each cell, and the same for strides 16 and 32",
    .preprocessing = {XPU_RESIZE_LETTERBOX_TOP_LEFT, XPU_ORDER_BGR, 0, {0, 0, 0}, {1, 1, 1}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = YUNET_GLSL,
};
