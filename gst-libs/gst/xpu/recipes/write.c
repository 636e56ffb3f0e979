/* Writes a recipe into a graph. */
#include "base/log.h"
#include "base/switches.h"
#include "frames/antialias.h"
#include "frames/upright.h"
#include "infer/repack.h"
#include "recipes/appearance.h"
#include "recipes/steps.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_FILTER)

enum { MAX_FUSED = 16 };

static gboolean write_port(XpuRecipe *recipe, const XpuRecipeStep *step, guint index, XpuGraph *graph,
                           GError **error)
{
  const XpuWorkspace *workspace = step->workspace;
  const XpuLayout *layout = &workspace->model->inputs[index].layout;
  const XpuOperand *operand = xpu_recipe_step_operand(step, index);
  if (!xpu_shape_count(&layout->shape))
    return TRUE;
  if (!operand->is_frame) {
    XpuRepack repack = {.layout = layout,
                        .own = workspace->views[index],
                        .dense = operand->view,
                        .to_model = index < workspace->model->n_inputs};
    return xpu_assemble_into(graph, recipe->repackers, xpu_repack_assemble, &repack, error);
  }
  const XpuFeed *feed = &step->feed;
  const GstVideoRectangle *visible = &operand->frame.visible;
  XpuFrame seen = operand->frame;
  seen.format.working = (XpuLight){0}; /* Models are trained on SDR. */
  XpuPreprocess job = {.frame = &seen,
                       .steps = &feed->steps,
                       .placement = xpu_preprocess_turn(&operand->frame, feed->placement),
                       .layout = layout,
                       .input = workspace->views[index]};
  if (!feed->is_placed)
    job.placement =
        xpu_preprocess_fit(&operand->frame, (double)visible->w / visible->h, &feed->steps, &layout->shape);
  return xpu_assemble_into(graph, recipe->preprocessors, xpu_preprocess_assemble, &job, error);
}

static gboolean write_model(XpuRecipe *recipe, const XpuRecipeStep *step, XpuGraph *graph, GError **error)
{
  XpuModel *model = step->workspace->model;
  for (guint i = 0; i < step->operands->len; i++) {
    if (i == model->n_inputs && graph)
      xpu_graph_add_model(graph, model, step->workspace->views, FALSE);
    if (!write_port(recipe, step, i, graph, error))
      return FALSE;
  }
  return TRUE;
}

static guint count_uses(const XpuRecipe *recipe, const XpuOperand *operand)
{
  guint uses = 0;
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    for (guint j = 0; j < step->operands->len; j++)
      uses += xpu_recipe_step_operand(step, j) == operand;
  }
  return uses;
}

/* Whether the step at @index can go on from the chain that begins at @first, with no frame between them. */
static gboolean continues(const XpuRecipe *recipe, guint first, guint index)
{
  const XpuRecipeStep *before = recipe->steps->pdata[index - 1], *step = recipe->steps->pdata[index];
  const XpuUserKernel *producer = before->call.kernel, *kernel = step->call.kernel;
  if (!kernel || !producer->is_per_pixel || !kernel->is_per_pixel || kernel->input < 0 ||
      kernel->reads_around)
    return FALSE;
  const XpuOperand *between = xpu_recipe_step_operand(before, producer->output),
                   *output = xpu_recipe_step_operand(step, kernel->output);
  for (guint i = first; i < index; i++) /* Its pixels would change under those who read them. */
    if (g_ptr_array_find(((XpuRecipeStep *)recipe->steps->pdata[i])->operands, output, NULL))
      return FALSE;
  XpuSize size = xpu_frame_upright_size(&output->frame);
  return between->is_scratch && between == xpu_recipe_step_operand(step, kernel->input) &&
         count_uses(recipe, between) == 2 && between->frame.visible.w == size.width &&
         between->frame.visible.h == size.height;
}

static gboolean allocate_frame(XpuRecipe *recipe, XpuOperand *operand, XpuSize size, GError **error)
{
  if (!xpu_frame_init(&operand->frame, &operand->frame.format, size.width, size.height, recipe->device,
                      XPU_PLACE_DEVICE, &operand->view.buffer, error))
    return FALSE;
  if (!operand->view.buffer->is_scratch) /* Once a run has it, other threads read this. */
    operand->view.buffer->is_scratch = TRUE;
  return TRUE;
}

/* Only now, since a frame that fuses away needs no memory. */
static gboolean allocate_outputs(XpuRecipe *recipe, const XpuRecipeStep *step, GError **error)
{
  for (guint i = 0; i < step->operands->len; i++) {
    XpuOperand *operand = xpu_recipe_step_operand(step, i);
    if (!operand->is_frame || !operand->is_scratch || operand->packed ||
        xpu_recipe_step_use(step, i) != XPU_WRITES)
      continue;
    if (!allocate_frame(recipe, operand, xpu_frame_upright_size(&operand->frame), error))
      return FALSE;
  }
  return TRUE;
}

