/* The best picture so far of each track, kept on a device. One thread at a time may use it. */
#pragma once

#include "events/watcher.h"
#include "frames/access.h"

/* Beyond this, a track gets a picture only when an event needs one. */
enum { XPU_MAX_CROP_BYTES = 64 << 20 };

/* Reference-counted. Its pixels never change. */
typedef struct {
  guint64 track;
  double score;
  XpuSize size;
  XpuBuffer *pixels; /* upright RGBA, with no padding */
  char *file;        /* for whoever writes it: the name that it was last given, or NULL */
} XpuCrop;

XpuCrop *xpu_crop_ref(XpuCrop *crop);
void xpu_crop_unref(XpuCrop *crop);
/* From any thread: a copy of its pixels on the host. */
XpuBuffer *xpu_crop_download(const XpuCrop *crop, GError **error);

typedef struct XpuCrops XpuCrops;

/* A picture is shrunk until neither side is longer than @most_side. */
XpuCrops *xpu_crops_new(XpuDevice *device, int most_side);
void xpu_crops_free(XpuCrops *crops);

/* Plans to cut @subject out of the frame at hand, of which this much is @visible, if that would be clearly
 * better than the picture it has. */
void xpu_crops_consider(XpuCrops *crops, const XpuSubject *subject, XpuSize visible, gboolean is_needed);
gboolean xpu_crops_have_plans(const XpuCrops *crops);
/* Carries the plans out, and waits for that. The frame's fences have signalled. */
gboolean xpu_crops_cut(XpuCrops *crops, const XpuVideo *video, XpuOrientation orientation, GstBuffer *frame,
                       GError **error);

/* Borrowed, or NULL. */
XpuCrop *xpu_crops_find(const XpuCrops *crops, guint64 track);
/* Drops the plans, and the pictures of the tracks that @watcher does not have. */
void xpu_crops_prune(XpuCrops *crops, const XpuWatcher *watcher);
/* Drops all pictures. */
void xpu_crops_forget(XpuCrops *crops, gboolean drops_plans);
