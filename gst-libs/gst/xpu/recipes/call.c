#include "recipes/call.h"

#include "base/error.h"
#include "base/glsl.h"
#include "base/numbers.h"
#include "recipes/recipes-glsl.h"
#include "recipes/shader.h"

/* What Vulkan promises along the two lesser axes. */
enum { MAX_WORKGROUPS_YZ = 65535 };

static gboolean overlap(const XpuView *a, const XpuView *b)
{
  return a->buffer && a->buffer == b->buffer && a->offset < b->offset + b->size &&
         b->offset < a->offset + a->size;
}

static gboolean check_view(const XpuKernelCall *call, const char *name, const XpuView *view,
                           gint64 least_size, gint64 alignment, GError **error)
{
  const XpuLimits *limits = &xpu_device_info(call->kernel->device)->limits;
  if (view->buffer->device != call->kernel->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "the buffer for %s belongs to another device", name);
  if (view->size < least_size)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "%s needs %" G_GINT64_FORMAT " bytes, but its buffer has %" G_GINT64_FORMAT, name,
                    least_size, view->size);
  if (view->size > limits->max_binding_bytes - limits->binding_alignment)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the buffer for %s is larger than the %" G_GINT64_FORMAT " MiB that a kernel can address",
                    name, limits->max_binding_bytes >> 20);
  return view->offset % alignment == 0 || xpu_fail(error, XPU_ERROR_INVALID,
                                                   "%s must begin at a multiple of %" G_GINT64_FORMAT
                                                   " bytes, but its view begins at %" G_GINT64_FORMAT,
                                                   name, alignment, view->offset);
}

static gboolean check_argument(const XpuKernelCall *call, guint index, GError **error)
{
  const XpuArgument *argument = xpu_user_kernel_argument(call->kernel, index);
  const XpuActual *actual = &call->actuals[index];
  if (!argument->element != (actual->frame != NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "%s takes a %s, not a %s", argument->name,
                    actual->frame ? "buffer" : "frame", actual->frame ? "frame" : "buffer");
  if (argument->element &&
      !check_view(call, argument->name, &actual->view, argument->least_size, argument->alignment, error))
    return FALSE;
  for (guint i = 0; i < index; i++) {
    const XpuArgument *other = xpu_user_kernel_argument(call->kernel, i);
    gboolean shared = actual->frame ? actual->frame == call->actuals[i].frame
                                    : overlap(&actual->view, &call->actuals[i].view);
    if (shared && (argument->use | other->use) & XPU_WRITES)
      return xpu_fail(error, XPU_ERROR_INVALID, "%s and %s overlap, and one of them is written", other->name,
                      argument->name);
  }
  return !(argument->use & XPU_WRITES) || !overlap(&actual->view, &call->counts) ||
         xpu_fail(error, XPU_ERROR_INVALID, "%s overlaps the counts, and is written", argument->name);
}

static gboolean check_grid(const XpuKernelCall *call, const guint32 grid[3], GError **error)
{
  guint32 most = xpu_device_info(call->kernel->device)->limits.max_workgroups;
  return (grid[0] <= most && MAX(grid[1], grid[2]) <= MAX_WORKGROUPS_YZ) ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%ux%ux%u workgroups are more than the device's %ux%dx%d",
                  grid[0], grid[1], grid[2], most, MAX_WORKGROUPS_YZ, MAX_WORKGROUPS_YZ);
}

static gboolean check(const XpuKernelCall *call, GError **error)
{
  const guint32 *grid = call->grid;
  gboolean has_grid = grid[0] || grid[1] || grid[2];
  for (guint i = 0; i < call->kernel->arguments->len; i++)
    if (!check_argument(call, i, error))
      return FALSE;
  if (call->kernel->is_per_pixel && (has_grid || call->counts.buffer))
    return xpu_fail(error, XPU_ERROR_INVALID, "a per-pixel kernel takes no workgroup counts");
  return check_grid(call, grid, error) &&
         (!call->counts.buffer || check_view(call, "the counts", &call->counts, 12, 4, error));
}

gboolean xpu_kernel_call_check(const XpuKernelCall *call, GError **error)
{
  if (check(call, error))
    return TRUE;
  g_prefix_error(error, "%s: ", call->kernel->name);
  return FALSE;
}

gboolean xpu_kernel_calls_fit(const XpuKernelCall *calls, guint count)
{
  guint bindings = 1 + XPU_MAX_PLANES, words = 2 + 8; /* the parameters, and the output */
  for (guint i = 0; i < count; i++) {
    const XpuUserKernel *kernel = calls[i].kernel;
    if (kernel->source.has_hidden_globals)
      return FALSE;
    for (int j = 0; j < (int)kernel->arguments->len; j++) {
      const XpuFrame *frame = calls[i].actuals[j].frame;
      gboolean is_bound = j != kernel->output && (j != kernel->input || i == 0);
      bindings += !is_bound ? 0 : frame ? xpu_frame_pixels(&frame->format)->n_planes : 1;
      words += is_bound ? 8 : 0;
    }
    bindings += calls[i].shrunk != NULL;
    words += (calls[i].shrunk ? 8 : 0) + 4 * kernel->parameters->len;
  }
  return (int)bindings <= xpu_device_info(calls->kernel->device)->limits.max_bindings &&
         words <= XPU_MAX_PARAMETER_BYTES / 4;
}

