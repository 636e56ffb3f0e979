/* The constants of kernels/yolo.glsl, which the yolo and yolox decoders share. */
#pragma once

#include "decoders/row-forms.h"

/* @grids is how many there are if the boxes are relative to their cells, and otherwise 0. */
void xpu_yolo_describe(const XpuModelView *model, const XpuRows *rows, const XpuRowReading *reading,
                       int grids, XpuHead *head);
