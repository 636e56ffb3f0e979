/* GStreamer's CUDA library. It is loaded when the first frame needs it, since it is marked unstable, needs
 * OpenGL, and has headers that need CUDA's own. None of these calls takes a structure of CUDA's. */
#pragma once

#include "vulkan/gpu.h"

#include <gst/video/video.h>

#define XPU_CUDA_CONTEXT_TYPE "gst.cuda.context"
#define XPU_CUDA_MEMORY_TYPE "gst.cuda.memory"
/* Maps a memory to its address on the device. */
#define XPU_MAP_CUDA ((GstMapFlags)(GST_MAP_FLAG_LAST << 1))

gboolean xpu_cuda_load(GError **error);

/* The GstCudaContext that the peer of an element's pad knows of, or NULL. */
GstObject *xpu_cuda_find_context(GstElement *element, const char *pad);
/* Whether @context is on that GPU. */
gboolean xpu_cuda_is_on(GstObject *context, const XpuGpuInfo *gpu);
GstObject *xpu_cuda_new_context(const XpuGpuInfo *gpu, GError **error);
/* A configured pool, whose frames can be exported. */
GstBufferPool *xpu_cuda_new_pool(GstObject *context, GstCaps *caps, GError **error);

/* These are for a GstCudaMemory. The memory keeps its context and its fd. Exporting needs the library loaded.
 */
GstObject *xpu_cuda_memory_context(GstMemory *memory);
int xpu_cuda_memory_export(GstMemory *memory, GError **error);
/* Waits for the stream of CUDA's that has used it. */
void xpu_cuda_memory_sync(GstMemory *memory);
