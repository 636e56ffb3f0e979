/* Ends one run of ONNX Runtime that takes longer than GST_XPU_TIMEOUT, as a loop with no end does. */
#pragma once

#include "ort/library.h"

typedef struct XpuWatchdog XpuWatchdog;

/* Its time begins now. */
XpuWatchdog *xpu_watchdog_new(const XpuOrt *ort, GError **error);
void xpu_watchdog_free(XpuWatchdog *watchdog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuWatchdog, xpu_watchdog_free)

/* For the run to take. */
const OrtRunOptions *xpu_watchdog_options(const XpuWatchdog *watchdog);
/* Replaces the run's @error, if the watchdog was its cause. */
void xpu_watchdog_explain(const XpuWatchdog *watchdog, GError **error);
