#pragma once

#include "base/orientation.h"

/* Both fail in a build without libjpeg-turbo. */
gboolean xpu_jpeg_check(GError **error);
/* @rgba has no padding. The file has the @comment within its first XPU_JPEG_HEAD_BYTES. */
GBytes *xpu_jpeg_encode(const guint8 *rgba, XpuSize size, const char *comment, GError **error);

enum { XPU_JPEG_HEAD_BYTES = 256 };
