/* Scores and corner boxes, as SSD and Ultraface give. */
#include "decoders/decoders-glsl.h"
#include "decoders/table.h"

static gboolean names_background(const GArray *labels)
{
  g_autofree char *first = g_ascii_strdown(g_quark_to_string(g_array_index(labels, GQuark, 0)), -1);
  return strstr(first, "background") != NULL;
}

static gboolean read_anchors(const XpuModelView *model, XpuTable *table, XpuHead *head)
{
  const XpuNetworkOutput *scores = &model->outputs[table->scores];
  const XpuHints *hints = &model->hints;
  guint n_labels = model->labels->len;
  if (!hints->box_format && xpu_network_tail(model->network, table->boxes, FALSE) == XPU_TAIL_BIAS) {
    head->advice = "The boxes come straight from a layer, as offsets from anchors do. Export the model with "
                   "its box decoding, or give xpu-box-format in a .modelinfo file.";
    return FALSE;
  }
  if (!hints->activation && xpu_network_tail(model->network, table->scores, FALSE) == XPU_TAIL_BIAS) {
    head->advice = model->chosen ? "The scores are logits: give xpu-activation in a .modelinfo file." : NULL;
    return FALSE;
  }
  gboolean shares_out = hints->activation == XPU_ACTIVATION_SOFTMAX || scores->has_softmax ||
                        (scores->has_exp && !scores->has_sigmoid);
  table->is_first_labelled = n_labels == table->n_columns && names_background(model->labels);
  table->skips_first = table->n_columns > 1 &&
                       (n_labels ? n_labels + 1 == table->n_columns || table->is_first_labelled : shares_out);
  head->suppresses = TRUE;
  return model->chosen || xpu_decoder_is_activated(scores) || xpu_decoder_is_named(scores, "score conf");
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  XpuTable table;
  if (xpu_table_find_pair(model, &table)) {
    if (!read_anchors(model, &table, head))
      return FALSE;
  } else if (xpu_table_find_list(model, &table) && (model->chosen || table.count >= 0)) {
    /* A model that counts its results has suppressed them itself. */
    head->suppresses = table.count < 0 && !model->outputs[table.boxes].shape_output;
  } else {
    return FALSE;
  }
  xpu_table_describe(model, &table, head);
  return TRUE;
}

const XpuDecoder XPU_DECODER_BOXES = {
    .name = "boxes",
    .description = "Scores and corner boxes, as SSD and Ultraface give",
    .expects = "scores [1, N, classes] and boxes [1, N, 4], or boxes, scores, classes and their count",
    .preprocessing = {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_OBJECTS,
    .recognise = recognise,
    .glsl = TABLE_GLSL,
};
