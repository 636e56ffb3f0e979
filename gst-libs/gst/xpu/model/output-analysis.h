/* What the outputs of a specialised network have been through. */
#pragma once

#include "model/network.h"

typedef struct {
  const char *name;
  XpuType type;
  XpuShape shape;
  /* What comes after the last convolution or product: */
  gboolean has_softmax, has_sigmoid, has_exp;
  guint shape_output; /* see XpuOutput */
} XpuNetworkOutput;

/* Of XpuNetworkOutput: one for each output of the compiled model. */
GArray *xpu_network_outputs(const XpuNetwork *network);

/* What lies between the last convolutions or products and an output, from least to most. */
typedef enum {
  XPU_TAIL_BIAS,   /* at most a bias, so it is a layer's raw result */
  XPU_TAIL_LINEAR, /* sums and constant factors, as in resizing */
  XPU_TAIL_OTHER,  /* anything else, or there is no such layer */
} XpuTail;

/* With @before_sigmoid, it passes over sigmoids. */
XpuTail xpu_network_tail(const XpuNetwork *network, guint output, gboolean before_sigmoid);
/* Whether the output is joined from pieces, of which the last was integers. */
gboolean xpu_network_ends_in_integers(const XpuNetwork *network, guint output);
/* Whether anything that depends on the input is sorted, or has its logarithm taken. */
gboolean xpu_network_sorts_or_takes_logs(const XpuNetwork *network);
