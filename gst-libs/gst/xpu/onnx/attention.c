/* Attention as one operator: ONNX's own, and the two that ONNX Runtime's optimiser makes. None keeps a cache.
 */
#include "onnx/operator.h"

#include <math.h>

typedef struct {
  XpuNode *query, *key, *value; /* [batch, heads, tokens, depth] */
  XpuNode *mask;                /* added, or if it is a bool, true where a token may be seen; or NULL */
  gboolean causal;
} Attention;

/* From [batch, tokens, heads * depth], unless the heads are apart already. */
static XpuNode *split_heads(XpuOnnxNode *self, XpuNode *x, const char *attribute)
{
  gint64 heads = xpu_onnx_node_int(self, attribute, 0);
  if (!x || x->shape.rank == 4)
    return x;
  const gint64 *dims = x->shape.dims;
  if (x->shape.rank != 3 || heads < 1 || dims[2] % heads)
    return xpu_onnx_node_invalid(self, "cannot split %s by its %s", xpu_shape_text(&x->shape).text,
                                 attribute);
  return xpu_build_swap_axes(
      self->ir, xpu_build_reshape(self->ir, x, &XPU_SHAPE(dims[0], dims[1], heads, dims[2] / heads)), 1, 2);
}

static XpuNode *join_heads(XpuIr *ir, XpuNode *x)
{
  if (!x)
    return NULL;
  const gint64 *dims = x->shape.dims;
  return xpu_build_reshape(ir, xpu_build_swap_axes(ir, x, 1, 2),
                           &XPU_SHAPE(dims[0], dims[2], dims[1] * dims[3]));
}

/* Neighbouring query heads may share a head of the keys and values. */
static XpuNode *share_heads(XpuOnnxNode *self, XpuNode *x, gint64 heads)
{
  XpuTensor *picks = xpu_onnx_node_new_tensor(self, XPU_TYPE_INT64, &XPU_SHAPE(heads));
  if (!picks || !x->shape.dims[1] || heads % x->shape.dims[1])
    return xpu_onnx_node_invalid(self, "has query heads that do not share out among those of its keys");
  for (gint64 i = 0; i < heads; i++)
    picks->ints[i] = i / (heads / x->shape.dims[1]);
  return xpu_build_pick(self->ir, x, picks, 1);
}

static XpuNode *attend(XpuOnnxNode *self, const Attention *attention)
{
  XpuIr *ir = self->ir;
  if (xpu_onnx_node_failed(self))
    return NULL;
  const gint64 *dims = attention->query->shape.dims;
  double scale = xpu_onnx_node_float(self, "scale", 0);
  XpuNode *scores = xpu_build_matmul(
      ir, attention->query, xpu_build_swap_axes(ir, share_heads(self, attention->key, dims[1]), 2, 3));
  scores = xpu_build_with_number(ir, XPU_OP_MUL, scores, scale != 0 ? scale : 1 / sqrt((double)dims[3]));
  if (!scores)
    return NULL;
  const XpuShape *shape = &scores->shape;
  XpuNode *hidden = xpu_build_scalar(ir, scores->type, -INFINITY), *mask = attention->mask;
  if (mask && mask->shape.rank && mask->shape.dims[mask->shape.rank - 1] != shape->dims[3])
    return xpu_onnx_node_refuse(self, "a mask that is not as long as the keys");
  if (mask)
    scores = mask->type == XPU_TYPE_BOOL
                 ? xpu_build_select(ir, xpu_build_broadcast(ir, mask, shape), scores, hidden)
                 : xpu_build_binary(ir, XPU_OP_ADD, scores, xpu_build_broadcast(ir, mask, shape));
  if (attention->causal)
    scores = xpu_build_select(ir,
                              xpu_build_binary(ir, XPU_OP_LESS_EQUAL, xpu_build_positions(ir, shape, 3),
                                               xpu_build_positions(ir, shape, 2)),
                              scores, hidden);
  return xpu_build_matmul(ir, xpu_build_softmax(ir, scores, 1U << 3),
                          share_heads(self, attention->value, dims[1]));
}

XpuNode *xpu_lower_attention(XpuOnnxNode *self)
{
  XpuNode **in = self->inputs;
  xpu_onnx_node_refuse_inputs(self, ~0U << 4);
  if (xpu_onnx_node_float(self, "softcap", 0) != 0)
    xpu_onnx_node_refuse(self, "a softcap");
  XpuNode *y = attend(self, &(Attention){split_heads(self, in[0], "q_num_heads"),
                                         split_heads(self, in[1], "kv_num_heads"),
                                         split_heads(self, in[2], "kv_num_heads"), in[3],
                                         xpu_onnx_node_int(self, "is_causal", 0) != 0});
  return in[0]->shape.rank == 3 ? join_heads(self->ir, y) : y;
}

/* What both of ONNX Runtime's operators end in. @bias covers the three @parts in turn, or is NULL. */
static XpuNode *attend_with_bias(XpuOnnxNode *self, XpuNode *parts[3], XpuNode *bias)
{
  enum { SCORE_BIAS = 5 };
  XpuIr *ir = self->ir;
  gint64 start = 0;
  if (xpu_onnx_node_int(self, "do_rotary", 0))
    xpu_onnx_node_refuse(self, "do_rotary=1");
  for (int i = 0; i < 3 && !xpu_onnx_node_failed(self); i++) {
    if (bias && parts[i]->shape.rank != 3)
      return xpu_onnx_node_refuse(self, "a bias for an input of %d dimensions", parts[i]->shape.rank);
    gint64 width = parts[i]->shape.dims[2];
    if (bias)
      parts[i] = xpu_build_binary(ir, XPU_OP_ADD, parts[i],
                                  xpu_build_slice(ir, xpu_build_flatten(ir, bias), 0, start, width, 1));
    parts[i] = split_heads(self, parts[i], "num_heads");
    start += width;
  }
  return join_heads(ir, attend(self, &(Attention){parts[0], parts[1], parts[2], self->inputs[SCORE_BIAS],
                                                  xpu_onnx_node_int(self, "unidirectional", 0) != 0}));
}

XpuNode *xpu_lower_multi_head_attention(XpuOnnxNode *self)
{
  xpu_onnx_node_refuse_inputs(self, 1U << 4 | ~0U << 6);
  return attend_with_bias(self, (XpuNode *[]){self->inputs[0], self->inputs[1], self->inputs[2]},
                          self->inputs[3]);
}

XpuNode *xpu_lower_projected_attention(XpuOnnxNode *self)
{
  XpuInts widths = xpu_onnx_node_ints(self, "qkv_hidden_sizes", -1);
  xpu_onnx_node_refuse_inputs(self, 1U << 3 | 1U << 4 | ~0U << 6);
  XpuNode *all = xpu_onnx_node_lower_on(self, xpu_lower_matmul, self->inputs[0], self->inputs[1], NULL),
          *parts[3];
  if (!all || all->shape.rank != 3)
    return xpu_onnx_node_invalid(self, "needs an input of 3 dimensions");
  for (gint64 i = 0, start = 0; i < 3; i++) {
    gint64 width = widths.length ? CLAMP(widths.at[i], 0, XPU_MAX_ELEMENTS) : all->shape.dims[2] / 3;
    parts[i] = xpu_build_slice(self->ir, all, 2, start, width, 1);
    start += width;
  }
  return attend_with_bias(self, parts, self->inputs[2]);
}
