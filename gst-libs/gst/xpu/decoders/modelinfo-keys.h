/* Keys of a .modelinfo file that were meant to be ours or upstream's, and are not. Any other unknown key is
 * let be, since a later GStreamer may have it. */
#pragma once

#include "model/modelinfo.h"

/* Fails for the first such key, with the one that was meant. */
gboolean xpu_modelinfo_check_keys(const XpuModelinfo *info, GError **error);
