/* Sizes a model's jobs by how fast it really runs.
 *
 * A model starts with the jobs of xpu_gpu_jobs(), which suit the slowest device. At a speed of n, one job
 * holds 2^n times as much work. Each model has its own, since kernels that suit a device badly can be a
 * hundred times slower than another model's. Any thread may call these. */
#pragma once

#include "runtime/model.h"

/* One run took this long on the device's clock. */
void xpu_speed_note_time(XpuModel *model, gint64 nanoseconds);
/* One run took at most this long. It may have waited or been noticed late, so this never slows a model. */
void xpu_speed_note_bound(XpuModel *model, gint64 nanoseconds);
