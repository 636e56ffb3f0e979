#include "base/error.h"
#include "frames/upright.h"
#include "recipes/recipes-glsl.h"
#include "recipes/steps.h"
#include "runtime/shared-model.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuRecipeStep, xpu_recipe_step_free)

static void operand_free(gpointer data)
{
  XpuOperand *operand = data;
  xpu_buffer_unref(operand->view.buffer);
  xpu_buffer_unref(operand->spare);
  g_free(operand->name);
  g_free(operand);
}

static void workspace_free(gpointer data)
{
  g_autoptr(XpuSharedModel) shared = ((XpuWorkspace *)data)->model->shared;
  xpu_workspace_free(data);
}

XpuRecipe *xpu_recipe_new(XpuDevice *device)
{
  XpuRecipe recipe = {xpu_device_ref(device),
                      g_ptr_array_new_with_free_func(operand_free),
                      g_ptr_array_new_with_free_func((GDestroyNotify)xpu_recipe_step_free),
                      g_ptr_array_new_with_free_func(workspace_free),
                      NULL,
                      xpu_variants_new(device, "preprocess", FALSE),
                      xpu_variants_new(device, "repack", FALSE),
                      xpu_variants_new(device, "antialias", FALSE)};
  return g_memdup2(&recipe, sizeof recipe);
}

void xpu_recipe_free(XpuRecipe *recipe)
{
  if (!recipe)
    return;
  g_ptr_array_unref(recipe->steps);
  g_ptr_array_unref(recipe->operands);
  g_ptr_array_unref(recipe->workspaces);
  xpu_user_kernel_unref(recipe->convert);
  xpu_variants_free(recipe->preprocessors);
  xpu_variants_free(recipe->repackers);
  xpu_variants_free(recipe->shrinkers);
  xpu_device_unref(recipe->device);
  g_free(recipe);
}

void xpu_recipe_set_antialias(XpuRecipe *recipe, gboolean antialiases)
{
  recipe->antialiases = antialiases;
}

XpuOperand *xpu_recipe_find(const XpuRecipe *recipe, const char *name)
{
  for (guint i = 0; i < recipe->operands->len; i++)
    if (!g_strcmp0(((XpuOperand *)recipe->operands->pdata[i])->name, name))
      return recipe->operands->pdata[i];
  return NULL;
}

XpuOperand *xpu_recipe_declare(XpuRecipe *recipe, const char *name, gboolean is_frame, gboolean is_scratch)
{
  XpuOperand *operand = g_memdup2(&(XpuOperand){g_strdup(name), is_frame, is_scratch}, sizeof *operand);
  g_ptr_array_add(recipe->operands, operand);
  return operand;
}

static XpuOperand *find_to_set(XpuRecipe *recipe, const char *name, gboolean is_frame, GError **error)
{
  XpuOperand *operand = xpu_recipe_find(recipe, name);
  if (!operand || (operand->is_frame == is_frame && !operand->is_scratch))
    return operand ? operand : xpu_recipe_declare(recipe, name, is_frame, FALSE);
  xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is a %s%s already", name, operand->is_scratch ? "scratch " : "",
           operand->is_frame ? "frame" : "buffer");
  return NULL;
}

gboolean xpu_recipe_set_buffer(XpuRecipe *recipe, const char *name, XpuView view, GError **error)
{
  if (view.buffer->device != recipe->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "the buffer for \"%s\" belongs to another device", name);
  XpuOperand *operand = find_to_set(recipe, name, FALSE, error);
  if (!operand)
    return FALSE;
  XpuView before = operand->view;
  operand->view = view;
  for (guint i = 0; i < recipe->steps->len; i++)
    if (!xpu_recipe_step_check(recipe->steps->pdata[i], error)) {
      operand->view = before;
      return FALSE;
    }
  xpu_buffer_ref(view.buffer);
  xpu_buffer_unref(before.buffer);
  return TRUE;
}

gboolean xpu_recipe_set_frame(XpuRecipe *recipe, const char *name, const XpuFrame *frame, GError **error)
{
  XpuOperand *operand = find_to_set(recipe, name, TRUE, error);
  if (operand)
    operand->frame = *frame;
  return operand != NULL;
}

