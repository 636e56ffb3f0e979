/* A user's own head: the GLSL of a decoder-file, which reads one candidate. */
#pragma once

#include "decoders/decoder.h"

/* Reads the model's decoder_file into @head. */
gboolean xpu_user_head_load(const XpuModelView *model, XpuHead *head, GError **error);
