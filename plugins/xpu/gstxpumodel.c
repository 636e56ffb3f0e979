#include "gstxpumodel.h"

#include "gstxpuenums.h"
#include "gstxpuerror.h"

void gst_xpu_model_class_add_properties(gpointer klass, gssize offset, GParamFlags model_file_flags)
{
  const GstXpuProperty properties[] = {
      {offsetof(XpuInferenceOptions, model_file),
       g_param_spec_string("model-file", "Model file", "The ONNX file to run", NULL, model_file_flags)},
      {offsetof(XpuInferenceOptions, precision),
       g_param_spec_enum("precision", "Precision", "How feature maps and weights are stored",
                         gst_xpu_precision_get_type(), XPU_PRECISION_AUTO, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, input_size),
       g_param_spec_string("input-size", "Input size",
                           "WIDTHxHEIGHT, for a model that leaves its size open or was traced with another",
                           NULL, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, resize),
       g_param_spec_enum("resize-mode", "Resize mode", "How a frame is fitted to the model's input",
                         gst_xpu_resize_mode_get_type(), XPU_RESIZE_AUTO, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, antialias),
       g_param_spec_enum("antialias", "Antialias", "Whether a frame is filtered when it is shrunk",
                         gst_xpu_antialias_get_type(), XPU_ANTIALIAS_AUTO, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, pad_value),
       g_param_spec_int("pad-value", "Pad value",
                        "The letterbox bars, before normalisation (-1 follows the model's family)", -1, 255,
                        -1, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, order),
       g_param_spec_enum("channel-order", "Channel order", "The order of colours in the model's input",
                         gst_xpu_channel_order_get_type(), XPU_ORDER_AUTO, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, mean),
       g_param_spec_string(
           "mean", "Mean",
           "One number, or three between commas: the input is (pixel - mean) / std, "
           "with pixels from 0 to 255, or from 0 to 1 if both are fractions (unset follows the model)",
           NULL, GST_XPU_READY)},
      {offsetof(XpuInferenceOptions, std),
       g_param_spec_string("std", "Standard deviation", "One number, or three between commas: see mean", NULL,
                           GST_XPU_READY)},
      {0},
  };
  gst_xpu_properties_install(klass, offset, properties);
  gst_xpu_element_class_add_provider(klass);
}

void gst_xpu_model_post_setup(gpointer element, const XpuInferenceSetup *setup)
{
  const XpuPreprocessing *steps = &setup->preprocessing;
  g_autofree char *size = g_strdup_printf("%dx%d", (int)setup->width, (int)setup->height);
  g_autofree char *mean = xpu_preprocess_print(steps->mean, setup->channels),
                  *std = xpu_preprocess_print(steps->std, setup->channels);
  GstStructure *report = gst_structure_new_empty("xpu-setup");
  gst_structure_set(report, "device", G_TYPE_STRING, xpu_model_device_name(setup->model), NULL);
  if (setup->model->session)
    gst_structure_set(report, "provider", G_TYPE_STRING, xpu_session_provider(setup->model->session)->name,
                      NULL);
  gst_structure_set(report, "precision", G_TYPE_STRING, xpu_model_precision_name(setup->model), NULL);
  if (setup->decoder)
    gst_structure_set(report, "decoder", G_TYPE_STRING, setup->decoder->name, NULL);
  gst_structure_set(report, "input-size", G_TYPE_STRING, size, NULL);
  gst_structure_set(report, "resize-mode", G_TYPE_STRING,
                    gst_xpu_enum_nick(gst_xpu_resize_mode_get_type(), steps->resize), NULL);
  gst_structure_set(report, "antialias", G_TYPE_STRING, xpu_antialias_name(steps->antialiases), NULL);
  gst_structure_set(report, "channel-order", G_TYPE_STRING,
                    gst_xpu_enum_nick(gst_xpu_channel_order_get_type(), steps->order), NULL);
  gst_structure_set(report, "pad-value", G_TYPE_INT, steps->pad_value, NULL);
  gst_structure_set(report, "mean", G_TYPE_STRING, mean, "std", G_TYPE_STRING, std, NULL);
  xpu_stream_set_model(gst_xpu_element_stream(element), setup->model->shared->member.name);
  gst_xpu_element_await(element, setup->model);
  if (setup->warning)
    gst_xpu_post_warning(element, "%s", setup->warning);
  gst_element_post_message(element, gst_message_new_element(element, report));
}