static gboolean check_new(const XpuRecipe *recipe, const char *name, GError **error)
{
  return !xpu_recipe_find(recipe, name) ||
         xpu_fail(error, XPU_ERROR_INVALID, "the name \"%s\" is taken", name);
}

gboolean xpu_recipe_add_scratch_buffer(XpuRecipe *recipe, const char *name, gint64 size, GError **error)
{
  XpuBuffer *buffer =
      check_new(recipe, name, error) ? xpu_buffer_new(recipe->device, size, XPU_PLACE_DEVICE, error) : NULL;
  if (buffer)
    xpu_recipe_declare(recipe, name, FALSE, TRUE)->view = xpu_buffer_view(buffer);
  return buffer != NULL;
}

void xpu_operand_follow_size(XpuOperand *operand)
{
  if (!operand->sized_like)
    return;
  XpuSize size = xpu_frame_upright_size(&operand->sized_like->frame);
  operand->frame.visible = (GstVideoRectangle){0, 0, size.width, size.height};
}

static XpuOperand *declare_scratch_frame(XpuRecipe *recipe, const char *name, const XpuOperand *like)
{
  XpuOperand *operand = xpu_recipe_declare(recipe, name, TRUE, TRUE);
  operand->frame = (XpuFrame){XPU_SCRATCH_FORMAT};
  operand->sized_like = like;
  xpu_operand_follow_size(operand);
  return operand;
}

gboolean xpu_recipe_add_scratch_frame(XpuRecipe *recipe, const char *name, int width, int height,
                                      GError **error)
{
  if (MIN(width, height) < 1 || MAX(width, height) > G_MAXINT16)
    return xpu_fail(error, XPU_ERROR_INVALID, "the frame \"%s\" cannot be %dx%d", name, width, height);
  if (!check_new(recipe, name, error))
    return FALSE;
  declare_scratch_frame(recipe, name, NULL)->frame.visible = (GstVideoRectangle){0, 0, width, height};
  return TRUE;
}

XpuUse xpu_recipe_use(const XpuRecipe *recipe, const char *name)
{
  const XpuOperand *operand = xpu_recipe_find(recipe, name);
  guint use = 0;
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    for (guint j = 0; j < step->operands->len; j++)
      use |= xpu_recipe_step_operand(step, j) == operand ? xpu_recipe_step_use(step, j) : 0;
  }
  return use;
}

gboolean xpu_recipe_rereads(const XpuRecipe *recipe, const char *name)
{
  const XpuOperand *operand = xpu_recipe_find(recipe, name);
  guint reads = 0;
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    const XpuUserKernel *kernel = step->call.kernel;
    for (int j = 0; j < (int)step->operands->len; j++) {
      gboolean is_once = !kernel || (kernel->is_per_pixel && j == kernel->input && !kernel->reads_around);
      reads += xpu_recipe_step_operand(step, j) != operand ? 0 : is_once ? 1 : 2;
    }
  }
  return reads > 1;
}

const XpuFrame *xpu_recipe_frame(const XpuRecipe *recipe, const char *name)
{
  const XpuOperand *operand = xpu_recipe_find(recipe, name);
  return operand && operand->is_frame ? &operand->frame : NULL;
}

XpuView xpu_recipe_buffer(const XpuRecipe *recipe, const char *name)
{
  const XpuOperand *operand = xpu_recipe_find(recipe, name);
  return operand && !operand->is_frame ? operand->view : (XpuView){0};
}

static XpuRecipeStep *step_new(XpuRecipeStepKind kind)
{
  return g_memdup2(&(XpuRecipeStep){kind, g_ptr_array_new()}, sizeof(XpuRecipeStep));
}

