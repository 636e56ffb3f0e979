#include "recipes/program.h"
#include "api/private.h"

G_DEFINE_BOXED_TYPE(GstXpuProgram, gst_xpu_program, gst_xpu_program_ref, gst_xpu_program_unref)

GstXpuProgram *gst_xpu_program_new(GstXpuDevice *device, const char *path, const char *instructions,
                                   const char *buffers, GError **error)
{
  g_return_val_if_fail(device != NULL && path != NULL && buffers != NULL, NULL);
  return (GstXpuProgram *)xpu_program_new(xpu_device_of(device), path, instructions, buffers, ".", error);
}

GstXpuProgram *gst_xpu_program_ref(GstXpuProgram *program)
{
  return (GstXpuProgram *)xpu_program_ref((XpuProgram *)program);
}

void gst_xpu_program_unref(GstXpuProgram *program)
{
  xpu_program_unref((XpuProgram *)program);
}
