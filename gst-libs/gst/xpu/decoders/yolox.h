/* YOLOX's rows have the shape of several of YOLO's, so that decoder asks this one first. */
#pragma once

#include "decoders/decoder.h"

/* Whether the model is YOLOX, for all that its graph, its labels and its .modelinfo file show. */
gboolean xpu_yolox_is_likely(const XpuModelView *model);
