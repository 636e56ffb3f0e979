/* The compiler's graph: a few kinds of node, all with static shapes in ONNX's axis order. */
#pragma once

#include "ir/scalar.h"
#include "ir/tensor.h"

typedef enum {
  XPU_NODE_INPUT,
  XPU_NODE_CONSTANT,
  XPU_NODE_VIEW,    /* transposes, slices and broadcasts: see XpuViewAxis */
  XPU_NODE_RESHAPE, /* the same elements in row-major order */
  XPU_NODE_CONCAT,  /* along @axis */
  XPU_NODE_GATHER,  /* (data, a list of indices) along @axis; negative indices count from the end */
  XPU_NODE_MAP,     /* @op on operands of one shape */
  XPU_NODE_CONV,    /* ([B, C, H, W], [N, C / groups, KH, KW]) with @window */
  XPU_NODE_MATMUL,  /* ([..., M, K], [..., K, N]) with equal leading dimensions, or none in the second */
  XPU_NODE_POOL,    /* @op, add or max, over @window of [B, C, H, W] */
  XPU_NODE_REDUCE,  /* @op over @reduced_axes, which stay as dimensions of 1 */
  XPU_NODE_SOFTMAX, /* over @reduced_axes */
  /* (keys [R, N], positions in them [R, L]). Each row of positions is a series of sorted runs of @run. Merges
   * them in pairs, and keeps the first @limit of each pair. @op is max for the largest key first, or min.
   * Equal keys keep their order, and NaN is the largest. */
  XPU_NODE_MERGE,
  /* (data [N, C], ascending targets [M], updates [M, C]). Each update in turn is combined by @op with its row
   * of the data, if there is one. XPU_OP_SELECT replaces the row. */
  XPU_NODE_SCATTER,
  /* (boxes [R, N, 4], best first and each as its low and its high corner; how many of them count [R]; an
   * intersection over union []). Marks the first @limit of each row that overlap no marked box by more. */
  XPU_NODE_SUPPRESS,
} XpuNodeKind;

/* Where one axis of a view's source is read: at start + step * (the position along the view's @axis), or at
 * @start alone when @axis is -1. An axis of the view that no source axis follows is a broadcast. */
typedef struct {
  int axis;
  gint64 start, step;
} XpuViewAxis;

/* Each pair is {vertical, horizontal}. The node's shape gives the padding at the far side. */
typedef struct {
  gint64 size[2], stride[2], dilation[2], pad[2];
  gint64 groups;
} XpuWindow;

/* The lines of the input that @rows of the output span. */
static inline gint64 xpu_window_lines(const XpuWindow *window, gint64 rows)
{
  return (rows - 1) * window->stride[0] + (window->size[0] - 1) * window->dilation[0] + 1;
}

typedef struct XpuNode XpuNode;
struct XpuNode {
  XpuNodeKind kind;
  guint id;         /* the position in XpuIr's nodes */
  const char *name; /* of the model's node that this came from; never NULL */
  XpuType type;
  XpuShape shape;
  guint n_inputs;
  XpuNode **inputs;
  gboolean is_constant; /* depends on no input of the graph */
  gboolean
      needs_device; /* depends on a layer, a count or an unknown input, so the importer may not compute it */
  gboolean is_unbounded; /* an input whose values may be beyond the range of fp16 */
  /* A part of an input or output that is too large to bind whole: a slice of the input, or a concat in the
   * output. Kernels bind only that part. */
  gboolean is_port_part;
  /* The few numbers from which a quantiser takes its scale at run time. Each kernel that needs what follows
   * from them works that out for itself. */
  gboolean is_range;
  XpuTensor *value; /* of a constant node */
  XpuOp op;
  int axis;
  guint reduced_axes; /* a bit for each axis */
  XpuViewAxis view[XPU_MAX_RANK];
  XpuWindow window;
  gint64 run, limit;
};

