/* Seeded random networks, for the tests of the compiler and of the kernels. */
#pragma once

#include "ir/compose.h"

typedef struct {
  XpuIr *ir;
  GRand *random;
} Maker;

/* From @low to @high, both included. */
gint64 pick(Maker *maker, gint64 low, gint64 high);
gint64 pick_channels(Maker *maker);
/* Every window holds at least one element of @x, unless it is dilated. Sets the @size of the result. */
XpuWindow pick_window(Maker *maker, const XpuNode *x, gint64 max_dilation, gint64 size[2]);
XpuNode *make_picture(Maker *maker, gint64 channels);
XpuNode *make_input(Maker *maker, XpuShape shape);
XpuNode *make_constant(Maker *maker, XpuShape shape, double bound);
/* Keeps the size of the picture. */
XpuNode *make_same_conv(Maker *maker, XpuNode *x, gint64 channels, gint64 size);
XpuNode *make_silu(Maker *maker, XpuNode *x);
/* Such a convolution, a bias and a SiLU. */
XpuNode *make_layer(Maker *maker, XpuNode *x, gint64 channels, gint64 size);
/* With a window at random. The weights are an input unless they are known. */
XpuNode *make_any_conv(Maker *maker, XpuNode *x, gint64 channels, gint64 groups, gboolean known_weights);
/* Makes an output of @y, after a bias, an activation and a residual, each perhaps. */
void finish_layer(Maker *maker, XpuNode *y);
/* Replaces each output by a small part of it. */
void crop_outputs(Maker *maker);

/* Each adds inputs and outputs to the maker's graph. */
typedef void Recipe(Maker *maker);
Recipe make_conv, make_batched_conv, make_large_maps, make_dense_conv, make_grouped_conv, make_matmul,
    make_window, make_row, make_scalar_ops, make_tangle, make_sort, make_scatter, make_suppression,
    make_extreme_conv, make_normalisation, make_siblings, make_attention, make_long_attention,
    make_turned_layer, make_mobile_block;
/* In block-graphs.c. */
Recipe make_mlp, make_inverted_residual, make_normalised_layer, make_narrow_conv, make_pixel_shuffle,
    make_shortcut, make_wide_depthwise, make_large_normalisation, make_short_normalisation,
    make_tangled_blocks, make_cropped_blocks, make_wide_conv;
/* In quantised-graphs.c. */
Recipe make_byte_conv, make_byte_matmul, make_byte_stem, make_quantised_network;

XpuIr *make_graph(Recipe *recipe, guint seed);
