#include "recipes/steps.h"

#include "base/error.h"
#include "runtime/shared-model.h"

XpuUse xpu_recipe_step_use(const XpuRecipeStep *step, guint index)
{
  switch (step->kind) {
  case XPU_RECIPE_KERNEL: return xpu_user_kernel_argument(step->call.kernel, index)->use;
  case XPU_RECIPE_MODEL: return index < step->workspace->model->n_inputs ? XPU_READS : XPU_WRITES;
  case XPU_RECIPE_PROGRAM: return xpu_program_use(step->program, index);
  default: return index ? XPU_READS : XPU_WRITES;
  }
}

XpuKernelCall xpu_recipe_step_call(const XpuRecipeStep *step)
{
  XpuKernelCall call = step->call;
  call.parameters = step->parameters;
  for (guint i = 0; i < step->operands->len; i++) {
    const XpuOperand *operand = xpu_recipe_step_operand(step, i);
    call.actuals[i] = operand->is_frame ? (XpuActual){&operand->frame} : (XpuActual){.view = operand->view};
  }
  return call;
}

static gboolean check_port(const XpuRecipeStep *step, guint index, GError **error)
{
  const XpuModel *model = step->workspace->model;
  const XpuPort *port = &model->inputs[index];
  const XpuOperand *operand = xpu_recipe_step_operand(step, index);
  const char *role = index < model->n_inputs ? "input" : "output", *name = model->shared->member.name;
  XpuPictureAxes axes;
  if (operand->is_frame)
    return (index < model->n_inputs && step->has_feed && xpu_picture_axes(&port->layout.shape, &axes) &&
            port->layout.shape.dims[0] == 1) ||
           xpu_fail(error, XPU_ERROR_INVALID, "%s: %s \"%s\" takes a buffer, and \"%s\" is a frame", name,
                    role, port->name, operand->name);
  return (operand->view.size >= xpu_port_dense_bytes(port) && operand->view.offset % 4 == 0) ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s: %s \"%s\" is %s, and needs %" G_GINT64_FORMAT
                  " bytes at a multiple of 4, but \"%s\" has "
                  "%" G_GINT64_FORMAT " at %" G_GINT64_FORMAT,
                  name, role, port->name, xpu_shape_text(&port->layout.shape).text,
                  xpu_port_dense_bytes(port), operand->name, operand->view.size, operand->view.offset);
}

static gboolean check_transfer(const XpuRecipeStep *step, GError **error)
{
  const XpuOperand *to = xpu_recipe_step_operand(step, 0),
                   *from = xpu_recipe_step_operand(step, step->operands->len - 1);
  if (to->is_frame || from->is_frame)
    return xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is a frame, and copies and fills take buffers",
                    to->is_frame ? to->name : from->name);
  if (step->kind == XPU_RECIPE_FILL)
    return (to->view.offset | to->view.size) % 4 == 0 ||
           xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" cannot be filled: it is not whole words of 4 bytes",
                    to->name);
  if (to->view.size != from->view.size)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "\"%s\" has %" G_GINT64_FORMAT
                    " bytes, so it cannot be copied to \"%s\", which has %" G_GINT64_FORMAT,
                    from->name, from->view.size, to->name, to->view.size);
  return to->view.buffer != from->view.buffer || ABS(to->view.offset - from->view.offset) >= to->view.size ||
         xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" cannot be copied to \"%s\", which overlaps it",
                  from->name, to->name);
}

gboolean xpu_recipe_step_check(const XpuRecipeStep *step, GError **error)
{
  if (step->kind == XPU_RECIPE_KERNEL) {
    XpuKernelCall call = xpu_recipe_step_call(step);
    return xpu_kernel_call_check(&call, error);
  }
  if (step->kind == XPU_RECIPE_PROGRAM)
    return xpu_recipe_step_check_program(step, error);
  if (step->kind != XPU_RECIPE_MODEL)
    return check_transfer(step, error);
  for (guint i = 0; i < step->operands->len; i++)
    if (!check_port(step, i, error))
      return FALSE;
  return TRUE;
}

void xpu_recipe_step_free(XpuRecipeStep *step)
{
  g_ptr_array_unref(step->operands);
  g_clear_pointer(&step->parameters, g_array_unref);
  xpu_user_kernel_unref(step->call.kernel);
  xpu_program_unref(step->program);
  g_free(step);
}
