/* One step of a recipe that calls an NPU program. */
#include "base/error.h"
#include "recipes/steps.h"

static XpuView view_of(const XpuRecipeStep *step, guint index)
{
  XpuView view = xpu_recipe_step_operand(step, index)->view;
  view.size = xpu_program_size(step->program, index);
  return view;
}

static gboolean check_operand(const XpuRecipeStep *step, guint index, GError **error)
{
  const XpuOperand *operand = xpu_recipe_step_operand(step, index);
  const XpuView view = view_of(step, index);
  const char *name = xpu_npu_program_name(step->program->loaded);
  if (!operand->is_scratch && !view.buffer->sharing)
    return xpu_fail(error, XPU_ERROR_INVALID, "%s: \"%s\" was not made with GST_XPU_ENGINE_NPU", name,
                    operand->name);
  if (operand->view.size < view.size || view.offset % 4)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "%s: buffer %u needs %" G_GINT64_FORMAT " bytes at a multiple of 4, but \"%s\" has "
                    "%" G_GINT64_FORMAT " at %" G_GINT64_FORMAT,
                    name, step->program->named[index], view.size, operand->name, operand->view.size,
                    view.offset);
  for (guint i = 0; i < index; i++) {
    const XpuView other = view_of(step, i);
    if (other.buffer == view.buffer && other.offset < view.offset + view.size &&
        view.offset < other.offset + other.size &&
        (xpu_program_use(step->program, i) | xpu_program_use(step->program, index)) & XPU_WRITES)
      return xpu_fail(error, XPU_ERROR_INVALID, "%s: \"%s\" and \"%s\" overlap, and one of them is written",
                      name, xpu_recipe_step_operand(step, i)->name, operand->name);
  }
  return TRUE;
}

gboolean xpu_recipe_step_check_program(const XpuRecipeStep *step, GError **error)
{
  for (guint i = 0; i < step->operands->len; i++)
    if (!check_operand(step, i, error))
      return FALSE;
  return TRUE;
}

void xpu_recipe_step_write_program(const XpuRecipeStep *step, XpuGraph *graph)
{
  const XpuProgram *program = step->program;
  XpuView views[XPU_NPU_MAX_ARGUMENTS];
  for (guint i = 0, named = 0; i < program->contract.count; i++)
    views[i] = program->own[i] ? xpu_buffer_view(program->own[i]) : view_of(step, named++);
  xpu_graph_add_program(graph, program->loaded, views);
}
