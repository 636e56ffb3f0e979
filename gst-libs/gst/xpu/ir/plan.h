/* What the passes decide about a graph, and the code generator follows: which values reach memory, how they
 * lie there, and which kernel computes each. */
#pragma once

#include "base/limits.h"
#include "ir/ir.h"
#include "ir/layout.h"

/* A reduce or softmax this short is written out as straight-line code, and fuses like a map. */
#define XPU_MAX_UNROLLED 16
#define XPU_MAX_STAGES 4
#define XPU_MAX_TOTALS 2 /* of a row, in a GEMM or a chain */

/* The zero value is the default. */
typedef struct {
  gboolean fp16;      /* store feature maps and weights as fp16 */
  gboolean no_fusion; /* store every computed value */
  gint64 guard_bytes; /* for tests: reuse no memory, and leave this gap round each allocation of the arena */
  const XpuLayout
      *input_layouts; /* NULL to choose them; otherwise those of a plan that this one stands in for */
} XpuPlanOptions;

typedef enum { XPU_ALLOCATION_ARENA, XPU_ALLOCATION_INPUT, XPU_ALLOCATION_OUTPUT } XpuAllocationKind;

/* Memory that holds one tensor, or the pieces of a concat. Kernels bind whole allocations. */
typedef struct {
  XpuAllocationKind kind;
  guint index;   /* of the graph's input or output */
  gint64 offset; /* in the arena, or in that input or output */
  gint64 bytes;
  int first_level, last_level;
} XpuAllocation;

/* Whether each element of a value is a signed byte less @zero_point. */
typedef struct {
  gboolean fits;
  int zero_point;
} XpuByteRange;

static inline gboolean xpu_byte_range_is_raw(XpuByteRange range)
{
  return range.fits && !range.zero_point;
}

/* What the plan says of one node. */
typedef struct {
  gboolean stored;           /* otherwise each kernel that needs it computes it */
  gboolean in_place;         /* a stored concat whose pieces are written straight into it */
  gboolean attends;          /* the last product of an attention that is one kernel */
  gboolean unrolled;         /* a depthwise convolution that is written out as straight-line code */
  gboolean fits_half;        /* whatever the inputs are, so rounding it to fp16 needs no check */
  gboolean multiplies_bytes; /* a convolution or product that an integer kernel computes */
  gboolean has_wide_weights; /* which are bytes only once each column has been shifted */
  XpuByteRange bytes;
  XpuAllocation *allocation; /* of a stored node */
  XpuLayout layout;          /* of a stored node or a constant */
} XpuValue;

/* A convolution with a wider window, whose pixel is @abreast neighbouring pixels of the real one's result.
 * The nodes are in no graph. */
typedef struct {
  XpuNode conv, weights, *inputs[2];
  int abreast;
} XpuWidened;

/* The kinds of kernel, with the stages that each has. */
typedef enum {
  XPU_STEP_MAP,       /* none */
  XPU_STEP_ROW,       /* a softmax, or reductions along the same rows */
  XPU_STEP_WINDOW,    /* a pool or a depthwise convolution */
  XPU_STEP_SEARCH,    /* a merge, scatter or suppress */
  XPU_STEP_GEMM,      /* a convolution or product, after any reductions that normalise its rows */
  XPU_STEP_CHAIN,     /* a pointwise GEMM, and then a depthwise convolution, another such GEMM, or both */
  XPU_STEP_ATTENTION, /* a product, a softmax and a product */
} XpuStepKind;

/* One kernel: computes @root from stored values, into @layout of @allocation. */
typedef struct {
  XpuStepKind kind;
  const XpuNode *root;
  const XpuNode *stages[XPU_MAX_STAGES]; /* the nodes in it that need a loop, in order */
  guint n_stages;
  /* The last stage, or NULL. Only maps lead from it to the root, and in a normalisation broadcasts. */
  const XpuNode *anchor;
  XpuWidened *widened;     /* that is computed in its place; or NULL */
  const XpuNode *unrolled; /* see XpuValue; or NULL */
  gboolean copies;         /* the root is itself stored elsewhere, or is an input */
  XpuAllocation *allocation;
  XpuLayout layout;
  GPtrArray *reads;  /* XpuAllocation */
  gint64 read_bytes; /* of the tensors that it reads in them */
  gint64 constant_bytes;
  int level;
} XpuStep;

typedef struct {
  XpuIr *ir; /* borrowed */
  XpuLimits limits;
  XpuPlanOptions options;
  XpuValue *values;       /* by node id */
  GPtrArray *allocations; /* XpuAllocation */
  GPtrArray *steps;       /* XpuStep, by level */
  int n_levels;
  gint64 arena_bytes;
} XpuPlan;

XpuPlan *xpu_plan_new(XpuIr *ir, const XpuLimits *limits, const XpuPlanOptions *options);
void xpu_plan_free(XpuPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuPlan, xpu_plan_free)

static inline XpuValue *xpu_plan_value(const XpuPlan *plan, const XpuNode *node)
{
  return &plan->values[node->id];
}

/* The number of reductions that a GEMM or a chain starts with, which is also the place of its first layer. */
static inline guint xpu_step_count_totals(const XpuStep *step)
{
  guint count = 0;
  while (count < step->n_stages && step->stages[count]->kind == XPU_NODE_REDUCE)
    count++;
  return count;
}

/* An allocation for just the stretch of an input or output, @whole, that @layout lies in. Moves @layout
 * there. */
XpuAllocation *xpu_plan_narrow(XpuPlan *plan, const XpuAllocation *whole, XpuLayout *layout);

/* Whether computing the node takes a loop, and so a kernel template of its own. */
gboolean xpu_node_needs_loop(const XpuNode *node);
