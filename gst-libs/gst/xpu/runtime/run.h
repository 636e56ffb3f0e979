/* One submission of a graph. Reference-counted and thread-safe. Dropping it does not cancel it. */
#pragma once

#include "base/clock.h"

typedef struct XpuRun XpuRun;

enum { XPU_MAX_RUNS = 64 };

XpuRun *xpu_run_ref(XpuRun *run);
void xpu_run_unref(XpuRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuRun, xpu_run_unref)

/* Whether it has ended by @deadline. For the first @spin_ns it polls, which answers some 30 us sooner and
 * occupies a core. */
gboolean xpu_run_wait_until(XpuRun *run, gint64 deadline, gint64 spin_ns);
/* Of a run that has ended: whether it went well. */
gboolean xpu_run_check(XpuRun *run, GError **error);
/* Both. */
gboolean xpu_run_wait(XpuRun *run, GError **error);
/* Of a run that has ended: its time on the device, or -1 when that was not measured. */
gint64 xpu_run_device_time(XpuRun *run);
/* Of a run that has ended: what the user should be told of it, or NULL. */
char *xpu_run_take_notice(XpuRun *run);

/* The end of a run is noticed by those who wait. This has a thread notice it, where nobody may be waiting. */
void xpu_run_watch(XpuRun *run);
/* Work that the device has not been given is skipped. The run ends as cancelled, unless it has ended. */
void xpu_run_cancel(XpuRun *run);
