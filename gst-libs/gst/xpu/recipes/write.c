/* Writes a recipe into a graph. */
#include "base/glsl.h"
#include "base/numbers.h"
#include "base/switches.h"
#include "recipes/recipes-glsl.h"
#include "recipes/shader.h"
#include "recipes/steps.h"

enum { REPACK_THREADS = 128, MAX_FUSED = 16 };

typedef struct {
  const XpuLayout *layout;
  XpuView own, dense;
  gboolean to_model;
} Repack;

static void assemble_repack(XpuAssembly *assembly, gconstpointer data)
{
  static const char *const TYPES[] = {
      [XPU_STORE_FLOAT32] = "float", [XPU_STORE_FLOAT16] = "float16_t", [XPU_STORE_INT32] = "int"};
  const Repack *repack = data;
  const XpuLayout *layout = repack->layout;
  const char *dense_type = layout->store == XPU_STORE_INT32 ? "int" : "float";
  gint64 count = xpu_shape_count(&layout->shape);
  xpu_assembly_key(assembly, (gintptr)layout); /* The recipe holds its models, so that names a port. */
  xpu_assembly_print(assembly,
                     "#extension GL_EXT_shader_16bit_storage : require\n#define OWN %s\n#define DENSE %s\n"
                     "#define THREADS %d\n#define TO_MODEL %d\n#define COUNT %" G_GINT64_FORMAT "u\n"
                     "#define PLACE(i) (%" G_GINT64_FORMAT "u",
                     TYPES[layout->store], dense_type, REPACK_THREADS, repack->to_model, count,
                     layout->offset);
  for (int axis = 0; axis < layout->shape.rank; axis++)
    xpu_assembly_print(assembly, " + i / %uu %% %uu * %uu",
                       (guint)xpu_shape_product(&layout->shape, axis + 1, layout->shape.rank),
                       (guint)layout->shape.dims[axis], (guint)layout->strides[axis]);
  xpu_assembly_print(assembly, ")\n");
  xpu_assembly_array(assembly, "OWN", "own", repack->own, repack->to_model ? XPU_WRITES : XPU_READS);
  guint32 start = xpu_shader_bind_view(assembly, "DENSE", 4, "dense",
                                       (XpuView){repack->dense.buffer, repack->dense.offset, 4 * count},
                                       repack->to_model ? XPU_READS : XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "start", "", &start, 1);
  xpu_assembly_print(assembly, "%s", REPACK_GLSL);
  xpu_limits_grid(&xpu_device_info(repack->own.buffer->device)->limits, xpu_div_up(count, REPACK_THREADS),
                  assembly->launch.grid);
}

static gboolean write_port(XpuRecipe *recipe, const XpuRecipeStep *step, guint index, XpuGraph *graph,
                           GError **error)
{
  const XpuWorkspace *workspace = step->workspace;
  const XpuLayout *layout = &workspace->model->inputs[index].layout;
  const XpuOperand *operand = xpu_step_operand(step, index);
  XpuAssembly assembly;
  gboolean done;
  if (!xpu_shape_count(&layout->shape))
    return TRUE;
  if (operand->is_frame) {
    const XpuFeed *feed = &step->feed;
    XpuPreprocess job = {&operand->frame, &feed->steps,
                         feed->is_placed
                             ? feed->placement
                             : xpu_preprocess_place(feed->steps.resize, layout, &operand->frame.visible, 1),
                         layout, workspace->views[index]};
    done = xpu_assemble(recipe->preprocessors, xpu_preprocess_assemble, &job, &assembly, error);
  } else {
    Repack repack = {layout, workspace->views[index], operand->view, index < workspace->model->n_inputs};
    done = xpu_assemble(recipe->repackers, assemble_repack, &repack, &assembly, error);
  }
  if (done && graph)
    xpu_graph_add_kernel(graph, &assembly.launch);
  return done;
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
      uses += xpu_step_operand(step, j) == operand;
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
  const XpuOperand *between = xpu_step_operand(before, producer->output),
                   *output = xpu_step_operand(step, kernel->output);
  for (guint i = first; i < index; i++) /* Its pixels would change under those who read them. */
    if (g_ptr_array_find(((XpuRecipeStep *)recipe->steps->pdata[i])->operands, output, NULL))
      return FALSE;
  return between->is_scratch && between == xpu_step_operand(step, kernel->input) &&
         count_uses(recipe, between) == 2 && between->frame.visible.w == output->frame.visible.w &&
         between->frame.visible.h == output->frame.visible.h;
}

/* Only now, since a frame that fuses away needs no memory. */
static gboolean allocate_outputs(XpuRecipe *recipe, const XpuRecipeStep *step, GError **error)
{
  for (guint i = 0; i < step->operands->len; i++) {
    XpuOperand *operand = xpu_step_operand(step, i);
    if (!operand->is_frame || !operand->is_scratch || operand->packed || xpu_step_use(step, i) != XPU_WRITES)
      continue;
    if (!xpu_frame_init(&operand->frame, &XPU_SCRATCH_FORMAT, operand->frame.visible.w,
                        operand->frame.visible.h, recipe->device, XPU_PLACE_DEVICE, &operand->view.buffer,
                        error))
      return FALSE;
    if (!operand->view.buffer->is_scratch) /* Once a run has it, other threads read this. */
      operand->view.buffer->is_scratch = TRUE;
  }
  return TRUE;
}

/* Returns how many steps it wrote, or 0. */
static guint write_kernels(XpuRecipe *recipe, guint first, XpuGraph *graph, GError **error)
{
  XpuCall calls[MAX_FUSED] = {xpu_step_call(recipe->steps->pdata[first])};
  guint count = 1;
  for (; count < MAX_FUSED && first + count < recipe->steps->len && continues(recipe, first, first + count);
       count++) {
    calls[count] = xpu_step_call(recipe->steps->pdata[first + count]);
    if (!xpu_calls_fit(calls, count + 1) || xpu_switched_off(XPU_SWITCH_FUSION))
      break;
  }
  return allocate_outputs(recipe, recipe->steps->pdata[first + count - 1], error) &&
                 xpu_calls_add(calls, count, graph, error)
             ? count
             : 0;
}

gboolean xpu_recipe_write(XpuRecipe *recipe, XpuGraph *graph, GError **error)
{
  if (recipe->has_programs && !xpu_recipe_alternate(recipe, error))
    return FALSE;
  for (guint i = 0; i < recipe->operands->len; i++) {
    XpuOperand *operand = recipe->operands->pdata[i];
    const GstVideoRectangle *like = operand->sized_like ? &operand->sized_like->frame.visible : NULL;
    if (like)
      operand->frame.visible = (GstVideoRectangle){0, 0, like->w, like->h};
  }
  for (guint i = 0, written = 1; i < recipe->steps->len; i += written) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    written = step->kind == XPU_STEP_KERNEL  ? write_kernels(recipe, i, graph, error)
              : step->kind == XPU_STEP_MODEL ? (guint)write_model(recipe, step, graph, error)
                                             : 1;
    if (!written)
      return FALSE;
    if (graph && step->kind == XPU_STEP_COPY)
      xpu_graph_add_copy(graph, xpu_step_operand(step, 0)->view, xpu_step_operand(step, 1)->view);
    if (graph && step->kind == XPU_STEP_FILL)
      xpu_graph_add_fill(graph, xpu_step_operand(step, 0)->view, step->word);
    if (graph && step->kind == XPU_STEP_PROGRAM)
      xpu_step_write_program(step, graph);
  }
  return TRUE;
}
