#include "gstxpuenums.h"

#include "filters/filter.h"

static GType register_once(gsize *type, const char *name, const GEnumValue *values)
{
  if (g_once_init_enter(type))
    g_once_init_leave(type, g_enum_register_static(name, values));
  return *type;
}

GType gst_xpu_precision_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_PRECISION_AUTO, "fp16 where the device is faster with it", "auto"},
      {XPU_PRECISION_FP16, "fp16 feature maps and weights, with fp32 sums", "fp16"},
      {XPU_PRECISION_FP32, "fp32 throughout", "fp32"},
      {0},
  };
  return register_once(&type, "GstXpuPrecision", values);
}

GType gst_xpu_resize_mode_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_RESIZE_AUTO, "As the model's family usually is", "auto"},
      {XPU_RESIZE_STRETCH, "Fill the input, whatever the shape", "stretch"},
      {XPU_RESIZE_LETTERBOX, "Keep the shape, with bars on both sides", "letterbox"},
      {XPU_RESIZE_LETTERBOX_TOP_LEFT, "Keep the shape, with a bar at the right or bottom",
       "letterbox-top-left"},
      {XPU_RESIZE_CROP, "Keep the shape, and fill the input with the centre", "crop"},
      {0},
  };
  return register_once(&type, "GstXpuResizeMode", values);
}

GType gst_xpu_antialias_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_ANTIALIAS_AUTO, "As the model's family was trained; xpufilter filters", "auto"},
      {XPU_ANTIALIAS_TRUE, "Filter, as Pillow does, so that every pixel counts", "true"},
      {XPU_ANTIALIAS_FALSE, "Take the four nearest pixels, as OpenCV does", "false"},
      {0},
  };
  return register_once(&type, "GstXpuAntialias", values);
}

GType gst_xpu_channel_order_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_ORDER_AUTO, "As the model's family usually is", "auto"},
      {XPU_ORDER_RGB, "Red, green, blue", "rgb"},
      {XPU_ORDER_BGR, "Blue, green, red", "bgr"},
      {0},
  };
  return register_once(&type, "GstXpuChannelOrder", values);
}

GType gst_xpu_effect_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_EFFECT_NONE, "The model's output is the new frame", "none"},
      {XPU_EFFECT_BACKGROUND_BLUR, "Blur the background", "background-blur"},
      {XPU_EFFECT_BACKGROUND_REPLACE, "Put background-file in place of the background", "background-replace"},
      {XPU_EFFECT_ALPHA, "Make the background transparent", "alpha"},
      {XPU_EFFECT_DEPTH, "Show a depth map in colours", "depth"},
      {0},
  };
  return register_once(&type, "GstXpuEffect", values);
}

GType gst_xpu_inference_region_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {FALSE, "The whole frame", "full-frame"},
      {TRUE, "Each object that an element upstream found", "roi-list"},
      {0},
  };
  return register_once(&type, "GstXpuInferenceRegion", values);
}

GType gst_xpu_roi_fit_get_type(void)
{
  static gsize type;
  static const GEnumValue values[] = {
      {XPU_ROI_BOX, "The object's box, turned upright if it has an angle", "box"},
      {XPU_ROI_SQUARE, "The square on the box's longer side", "square"},
      {XPU_ROI_FACE, "A face, aligned by its five keypoints as for ArcFace", "face"},
      {0},
  };
  return register_once(&type, "GstXpuRoiFit", values);
}

GType gst_xpu_decoder_get_type(void)
{
  static gsize type;
  static GEnumValue values[32] = {{0, "Recognise the model by its outputs", "auto"}};
  if (g_once_init_enter(&type)) {
    for (int i = 0; XPU_DECODERS[i]; i++) {
      g_assert(i + 2 < (int)G_N_ELEMENTS(values));
      values[i + 1] = (GEnumValue){i + 1, XPU_DECODERS[i]->description, XPU_DECODERS[i]->name};
    }
    g_once_init_leave(&type, g_enum_register_static("GstXpuDecoder", values));
  }
  return type;
}

const char *gst_xpu_enum_nick(GType type, int value)
{
  return g_enum_get_value(g_type_class_peek(type), value)->value_nick;
}
