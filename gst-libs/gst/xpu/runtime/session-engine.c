/* ONNX Runtime. A task is an XpuModel that has a session, and its views are host memory, with each port
 * row-major in float32 or int32. The session takes one frame at a time, in the model's own types.
 *
 * There are two such engines, so that the CPU can run one model while an NPU runs another. */
#include "base/error.h"
#include "base/numbers.h"
#include "runtime/nodes.h"
#include "runtime/shared-model.h"

#include <math.h>

/* One frame of a batch. */
typedef struct {
  const XpuModel *model;
  const XpuGraph *segment;
  guint index;
} Slot;

static void *port_data(const Slot *slot, guint port)
{
  const XpuAccess *access = xpu_graph_access(slot->segment, port);
  return (guint32 *)((char *)xpu_access_buffer(access)->data + access->offset) +
         slot->index * xpu_shape_count(&slot->model->inputs[port].frame_shape);
}

#define CONVERT(to_type, from_type, expression)                                                              \
  for (gint64 i = 0; i < count; i++) {                                                                       \
    from_type x = ((const from_type *)from)[i];                                                              \
    ((to_type *)to)[i] = (to_type)(expression);                                                              \
  }

/* From a port's type to the model's own, which is neither float32 nor int32. */
static void to_own_type(XpuType type, void *restrict to, const void *restrict from, gint64 count)
{
  switch (type) {
  case XPU_TYPE_FLOAT16: CONVERT(guint16, float, xpu_half_from_float(x)) break;
  case XPU_TYPE_FLOAT64: CONVERT(double, float, x) break;
  case XPU_TYPE_INT64: CONVERT(gint64, gint32, x) break;
  case XPU_TYPE_INT16:
  case XPU_TYPE_UINT16: CONVERT(guint16, gint32, x) break;
  case XPU_TYPE_BOOL: CONVERT(guint8, gint32, x != 0) break;
  default: CONVERT(guint8, gint32, x) break;
  }
}

/* Returns FALSE for an integer that does not fit. */
static gboolean to_port_type(XpuType type, void *restrict to, const void *restrict from, gint64 count)
{
  gboolean fits = TRUE;
  switch (type) {
  case XPU_TYPE_FLOAT16: CONVERT(float, guint16, xpu_half_to_float(x)) break;
  case XPU_TYPE_FLOAT64: CONVERT(float, double, x) break;
  case XPU_TYPE_INT64: CONVERT(gint32, gint64, (fits &= x == (gint32)x, x)) break;
  case XPU_TYPE_INT16: CONVERT(gint32, gint16, x) break;
  case XPU_TYPE_UINT16: CONVERT(gint32, guint16, x) break;
  case XPU_TYPE_INT8: CONVERT(gint32, gint8, x) break;
  case XPU_TYPE_UINT8:
  case XPU_TYPE_BOOL: CONVERT(gint32, guint8, x) break;
  default: memcpy(to, from, 4 * count);
  }
  return fits;
}

static void apply_softmax(float *values, gint64 count)
{
  float most = -INFINITY;
  double sum = 0;
  for (gint64 i = 0; i < count; i++)
    most = fmaxf(most, values[i]);
  for (gint64 i = 0; i < count; i++)
    sum += values[i] = expf(values[i] - most);
  for (gint64 i = 0; i < count; i++)
    values[i] = (float)(values[i] / sum);
}

static gboolean fits_in(const XpuShape *shape, const XpuShape *room)
{
  gboolean fits = shape->rank == room->rank;
  for (int i = 0; fits && i < shape->rank; i++)
    fits = shape->dims[i] <= room->dims[i];
  return fits;
}

/* Into the first corner of @room, with zeros round it. */
static gboolean copy_padded(const XpuSessionTensor *tensor, guint32 *to, const XpuShape *room)
{
  XpuShape rows = tensor->shape;
  gint64 position[XPU_MAX_RANK] = {0}, length = rows.dims[--rows.rank];
  const char *from = tensor->data;
  gboolean fits = TRUE;
  memset(to, 0, 4 * xpu_shape_count(room));
  for (gboolean more = xpu_shape_count(&tensor->shape) > 0; more; more = xpu_shape_next(&rows, position)) {
    gint64 at = 0;
    for (int i = 0; i < room->rank; i++)
      at = at * room->dims[i] + position[i];
    fits &= to_port_type(tensor->type, to + at, from, length);
    from += length * xpu_type_info(tensor->type)->bytes;
  }
  return fits;
}

static gboolean take_output(guint index, const XpuSessionTensor *tensor, gpointer data, GError **error)
{
  const Slot *slot = data;
  const XpuModel *model = slot->model;
  const XpuPort *port = &model->outputs[index];
  XpuShape shape = port->frame_shape;
  void *to = port_data(slot, model->n_inputs + index);
  if (!tensor || xpu_type_is_float(tensor->type) != xpu_type_is_float(port->type))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "output \"%s\" is not the tensor of %s that was expected",
                    port->name, xpu_type_info(port->type)->name);
  if (!(port->shape_output ? fits_in : xpu_shape_equal)(&tensor->shape, &shape))
    return xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "output \"%s\" has the shape %s, but there is room %s %s. Export the model with a fixed one.",
        port->name, xpu_shape_text(&tensor->shape).text, port->shape_output ? "for at most" : "only for",
        xpu_shape_text(&shape).text);
  gint64 count = xpu_shape_count(&shape);
  if (count && !(port->shape_output ? copy_padded(tensor, to, &shape)
                                    : to_port_type(tensor->type, to, tensor->data, count)))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "output \"%s\" has an integer beyond 32 bits. Export the model with that in floats.",
                    port->name);
  if (port->shape_output)
    to_port_type(XPU_TYPE_INT64, port_data(slot, model->n_inputs + port->shape_output), tensor->shape.dims,
                 shape.rank);
  if (port->needs_softmax)
    apply_softmax(to, count);
  return TRUE;
}

