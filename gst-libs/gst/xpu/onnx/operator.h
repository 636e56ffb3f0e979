/* What an operator's lowering sees: the node being imported, its attributes and its inputs.
 *
 * A lowering returns its first output, or NULL after recording a fault. Like the builders, the helpers here
 * record a fault and return something harmless, and the importer looks at the record after each node. */
#pragma once

#include "ir/compose.h"
#include "ir/fold.h"
#include "onnx/file.h"

enum { XPU_MIN_INPUT_SLOTS = 10 };

typedef struct XpuOnnxNode XpuOnnxNode;
typedef XpuNode *XpuLowering(XpuOnnxNode *self);

typedef struct {
  const char *name;
  XpuLowering *lower;
  guint n_required_inputs;
  XpuOp op; /* for lowerings that serve several operators */
} XpuOperator;

const XpuOperator *xpu_operator_find(const char *name);

/* Where a dimension depends on the data, the node's own is a capacity, and an int64 scalar on the device
 * counts how much of it is in use. What lies beyond the count has no particular value. */
typedef struct {
  XpuNode *along[XPU_MAX_RANK]; /* NULL for a fixed dimension */
} XpuCounts;

typedef struct XpuScope XpuScope;

struct XpuOnnxNode {
  XpuIr *ir;
  const XpuScope *scope;
  const XpuOnnx *onnx;
  const Xpu__Pb__Node *node;
  XpuOp op;
  gint64 opset;
  XpuNode **inputs; /* at least XPU_MIN_INPUT_SLOTS; an absent input is NULL */
  guint n_inputs;
  XpuNode **outputs;                 /* for those after the first */
  XpuCounts *counts, *output_counts; /* by input and by output: see counted.h */
  XpuTensor *const *input_values;
  GPtrArray *tensors; /* XpuTensor, kept until the node is done */
};

typedef struct {
  gboolean present;
  int length;
  gint64 at[2 * XPU_MAX_RANK];
} XpuInts;

