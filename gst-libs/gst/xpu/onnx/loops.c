/* Loop. A graph has no cycles, so the body is imported once for each trip. That needs the number of trips to
 * follow from constants and shapes, as it does where TensorFlow maps a function over a batch. */
#include "onnx/counted.h"

#include <math.h>

/* Each trip is a copy of the body's kernels. */
enum { MAX_TRIPS = 1024 };
/* The node's inputs, which are the body's too, but that the body has the trip's number first. */
enum { TRIP_COUNT, CONDITION, FIRST_CARRIED };

typedef struct {
  XpuOnnxNode *self;
  guint n_carried, n_stacked;
  XpuNode **values; /* the body's inputs, and then its outputs, of which the condition is the first */
  XpuCounts *counts;
  guint first_output;
  gint64 n_trips;
  GPtrArray *slices; /* for each trip, a piece of each stacked output */
} Loop;

/* The one number in @node, which is the loop's @what. */
static double fold_number(XpuOnnxNode *self, XpuNode *node, const char *what)
{
  XpuNode *scalar = xpu_build_as_scalar(self->ir, node);
  g_autoptr(XpuTensor) value =
      scalar && !scalar->needs_device ? xpu_fold(self->ir, scalar, self->input_values) : NULL;
  if (!value)
    xpu_build_fail(self->ir, XPU_ERROR_UNSUPPORTED,
                   "has a %s that depends on the data, so it cannot be unrolled. Export the model without "
                   "it, as by cutting a detector before its post-processing.",
                   what);
  return value ? xpu_tensor_get(value, 0) : 0;
}

/* The outputs after the carried ones get a new first axis, along which the trips follow one another. */
static void keep_slice(Loop *loop, guint stacked)
{
  XpuOnnxNode *self = loop->self;
  guint from = loop->first_output + 1 + loop->n_carried + stacked, to = loop->n_carried + stacked;
  XpuShape shape = {loop->values[from]->shape.rank + 1, {1}};
  XpuCounts counts = {0};
  if (shape.rank > XPU_MAX_RANK) {
    xpu_onnx_node_refuse(self, "a result of more than %d dimensions", XPU_MAX_RANK);
    return;
  }
  for (int axis = 1; axis < shape.rank; axis++) {
    shape.dims[axis] = loop->values[from]->shape.dims[axis - 1];
    counts.along[axis] = loop->counts[from].along[axis - 1];
  }
  /* ONNX asks every trip for the same shape, so the first one's counts stand for all. */
  if (!loop->n_trips)
    self->output_counts[to] = counts;
  g_ptr_array_add(loop->slices, xpu_build_reshape(self->ir, loop->values[from], &shape));
}

static void import_trip(Loop *loop)
{
  XpuOnnxNode *self = loop->self;
  loop->values[TRIP_COUNT] = xpu_build_integer(self->ir, loop->n_trips);
  xpu_onnx_node_import_graph(self, "body",
                             &(XpuCall){.n_inputs = loop->first_output,
                                        .n_outputs = 1 + loop->n_carried + loop->n_stacked,
                                        .inputs = loop->values,
                                        .input_counts = loop->counts,
                                        .outputs = loop->values + loop->first_output,
                                        .output_counts = loop->counts + loop->first_output});
  for (guint i = 0; i < loop->n_stacked && !xpu_onnx_node_failed(self); i++)
    keep_slice(loop, i);
}

static void take_trips(Loop *loop)
{
  XpuOnnxNode *self = loop->self;
  double most =
      self->inputs[TRIP_COUNT] ? fold_number(self, self->inputs[TRIP_COUNT], "trip count") : INFINITY;
  /* A loop that is given no condition ignores that of its body. */
  while ((double)loop->n_trips < most && !xpu_onnx_node_failed(self) &&
         (!self->inputs[CONDITION] || fold_number(self, loop->values[CONDITION], "condition") != 0)) {
    if (loop->n_trips == MAX_TRIPS) {
      xpu_onnx_node_refuse(self, "more than %d trips", MAX_TRIPS);
      return;
    }
    import_trip(loop);
    for (guint i = 0; i <= loop->n_carried; i++) {
      loop->values[CONDITION + i] = loop->values[loop->first_output + i];
      loop->counts[CONDITION + i] = loop->counts[loop->first_output + i];
    }
    loop->n_trips++;
  }
}

static XpuNode *stack(const Loop *loop, guint stacked)
{
  if (!loop->n_trips)
    return xpu_build_slice(loop->self->ir, loop->slices->pdata[stacked], 0, 0, 0, 1);
  g_autofree XpuNode **pieces = g_new(XpuNode *, loop->n_trips);
  for (gint64 trip = 0; trip < loop->n_trips; trip++)
    pieces[trip] = loop->slices->pdata[trip * loop->n_stacked + stacked];
  return xpu_build_concat(loop->self->ir, pieces, loop->n_trips, 0);
}

XpuNode *xpu_lower_loop(XpuOnnxNode *self)
{
  guint n_carried = MAX(self->n_inputs, FIRST_CARRIED) - FIRST_CARRIED, n_inputs = FIRST_CARRIED + n_carried;
  if (self->node->n_outputs < n_carried)
    return xpu_onnx_node_invalid(self, "needs an output for each of the %u values that it carries",
                                 n_carried);
  gsize n_values = n_inputs + 1 + self->node->n_outputs;
  g_autofree XpuNode **values = g_new0(XpuNode *, n_values);
  g_autofree XpuCounts *counts = g_new0(XpuCounts, n_values);
  g_autoptr(GPtrArray) slices = g_ptr_array_new();
  Loop loop = {self,     n_carried,       self->node->n_outputs - n_carried, values, counts,
               n_inputs, .slices = slices};
  values[CONDITION] =
      self->inputs[CONDITION] ? self->inputs[CONDITION] : xpu_build_scalar(self->ir, XPU_TYPE_BOOL, 1);
  for (guint i = FIRST_CARRIED; i < n_inputs; i++) {
    if (!self->inputs[i])
      return xpu_onnx_node_invalid(self, "needs a first value for each that it carries");
    values[i] = self->inputs[i];
    counts[i] = self->counts[i];
  }
  take_trips(&loop);
  if (!loop.n_trips && loop.n_stacked) /* Only the body can tell the shapes of the empty stacks. */
    import_trip(&loop);
  for (guint i = 0; i < self->node->n_outputs && !xpu_onnx_node_failed(self); i++) {
    self->outputs[i] = i < n_carried ? values[FIRST_CARRIED + i] : stack(&loop, i - n_carried);
    if (i < n_carried)
      self->output_counts[i] = counts[FIRST_CARRIED + i];
  }
  return self->outputs[0];
}