static gboolean run_slot(Slot *slot, GError **error)
{
  const XpuModel *model = slot->model;
  g_autofree XpuSessionTensor *inputs = g_new0(XpuSessionTensor, model->n_inputs + 1);
  g_autofree const char **outputs = g_new0(const char *, model->n_outputs + 1);
  g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);
  guint n_outputs = model->n_outputs;
  for (guint i = 0; i < model->n_inputs; i++) {
    const XpuPort *port = &model->inputs[i];
    inputs[i] = (XpuSessionTensor){port->name, port->type, port->frame_shape, port_data(slot, i)};
    gint64 count = xpu_shape_count(&inputs[i].shape);
    if (port->type == XPU_TYPE_FLOAT32 || port->type == XPU_TYPE_INT32 || !count)
      continue;
    void *copy = g_try_malloc_n(count, xpu_type_info(port->type)->bytes);
    if (!copy)
      return xpu_fail(error, XPU_ERROR_DEVICE, "there is no memory for input \"%s\"", port->name);
    g_ptr_array_add(copies, copy);
    to_own_type(port->type, copy, inputs[i].data, count);
    inputs[i].data = copy;
  }
  for (guint i = 0; i < n_outputs; i++) { /* Those that only tell of shapes come last, and are ours. */
    outputs[i] = model->outputs[i].name;
    n_outputs -= model->outputs[i].shape_output != 0;
  }
  XpuSessionCall call = {.inputs = inputs,
                         .outputs = outputs,
                         .n_inputs = model->n_inputs,
                         .n_outputs = n_outputs,
                         .read = take_output,
                         .data = slot,
                         .may_loop = model->may_loop};
  return xpu_session_run(model->session, &call, error);
}

static void account(const XpuModel *model, const XpuSubmission *submission, gint64 start, gint64 end)
{
  XpuRuntime *runtime = model->device->runtime;
  XpuSharedModel *shared = model->shared;
  const XpuProvider *provider = xpu_session_provider(model->session);
  XPU_LOCKED(&runtime->lock);
  xpu_runtime_provider_use(runtime, provider)->busy_ns.totals[XPU_BUSY_BY_HOST] += (double)(end - start);
  xpu_trace_add(runtime->trace,
                (XpuSpan){provider->device, shared ? shared->member.name : "model", start, end});
  if (!shared)
    return;
  double *sums = shared->work.totals;
  shared->last_used = end;
  sums[XPU_MODEL_RUNS]++;
  sums[XPU_MODEL_TIMED_RUNS]++;
  sums[XPU_MODEL_FRAMES] += MAX(submission->frames, 1);
  sums[XPU_MODEL_CAPACITY] += MAX(model->batch, 1);
  sums[XPU_MODEL_QUEUE_NS] += (double)MAX(start - submission->arrived, 0);
  sums[XPU_MODEL_COMPUTE_NS] += (double)(end - start);
}

static gboolean run_frames(XpuSegmentRun *run, const XpuModel *model, GError **error)
{
  const XpuSubmission *submission = run->submission;
  guint capacity = MAX(model->batch, 1),
        count = submission->frames ? MIN(submission->frames, capacity) : capacity;
  if (!xpu_session_wait(model->session, NULL, error))
    return FALSE;
  gint64 start = xpu_now();
  for (guint i = 0; i < count; i++)
    if (!run_slot(&(Slot){.model = model, .segment = run->segment, .index = i}, error))
      return FALSE;
  run->device_time = xpu_now() - start;
  if (!submission->is_uncounted)
    account(model, submission, start, start + run->device_time);
  return TRUE;
}

static gboolean run_segment(XpuSegmentRun *run, GError **error)
{
  const XpuModel *model = xpu_graph_node(run->segment, 0)->task;
  /* A warm-up is for the kernels round the model too, and need not wait minutes for it. */
  if (run->submission->is_uncounted && run->submission->ignores_range &&
      xpu_session_is_compiling(model->session)) {
    for (guint i = 0; i < model->n_outputs; i++)
      memset(port_data(&(Slot){.model = model, .segment = run->segment}, model->n_inputs + i), 0,
             xpu_port_dense_bytes(&model->outputs[i]));
    return TRUE;
  }
  if (run_frames(run, model, error))
    return TRUE;
  xpu_model_name_in_error(model, error);
  return FALSE;
}

static gpointer ref_model(gpointer model)
{
  return xpu_model_ref(model);
}

static gboolean never_joins(const XpuGraph *segment, const XpuWork *node)
{
  return FALSE;
}

#define SESSION_ENGINE(thread)                                                                               \
  {.name = (thread),                                                                                         \
   .side = XPU_SIDE_HOST,                                                                                    \
   .ref_task = ref_model,                                                                                    \
   .unref_task = (GDestroyNotify)xpu_model_unref,                                                            \
   .can_join = never_joins,                                                                                  \
   .run = run_segment}

const XpuEngine XPU_CPU_ENGINE = SESSION_ENGINE("xpu-cpu"),
                XPU_PROVIDER_ENGINE = SESSION_ENGINE("xpu-provider");