#define xpu_onnx_node_invalid(self, ...) xpu_build_fail((self)->ir, XPU_ERROR_INVALID, __VA_ARGS__)
#define xpu_onnx_node_refuse(self, what, ...)                                                                \
  xpu_build_fail((self)->ir, XPU_ERROR_UNSUPPORTED, "has " what ", which is not supported", ##__VA_ARGS__)

static inline gboolean xpu_onnx_node_failed(const XpuOnnxNode *self)
{
  return self->ir->error != NULL;
}

/* For @what is valid, and would crash ONNX Runtime or fail there only when it runs. */
void xpu_onnx_node_note_hazard(const XpuOnnxNode *self, const char *what);

const Xpu__Pb__Attribute *xpu_onnx_node_attribute(const XpuOnnxNode *self, const char *name);
gint64 xpu_onnx_node_int(const XpuOnnxNode *self, const char *name, gint64 fallback);
float xpu_onnx_node_float(const XpuOnnxNode *self, const char *name, float fallback);
/* The position of the attribute's text in the NULL-terminated @choices; 0 when it is absent. */
int xpu_onnx_node_choice(XpuOnnxNode *self, const char *name, const char *const *choices);

/* A zeroed tensor that lives as long as the node; see xpu_fold_new_tensor() for when it is NULL. */
XpuTensor *xpu_onnx_node_new_tensor(XpuOnnxNode *self, XpuType type, const XpuShape *shape);
/* Whether an input is absent, or xpu_onnx_node_constant() can give its value. */
gboolean xpu_onnx_node_knows(const XpuOnnxNode *self, guint input);
/* The value of an input that must be constant. NULL when it is absent, or after a fault. */
XpuTensor *xpu_onnx_node_constant(XpuOnnxNode *self, guint input);
/* A list that older opsets give as the attribute @name and newer ones as the constant @input.
 * Either may be missing: NULL, or -1. */
XpuTensor *xpu_onnx_node_list(XpuOnnxNode *self, const char *name, int input);
/* The same, for the short lists of integers that most attributes are. */
XpuInts xpu_onnx_node_ints(XpuOnnxNode *self, const char *name, int input);
/* A constant input that lists dimensions. They are not checked. */
XpuShape xpu_onnx_node_shape(XpuOnnxNode *self, int input);

/* Resolves an axis that may count from the end. */
int xpu_onnx_node_axis(XpuOnnxNode *self, gint64 axis, int rank);
/* A bit for each of @axes; repeats are a fault. */
guint xpu_onnx_node_axes_mask(XpuOnnxNode *self, const XpuInts *axes, int rank);
/* Lines a list of per-channel values up with axis 1 of @x. */
XpuNode *xpu_onnx_node_per_channel(XpuOnnxNode *self, XpuNode *values, const XpuNode *x);

/* Refuses the node if it has any of the inputs whose bits are set. */
void xpu_onnx_node_refuse_inputs(XpuOnnxNode *self, guint inputs);
/* Runs another operator's lowering, with this node's attributes, on other inputs. */
XpuNode *xpu_onnx_node_lower_on(const XpuOnnxNode *self, XpuLowering *lower, XpuNode *a, XpuNode *b,
                                XpuNode *c);

/* What a subgraph is given, and the room for what it gives. */
typedef struct {
  guint n_inputs, n_outputs;
  XpuNode **inputs, **outputs;
  XpuCounts *input_counts, *output_counts;
} XpuCall;

/* import.c: the subgraph in the attribute @name. */
void xpu_onnx_node_import_graph(XpuOnnxNode *self, const char *name, const XpuCall *call);
/* reductions.c: a bit for each axis that a reduction, or a softmax, spans. */
guint xpu_onnx_node_reduced_axes(XpuOnnxNode *self);
guint xpu_onnx_node_softmax_axes(XpuOnnxNode *self);
/* indexing.c: @indices into @axis of the first input, as int64, with negative ones counted from its end. */
XpuNode *xpu_onnx_node_from_start(XpuOnnxNode *self, XpuNode *indices, int axis);

/* A bit for each axis of @x from @first on. */
static inline guint xpu_axes_from(const XpuNode *x, int first)
{
  return ((1U << x->shape.rank) - 1) >> first << first;
}

/* attention.c */
XpuLowering xpu_lower_attention, xpu_lower_projected_attention, xpu_lower_multi_head_attention;
/* branches.c */
XpuLowering xpu_lower_if;
/* constants.c */
XpuLowering xpu_lower_constant, xpu_lower_constant_of_shape, xpu_lower_shape, xpu_lower_size, xpu_lower_range;
/* convolutions.c */
XpuLowering xpu_lower_conv, xpu_lower_conv_transpose, xpu_lower_col_to_image;
/* einsum.c */
XpuLowering xpu_lower_einsum;
/* elementwise.c */
XpuLowering xpu_lower_unary, xpu_lower_binary, xpu_lower_reversed, xpu_lower_variadic, xpu_lower_mean,
    xpu_lower_pow, xpu_lower_mod, xpu_lower_reciprocal, xpu_lower_tan, xpu_lower_is_inf, xpu_lower_not,
    xpu_lower_xor, xpu_lower_where, xpu_lower_cast, xpu_lower_cast_like, xpu_lower_clip, xpu_lower_relu,
    xpu_lower_leaky_relu, xpu_lower_thresholded_relu, xpu_lower_prelu, xpu_lower_elu, xpu_lower_celu,
    xpu_lower_selu, xpu_lower_softsign, xpu_lower_hard_sigmoid, xpu_lower_hard_swish, xpu_lower_swish,
    xpu_lower_quick_gelu, xpu_lower_mish, xpu_lower_gelu, xpu_lower_fast_gelu;
/* fused.c */
XpuLowering xpu_lower_fused_conv, xpu_lower_fused_gemm, xpu_lower_fused_matmul;
/* indexing.c */
XpuLowering xpu_lower_gather_elements, xpu_lower_gather_nd, xpu_lower_scatter_elements, xpu_lower_scatter_nd,
    xpu_lower_one_hot, xpu_lower_trilu;
/* loops.c */
XpuLowering xpu_lower_loop;
/* movement.c */
XpuLowering xpu_lower_identity, xpu_lower_dropout, xpu_lower_reshape, xpu_lower_flatten, xpu_lower_squeeze,
    xpu_lower_unsqueeze, xpu_lower_transpose, xpu_lower_slice, xpu_lower_split, xpu_lower_concat,
    xpu_lower_expand, xpu_lower_tile, xpu_lower_gather, xpu_lower_pad, xpu_lower_center_crop_pad,
    xpu_lower_depth_to_space, xpu_lower_space_to_depth;
/* normalisations.c */
XpuLowering xpu_lower_batch_norm, xpu_lower_instance_norm, xpu_lower_group_norm, xpu_lower_layer_norm,
    xpu_lower_skip_layer_norm, xpu_lower_rms_norm, xpu_lower_mean_variance_norm, xpu_lower_lp_norm,
    xpu_lower_local_response_norm;
/* pools.c */
XpuLowering xpu_lower_max_pool, xpu_lower_average_pool, xpu_lower_lp_pool, xpu_lower_global_pool,
    xpu_lower_max_unpool;
/* products.c */
XpuLowering xpu_lower_matmul, xpu_lower_gemm;
/* quantised.c */
XpuLowering xpu_lower_quantize, xpu_lower_dequantize, xpu_lower_dynamic_quantize, xpu_lower_conv_integer,
    xpu_lower_matmul_integer, xpu_lower_qlinear_conv, xpu_lower_qlinear_matmul, xpu_lower_qlinear_unary,
    xpu_lower_qlinear_binary, xpu_lower_qlinear_concat, xpu_lower_nhwc_max_pool, xpu_lower_qgemm,
    xpu_lower_matmul_to_float, xpu_lower_dynamic_matmul;
/* recurrent.c */
XpuLowering xpu_lower_lstm;
/* reductions.c */
XpuLowering xpu_lower_reduce, xpu_lower_reduce_mean, xpu_lower_reduce_l1, xpu_lower_reduce_l2,
    xpu_lower_reduce_sum_square, xpu_lower_reduce_log_sum, xpu_lower_reduce_log_sum_exp,
    xpu_lower_arg_extreme, xpu_lower_softmax, xpu_lower_log_softmax, xpu_lower_cumulative_sum;
/* resize.c */
XpuLowering xpu_lower_resize;
/* sampling.c */
XpuLowering xpu_lower_grid_sample, xpu_lower_affine_grid, xpu_lower_roi_align, xpu_lower_deform_conv;
/* selection.c */
XpuLowering xpu_lower_top_k, xpu_lower_non_zero, xpu_lower_compress, xpu_lower_non_max_suppression;
