#include "filters/picture-range.h"

#include "base/log.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_FILTER)

static const XpuConvention *const UNIT = &XPU_CONVENTIONS[XPU_CONVENTION_UNIT],
                                  *const SIGNED = &XPU_CONVENTIONS[XPU_CONVENTION_SIGNED],
                                  *const RAW = &XPU_CONVENTIONS[XPU_CONVENTION_RAW];

/* The convention whose range the graph's last nodes keep the output to, or NULL. */
static const XpuConvention *match_bounds(XpuBounds bounds)
{
  const XpuConvention *const usual[] = {UNIT, SIGNED, RAW};
  for (guint i = 0; i < G_N_ELEMENTS(usual); i++) {
    double least, most;
    xpu_convention_range(usual[i], &least, &most);
    if (MAX(fabs(bounds.low - least), fabs(bounds.high - most)) < 0.1 * (most - least))
      return usual[i];
  }
  return NULL;
}

/* As upscalers, denoisers and styles do, and depth maps and mattes do not. */
static gboolean keeps_channels(const XpuPictureRange *self)
{
  return !self->is_matte && !self->is_map && self->input_channels == self->output_channels;
}

gboolean xpu_picture_range_study(XpuPictureRange *self, const XpuNetwork *network, GError **error)
{
  if (!xpu_normalisation_choose(network, self->options, FALSE, self->input, &self->basis, error))
    return FALSE;
  self->bounds = xpu_output_range_of_graph(network, self->output);
  self->ends_in_layer = xpu_network_tail(network, self->output, FALSE) != XPU_TAIL_OTHER;
  GST_DEBUG("the graph keeps its output from %g to %g", self->bounds.low, self->bounds.high);
  if (!keeps_channels(self) || !xpu_basis_is_guess(self->basis) || self->basis == XPU_BASIS_RAW_WEIGHTS)
    return TRUE;
  /* Generators that end in a tanh take what they give. The rest of their kind agree on 0 to 1. */
  if (match_bounds(self->bounds) == SIGNED)
    xpu_convention_apply(SIGNED, self->input);
  else
    self->basis = XPU_BASIS_FAMILY;
  return TRUE;
}

static gboolean measure(const XpuPictureRange *self, XpuModel *model, const XpuPreprocessing *input,
                        XpuSpread *seen, GError **error)
{
  if (!xpu_output_range_of_weights(model, self->output, input, seen, error))
    return FALSE;
  GST_INFO("with std=%g, a test picture gives values from %g to %g, with a median of %g", input->std[0],
           seen->low, seen->high, seen->middle);
  return TRUE;
}

/* Such models seldom have a batch normalisation, so small weights prove little. One that needs raw pixels
 * takes fractions for black, and cannot make a picture of them. */
static gboolean confirm_raw_input(XpuPictureRange *self, XpuModel *model, GError **error)
{
  XpuPreprocessing fractions = *self->input;
  XpuSpread seen;
  xpu_convention_apply(UNIT, &fractions);
  if (!measure(self, model, &fractions, &seen, error))
    return FALSE;
  if (seen.low > -0.5 && seen.high < 1.5 && seen.high - seen.low > 0.2) {
    *self->input = fractions;
    self->basis = XPU_BASIS_FAMILY;
  }
  return TRUE;
}

static void assume(XpuPictureRange *self, const XpuConvention *convention, const char *reason)
{
  xpu_convention_apply(convention, &self->pixels);
  self->assumption = reason;
}

/* For an output that goes far below the input's @black. One from -1 to 1 gives -1 for a black picture. A
 * filter that finds or sharpens edges does not, and may be meant to be clipped. */
static gboolean explain_negatives(XpuPictureRange *self, XpuModel *model, const XpuSpread *seen, double black,
                                  GError **error)
{
  static const float FLATTENING = 1e6F;
  XpuPreprocessing darkened = *self->input;
  XpuSpread of_black;
  for (guint i = 0; i < G_N_ELEMENTS(darkened.mean); i++) {
    darkened.mean[i] *= FLATTENING;
    darkened.std[i] *= FLATTENING;
  }
  if (!measure(self, model, &darkened, &of_black, error))
    return FALSE;
  if (black > -0.5 && seen->low > -1.5 && seen->high < 1.5 && fabs(of_black.middle + 1) < 0.3)
    assume(self, SIGNED, "It gave a test picture values that suit -1 to 1");
  else
    self->assumption =
        "It gave a test picture values far below black, which are clipped. An output from -1 to 1 "
        "needs output-mean=127.5 output-std=127.5";
  return TRUE;
}

/* The output follows the input, unless that would give a frame of plain white or black, or lose the darker
 * half of a picture. */
