/* What a .modelinfo file says about the options. */
#pragma once

#include "decoders/options.h"

/* The group of upstream's SSD decoder. */
#define XPU_SSD_GROUP_ID "ssd-mobilenet-v1-variant-1-out"

/* Fills in those of @options that are unset from the file beside its model, if there is one. Call it once. */
gboolean xpu_modelinfo_merge(XpuInferenceOptions *options, GError **error);
