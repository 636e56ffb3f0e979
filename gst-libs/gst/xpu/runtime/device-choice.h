/* Which GPU a new stream gets when the user has not said, and what runs its networks. */
#pragma once

#include "runtime/device.h"

/* Among those of the same make as the best, the one that has the fewest of the runtime's streams. */
XpuDevice *xpu_device_choice_open(XpuRuntime *runtime, GError **error);
/* From the properties device, provider and provider-options, any of which may be NULL. *@provider becomes
 * NULL for Vulkan. "auto" takes the CPU when no Vulkan device is better than that, and ONNX Runtime is
 * installed. */
gboolean xpu_provider_choose(const char *device, const char *name, const GstStructure *options,
                             XpuProvider **provider, GError **error);