typedef struct {
  const char *name;
  XpuNode *node;
  /* Not 0 when the shape depends on the data. The node then has room for the most that there can be, with
   * zeros after what there is, and the output of this number, which follows the model's own, lists the true
   * dimensions. */
  guint shape_output;
} XpuOutput;

typedef struct {
  GPtrArray *nodes;  /* XpuNode, owned; each after its inputs */
  GPtrArray *inputs; /* XpuNode */
  GArray *outputs;   /* XpuOutput */
  GStringChunk *names;
  const char *scope; /* the name that new nodes get */
  GError *error;     /* the first fault that a builder met: see build.h */
  /* It quantises with scales that follow from the data, so one last bit can grow into another result.
   * Products are then rounded before they are added to, as on a CPU. */
  gboolean needs_exact_products;
  gboolean stays_whole;    /* a tensor that is too large for the device is refused, and not split */
  gint64 joined_constants; /* how many fewer there are since siblings were joined */
  gint64 file_bytes;       /* of the model, which its allowance grows with: see fold.h */
  gint64 spent_bytes, spent_steps;
} XpuIr;

XpuIr *xpu_ir_new(void);
void xpu_ir_free(XpuIr *ir);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuIr, xpu_ir_free)

static inline XpuNode *xpu_ir_node(const XpuIr *ir, guint id)
{
  return ir->nodes->pdata[id];
}

static inline XpuOutput *xpu_ir_output(const XpuIr *ir, guint index)
{
  return &g_array_index(ir->outputs, XpuOutput, index);
}

void xpu_ir_set_scope(XpuIr *ir, const char *name);
void xpu_ir_add_output(XpuIr *ir, const char *name, XpuNode *node);

/* Lists the @roots and all that they depend on, each after its inputs. */
GPtrArray *xpu_ir_ancestors(XpuNode *const *roots, guint n_roots);
/* The same, without those that have a value, and what only they depend on. */
GPtrArray *xpu_ir_unknown_ancestors(XpuNode *const *roots, guint n_roots);
/* Restores the order of the nodes after a rewrite, and frees those that no output needs. */
void xpu_ir_sort(XpuIr *ir);

/* Checks one node's types, shapes and parameters against its inputs. */
gboolean xpu_node_verify(const XpuNode *node, GError **error);
/* Checks every node, and their order. */
gboolean xpu_ir_verify(const XpuIr *ir, GError **error);

/* A word for what the node does, such as "conv" or "sigmoid". */
const char *xpu_node_label(const XpuNode *node);
/* One line for each node. */
char *xpu_ir_print(const XpuIr *ir);

/* Whether the node only moves elements: a view, reshape, concat or gather. */
gboolean xpu_node_moves(const XpuNode *node);
gboolean xpu_node_contracts(const XpuNode *node);
/* Whether the node looks through whole lists: a merge, scatter or suppress. */
gboolean xpu_node_searches(const XpuNode *node);
gboolean xpu_node_is_depthwise(const XpuNode *node);
static inline gboolean xpu_node_is_guard(const XpuNode *node)
{
  return node->kind == XPU_NODE_MAP && node->op == XPU_OP_GUARD;
}

/* A view that is larger than its source. */
gboolean xpu_node_is_broadcast(const XpuNode *node);
/* The axis of a convolution's or product's result that has its columns. */
static inline int xpu_node_channel_axis(const XpuNode *node)
{
  return node->kind == XPU_NODE_CONV ? 1 : node->shape.rank - 1;
}

/* The weights of a convolution, or of a product with one matrix, as the columns of its result take them. */
typedef struct {
  gint64 count, terms;
  gint64 stride, term_stride; /* in the weights' elements */
} XpuColumns;

XpuColumns xpu_node_columns(const XpuNode *node);
/* Two for each term of a convolution or product; 0 for other nodes. */
double xpu_node_flops(const XpuNode *node);
/* The input's shape of a reduce or softmax node, split in two: each has 1 on the other's axes. */
XpuShape xpu_node_reduced_shape(const XpuNode *node);
XpuShape xpu_node_kept_shape(const XpuNode *node);
