#include "decoders/normalisation.h"

#include "base/log.h"
#include "decoders/ultralytics.h"
#include "model/input-range.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DECODER)

static const struct {
  const char *name;
  const char *doubt; /* of a guess */
} BASES[] = {
    [XPU_BASIS_SETTINGS] = {"the settings"},
    [XPU_BASIS_GRAPH] = {"the graph"},
    [XPU_BASIS_FAMILY] = {"the family"},
    [XPU_BASIS_RAW_WEIGHTS] = {"the weights", "Its first layer's weights suit raw pixels from 0 to 255"},
    [XPU_BASIS_NORMALISED_WEIGHTS] = {"the weights",
                                      "Its first layer's weights suggest normalised pixels, but "
                                      "not which kind"},
    [XPU_BASIS_NOTHING] = {"a guess", "Its weights do not tell either"},
};

const char *xpu_basis_name(XpuBasis basis)
{
  return BASES[basis].name;
}

gboolean xpu_normalisation_is_firm(const XpuDecoder *decoder, const XpuNetwork *network)
{
  /* Each is one lineage of training code. A task, such as classifying, has many. */
  static const char *const FAMILIES[] = {"yolo", "yolox", "detr", "yunet", "scrfd", "text-boxes", NULL};
  return g_strv_contains(FAMILIES, decoder->name) || xpu_ultralytics_task(network);
}

static const XpuNode *picture_of(const XpuNetwork *network)
{
  return xpu_network_ir(network)->inputs->pdata[0];
}

static gint64 count_channels(const XpuNetwork *network)
{
  XpuPictureAxes axes;
  xpu_picture_axes(&picture_of(network)->shape, &axes);
  return picture_of(network)->shape.dims[axes.channels];
}

static XpuBasis weigh(const XpuNetwork *network, XpuPreprocessing *steps)
{
  XpuWeightsVerdict verdict = xpu_input_range_of_weights(network);
  if (verdict == XPU_WEIGHTS_UNCLEAR)
    return XPU_BASIS_NOTHING;
  gboolean is_raw = verdict == XPU_WEIGHTS_RAW, was_raw = steps->std[0] == 1;
  if (is_raw != was_raw)
    xpu_convention_apply(&XPU_CONVENTIONS[is_raw ? XPU_CONVENTION_RAW : XPU_CONVENTION_UNIT], steps);
  return is_raw ? XPU_BASIS_RAW_WEIGHTS : XPU_BASIS_NORMALISED_WEIGHTS;
}

gboolean xpu_normalisation_choose(const XpuNetwork *network, const XpuInferenceOptions *options,
                                  gboolean is_firm, XpuPreprocessing *steps, XpuBasis *basis, GError **error)
{
  gboolean has_mean = options->mean && *options->mean, has_std = options->std && *options->std;
  const XpuConvention *own = NULL;
  if (picture_of(network)->type == XPU_TYPE_UINT8) /* Bytes can be nothing but pixels. */
    own = &XPU_CONVENTIONS[XPU_CONVENTION_RAW];
  else if (!has_mean || !has_std)
    own = xpu_input_range_of_graph(network);
  if (own)
    xpu_convention_apply(own, steps);
  if (has_mean || has_std)
    *basis = XPU_BASIS_SETTINGS;
  else if (own)
    *basis = XPU_BASIS_GRAPH;
  else
    *basis = is_firm ? XPU_BASIS_FAMILY : weigh(network, steps);
  GST_INFO("%s has its mean and std from %s", xpu_network_path(network), xpu_basis_name(*basis));
  return xpu_preprocess_parse_input(options->mean, options->std, options->has_ranges, count_channels(network),
                                    steps, error);
}

char *xpu_normalisation_warning(const char *path, const XpuPreprocessing *steps, gint64 channels,
                                XpuBasis basis)
{
  if (!xpu_basis_is_guess(basis))
    return NULL;
  g_autofree char *name = g_filename_display_name(path), *mean = xpu_preprocess_print(steps->mean, channels),
                  *std = xpu_preprocess_print(steps->std, channels);
  return g_strdup_printf(
      "%s does not say how its pictures were normalised, so mean=%s std=%s channel-order=%s "
      "is assumed. %s. Set mean and std, as properties or in a .modelinfo file. "
      "`gst-xpu-1.0 check --picture` compares the usual ones.",
      name, mean, std, xpu_channel_order_name(steps->order), BASES[basis].doubt);
}