/* For a name that is new, and that the step only writes. */
static gboolean add_scratch(XpuRecipe *recipe, const XpuRecipeStep *step, const char *const *names,
                            guint index, GError **error)
{
  const XpuUserKernel *kernel = step->call.kernel;
  const XpuArgument *argument = kernel ? xpu_user_kernel_argument(kernel, index) : NULL;
  const XpuOperand *input =
      kernel && kernel->input >= 0 ? xpu_recipe_find(recipe, names[kernel->input]) : NULL;
  if (step->workspace)
    return xpu_recipe_add_scratch_buffer(recipe, names[index],
                                         xpu_port_dense_bytes(&step->workspace->model->inputs[index]), error);
  if (argument && argument->element && argument->least_size > 4 * (gint64)argument->element->count)
    return xpu_recipe_add_scratch_buffer(recipe, names[index], argument->least_size, error);
  if (argument && !argument->element && input && input->is_frame)
    return declare_scratch_frame(recipe, names[index], input) != NULL;
  return xpu_fail(error, XPU_ERROR_INVALID, "nothing tells the size of \"%s\". Declare it first.",
                  names[index]);
}

static gboolean find_operands(XpuRecipe *recipe, XpuRecipeStep *step, const char *const *names,
                              GError **error)
{
  for (guint i = 0; names[i]; i++) {
    const XpuOperand *known = xpu_recipe_find(recipe, names[i]);
    XpuUse use = xpu_recipe_step_use(step, i), before = xpu_recipe_use(recipe, names[i]);
    if (!known && use != XPU_WRITES)
      return xpu_fail(error, XPU_ERROR_INVALID, "there is no buffer or frame named \"%s\"", names[i]);
    if (known && known->is_frame && known->is_scratch && use == XPU_READS && !before)
      return xpu_fail(error, XPU_ERROR_INVALID, "the frame \"%s\" is read before anything writes it",
                      names[i]);
    if (known && known->is_frame && !known->is_scratch && use == XPU_WRITES && before == XPU_READS)
      return xpu_fail(error, XPU_ERROR_INVALID, "the frame \"%s\" is an input, so it cannot be written",
                      names[i]);
  }
  for (guint i = 0; names[i]; i++) {
    gboolean is_new = !xpu_recipe_find(recipe, names[i]);
    if (is_new && !add_scratch(recipe, step, names, i, error))
      return FALSE;
    g_ptr_array_add(step->operands, xpu_recipe_find(recipe, names[i]));
    XpuOperand *operand = xpu_recipe_step_operand(step, i);
    operand->is_transient |= is_new;
    if (is_new && operand->view.buffer)
      operand->view.buffer->is_scratch = TRUE;
  }
  return TRUE;
}

/* After a failure, the recipe is as it was. */
static gboolean add_step(XpuRecipe *recipe, XpuRecipeStep **step, const char *const *names, GError **error)
{
  guint n_operands = recipe->operands->len;
  if (find_operands(recipe, *step, names, error) && xpu_recipe_step_check(*step, error)) {
    g_ptr_array_add(recipe->steps, g_steal_pointer(step));
    return TRUE;
  }
  g_ptr_array_set_size(recipe->operands, (int)n_operands);
  return FALSE;
}

static gboolean check_count(const char *subject, const char *const *names, guint count, const char *what,
                            GError **error)
{
  guint given = g_strv_length((char **)names);
  return given == count || xpu_fail(error, XPU_ERROR_INVALID, "%s: it has %u %s, and was given %u", subject,
                                    count, what, given);
}

static XpuUserKernel *get_converter(XpuRecipe *recipe)
{
  if (!recipe->convert)
    recipe->convert = xpu_user_kernel_builtin(recipe->device, "convert", CONVERT_GLSL);
  return recipe->convert;
}

/* A main() writes pixels in any order, which most formats do not allow. It gets a scratch frame instead,
 * which is then converted. */
static void redirect_outputs(XpuRecipe *recipe, XpuRecipeStep *step)
{
  for (guint i = 0; !step->call.kernel->is_per_pixel && i < step->operands->len; i++) {
    XpuOperand *frame = xpu_recipe_step_operand(step, i);
    if (!frame->is_frame || frame->is_scratch || xpu_recipe_step_use(step, i) != XPU_WRITES)
      continue;
    XpuRecipeStep *conversion = step_new(XPU_RECIPE_KERNEL);
    conversion->call.kernel = xpu_user_kernel_ref(get_converter(recipe));
    conversion->parameters = g_array_copy(recipe->convert->parameters);
    step->operands->pdata[i] = declare_scratch_frame(recipe, NULL, frame);
    g_ptr_array_add(conversion->operands, step->operands->pdata[i]);
    g_ptr_array_add(conversion->operands, frame);
    g_ptr_array_add(recipe->steps, conversion);
  }
}

