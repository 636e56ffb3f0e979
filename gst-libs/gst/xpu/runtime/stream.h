/* The statistics of the frames that pass through one element. Reference-counted and thread-safe. */
#pragma once

#include "runtime/device.h"

typedef enum {
  XPU_SKIP_INTERVAL,
  XPU_SKIP_BUSY,
  XPU_SKIP_LATE,
  XPU_SKIP_FLUSHED,
  XPU_SKIP_STILL,
  XPU_N_SKIPS
} XpuSkip;

/* Frames that were worked on, and are not what they seem. */
typedef enum { XPU_DOUBT_TRUNCATED, XPU_DOUBT_NOT_FINITE, XPU_DOUBT_HIDDEN, XPU_N_DOUBTS } XpuDoubt;

/* How a frame's pixels got to a device or from it. The strings last for ever. */
typedef struct {
  const char *path;   /* "dma-buf", "host-pool" and so on */
  const char *reason; /* for the copies, or NULL when there were none */
  const char *advice; /* how to do without them, or NULL when that cannot be done */
  gint64 uploaded, downloaded, cpu_copied;
} XpuTransfer;

enum {
  XPU_STREAM_FRAMES = 0,
  XPU_STREAM_LATENCIES = 1,
  XPU_N_STREAM_SUMS = XPU_STREAM_LATENCIES + XPU_N_BUCKETS
};

typedef struct {
  XpuMember member;
  XpuRuntime *runtime;
  const char *device;  /* its name, interned */
  gconstpointer group; /* the streams of one pipeline have the same */

  /* Under the runtime's lock: */
  const char *model; /* interned, or NULL */
  guint64 frames_in, skipped[XPU_N_SKIPS], doubts[XPU_N_DOUBTS], copies;
  gint64 lag; /* of the last frame that left, or -1 */
  XpuTally results;
  gint64 last_arrival; /* 0 before the first frame */
  XpuTransfer in, out; /* of the last frame */
  XpuTransfer last_copy;
  gboolean has_ended;
} XpuStream;

XpuStream *xpu_stream_new(XpuDevice *device, const char *name, gconstpointer group);
void xpu_stream_unref(XpuStream *stream);
/* For its owner: takes it off the list at once, so that its name is free, and drops the reference. */
void xpu_stream_close(XpuStream *stream);

void xpu_stream_set_model(XpuStream *stream, const char *name);
void xpu_stream_count_arrival(XpuStream *stream, gint64 now);
void xpu_stream_count_skip(XpuStream *stream, XpuSkip reason);
void xpu_stream_count_doubt(XpuStream *stream, XpuDoubt doubt);
void xpu_stream_set_lag(XpuStream *stream, gint64 lag);
/* A frame that was only drawn on counts for its stream, but is no @result for the runtime. */
void xpu_stream_count_frame(XpuStream *stream, gint64 arrived, gboolean is_result);
/* Counts one frame's transfer. With zero-copy=require, a copy is an error and counts nothing. */
gboolean xpu_stream_count_transfer(XpuStream *stream, const XpuTransfer *transfer, gboolean is_output,
                                   GError **error);
/* The same for a frame of no stream. */
gboolean xpu_runtime_count_transfer(XpuRuntime *runtime, const XpuTransfer *transfer, GError **error);
/* Returns whether that made it the last of its group to end. */
gboolean xpu_stream_set_ended(XpuStream *stream, gboolean has_ended);
