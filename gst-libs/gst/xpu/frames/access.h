/* A device's access to the frame in a GstBuffer: in place if it can be, and else through a copy. The choice
 * is made for each buffer, since caps do not promise a kind of memory. */
#pragma once

#include "frames/video.h"
#include "runtime/graph.h"
#include "runtime/stream.h"

/* Start with it zeroed, and use it for one frame after another: it keeps the memory that copies need. */
typedef struct {
  XpuFrame frame; /* what kernels read, or write */
  XpuTransfer transfer;

  XpuBuffer *held[XPU_MAX_PLANES];
  XpuBuffer *staging, *linear; /* on the host, and on the device */
  GstBuffer *copy;             /* see XpuMemoryType's copy() */
  gboolean is_staged;
  XpuFrame tiled; /* where a written frame is copied to, if it has any planes */
} XpuFrameAccess;

/* The caller has waited for the buffer's fences, and keeps it until the device is done. */
gboolean xpu_frame_access_begin(XpuFrameAccess *access, XpuDevice *device, const XpuVideo *video,
                                GstBuffer *buffer, gboolean writes, GError **error);
/* Has a frame that lies across a bus brought over first, for kernels that read its pixels many times. */
gboolean xpu_frame_access_upload(XpuFrameAccess *access, XpuGraph *graph, GError **error);
/* Call this after adding the nodes that write the frame. */
void xpu_frame_access_add_output(const XpuFrameAccess *access, XpuGraph *graph);
/* After a run that wrote the frame: brings the pixels to @buffer, unless they are there. */
gboolean xpu_frame_access_deliver(const XpuFrameAccess *access, const XpuVideo *video, GstBuffer *buffer,
                                  GError **error);
/* Lets go of the frame's memory. */
void xpu_frame_access_end(XpuFrameAccess *access);
void xpu_frame_access_clear(XpuFrameAccess *access);
