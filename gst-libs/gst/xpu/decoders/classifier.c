/* One score for each class. */
#include "base/glsl.h"
#include "decoders/decoders-glsl.h"
#include "decoders/evidence.h"
#include "decoders/fields.h"
#include "decoders/ultralytics.h"

enum { SHORTEST_EMBEDDING = 32 };

/* An embedding is a vector too, and a softmax would make classes of it that never reach the threshold. */
static gboolean has_classes(const XpuModelView *model)
{
  const XpuNetworkOutput *output = model->outputs;
  if (model->chosen || model->labels->len || model->hints.activation ||
      xpu_ultralytics_task(model->network) || output->has_softmax || output->has_exp)
    return TRUE;
  XpuRowField scores = xpu_row_field_trace_list(model, 0);
  gboolean is_log_softmax = (scores.steps & XPU_VIA_LOG) != 0;
  return is_log_softmax || (output->has_sigmoid && scores.kind == XPU_HOLDS_SCORE);
}

static gboolean recognise(const XpuModelView *model, XpuHead *head)
{
  const XpuNetworkOutput *output = model->outputs;
  gint64 longest = 1;
  for (int i = 0; i < output->shape.rank; i++)
    longest = MAX(longest, output->shape.dims[i]);
  XpuActivation activation = model->hints.activation;
  if (!activation)
    activation = xpu_decoder_is_activated(output) ? XPU_ACTIVATION_NONE : XPU_ACTIVATION_SOFTMAX;
  /* The softmax of a single logit would always be 1. */
  if (model->n_outputs != 1 || !xpu_type_is_float(output->type) || output->shape_output ||
      longest != xpu_shape_count(&output->shape) ||
      (longest == 1 && !output->has_sigmoid &&
       (!model->hints.activation || activation == XPU_ACTIVATION_SOFTMAX)))
    return FALSE;
  gboolean is_guess = !has_classes(model);
  if (is_guess && longest >= SHORTEST_EMBEDDING) {
    head->seen = "It has no labels and ends in no softmax, so it may be an embedding and no classifier.";
    return FALSE;
  }
  if (is_guess)
    head->assumption =
        "has no labels and ends in no softmax, so its short vector is assumed to hold a logit for "
        "each class. If it does, set labels-file or decoder=classifier. If it holds anything "
        "else, such as a position or an age, set decoder=none.";
  head->alternatives =
      "If the scores are logits, give xpu-activation=softmax or xpu-activation=sigmoid in a .modelinfo file.";
  head->n_candidates = head->n_classes = longest;
  head->needs_softmax = activation == XPU_ACTIVATION_SOFTMAX;
  xpu_glsl_define(head->defines, "SIGMOID", activation == XPU_ACTIVATION_SIGMOID);
  if (xpu_ultralytics_task(model->network)) /* which does not use ImageNet's statistics */
    head->preprocessing = (XpuPreprocessing){XPU_RESIZE_CROP, XPU_ORDER_RGB,   0,
                                             {0, 0, 0},       {255, 255, 255}, .antialiases = TRUE};
  return TRUE;
}

const XpuDecoder XPU_DECODER_CLASSIFIER = {
    .name = "classifier",
    .description = "Classify the whole frame",
    .expects = "one output with a score for each class",
    .preprocessing = {XPU_RESIZE_CROP,
                      XPU_ORDER_RGB,
                      0,
                      {123.675F, 116.28F, 103.53F},
                      {58.395F, 57.12F, 57.375F},
                      .antialiases = TRUE},
    .results = &XPU_RESULTS_CLASSES,
    .recognise = recognise,
    .glsl = CLASSIFIER_GLSL,
};
