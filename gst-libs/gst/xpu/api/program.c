#include "recipes/program.h"
#include "api/private.h"

G_DEFINE_BOXED_TYPE(GstXpuProgram, gst_xpu_program, gst_xpu_program_ref, gst_xpu_program_unref)

GstXpuProgram *gst_xpu_program_new(GstXpuDevice *device, const char *path, const char *instructions,
                                   const char *buffers, GError **error)
{
  g_return_val_if_fail(device != NULL && path != NULL && buffers != NULL, NULL);
  g_autoptr(GstStructure) options = gst_structure_new_empty("options");
  if (instructions)
    gst_structure_set(options, "instructions", G_TYPE_STRING, instructions, NULL);
  return gst_xpu_program_new_full(device, path, buffers, options, error);
}

GstXpuProgram *gst_xpu_program_new_full(GstXpuDevice *device, const char *path, const char *buffers,
                                        const GstStructure *options, GError **error)
{
  g_return_val_if_fail(device != NULL && path != NULL && buffers != NULL, NULL);
  return (GstXpuProgram *)xpu_program_new(xpu_device_of(device), path, options, buffers, ".", error);
}

GstXpuProgram *gst_xpu_program_ref(GstXpuProgram *program)
{
  return (GstXpuProgram *)xpu_program_ref((XpuProgram *)program);
}

void gst_xpu_program_unref(GstXpuProgram *program)
{
  xpu_program_unref((XpuProgram *)program);
}
