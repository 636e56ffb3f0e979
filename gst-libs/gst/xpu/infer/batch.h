/* One batch of requests as a graph. */
#pragma once

#include "decoders/decoding.h"
#include "infer/preprocess.h"

/* One runs while the next is recorded and queued. */
enum { XPU_BATCHES_IN_FLIGHT = 2, XPU_MAX_BATCH = 256 };

typedef struct XpuClient XpuClient;

/* One picture through the model. The caller fills in the first part, and keeps it until it is done. */
typedef struct {
  XpuFrame frame;
  gint64 whole_pixels; /* of the frame that it is a part of, or 0 */
  XpuPlacement placement;
  XpuEdges edges;
  gboolean is_part;     /* one of a frame's crops or tiles, which share a dispatch: see XpuPreprocessMany */
  gboolean antialiases; /* as xpu_preprocess_antialiases() says */
  const XpuDecoding *decoding;
  XpuThresholds thresholds;
  XpuBuffer *results;       /* on the host */
  XpuBuffer *const *states; /* the stream's own, row-major: one for each input after the picture */
  gboolean resets_states;
  gint64 arrived;

  /* For batcher.c: */
  XpuClient *client;
  gint64 due;                /* when it stops waiting for a fuller batch */
  XpuRun *run;               /* to wait for, if nothing else notices its end */
  gboolean is_last, is_done; /* it is the last of those that were enqueued together */
  GError *error;
  gint64 device_time; /* its share of its batch's, or -1 when that was not measured */
  char *notice;       /* see xpu_run_take_notice(); the caller frees it */
} XpuRequest;

/* The kernels round one model. */
typedef struct {
  XpuVariants *preprocess, *repack, *stages[XPU_N_DECODE_STAGES];
  XpuVariants *users_stages[XPU_N_DECODE_STAGES]; /* for a decoder-file, whose kernels are checked */
} XpuBatchKernels;

void xpu_batch_kernels_init(XpuBatchKernels *kernels, XpuDevice *device);
void xpu_batch_kernels_clear(XpuBatchKernels *kernels);

/* What one run of one size needs. */
typedef struct {
  XpuGraph *graph;
  XpuWorkspace *workspace;
  XpuBuffer *scratch;      /* for decoding each request */
  XpuBuffer *rows, *table; /* the parts' parameters, on the host and on the device */
  XpuBuffer *gathered;     /* on the host: the results of the kinds that are gathered, */
  gint64 result_room;      /* with so many bytes for each request */
  XpuBuffer *
      *staging; /* where its frames may be uploaded to, which is replaced if it is too small; or NULL */
  GPtrArray *requests; /* XpuRequest; there may be fewer than the model has room for */

  /* Under the batcher's lock: */
  XpuRun *run;
  guint64 serial; /* changes when its run ends */
} XpuBatch;

gboolean xpu_batch_init(XpuBatch *batch, XpuModel *model, GError **error);
void xpu_batch_clear(XpuBatch *batch);

/* Compiles what @request needs. The batch may be in use meanwhile. */
gboolean xpu_batch_compile(const XpuBatch *batch, const XpuBatchKernels *kernels, const XpuRequest *request,
                           GError **error);
/* Fills the graph anew, for the batch's requests, whose order it may change. */
gboolean xpu_batch_write(XpuBatch *batch, const XpuBatchKernels *kernels, GError **error);
/* Once the graph has run: gives each request those of its results that were gathered. */
void xpu_batch_hand_out(const XpuBatch *batch);
