/* The types of the properties that choose among names. */
#pragma once

#include "decoders/decoder.h"

#include <glib-object.h>

GType gst_xpu_precision_get_type(void);
GType gst_xpu_resize_mode_get_type(void);
GType gst_xpu_antialias_get_type(void);
GType gst_xpu_channel_order_get_type(void);
GType gst_xpu_effect_get_type(void);
/* TRUE is "roi-list". */
GType gst_xpu_inference_region_get_type(void);
GType gst_xpu_roi_fit_get_type(void);
/* 0 is "auto", and the rest are XPU_DECODERS in order. */
GType gst_xpu_decoder_get_type(void);

const char *gst_xpu_enum_nick(GType type, int value);
