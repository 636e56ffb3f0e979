#include "api/private.h"

G_DEFINE_BOXED_TYPE(GstXpuKernel, gst_xpu_kernel, gst_xpu_kernel_ref, gst_xpu_kernel_unref)

GstXpuKernel *gst_xpu_kernel_new(GstXpuDevice *device, const char *name, const char *source, GError **error)
{
  g_return_val_if_fail(device != NULL && name != NULL && source != NULL, NULL);
  return (GstXpuKernel *)xpu_user_kernel_new(xpu_device_of(device), name, source, error);
}

GstXpuKernel *gst_xpu_kernel_ref(GstXpuKernel *kernel)
{
  return (GstXpuKernel *)xpu_user_kernel_ref(xpu_kernel_of(kernel));
}

void gst_xpu_kernel_unref(GstXpuKernel *kernel)
{
  xpu_user_kernel_unref(xpu_kernel_of(kernel));
}
