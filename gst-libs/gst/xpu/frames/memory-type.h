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
  GstElement *element; /* these two only for an element's own output */
  XpuDownloadCheck *check;
} XpuPoolOwner;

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

  /* Frames that we allocate. A type with @caps needs allocate(). */
  GstAllocator *(*new_allocator)(const XpuPoolOwner *owner);
  /* Changes the @layout from GStreamer's usual one. Without @may_pad, the consumer ignores video metadata. */
  gboolean (*lay_out)(XpuDevice *device, const XpuVideo *video, gboolean may_pad, GstVideoInfo *layout,
                      GError **error);
  GstMemory *(*allocate)(XpuDevice *device, GstAllocator *allocator, gsize size,
                         const GstAllocationParams *params, GError **error);
  /* A pool for upstream to fill, or NULL if that would be no better than its own. It may change the @query.
   */
  GstBufferPool *(*offer)(XpuDevice *device, GstQuery *query, GstCaps *caps, guint size);
  /* Why @device must offer no pool, or NULL. */
  const char *(*why_not_offered)(XpuDevice *device);
  gboolean needs_video_meta; /* or else upstream refuses to give this memory, or copies it */
};

extern const XpuMemoryType XPU_MEMORY_DEVICE, XPU_MEMORY_DMA_BUF, XPU_MEMORY_SHARED, XPU_MEMORY_SYSTEM;
