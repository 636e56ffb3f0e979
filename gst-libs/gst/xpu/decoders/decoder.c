#include "decoders/decoder.h"

#include "analytics/metadata.h"
#include "base/error.h"
#include "base/log.h"
#include "decoders/evidence.h"
#include "decoders/user.h"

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
    &XPU_DECODER_YUNET,      &XPU_DECODER_SEGMENTATION, &XPU_DECODER_SCRFD,
    &XPU_DECODER_FILE,       &XPU_DECODER_TEXT_BOXES,   &XPU_DECODER_TEXT,
    &XPU_DECODER_EMBEDDING,  &XPU_DECODER_DEPTH,        NULL};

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
                    .units = XPU_UNITS_PIXELS,
                    .glsl = decoder->glsl,
                    .defines = g_string_truncate(head->defines, 0)};
  return decoder->recognise(model, head);
}

static void append_name(GString *names, const XpuDecoder *decoder)
{
  g_string_append_printf(names, "%s%s", names->len ? ", " : "", decoder->name);
}

/* With the space before it. */
static void append_sentence(GString *text, const char *sentence)
{
  if (sentence)
    g_string_append_printf(text, " %s", sentence);
}

/* Some decoders, and how to ask for each. */
typedef struct {
  GString *names, *settings;
  const XpuDecoder *last;
  guint count;
} Candidates;

static Candidates candidates_new(void)
{
  return (Candidates){.names = g_string_new(NULL), .settings = g_string_new(NULL)};
}

static void candidates_clear(Candidates *self)
{
  g_string_free(self->names, TRUE);
  g_string_free(self->settings, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Candidates, candidates_clear)

static void candidates_add(Candidates *self, const XpuDecoder *decoder, const XpuHead *head)
{
  append_name(self->names, decoder);
  g_string_append_printf(self->settings, " decoder=%s reads %s%s.", decoder->name,
                         head->reading ? "each row as " : "",
                         head->reading ? head->reading : decoder->expects);
  append_sentence(self->settings, head->choices);
  self->last = decoder;
  self->count++;
}

static const XpuDecoder *find_decoder(XpuModelView *model, XpuHead *head, GError **error)
{
  g_autoptr(GString) all = g_string_new(NULL);
  g_auto(Candidates) sure = candidates_new(), possible = candidates_new();
  const char *advice = NULL, *seen = NULL;
  for (const XpuDecoder *const *decoder = XPU_DECODERS; *decoder; decoder++) {
    if (!(*decoder)->glsl)
      continue;
    append_name(all, *decoder);
    model->chosen = TRUE;
    gboolean is_possible = try_decoder(*decoder, model, head) && !head->is_far_fetched;
    if (is_possible)
      candidates_add(&possible, *decoder, head);
    model->chosen = FALSE;
    gboolean is_sure = try_decoder(*decoder, model, head);
    GST_DEBUG("%s needs %s: %s", (*decoder)->name, (*decoder)->expects,
              is_sure       ? "the model has that"
              : is_possible ? "the model may have that"
                            : "the model has not");
    if (is_sure)
      candidates_add(&sure, *decoder, head);
    advice = advice ? advice : head->advice;
    seen = seen ? seen : head->seen;
  }
  if (sure.count == 1 && try_decoder(sure.last, model, head))
    return sure.last;
  const Candidates *offered = sure.count ? &sure : &possible;
  gboolean offers = offered->count && !advice;
  g_autofree char *outputs = describe_outputs(model);
  g_autoptr(GString) text = g_string_new(NULL);
  if (offers)
    g_string_printf(text, "no decoder is sure of the outputs %s.", outputs);
  else
    g_string_printf(text, "no decoder (%s) recognises the outputs %s.", all->str, outputs);
  append_sentence(text, seen);
  append_sentence(text, advice);
  if (offers)
    g_string_append_printf(text, " If the model is of one of the candidates (%s), set decoder.%s",
                           offered->names->str, offered->settings->str);
  xpu_network_fail(model->network, error,
                   "%s decoder-file reads any other head, and decoder=none gives the tensors.", text->str);
  return NULL;
}

static gboolean check_decoder(const XpuDecoder *wanted, XpuModelView *model, XpuHead *head, GError **error)
{
  model->chosen = TRUE;
  if (try_decoder(wanted, model, head))
    return TRUE;
  if (wanted == &XPU_DECODER_FILE)
    return model->decoder_file && *model->decoder_file
               ? xpu_user_head_load(model, head, error)
               : xpu_fail(error, XPU_ERROR_INVALID, "decoder=file needs a decoder-file");
  g_autofree char *outputs = describe_outputs(model);
  g_autoptr(GString) more = g_string_new(head->seen || head->advice ? "." : "");
  append_sentence(more, head->seen);
  append_sentence(more, head->advice);
  return xpu_network_fail(model->network, error, "decoder=%s needs %s, but the model gives %s%s",
                          wanted->name, wanted->expects, outputs, more->str);
}

const XpuDecoder *xpu_decoder_choose(const XpuDecoder *wanted, XpuModelView *model, XpuHead *head,
                                     GError **error)
{
  static const char *const UNITS[] = {[XPU_UNITS_AUTO] = "units that the first ones will settle",
                                      [XPU_UNITS_PIXELS] = "pixels",
                                      [XPU_UNITS_FRACTIONS] = "fractions"};
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuNetworkOutput *output = &model->outputs[i];
    GST_INFO("output \"%s\" is %s%s, after%s%s%s%s", output->name, xpu_type_info(output->type)->name,
             xpu_shape_text(&output->shape).text, output->has_softmax ? " softmax" : "",
             output->has_sigmoid ? " sigmoid" : "", output->has_exp ? " exp" : "",
             xpu_decoder_is_activated(output) ? "" : " no activation");
  }
  g_autoptr(XpuTracer) tracer = model->tracer = xpu_tracer_new(xpu_network_ir(model->network));
  const XpuDecoder *decoder = model->decoder_file && *model->decoder_file ? &XPU_DECODER_FILE : wanted;
  if (!decoder)
    decoder = find_decoder(model, head, error);
  else if (!check_decoder(decoder, model, head, error))
    decoder = NULL;
  model->tracer = NULL;
  if (!decoder)
    return NULL;
  g_autofree char *name = g_filename_display_name(xpu_network_path(model->network));
  head->model = g_intern_string(name);
  if (decoder->results == &XPU_RESULTS_OBJECTS)
    GST_INFO("its boxes are %s, in %s", head->is_oriented ? "oriented" : "upright", UNITS[head->units]);
  if (head->is_oriented && !XPU_HAS_ORIENTED_BOXES) {
    xpu_network_fail(model->network, error,
                     "gives oriented boxes, which need the metadata of GStreamer 1.26");
    return NULL;
  }
  return decoder;
}