static gboolean cover_output(const XpuKernelCall *call, XpuLaunch *launch, GError **error)
{
  const guint32 *size = xpu_gpu_pipeline_info(launch->kernel->pipeline)->workgroup;
  guint index = 0;
  while (!(xpu_user_kernel_argument(call->kernel, index)->use & XPU_WRITES))
    index++;
  const XpuActual *output = &call->actuals[index];
  gint64 width = output->frame
                     ? output->frame->visible.w
                     : output->view.size / 4 / xpu_user_kernel_argument(call->kernel, index)->element->count;
  launch->grid[0] = xpu_div_up(width, size[0]);
  launch->grid[1] = output->frame ? xpu_div_up(output->frame->visible.h, size[1]) : 1;
  launch->grid[2] = 1;
  return check_grid(call, launch->grid, error);
}

static gboolean assemble(const XpuKernelCall *calls, guint count, XpuAssembly *assembly, GError **error)
{
  const XpuKernelCall *last = &calls[count - 1];
  if (xpu_assemble(last->kernel->variants, xpu_shader_assemble, &(XpuChain){calls, count}, assembly, error)) {
    if (last->kernel->is_per_pixel)
      return TRUE;
    memcpy(assembly->launch.grid, last->grid, sizeof last->grid);
    assembly->launch.counts = last->counts;
    if (last->counts.buffer || last->grid[0] || cover_output(last, &assembly->launch, error))
      return TRUE;
  }
  xpu_glsl_name_fault(last->kernel->name, error);
  return FALSE;
}

/* Points the launch at a copy of its counts that the device can take. */
static gboolean add_safe_counts(XpuUserKernel *kernel, XpuLaunch *launch, XpuGraph *graph, GError **error)
{
  if (g_once_init_enter(&kernel->count_checker))
    g_once_init_leave(&kernel->count_checker, xpu_user_kernel_builtin(kernel->device, "counts", COUNTS_GLSL));
  XpuUserKernel *checker = kernel->count_checker;
  g_autoptr(GArray) parameters = g_array_copy(checker->parameters);
  g_autoptr(XpuBuffer) safe = xpu_buffer_new(kernel->device, 12, XPU_PLACE_DEVICE, error);
  XpuAssembly assembly;
  if (!safe)
    return FALSE;
  guint32 *most = g_array_index(parameters, XpuParameter, 0).words;
  most[0] = xpu_device_info(kernel->device)->limits.max_workgroups;
  most[1] = most[2] = MAX_WORKGROUPS_YZ;
  XpuKernelCall call = {
      checker, {{.view = xpu_buffer_view(safe)}, {.view = launch->counts}}, parameters, .grid = {1, 1, 1}};
  if (!assemble(&call, 1, &assembly, error))
    return FALSE;
  xpu_graph_add_kernel(graph, &assembly.launch);
  launch->counts = xpu_buffer_view(safe); /* which the graph now holds */
  return TRUE;
}

gboolean xpu_kernel_calls_add(const XpuKernelCall *calls, guint count, XpuGraph *graph, GError **error)
{
  XpuAssembly assembly;
  if (!assemble(calls, count, &assembly, error))
    return FALSE;
  if (graph && calls->counts.buffer && !calls->is_unchecked &&
      !add_safe_counts(calls->kernel, &assembly.launch, graph, error))
    return FALSE;
  if (graph)
    xpu_graph_add_kernel(graph, &assembly.launch);
  return TRUE;
}

XpuUserKernel *xpu_user_kernel_new(XpuDevice *device, const char *name, const char *text, GError **error)
{
  g_autoptr(XpuUserKernel) kernel = xpu_user_kernel_parse(device, name, text, FALSE, error);
  if (!kernel)
    return NULL;
  if (kernel->arguments->len > XPU_MAX_BINDINGS) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s: it has more than %d arguments", kernel->name,
             XPU_MAX_BINDINGS);
    return NULL;
  }
  const XpuFrame frame = {XPU_SCRATCH_FORMAT, .visible = {0, 0, 1, 1}};
  XpuKernelCall call = {kernel, .parameters = kernel->parameters, .grid = {1, 1, 1}};
  for (guint i = 0; i < kernel->arguments->len; i++)
    call.actuals[i].frame = xpu_user_kernel_argument(kernel, i)->element ? NULL : &frame;
  return xpu_kernel_calls_add(&call, 1, NULL, error) ? g_steal_pointer(&kernel) : NULL;
}
