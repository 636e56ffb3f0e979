/* Which GPU a new stream gets when the user has not said. */
#pragma once

#include "runtime/device.h"

/* Of the XpuGpuInfo in @list: the one that has @drm_node, or else, among those of the same make as the best,
 * the one that has the fewest of the runtime's streams. */
const XpuGpuInfo *xpu_device_choice_pick(XpuRuntime *runtime, const GArray *list, dev_t drm_node);
/* @drm_path, which may be NULL, names the node that the stream's frames come from. */
XpuDevice *xpu_device_choice_open(XpuRuntime *runtime, const char *drm_path, GError **error);
