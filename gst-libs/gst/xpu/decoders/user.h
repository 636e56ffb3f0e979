/* A user's own head: the GLSL of a decoder-file, which reads one candidate. */
#pragma once

#include "decoders/decoder.h"

/* Reads the model's decoder_file into @head. */
gboolean xpu_user_head_load(const XpuModelView *model, XpuHead *head, GError **error);
/* Makes an @error of the GLSL compiler's name the file and the line. */
void xpu_user_head_name_fault(const XpuHead *head, GError **error);
