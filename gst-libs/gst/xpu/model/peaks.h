/* The most that a device can compute and copy. */
#pragma once

#include "model/compile.h"

/* By kernels that do only arithmetic on registers, or only copy. A peak is 0 where the device's clock gave no
 * time. */
gboolean xpu_measure_peaks(XpuDevice *device, gboolean fp16, XpuPeaks *peaks, GError **error);
/* Gives the device its peaks from the disk cache, or else measures them if its runtime is observed. That
 * happens in another runtime, and so moves no counter. Peaks that cannot be measured stay unknown. */
void xpu_learn_peaks(XpuDevice *device, gboolean fp16);