gboolean xpu_recipe_add_kernel(XpuRecipe *recipe, XpuUserKernel *kernel, const char *const *names,
                               const XpuKernelCallOptions *options, GError **error)
{
  g_autoptr(XpuRecipeStep) step = step_new(XPU_RECIPE_KERNEL);
  XpuRecipeStep *added = step;
  options = options ? options : &(XpuKernelCallOptions){0};
  step->call = (XpuKernelCall){xpu_user_kernel_ref(kernel), .is_unchecked = options->is_unchecked,
                               .grid = {options->grid[0], options->grid[1], options->grid[2]}};
  step->parameters = g_array_copy(kernel->parameters);
  step->is_private = options->is_private;
  if (kernel->device != recipe->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it belongs to another device", kernel->name);
  if (!check_count(kernel->name, names, kernel->arguments->len, "arguments", error) ||
      !xpu_parameters_set(&step->parameters, 1, options->parameters, error) ||
      !add_step(recipe, &step, names, error))
    return FALSE;
  redirect_outputs(recipe, added);
  return TRUE;
}

gboolean xpu_recipe_add_conversion(XpuRecipe *recipe, const char *to, const char *from, GError **error)
{
  return xpu_recipe_add_kernel(recipe, get_converter(recipe), (const char *[]){from, to, NULL}, NULL, error);
}

static XpuWorkspace *get_workspace(XpuRecipe *recipe, XpuModel *model, GError **error)
{
  for (guint i = 0; i < recipe->workspaces->len; i++)
    if (((XpuWorkspace *)recipe->workspaces->pdata[i])->model == model)
      return recipe->workspaces->pdata[i];
  XpuWorkspace *workspace = xpu_workspace_new(model, error);
  if (workspace) {
    workspace->buffer->is_scratch = TRUE;
    xpu_shared_model_ref(model->shared);
    g_ptr_array_add(recipe->workspaces, workspace);
  }
  return workspace;
}

gboolean xpu_recipe_add_model(XpuRecipe *recipe, XpuModel *model, const char *const *names,
                              const XpuFeed *feed, GError **error)
{
  g_autoptr(XpuRecipeStep) step = step_new(XPU_RECIPE_MODEL);
  const char *name = model->shared->member.name;
  guint n_workspaces = recipe->workspaces->len;
  step->has_feed = feed != NULL;
  step->feed = feed ? *feed : (XpuFeed){0};
  if (model->device != recipe->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it belongs to another device", name);
  if (check_count(name, names, model->n_inputs + model->n_outputs, "inputs and outputs", error) &&
      (step->workspace = get_workspace(recipe, model, error)) && add_step(recipe, &step, names, error))
    return TRUE;
  g_ptr_array_set_size(recipe->workspaces, (int)n_workspaces);
  return FALSE;
}

gboolean xpu_recipe_add_copy(XpuRecipe *recipe, const char *to, const char *from, GError **error)
{
  g_autoptr(XpuRecipeStep) step = step_new(XPU_RECIPE_COPY);
  return add_step(recipe, &step, (const char *[]){to, from, NULL}, error);
}

gboolean xpu_recipe_add_fill(XpuRecipe *recipe, const char *name, guint32 word, GError **error)
{
  g_autoptr(XpuRecipeStep) step = step_new(XPU_RECIPE_FILL);
  step->word = word;
  return add_step(recipe, &step, (const char *[]){name, NULL}, error);
}

gboolean xpu_recipe_set_parameters(XpuRecipe *recipe, const GstStructure *values, GError **error)
{
  g_autoptr(GPtrArray) lists = g_ptr_array_new();
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    if (step->call.kernel && !step->is_private)
      g_ptr_array_add(lists, step->parameters);
  }
  return xpu_parameters_set((GArray **)lists->pdata, lists->len, values, error);
}
