/* Which GPU a new stream gets when the user has not said. */
#pragma once

#include "runtime/device.h"

/* Among those of the same make as the best, the one that has the fewest of the runtime's streams. */
XpuDevice *xpu_device_choice_open(XpuRuntime *runtime, GError **error);
