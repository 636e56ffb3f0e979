/* One stream's use of a model: its frames, or ROIs of them, become requests to the model's batcher, and
 * their results become metadata.
 *
 * Reference-counted; each job holds a reference. One thread starts jobs, and another may finish them. */
#pragma once

#include "decoders/decoding.h"
#include "frames/access.h"

typedef struct XpuInference XpuInference;
typedef struct XpuJob XpuJob;

/* Reads the files and checks the options, which needs no device. */
XpuInference *xpu_inference_new(const XpuInferenceOptions *options, GError **error);
/* Compiles the model, unless another stream of the runtime has. Needed before all that follows. */
gboolean xpu_inference_load(XpuInference *inference, XpuDevice *device, GError **error);
XpuInference *xpu_inference_ref(XpuInference *inference);
void xpu_inference_unref(XpuInference *inference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuInference, xpu_inference_unref)

const XpuInferenceSetup *xpu_inference_setup(const XpuInference *inference);

/* About how long the device takes for one picture, with its tiles. */
gint64 xpu_inference_lone_time(const XpuInference *inference);
/* Whether its results are objects, or are tensors that another element may make objects of. */
gboolean xpu_inference_detects(const XpuInference *inference);
gboolean xpu_inference_looks_into_objects(const XpuInference *inference);
/* Of GQuark. NULL when it gives tensors, and then the next may not be asked. */
const GArray *xpu_inference_labels(const XpuInference *inference);
gboolean xpu_inference_gives_label(const XpuInference *inference, const char *label);
/* For a writable frame that is skipped, in its turn among the jobs: attaches the best answers of its tracks,
 * or what xpu_tensor_group_attach_blank() does. */
void xpu_inference_pass_skipped(const XpuInference *inference, const XpuThresholds *thresholds,
                                GstBuffer *frame);

/* Adds what its frames will carry to writable @caps. */
void xpu_inference_extend_caps(const XpuInference *inference, GstCaps *caps);

/* Compiles what such frames are likely to need, so that the first does not wait for it. */
gboolean xpu_inference_prepare(XpuInference *inference, const XpuVideo *video, GError **error);

/* Gives a graph that turns @input into @result, which then stands for the whole frame and is stored the same
 * way round. The caller keeps both until the job is over. */
typedef XpuGraph *XpuPrefilterWriter(gpointer data, XpuFrameAccess *input, XpuFrame *result, GError **error);

/* Before the first job: the @stream that counts its copies, and what its frames go through first, if
 * anything. */
void xpu_inference_connect(XpuInference *inference, XpuStream *stream, XpuPrefilterWriter *write_prefilter,
                           gpointer prefilter);

/* The model sees @frame upright, and the results are in its stored pixels. The caller keeps its memory
 * unchanged until the job is over. */
XpuJob *xpu_inference_start(XpuInference *inference, const XpuVideo *video, GstBuffer *frame,
                            XpuOrientation orientation, const XpuThresholds *thresholds, gint64 arrived,
                            GError **error);
/* Whether a new job would have to wait for the stream's earlier ones before it got to the device. */
gboolean xpu_inference_is_busy(XpuInference *inference);
XpuInference *xpu_job_inference(const XpuJob *job);

typedef struct {
  XpuCoverage coverage;
  gboolean has_findings;
  gint64 device_time; /* or -1 when that was not measured */
  char *notice;       /* for the user, or NULL; the caller frees it */
} XpuJobReport;

/* Waits for the job and ends it. Its results go on @frame, which is writable, or are dropped when that is
 * NULL. */
gboolean xpu_job_finish(XpuJob *job, GstBuffer *frame, XpuJobReport *report, GError **error);
/* While it drains, its jobs wait for no fuller batch. */
void xpu_inference_set_draining(XpuInference *inference, gboolean draining);
/* While it flushes, jobs that have not reached the device fail as cancelled. */
void xpu_inference_set_flushing(XpuInference *inference, gboolean flushing);
