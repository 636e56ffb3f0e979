#include "decoders/decoder.h"

#include "base/log.h"
#include "decoders/evidence.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DECODER)

static gboolean recognise_anything(const XpuModelView *model, XpuHead *head)
{
  return model->chosen;
}

const XpuDecoder XPU_DECODER_NONE = {
    .name = "none",
    .description = "Attach the outputs as tensor metadata",
    .preprocessing = {XPU_RESIZE_STRETCH, XPU_ORDER_RGB, 0, {0, 0, 0}, {255, 255, 255}},
    .results = &XPU_RESULTS_TENSORS,
    .recognise = recognise_anything,
};

/* New rows go at the end: applications may have stored the property's numbers. */
const XpuDecoder *const XPU_DECODERS[] = {
    &XPU_DECODER_NONE,       &XPU_DECODER_YOLO,         &XPU_DECODER_YOLOX,
    &XPU_DECODER_CLASSIFIER, &XPU_DECODER_DETR,         &XPU_DECODER_BOXES,
    &XPU_DECODER_YUNET,      &XPU_DECODER_SEGMENTATION, NULL};

static char *describe_outputs(const XpuModelView *model)
{
  GString *text = g_string_new(NULL);
  for (guint i = 0; i < model->n_outputs; i++)
    g_string_append_printf(text, "%s\"%s\" %s", i ? ", " : "", model->outputs[i].name,
                           xpu_shape_text(&model->outputs[i].shape).text);
  return g_string_free(text, FALSE);
}

static gboolean try_decoder(const XpuDecoder *decoder, const XpuModelView *model, XpuHead *head)
{
  *head = (XpuHead){.preprocessing = decoder->preprocessing,
                    .n_sources = 1,
                    .defines = g_string_truncate(head->defines, 0)};
  return decoder->recognise(model, head);
}

static void append_name(GString *names, const XpuDecoder *decoder)
{
  g_string_append_printf(names, "%s%s", names->len ? ", " : "", decoder->name);
}

static const XpuDecoder *find_decoder(XpuModelView *model, XpuHead *head, GError **error)
{
  g_autoptr(GString) all = g_string_new(NULL), sure = g_string_new(NULL), possible = g_string_new(NULL);
  const XpuDecoder *found = NULL;
  const char *advice = NULL;
  guint n_found = 0;
  for (const XpuDecoder *const *decoder = XPU_DECODERS; *decoder; decoder++) {
    if (!(*decoder)->glsl)
      continue;
    append_name(all, *decoder);
    model->chosen = TRUE;
    gboolean is_possible = try_decoder(*decoder, model, head);
    if (is_possible)
      append_name(possible, *decoder);
    model->chosen = FALSE;
    gboolean is_sure = try_decoder(*decoder, model, head);
    GST_DEBUG("%s needs %s: %s", (*decoder)->name, (*decoder)->expects,
              is_sure       ? "the model has that"
              : is_possible ? "the model may have that"
                            : "the model has not");
    if (is_sure) {
      append_name(sure, *decoder);
      found = *decoder;
      n_found++;
    }
    advice = advice ? advice : head->advice;
  }
  if (n_found == 1 && try_decoder(found, model, head))
    return found;
  g_autofree char *outputs = describe_outputs(model);
  if (possible->len && !advice)
    xpu_network_fail(
        model->network, error,
        "no decoder is sure of the outputs %s. If the model is of one of the candidates (%s), set "
        "decoder. decoder=none gives the tensors.",
        outputs, n_found ? sure->str : possible->str);
  else
    xpu_network_fail(model->network, error,
                     "no decoder (%s) recognises the outputs %s. %s%sdecoder=none gives the tensors.",
                     all->str, outputs, advice ? advice : "", advice ? " " : "");
  return NULL;
}

const XpuDecoder *xpu_decoder_choose(const XpuDecoder *wanted, XpuModelView *model, XpuHead *head,
                                     GError **error)
{
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    GST_INFO("output \"%s\" is %s%s, after%s%s%s%s", output->name, xpu_type_info(output->type)->name,
             xpu_shape_text(&output->shape).text, output->has_softmax ? " softmax" : "",
             output->has_sigmoid ? " sigmoid" : "", output->has_exp ? " exp" : "",
             xpu_decoder_is_activated(output) ? "" : " no activation");
  }
  if (!wanted)
    return find_decoder(model, head, error);
  model->chosen = TRUE;
  if (try_decoder(wanted, model, head))
    return wanted;
  g_autofree char *outputs = describe_outputs(model);
  xpu_network_fail(model->network, error, "decoder=%s needs %s, but the model gives %s%s%s", wanted->name,
                   wanted->expects, outputs, head->advice ? ". " : "", head->advice ? head->advice : "");
  return NULL;
}
