/* The NPU of this machine, as the kernel shows it, and the provider of ONNX Runtime that serves its make. */
#pragma once

#include <glib.h>

typedef struct {
  const char *name, *provider;
  const char *driver_advice, *provider_advice; /* for when that is missing */
} XpuNpuVendor;

typedef struct {
  const XpuNpuVendor *vendor;
  char folder[128]; /* its own in sysfs */
  char model[32];   /* which differs between chips that need other compiled code */
  gboolean has_driver;
} XpuNpuHardware;

/* FALSE when there is none. */
gboolean xpu_npu_hardware_find(XpuNpuHardware *hardware);
/* The nanoseconds that its driver has counted as work, or NaN. Intel's counts all, and AMD's this process's.
 */
double xpu_npu_hardware_busy_ns(const XpuNpuHardware *hardware);
