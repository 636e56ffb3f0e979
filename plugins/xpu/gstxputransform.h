/* The base class of elements that make a new frame on the device from each that comes. It negotiates the
 * output's size, format and memory, allocates it, and carries the metadata over. The output is stored the
 * same way round as the input, so the tags hold for both. */
#pragma once

#include "gstxpuasync.h"

#include "analytics/geometry.h"
#include "frames/access.h"

#define GST_TYPE_XPU_TRANSFORM (gst_xpu_transform_get_type())
G_DECLARE_DERIVABLE_TYPE(GstXpuTransform, gst_xpu_transform, GST, XPU_TRANSFORM, GstXpuAsync)

/* One frame's work. */
typedef struct {
  guint index;       /* below GST_XPU_MAX_JOBS, and no other job under way has it */
  GstBuffer *buffer; /* the input, for its metadata */
  XpuFrameAccess *input;
  const XpuFrame *output; /* in any format, so fill it with xpu_assembly_store_frame() */
  XpuGraph *graph; /* empty; NULL to only compile, and then there is no buffer and frames have no memory */
} GstXpuTask;

/* A subclass calls gst_xpu_element_class_add_pads(), and its stop() chains up first. These are all called on
 * the streaming thread. */
struct _GstXpuTransformClass {
  GstXpuAsyncClass parent_class;
  gboolean scales; /* otherwise the output has the input's size, where downstream allows */

  /* Optional. With no job under way: new input caps, or another orientation or shape of crop. @wish is the
   * input at first, and may be changed to the size and format that the output has unless downstream asks for
   * another. */
  gboolean (*set_input)(GstXpuTransform *self, const XpuVideo *input, XpuOrientation orientation,
                        GstVideoInfo *wish, GError **error);
  /* Optional: sees every frame first, with its results settled, also one that is then dropped. */
  void (*see_frame)(GstXpuTransform *self, GstBuffer *frame, const XpuGeometry *geometry);
  /* Whether it would only copy this frame, if the caps were the same. */
  gboolean (*leaves_alone)(GstXpuTransform *self, GstBuffer *frame);
  gboolean (*write)(GstXpuTransform *self, const GstXpuTask *task, GError **error);
  /* Optional: the next frame does not follow the last, as after a flush. */
  void (*reset)(GstXpuTransform *self);
};
