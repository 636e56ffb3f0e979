/* NPU programs in a recipe. A frame reaches one through a conversion to a packed frame in memory that both
 * engines share, and that conversion fuses with the per-pixel kernels beside it like any other. */
#include "base/error.h"
#include "recipes/steps.h"

static const char *name_of(const XpuProgram *program)
{
  return xpu_npu_program_name(program->loaded);
}

/* Gives scratch new memory, which the NPU can use. */
static gboolean share(XpuRecipe *recipe, XpuOperand *operand, gint64 size, GError **error)
{
  XpuBuffer *buffer = xpu_buffer_new_for_npu(recipe->device, size, TRUE, NULL, error);
  if (!buffer)
    return FALSE;
  xpu_buffer_unref(operand->view.buffer);
  g_clear_pointer(&operand->spare, xpu_buffer_unref);
  operand->view = xpu_buffer_view(buffer);
  return !operand->packed || xpu_packing_apply(operand->packed, buffer, &operand->frame, error);
}

/* With no @name, it gets one that no graph file can have. */
static XpuOperand *add_shared(XpuRecipe *recipe, const char *name, const XpuPacking *packed, gint64 size,
                              GError **error)
{
  g_autofree char *own = g_strdup_printf("packed=%u", recipe->operands->len);
  XpuOperand *operand = xpu_recipe_declare(recipe, name ? name : own, packed != NULL, TRUE);
  operand->is_transient = TRUE;
  operand->packed = packed;
  return share(recipe, operand, size, error) ? operand : NULL;
}

/* What the program itself will use for @name. An input frame is converted now. */
static XpuOperand *find_operand(XpuRecipe *recipe, const XpuProgram *program, guint index, const char *name,
                                GError **error)
{
  const XpuPacking *layout = &program->layouts[program->named[index]];
  XpuOperand *known = xpu_recipe_find(recipe, name);
  gboolean reads = xpu_program_use(program, index) == XPU_READS;
  gint64 size = xpu_program_size(program, index);
  if (known && !known->is_frame)
    return known;
  if (!known && reads) {
    xpu_fail(error, XPU_ERROR_INVALID, "there is no buffer or frame named \"%s\"", name);
    return NULL;
  }
  if (known && !layout->width) {
    xpu_fail(error, XPU_ERROR_INVALID,
             "%s: \"%s\" is a frame, so buffer %u must be declared as a picture, such as RGBA:1920x1080",
             name_of(program), name, program->named[index]);
    return NULL;
  }
  if (!layout->width)
    return add_shared(recipe, name, NULL, size, error);
  XpuOperand *packed = add_shared(recipe, NULL, layout, size, error);
  return packed && (!reads || xpu_recipe_add_conversion(recipe, packed->name, name, error)) ? packed : NULL;
}

static gboolean add_steps(XpuRecipe *recipe, XpuProgram *program, const char *const *names, GError **error)
{
  g_autoptr(GPtrArray) operands = g_ptr_array_new();
  for (guint i = 0; names[i]; i++) {
    g_ptr_array_add(operands, find_operand(recipe, program, i, names[i], error));
    if (!operands->pdata[i])
      return FALSE;
  }
  XpuRecipeStep step = {XPU_RECIPE_PROGRAM, g_ptr_array_ref(operands), .program = xpu_program_ref(program)};
  g_ptr_array_add(recipe->steps, g_memdup2(&step, sizeof step));
  if (!xpu_recipe_step_check_program(&step, error))
    return FALSE;
  for (guint i = 0; names[i]; i++) {
    XpuOperand *operand = operands->pdata[i];
    if (!operand->view.buffer->sharing && !share(recipe, operand, operand->view.size, error))
      return FALSE;
    if (!operand->packed || xpu_program_use(program, i) == XPU_READS)
      continue;
    /* A new frame takes the size of the conversion's input. */
    if (!xpu_recipe_add_conversion(recipe, names[i], operand->name, error))
      return FALSE;
  }
  return TRUE;
}

gboolean xpu_recipe_add_program(XpuRecipe *recipe, XpuProgram *program, const char *const *names,
                                GError **error)
{
  guint n_steps = recipe->steps->len, n_operands = recipe->operands->len,
        given = g_strv_length((char **)names);
  if (program->device != recipe->device)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it belongs to another device", name_of(program));
  if (given != program->n_named)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: it has %u inputs and outputs, and was given %u",
                    name_of(program), program->n_named, given);
  if (add_steps(recipe, program, names, error))
    return recipe->has_programs = TRUE;
  g_ptr_array_set_size(recipe->steps, (int)n_steps);
  g_ptr_array_set_size(recipe->operands, (int)n_operands);
  return FALSE;
}

static gboolean lives_across_program(const XpuRecipe *recipe, const XpuOperand *operand)
{
  gboolean has_begun = FALSE, has_met_program = FALSE;
  for (guint i = 0; i < recipe->steps->len; i++) {
    const XpuRecipeStep *step = recipe->steps->pdata[i];
    gboolean is_used = g_ptr_array_find(step->operands, operand, NULL);
    has_begun |= is_used;
    has_met_program |= has_begun && step->program;
    if (is_used && has_met_program)
      return TRUE;
  }
  return FALSE;
}

static gboolean swap(XpuRecipe *recipe, XpuOperand *operand, GError **error)
{
  XpuBuffer *used = operand->view.buffer;
  /* Other frames get their memory when a step writes them. */
  if (!operand->spare && (operand->packed || !operand->is_frame) &&
      !(operand->spare = used->sharing ? xpu_buffer_new_for_npu(recipe->device, used->size, TRUE, NULL, error)
                                       : xpu_buffer_new(recipe->device, used->size, XPU_PLACE_DEVICE, error)))
    return FALSE;
  operand->view.buffer = operand->spare;
  operand->spare = used;
  return !operand->packed || xpu_packing_apply(operand->packed, operand->view.buffer, &operand->frame, error);
}

gboolean xpu_recipe_alternate(XpuRecipe *recipe, GError **error)
{
  for (guint i = 0; i < recipe->operands->len; i++) {
    XpuOperand *operand = recipe->operands->pdata[i];
    if (operand->is_transient && lives_across_program(recipe, operand) && !swap(recipe, operand, error))
      return FALSE;
  }
  return TRUE;
}
