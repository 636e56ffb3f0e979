/* Where the loops of convolutions and pools are in their operands. */
#pragma once

#include "codegen/writer.h"

/* The position of output pixel @pixel, counted over the whole batch. */
void xpu_write_pixel_position(XpuCode *code, const XpuNode *node, const XpuIndex *pixel,
                              XpuPosition position);
/* Moves an output @position to the input's under tap @tap of the window, and adds to *@inside that it is not
 * in the padding. FALSE when it always is. */
gboolean xpu_write_tap_position(XpuCode *code, const XpuNode *node, const XpuIndex *tap, XpuPosition position,
                                const char **inside);
/* The same for a strip: line "y" of "image", counted from the top of the padding, under @column of the window
 * of the output's column "x". The channel is left. */
gboolean xpu_write_line_position(XpuCode *code, const XpuNode *node, const XpuIndex *column,
                                 XpuPosition position, const char **inside);
/* The vector that a lane of matrix-layout.glsl has: number "place" of "slice". */
const XpuIndex *xpu_write_lane_vector(XpuCode *code, gint64 slices);
