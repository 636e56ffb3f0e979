/* What the families ask of a model's outputs, to recognise their own. */
#pragma once

#include "decoders/decoder.h"

/* Whether an output is a float [1, a, b] that is not empty. */
gboolean xpu_decoder_is_matrix(const XpuNetworkOutput *output);
/* Whether the output's name has one of the lower-case @words in it, which are between spaces. */
gboolean xpu_decoder_is_named(const XpuNetworkOutput *output, const char *words);
/* Whether the model has brought the output between 0 and 1 itself. */
gboolean xpu_decoder_is_activated(const XpuNetworkOutput *output);
/* How many grids, of strides 8, 16 and so on, have @n_cells cells in all: 3 or 4, or else 0. */
int xpu_decoder_count_grids(const XpuModelView *model, gint64 n_cells);
