/* Which mean and std a model's picture gets. The first of these to tell decides: the user or the .modelinfo
 * file, the graph, the family's firm convention, and the weights. */
#pragma once

#include "decoders/options.h"

typedef enum {
  XPU_BASIS_SETTINGS,
  XPU_BASIS_GRAPH,
  XPU_BASIS_FAMILY,
  /* These are guesses, which the user must hear of: */
  XPU_BASIS_RAW_WEIGHTS,
  XPU_BASIS_NORMALISED_WEIGHTS,
  XPU_BASIS_NOTHING,
} XpuBasis;

static inline gboolean xpu_basis_is_guess(XpuBasis basis)
{
  return basis >= XPU_BASIS_RAW_WEIGHTS;
}

/* Whether the projects that make models for this decoder agree on a mean and a std. */
gboolean xpu_normalisation_is_firm(const XpuDecoder *decoder, const XpuNetwork *network);
/* For a specialised @network. @steps come with the family's usual mean and std, which may be @is_firm. */
gboolean xpu_normalisation_choose(const XpuNetwork *network, const XpuInferenceOptions *options,
                                  gboolean is_firm, XpuPreprocessing *steps, XpuBasis *basis, GError **error);
/* What was assumed and how to set it, or NULL when nothing was. */
char *xpu_normalisation_warning(const char *path, const XpuPreprocessing *steps, gint64 channels,
                                XpuBasis basis);
/* As in "the graph". */
const char *xpu_basis_name(XpuBasis basis);
