/* A kind of memory that frames come in. Each is one file, and one row of the table in memory-types.c. */
#pragma once

#include "frames/video.h"
#include "runtime/stream.h"

#define XPU_CAPS_SIZES "width=(int)[1, 32767], height=(int)[1, 32767]"

/* Asked every few milliseconds during a wait, which ends when it returns TRUE. */
typedef gboolean XpuGivesUp(gpointer data);
/* Asked before the CPU is given a copy of memory that is on a device. FALSE refuses that. */
typedef gboolean XpuDownloadCheck(GstElement *owner, const XpuTransfer *transfer);

/* Whose frames a pool holds. */
typedef struct {
  XpuDevice *device;
  GstElement *element;
  XpuDownloadCheck *check; /* only for an element's own output */
} XpuPoolOwner;

/* What downstream has said of the frames that it takes. */
typedef struct {
  GstAllocationParams params;
  gboolean takes_video_meta;
  /* It has a fixed ring of buffers, as V4L2 devices do. They keep to their own layout, which is GStreamer's
   * usual one with @padding, whatever a frame's metadata says. And they may copy a dma-buf by mapping it. */
  gboolean has_ring;
  GstVideoAlignment padding;
  gsize least_size;
} XpuConsumer;

/* Every function but owns() is optional. */
struct XpuMemoryType {
  const char *path;       /* the statistics' memory-path for a frame that is used in place */
  const char *image_path; /* the same when it is read as textures */

  /* Caps. A type with no @caps is only met in the buffers of another's. */
  const char *feature; /* NULL for plain video/x-raw */
  const char *caps;    /* for the pad templates */
  /* Narrows @fields to what @device can read, or allocate and write. FALSE when that is nothing. */
  gboolean (*narrow_caps)(XpuDevice *device, gboolean writes, GstStructure *fields);
  /* Takes what is its own from fixed @fields, and leaves a plain "format" there. */
  gboolean (*read_caps)(XpuVideo *video, GstStructure *fields, GError **error);

  /* Frames that come. @is_named says that their caps are this type's. */
  gboolean (*owns)(GstMemory *memory, gboolean is_named);
  /* Until other devices have finished writing it or, if it is to be written, using it. FALSE when it gave up.
   */
  gboolean (*wait)(GstMemory *memory, gboolean writes, XpuGivesUp *gives_up, gpointer data);
  /* A buffer for all of the allocation that @memory is in or, with an @image, for that plane alone. The
   * result is kept on the memory, and so is an error, which is the reason for a copy. */
  XpuBuffer *(*import)(XpuDevice *device, GstMemory *memory, const XpuGpuImage *image, GError **error);
  const char *unreachable; /* that reason, for a type that cannot import */
  const char *advice;      /* how to do without the copy */
  gboolean is_on_device;   /* so mapping it is a download */
  /* For frames that kernels cannot read where they are: copies @frame into *@copy, with video metadata. That
   * is NULL at first, and then the one from the frame before, with no metadata. */
  gboolean (*copy)(XpuDevice *device, const XpuVideo *video, GstBuffer *frame, GstBuffer **copy,
                   GError **error);

  /* Learns what it needs of an element's neighbours, before their frames come. */
  void (*meet_neighbours)(GstElement *element);

  /* Frames that we allocate. A type that can be written needs allocate() or new_pool(). */
  GstAllocator *(*new_allocator)(const XpuPoolOwner *owner);
  /* Changes the @layout from the consumer's own. Without @may_pad, a linear frame must keep that. */
  gboolean (*lay_out)(XpuDevice *device, const XpuVideo *video, gboolean may_pad, GstVideoInfo *layout,
                      GError **error);
  GstMemory *(*allocate)(XpuDevice *device, GstAllocator *allocator, gsize size, const XpuConsumer *consumer,
                         GError **error);
  /* A configured pool of another library's, for the element's own output. */
  GstBufferPool *(*new_pool)(const XpuPoolOwner *owner, GstCaps *caps, GError **error);
  /* A pool for upstream to fill, or NULL if that would be no better than its own. It may change the @query.
   */
  GstBufferPool *(*offer)(const XpuPoolOwner *owner, const XpuConsumer *consumer, GstQuery *query,
                          GstCaps *caps, guint size);
  /* Why @device must offer no pool, or NULL. */
  const char *(*why_not_offered)(XpuDevice *device);
  gboolean needs_video_meta; /* or else upstream refuses to give this memory, or copies it */
};

extern const XpuMemoryType XPU_MEMORY_DEVICE, XPU_MEMORY_CUDA, XPU_MEMORY_DMA_BUF, XPU_MEMORY_VULKAN_IMAGE,
    XPU_MEMORY_SHARED, XPU_MEMORY_SYSTEM;
