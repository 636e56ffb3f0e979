/* How a picture is prepared for a model, as it was in training. infer/preprocess.h does it. */
#pragma once

#include <glib.h>

typedef enum {
  XPU_RESIZE_AUTO,
  XPU_RESIZE_STRETCH,
  XPU_RESIZE_LETTERBOX,
  XPU_RESIZE_LETTERBOX_TOP_LEFT,
  XPU_RESIZE_CROP,
} XpuResize;

typedef enum { XPU_ORDER_AUTO, XPU_ORDER_RGB, XPU_ORDER_BGR } XpuChannelOrder;

typedef enum { XPU_ANTIALIAS_AUTO, XPU_ANTIALIAS_TRUE, XPU_ANTIALIAS_FALSE } XpuAntialias;

/* tensor = (pixel - mean) / std, with pixels from 0 to 255, in the model's channel order. */
typedef struct {
  XpuResize resize;
  XpuChannelOrder order;
  int pad_value; /* -1 repeats the edge */
  float mean[3], std[3];
  gboolean antialiases; /* It is shrunk with a filter, as by Pillow, and not sampled, as by OpenCV. */
} XpuPreprocessing;

/* A mean and a std that many models share. */
typedef struct {
  const char *name;
  float mean[3], std[3];
  XpuChannelOrder order; /* that it usually goes with */
} XpuConvention;

typedef enum { XPU_CONVENTION_UNIT, XPU_CONVENTION_SIGNED, XPU_CONVENTION_RAW } XpuConventionId;

/* Those of XpuConventionId come first, and the last has no name. */
extern const XpuConvention XPU_CONVENTIONS[];

/* Sets the mean and the std. */
void xpu_convention_apply(const XpuConvention *convention, XpuPreprocessing *steps);
/* The least and the most that it makes of a pixel. */
void xpu_convention_range(const XpuConvention *convention, double *least, double *most);

/* A mean, or a std that @divides, from one number or one for each of the @channels. With no @text, @values
 * stay. */
gboolean xpu_preprocess_parse(const char *property, const char *text, gboolean divides, gint64 channels,
                              float values[3], GError **error);
/* The same for an input's @mean and @std. Unless they @are_levels for certain, they may be for pixels from 0
 * to 1, as model cards give them. */
gboolean xpu_preprocess_parse_input(const char *mean, const char *std, gboolean are_levels, gint64 channels,
                                    XpuPreprocessing *steps, GError **error);
/* The same for what turns an output into pixels. */
gboolean xpu_preprocess_parse_output(const char *mean, const char *std, gboolean are_levels, gint64 channels,
                                     XpuPreprocessing *steps, GError **error);

/* Whether every input that the @steps can give is within the range of fp16. */
gboolean xpu_preprocess_fits_half(const XpuPreprocessing *steps);

/* The text that parses to them. */
char *xpu_preprocess_print(const float values[3], gint64 channels);