/* Half floats keep 11 bits, which would flatten a thermal or depth camera's picture. YUV stays in them, since
 * its colours can lie beyond 0 to 1. */
static XpuFrameFormat choose_shrunk_format(const XpuFrameFormat *source)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(source);
  if (source->is_scratch || GST_VIDEO_FORMAT_INFO_IS_YUV(pixels) || pixels->depth[0] <= 11)
    return XPU_SCRATCH_FORMAT;
  return (XpuFrameFormat){.pixels = GST_VIDEO_FORMAT_RGBA64_LE, .range = GST_VIDEO_COLOR_RANGE_0_255};
}

/* Filters the first input of the step's kernel, if that shrinks it. This is a kernel of its own, since the
 * invocations that fill a frame share nothing, and each would have thousands of pixels to read. */
static gboolean write_shrinking(XpuRecipe *recipe, XpuRecipeStep *step, XpuGraph *graph, GError **error)
{
  const XpuUserKernel *kernel = step->call.kernel;
  step->call.shrunk = NULL;
  if (!recipe->antialiases || !kernel->is_per_pixel || kernel->input < 0)
    return TRUE;
  const XpuFrame *from = &xpu_recipe_step_operand(step, kernel->input)->frame;
  XpuSize upright = xpu_frame_upright_size(&xpu_recipe_step_operand(step, kernel->output)->frame);
  XpuSize size = xpu_orientation_turn_size(from->orientation, upright.width, upright.height);
  if (size.width >= from->visible.w && size.height >= from->visible.h)
    return TRUE;
  if (!step->shrunk) {
    GST_DEBUG("%s gets its input filtered from %dx%d to %dx%d", kernel->name, from->visible.w,
              from->visible.h, size.width, size.height);
    step->shrunk = xpu_recipe_declare(recipe, NULL, TRUE, TRUE);
  }
  step->shrunk->frame.format = choose_shrunk_format(&from->format);
  if (!allocate_frame(recipe, step->shrunk, size, error))
    return FALSE;
  step->shrunk->frame.orientation = from->orientation;
  step->call.shrunk = &step->shrunk->frame;
  XpuShrinking job = {.from = from, .to = step->call.shrunk, .clamps = !kernel->is_ours};
  return xpu_assemble_into(graph, recipe->shrinkers, xpu_antialias_assemble, &job, error);
}

/* Returns how many steps it wrote, or 0. */
static guint write_kernels(XpuRecipe *recipe, guint first, XpuGraph *graph, GError **error)
{
  if (!write_shrinking(recipe, recipe->steps->pdata[first], graph, error))
    return 0;
  XpuKernelCall calls[MAX_FUSED] = {xpu_recipe_step_call(recipe->steps->pdata[first])};
  guint count = 1;
  for (; count < MAX_FUSED && first + count < recipe->steps->len && continues(recipe, first, first + count);
       count++) {
    calls[count] = xpu_recipe_step_call(recipe->steps->pdata[first + count]);
    if (!xpu_kernel_calls_fit(calls, count + 1) || xpu_switched_off(XPU_SWITCH_FUSION))
      break;
  }
  return allocate_outputs(recipe, recipe->steps->pdata[first + count - 1], error) &&
                 xpu_kernel_calls_add(calls, count, graph, error)
             ? count
             : 0;
}

static gboolean write_steps(XpuRecipe *recipe, XpuGraph *graph, GError **error)
{
  for (guint i = 0; i < recipe->operands->len; i++)
    xpu_operand_follow_size(recipe->operands->pdata[i]);
  for (guint i = 0, written = 1; i < recipe->steps->len; i += written) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    written = step->kind == XPU_RECIPE_KERNEL  ? write_kernels(recipe, i, graph, error)
              : step->kind == XPU_RECIPE_MODEL ? (guint)write_model(recipe, step, graph, error)
                                               : 1;
    if (!written)
      return FALSE;
    if (graph && step->kind == XPU_RECIPE_COPY)
      xpu_graph_add_copy(graph, xpu_recipe_step_operand(step, 0)->view,
                         xpu_recipe_step_operand(step, 1)->view);
    if (graph && step->kind == XPU_RECIPE_FILL)
      xpu_graph_add_fill(graph, xpu_recipe_step_operand(step, 0)->view, step->word);
    if (graph && step->kind == XPU_RECIPE_PROGRAM)
      xpu_recipe_step_write_program(step, graph);
  }
  return TRUE;
}

gboolean xpu_recipe_write(XpuRecipe *recipe, XpuGraph *graph, GError **error)
{
  if (recipe->has_programs && !xpu_recipe_alternate(recipe, error))
    return FALSE;
  xpu_recipe_choose_light(recipe);
  for (guint i = 0; xpu_recipe_choose_field(recipe, i); i++)
    if (!write_steps(recipe, graph, error))
      return FALSE;
  return TRUE;
}
