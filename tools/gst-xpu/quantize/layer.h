/* A layer is a convolution or a matrix product with constant weights. */
#pragma once

#include "survey.h"

typedef struct {
  Operation *operation;
  Value *input, *output;
  XpuTensor *weights, *bias;    /* which may be NULL */
  int weight_axis, output_axis; /* along which each has the output's channels */
  gint64 channels;
} Layer;

/* FALSE unless @operation is a layer that can be quantised. @layer needs clearing either way. */
gboolean layer_read(Layer *layer, const Survey *survey, Operation *operation);
void layer_clear(Layer *layer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Layer, layer_clear)

/* The output channel that the weight at this offset belongs to. */
static inline gint64 layer_channel_of(const Layer *layer, gint64 at, gint64 inner)
{
  return at / inner % layer->channels;
}
/* The @inner of that: how many weights in a row have one channel. */
gint64 layer_inner(const Layer *layer);
double layer_multiply_adds(const Layer *layer);

/* The other operand of an Add or a Mul that reads @value, which has the shape of the layer's output, if that
 * is constant and has one number for each channel or one for all. */
XpuTensor *layer_channel_operand(const Layer *layer, const Survey *survey, const Operation *operation,
                                 const Value *value);

/* The set of the Values that some layer depends on. A layer whose output is not in it is a head. */
GHashTable *find_layer_sources(const Draft *draft, const Survey *survey);
