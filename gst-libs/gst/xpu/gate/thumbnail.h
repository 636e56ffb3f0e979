/* Shrinks frames on the device, wherever they lie, and brings only the result to the host. */
#pragma once

#include "frames/video.h"
#include "gate/gate.h"
#include "runtime/stream.h"

typedef struct XpuThumbnailer XpuThumbnailer;

XpuThumbnailer *xpu_thumbnailer_new(XpuDevice *device);
void xpu_thumbnailer_free(XpuThumbnailer *thumbnailer);

/* Waits for the device. The @frame's fences have signalled, and @stream counts any copy of it. The result
 * lasts until the next call. */
const XpuThumbnail *xpu_thumbnailer_run(XpuThumbnailer *thumbnailer, const XpuVideo *video, GstBuffer *frame,
                                        XpuStream *stream, GError **error);