static gboolean find_picture_range(XpuPictureRange *self, XpuModel *model, GError **error)
{
  const XpuConvention *bounded = match_bounds(self->bounds);
  double black = -self->input->mean[0] / self->input->std[0], white = black + 255 / self->input->std[0];
  XpuSpread seen;
  if (bounded && (bounded != SIGNED || match_bounds((XpuBounds){black, white}) == SIGNED)) {
    xpu_convention_apply(bounded, &self->pixels);
    return TRUE;
  }
  if (!measure(self, model, self->input, &seen, error))
    return FALSE;
  /* A model may well brighten a picture several times over. */
  gboolean is_white =
      white > black && seen.middle > black + (white - black) * (keeps_channels(self) ? 16 : 2);
  gboolean is_flat = white - black > 100 && seen.low > -1.5 && seen.high < 1.5 && seen.high > seen.low;
  if (is_white && seen.low > -128 && seen.high > 64 && seen.high < 400) {
    assume(self, RAW, "It gave a test picture values that suit 0 to 255");
  } else if (is_white) {
    float least = (float)MIN(seen.low, 0), std = (float)(255 / (seen.high - least)), mean = 0 - least * std;
    assume(self, &(XpuConvention){.mean = {mean, mean, mean}, .std = {std, std, std}},
           "It gave a test picture values of no usual range, and those are spread from black to white. "
           "For a depth map, effect=depth follows the scene");
  } else if ((is_flat || bounded) && seen.low < -0.2) {
    assume(self, SIGNED, "It gave a test picture values that suit -1 to 1");
  } else if (is_flat || (bounded && white - black > 100)) {
    assume(self, UNIT, "It gave a test picture values that suit 0 to 1");
  } else if (white > black && seen.low < black - 0.25 * (white - black)) {
    return explain_negatives(self, model, &seen, black, error);
  }
  return TRUE;
}

static gboolean find_matte_range(XpuPictureRange *self, XpuModel *model, gboolean is_set, GError **error)
{
  const XpuConvention *bounded = match_bounds(self->bounds);
  gboolean has_two = self->output_channels == 2;
  XpuSpread seen;
  self->activation = self->options->hints.activation;
  if (self->activation == XPU_ACTIVATION_SOFTMAX && !has_two)
    return xpu_modelinfo_fail_at(
        &self->options->modelinfo, XPU_MODELINFO_GROUP, "xpu-activation", error,
        "xpu-activation=softmax needs two channels, but the matte has one. Use sigmoid.");
  if (self->activation || (is_set && !has_two))
    return TRUE;
  if (bounded && (bounded != SIGNED || !has_two)) {
    xpu_convention_apply(bounded, &self->pixels);
    return TRUE;
  }
  if (has_two && self->ends_in_layer) {
    self->activation = XPU_ACTIVATION_SOFTMAX;
    return TRUE;
  }
  if (!measure(self, model, self->input, &seen, error))
    return FALSE;
  if (has_two && (seen.low < -0.05 || seen.high > 1.05)) {
    self->activation = XPU_ACTIVATION_SOFTMAX;
  } else if (seen.low > -16 && seen.high > 64) {
    assume(self, RAW, "It gave a test picture values that suit 0 to 255");
  } else if (seen.low < -1 || seen.high > 3) {
    self->activation = XPU_ACTIVATION_SIGMOID;
    self->assumption =
        "It gave a test picture values far outside 0 to 1, so they are taken for logits and go "
        "through a sigmoid first, which xpu-activation in a .modelinfo file overrules";
  }
  return TRUE;
}

static void add_warning(const XpuPictureRange *self, const XpuNetwork *network, GString *warnings)
{
  g_autofree char *of_input =
      xpu_normalisation_warning(xpu_network_path(network), self->input, self->input_channels, self->basis);
  if (of_input)
    g_string_append_printf(warnings, "%s%s", warnings->len ? " " : "", of_input);
  if (!self->assumption)
    return;
  g_autofree char *name = g_filename_display_name(xpu_network_path(network)),
                  *mean = xpu_preprocess_print(self->pixels.mean, 1),
                  *std = xpu_preprocess_print(self->pixels.std, 1);
  g_string_append_printf(
      warnings,
      "%s%s does not say what range its output has, so output-mean=%s output-std=%s is "
      "assumed. %s. Set output-mean and output-std, as properties or in a .modelinfo file.",
      warnings->len ? " " : "", name, mean, std, self->assumption);
}

gboolean xpu_picture_range_settle(XpuPictureRange *self, const XpuNetwork *network, XpuModel *model,
                                  GString *warnings, GError **error)
{
  const XpuInferenceOptions *options = self->options;
  gboolean is_float = xpu_type_is_float(model->outputs[self->output].type);
  gboolean is_set = options->output_mean || options->output_std;
  if (self->basis == XPU_BASIS_RAW_WEIGHTS && keeps_channels(self) && !confirm_raw_input(self, model, error))
    return FALSE;
  /* A matte is from 0 to 1 whatever the input was, and bytes are pixels already. */
  self->pixels = *self->input;
  if (self->is_matte || self->is_map || !is_float)
    xpu_convention_apply(is_float ? UNIT : RAW, &self->pixels);
  if (is_float && !(self->is_matte ? find_matte_range(self, model, is_set, error)
                                   : is_set || self->is_map || find_picture_range(self, model, error)))
    return FALSE;
  if (!xpu_preprocess_parse_output(options->output_mean, options->output_std, options->has_output_ranges,
                                   self->is_matte ? 1 : self->output_channels, &self->pixels, error))
    return FALSE;
  GST_INFO("%s has output-mean=%g output-std=%g, after %s", xpu_network_path(network), self->pixels.mean[0],
           self->pixels.std[0], self->activation > XPU_ACTIVATION_NONE ? "an activation" : "no activation");
  add_warning(self, network, warnings);
  return TRUE;
}
