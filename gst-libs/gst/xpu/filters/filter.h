/* What xpufilter does to frames: a model, an effect or a graph file, or only conversion. For one thread at a
 * time. */
#pragma once

#include "filters/matte.h"
#include "frames/access.h"

typedef enum {
  XPU_EFFECT_NONE,
  XPU_EFFECT_BACKGROUND_BLUR,
  XPU_EFFECT_BACKGROUND_REPLACE,
  XPU_EFFECT_ALPHA,
  XPU_EFFECT_DEPTH
} XpuEffect;

/* Strings may be NULL. */
typedef struct {
  XpuInferenceOptions model;
  XpuEffect effect;
  XpuMatteOptions matte;
  char *background_file, *graph_file;
} XpuFilterOptions;

void xpu_filter_options_clear(XpuFilterOptions *options);

typedef struct XpuFilter XpuFilter;

/* Takes the strings of @options. Finds what can be wrong before the frames' size is known. */
XpuFilter *xpu_filter_new(XpuDevice *device, XpuFilterOptions *options, GError **error);
void xpu_filter_free(XpuFilter *filter);
gboolean xpu_filter_only_converts(const XpuFilter *filter);

/* From the next xpu_filter_set_input() on, the input and the output are both stored this way round. Models
 * and kernels see them upright. */
void xpu_filter_set_orientation(XpuFilter *filter, XpuOrientation orientation);
/* No graph may still hold what it wrote before. Sets the size and format of @wish to those of its own result.
 */
gboolean xpu_filter_set_input(XpuFilter *filter, const XpuVideo *input, GstVideoInfo *wish, GError **error);
/* What was assumed about its models, the first time that there is any. Otherwise NULL. */
char *xpu_filter_take_warning(XpuFilter *filter);
/* These three need an input. The first is that of model-file, or NULL. */
const XpuInferenceSetup *xpu_filter_setup(const XpuFilter *filter);
gboolean xpu_filter_set_parameters(XpuFilter *filter, const GstStructure *values, GError **error);
/* With no @graph, it only compiles. */
gboolean xpu_filter_write(XpuFilter *filter, XpuFrameAccess *input, const XpuFrame *output, XpuGraph *graph,
                          GError **error);
/* The next frame starts with no recurrent state. */
void xpu_filter_reset(XpuFilter *filter);
