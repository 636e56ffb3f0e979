/* What a user may say about how to run a model. */
#pragma once

#include "decoders/decoder.h"
#include "model/modelinfo.h"

/* What shape is cut out for an object. */
typedef enum { XPU_ROI_BOX, XPU_ROI_SQUARE, XPU_ROI_FACE } XpuRoiFit;

typedef struct {
  char *object_class; /* labels between commas, or NULL for all */
  guint min_size, interval;
  XpuRoiFit fit;
  float margin; /* the part of its size that is added on each side */
} XpuCascadeOptions;

/* Strings may be NULL. Whatever is unset or automatic follows the decoder's family. */
typedef struct {
  char *model_file, *labels_file, *keep_labels;
  char *decoder_file; /* which overrules the decoder */
  char *input_size;
  XpuPrecision precision;
  XpuProvider *provider; /* borrowed; NULL for Vulkan */
  const XpuDecoder *decoder;
  XpuResize resize;
  XpuAntialias antialias;
  XpuChannelOrder order;
  int pad_value; /* -1 is automatic */
  char *mean, *std;
  char *output_mean, *output_std; /* of a model that makes a picture */
  gboolean looks_into_objects;    /* rather than at the whole frame */
  XpuCascadeOptions cascade;
  char *tiles;

  /* From xpu_modelinfo_merge(): */
  XpuHints hints;
  gboolean has_ranges, has_output_ranges; /* which the mean and std were worked out from */
  XpuModelinfo modelinfo;
} XpuInferenceOptions;

/* Of options that have not been merged with a .modelinfo file. */
XpuInferenceOptions xpu_inference_options_copy(const XpuInferenceOptions *options);
/* Frees what they hold. */
void xpu_inference_options_clear(XpuInferenceOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuInferenceOptions, xpu_inference_options_clear)

/* Sets the option or hint of this @name from @text, as in "resize-mode" and "crop", unless it is set already.
 * The text is checked either way. An error continues a sentence that starts with the name. */
gboolean xpu_inference_options_suggest(XpuInferenceOptions *options, const char *name, const char *text,
                                       GError **error);

/* The names that it takes, one by one, and then NULL. */
const char *xpu_inference_option_name(guint index);

/* Whether to filter, where that is @usual. */
static inline gboolean xpu_antialias_resolve(XpuAntialias antialias, gboolean usual)
{
  return antialias == XPU_ANTIALIAS_AUTO ? usual : antialias == XPU_ANTIALIAS_TRUE;
}

const char *xpu_resize_name(XpuResize resize);
const char *xpu_antialias_name(gboolean antialiases);
const char *xpu_channel_order_name(XpuChannelOrder order);
