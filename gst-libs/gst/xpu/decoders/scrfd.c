/* InsightFace's face detector: scores, distances to the box's sides and perhaps keypoints, for each grid. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "decoders/decoders-glsl.h"
#include "decoders/fields.h"

enum { KEYPOINTS = 5, FIRST_STRIDE = 8 };

static const struct {
  const char *reader; /* in the GLSL */
  gint64 n_fields;
} KINDS[] = {{"READ_SCORE", 1}, {"READ_SIDE", XPU_BOX_FIELDS}, {"READ_POINT", 2L * KEYPOINTS}};

static const struct {
  guint grids, anchors;
} LAYOUTS[] = {{3, 2}, {5, 1}};

/* Names and order differ from export to export, but no two outputs have one shape. */
static int find_output(const XpuModelView *model, gint64 n_rows, gint64 n_fields)
{
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    const XpuShape *shape = &output->shape;
    if (xpu_type_is_float(output->type) && !output->shape_output && shape->rank >= 2 && shape->rank <= 3 &&
        shape->dims[shape->rank - 1] == n_fields && xpu_shape_count(shape) == n_rows * n_fields)
      return (int)i;
  }
  return -1;
}

static gboolean add_sources(const XpuModelView *model, guint grids, guint anchors, XpuHead *head)
{
  guint n_kinds = model->n_outputs / grids;
  if (model->n_outputs % grids || n_kinds < 2 || n_kinds > G_N_ELEMENTS(KINDS))
    return FALSE;
  head->n_sources = 0;
  head->n_candidates = 0;
  g_string_truncate(head->defines, 0);
  for (guint kind = 0; kind < n_kinds; kind++) {
    g_string_append_printf(head->defines, "#define %s(grid, at) (", KINDS[kind].reader);
    for (guint grid = 0; grid < grids; grid++) {
      gint64 stride = FIRST_STRIDE << grid;
      gint64 n_rows = anchors * xpu_div_up(model->width, stride) * xpu_div_up(model->height, stride);
      int output = find_output(model, n_rows, KINDS[kind].n_fields);
      if (output < 0)
        return FALSE;
      g_string_append_printf(head->defines, "grid == %uu ? read_%u(at) : ", grid, head->n_sources);
      head->sources[head->n_sources++] = output;
      head->n_candidates += kind ? 0 : n_rows;
    }
    g_string_append(head->defines, "0.0)\n");
  }
  head->n_keypoints = n_kinds == G_N_ELEMENTS(KINDS) ? KEYPOINTS : 0;
  head->n_keypoint_sources = head->n_keypoints ? grids : 0; /* A kernel has no room for all of five grids. */
  xpu_glsl_define_all(head->defines, (XpuGlslDefine[]){{"GRIDS", grids}, {"ANCHORS", anchors}, {0}});
  return TRUE;
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  gboolean fits = FALSE;
  for (guint i = 0; !fits && i < G_N_ELEMENTS(LAYOUTS); i++)
    fits = add_sources(model, LAYOUTS[i].grids, LAYOUTS[i].anchors, head);
  if (!fits)
    return FALSE;
  XpuActivation activation = model->hints.activation;
  /* Exports for NPUs often leave the sigmoid out. */
  gboolean has_logits = activation ? activation == XPU_ACTIVATION_SIGMOID
                                   : xpu_row_field_trace_list(model, head->sources[0]).kind == XPU_HOLDS_RAW;
  xpu_glsl_define(head->defines, "SIGMOID", has_logits);
  head->n_classes = 1;
  head->suppresses = TRUE;
  head->alternatives = "If the scores are logits, give xpu-activation=sigmoid in a .modelinfo file.";
  return TRUE;
}

const XpuDecoder XPU_DECODER_SCRFD = {
    .name = "scrfd",
    .description = "SCRFD's faces, with or without five keypoints",
    .expects =
        "scores [N, 1], distances [N, 4] and perhaps keypoints [N, 10] for each of the strides 8, 16 and "
        "32, with two rows for each cell",
    .preprocessing =
        {XPU_RESIZE_LETTERBOX_TOP_LEFT, XPU_ORDER_RGB, 0, {127.5F, 127.5F, 127.5F}, {128, 128, 128}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = SCRFD_GLSL,
};
