#include "infer/inference.h"

#include "base/error.h"
#include "base/numbers.h"
#include "infer/batcher.h"
#include "infer/rois.h"

/* Jobs and their requests are reused, with their memory. */
struct XpuJob {
  XpuInference *inference;
  XpuThresholds thresholds;
  gint64 arrived;
  XpuCanvas canvas;
  gboolean starts_afresh; /* after a flush or a turn, so what the frames before it left is forgotten */
  XpuFrameAccess access;
  GPtrArray *requests; /* XpuRequest; the first n_requests are in use */
  guint n_requests;
  GArray *rois;      /* those that are not known have a request for each piece */
  XpuRun *prefilter; /* which enqueues the requests when it ends */
};

struct XpuInference {
  XpuDescription description;
  XpuPrecision precision;
  XpuNetwork *network; /* until it is loaded */
  XpuDecoding decoding;
  XpuClient *client;
  gint64 lone_time;
  XpuCascade *cascade; /* NULL for whole frames */
  XpuSize tiles;       /* zeros for none */
  XpuBuffer *states[XPU_MAX_FED_INPUTS];
  XpuStream *stream;
  XpuPrefilterWriter *write_prefilter; /* or NULL */
  gpointer prefilter;
  int was_flushed, n_prefilters; /* atomic */
  XpuFrameFormat prepared;       /* that of the last frame */
  gboolean is_prepared[2];       /* for that format, by whether a request is antialiased */
  XpuOrientation orientation;    /* of the last frame */
  GAsyncQueue *free_jobs;
};

static void request_free(gpointer data)
{
  xpu_buffer_unref(((XpuRequest *)data)->results);
  g_free(data);
}

static void job_free(gpointer data)
{
  XpuJob *job = data;
  xpu_frame_access_clear(&job->access);
  g_ptr_array_unref(job->requests);
  g_array_unref(job->rois);
  g_free(job);
}

static gboolean check_regions(const XpuInference *self, const XpuInferenceOptions *options, GError **error)
{
  const XpuResultKind *kind = xpu_decoding_kind(&self->decoding);
  if (self->tiles.width && options->looks_into_objects)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "tiles divides whole frames, so it cannot go with inference-region=roi-list");
  if (self->tiles.width && !(kind->may_be_objects && kind->has_labels))
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "tiles merges objects, but decoder=%s gives none. Unset tiles.",
                    self->description.setup.decoder->name);
  if ((self->tiles.width || options->looks_into_objects) && self->description.inputs.n_states)
    return xpu_network_fail(self->network, error,
                            "has recurrent state, which follows whole frames, so it cannot have %s",
                            self->tiles.width ? "tiles" : "inference-region=roi-list");
  return TRUE;
}

XpuInference *xpu_inference_new(const XpuInferenceOptions *options, GError **error)
{
  g_autoptr(XpuInference) self = g_atomic_rc_box_new0(XpuInference);
  self->free_jobs = g_async_queue_new_full(job_free);
  self->precision = options->precision;
  self->was_flushed = TRUE;
  if (!xpu_tiling_parse(options->tiles, &self->tiles, error))
    return NULL;
  self->network = xpu_network_open_for(options->model_file, options->provider, error);
  if (!self->network || !xpu_describe_model(self->network, options, &self->description, error) ||
      !xpu_decoding_init(&self->decoding, &self->description, options->keep_labels, error) ||
      !check_regions(self, options, error))
    return NULL;
  const XpuInferenceSetup *setup = &self->description.setup;
  if (options->looks_into_objects)
    self->cascade = xpu_cascade_new(&options->cascade, (double)setup->width / (double)setup->height,
                                    xpu_decoding_kind(&self->decoding)->confidence != NULL);
  xpu_inputs_bound(self->network, &self->description.setup.preprocessing);
  if (self->description.head.needs_softmax)
    xpu_network_append_softmax(self->network, 0);
  return g_steal_pointer(&self);
}

static gboolean has_parts(const XpuInference *self)
{
  return self->cascade || self->tiles.width;
}

/* The request keeps its memory for results, if that is enough. */
static gboolean fill_request(const XpuInference *self, XpuRequest *request, const XpuFrame *frame,
                             const XpuThresholds *thresholds, XpuPlacement placement, GError **error)
{
  const XpuInferenceSetup *setup = &self->description.setup;
  const XpuResultKind *kind = xpu_decoding_kind(&self->decoding);
  XpuDevice *device = setup->model->device;
  *request = (XpuRequest){.frame = *frame,
                          .placement = placement,
                          .is_part = has_parts(self),
                          .antialiases = xpu_preprocess_antialiases(frame, &placement, &setup->preprocessing),
                          .decoding = &self->decoding,
                          .thresholds = *thresholds,
                          .results = request->results,
                          .states = self->states};
  gint64 bytes = kind->result_bytes(&self->decoding, thresholds->max_results);
  if (kind->count && bytes > xpu_device_info(device)->limits.max_binding_bytes)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the results take %" G_GINT64_FORMAT
                    " bytes, which is too many for the device. Lower max-detections.",
                    bytes);
  return xpu_buffer_reserve(&request->results, device, bytes, XPU_PLACE_HOST, error);
}

/* Some drivers finish compiling only when a kernel first runs. That must not pass for the latency of a frame.
 */
static gboolean warm_up(XpuInference *self, GError **error)
{
  g_autoptr(XpuBuffer) pixel = NULL;
  XpuRequest request = {0};
  XpuFrame frame;
  XpuFrameFormat grey = {.pixels = GST_VIDEO_FORMAT_GRAY8, .range = GST_VIDEO_COLOR_RANGE_0_255};
  XpuThresholds strictest = {.threshold = 1, .iou_threshold = 1, .max_results = 1};
  gboolean is_filled =
      xpu_frame_init(&frame, &grey, 1, 1, self->description.setup.model->device, XPU_PLACE_HOST, &pixel,
                     error) &&
      fill_request(self, &request, &frame, &strictest,
                   xpu_placement_fit(XPU_RESIZE_STRETCH, &self->description.setup.shape, 1), error);
  request.resets_states = TRUE;
  self->lone_time = is_filled ? xpu_client_warm_up(self->client, &request, error) : 0;
  xpu_buffer_unref(request.results);
  return self->lone_time > 0;
}

gboolean xpu_inference_load(XpuInference *self, XpuDevice *device, GError **error)
{
  g_autoptr(XpuNetwork) network = g_steal_pointer(&self->network);
  g_autoptr(XpuModelSpec) spec = xpu_model_spec_new(device, network, self->precision);
  self->client = xpu_client_new(spec, network, error);
  if (!self->client)
    return FALSE;
  XpuModel *model = self->description.setup.model = xpu_client_model(self->client);
  for (guint i = 0; i < self->description.inputs.n_states; i++) {
    self->states[i] =
        xpu_buffer_new(device, xpu_port_dense_bytes(&model->inputs[1 + i]), XPU_PLACE_DEVICE, error);
    if (!self->states[i])
      return FALSE;
  }
  return xpu_decoding_load(&self->decoding, error) && warm_up(self, error);
}

void xpu_inference_connect(XpuInference *self, XpuStream *stream, XpuPrefilterWriter *write_prefilter,
                           gpointer prefilter)
{
  self->stream = stream;
  self->write_prefilter = write_prefilter;
  self->prefilter = prefilter;
}

XpuInference *xpu_inference_ref(XpuInference *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void inference_clear(gpointer data)
{
  XpuInference *self = data;
  g_async_queue_unref(self->free_jobs);
  xpu_decoding_clear(&self->decoding);
  for (guint i = 0; i < G_N_ELEMENTS(self->states); i++)
    xpu_buffer_unref(self->states[i]);
  xpu_client_free(self->client);
  xpu_cascade_free(self->cascade);
  xpu_network_free(self->network);
  xpu_description_clear(&self->description);
}

void xpu_inference_unref(XpuInference *self)
{
  if (self)
    g_atomic_rc_box_release_full(self, inference_clear);
}

const XpuInferenceSetup *xpu_inference_setup(const XpuInference *self)
{
  return &self->description.setup;
}

gint64 xpu_inference_lone_time(const XpuInference *self)
{
  return self->lone_time * (1 + self->tiles.width * self->tiles.height);
}

gboolean xpu_inference_detects(const XpuInference *self)
{
  gboolean gives_objects_tensors = self->cascade && self->description.tensors;
  return xpu_decoding_kind(&self->decoding)->may_be_objects && !gives_objects_tensors;
}

gboolean xpu_inference_looks_into_objects(const XpuInference *self)
{
  return self->cascade != NULL;
}

const GArray *xpu_inference_labels(const XpuInference *self)
{
  return self->decoding.kept ? self->description.labels : NULL;
}

gboolean xpu_inference_gives_label(const XpuInference *self, const char *label)
{
  const GArray *labels = self->description.labels;
  GQuark wanted = g_quark_try_string(label);
  guint64 number;
  for (guint i = 0; i < labels->len; i++)
    if (g_array_index(labels, GQuark, i) == wanted && self->decoding.kept[i])
      return TRUE;
  /* A model that gives class numbers may give any. */
  return !self->description.head.n_classes && self->decoding.kept[labels->len] &&
         g_ascii_string_to_unsigned(label, 10, labels->len, G_MAXUINT, &number, NULL);
}

void xpu_inference_pass_skipped(const XpuInference *self, const XpuThresholds *thresholds, GstBuffer *frame)
{
  if (self->description.tensors)
    xpu_tensor_group_attach_blank(self->description.tensors, self->description.setup.model, frame);
  if (!self->cascade)
    return;
  g_autoptr(GArray) rois = xpu_rois_new();
  xpu_cascade_recall(self->cascade, frame, rois);
  XpuRoiResults known = {.decoding = &self->decoding, .thresholds = *thresholds, .rois = rois};
  g_autoptr(GArray) findings = xpu_rois_read(&known, &(XpuCoverage){0});
  if (findings)
    xpu_findings_attach(findings, frame);
}

void xpu_inference_extend_caps(const XpuInference *self, GstCaps *caps)
{
  if (self->description.tensors)
    xpu_tensor_group_extend_caps(self->description.tensors, caps);
}

static double pixel_aspect_of(const GstVideoInfo *info)
{
  return info->par_n > 0 ? (double)info->par_n / info->par_d : 1;
}

static gboolean prepare_size(XpuInference *self, const XpuVideo *video, int width, int height, GError **error)
{
  const XpuInferenceSetup *setup = &self->description.setup;
  XpuRequest request = {.frame = xpu_video_expected_frame(video, FALSE),
                        .is_part = has_parts(self),
                        .decoding = &self->decoding,
                        .states = self->states};
  request.frame.visible = (GstVideoRectangle){0, 0, width, height};
  request.placement = xpu_preprocess_fit(&request.frame, width * pixel_aspect_of(&video->info) / height,
                                         &setup->preprocessing, &setup->shape);
  return xpu_client_prepare(self->client, &request, error);
}

/* An object or a tile may be too small to be antialiased, and then has another kernel than the frame. */
gboolean xpu_inference_prepare(XpuInference *self, const XpuVideo *video, GError **error)
{
  return prepare_size(self, video, video->info.width, video->info.height, error) &&
         (!has_parts(self) || prepare_size(self, video, 1, 1, error));
}

static void release(XpuJob *job)
{
  g_autoptr(XpuInference) self = g_steal_pointer(&job->inference);
  xpu_frame_access_end(&job->access);
  g_async_queue_push_front(self->free_jobs, job);
}

/* The part of @whole that stands for @box of a frame of the size of @original. */
static XpuFrame crop(const XpuFrame *whole, const GstVideoRectangle *original, const GstVideoRectangle *box)
{
  const GstVideoRectangle *all = &whole->visible;
  XpuFrame frame = *whole;
  int left = box->x * all->w / original->w, top = box->y * all->h / original->h;
  frame.visible = (GstVideoRectangle){all->x + left, all->y + top,
                                      (int)xpu_div_up((gint64)(box->x + box->w) * all->w, original->w) - left,
                                      (int)xpu_div_up((gint64)(box->y + box->h) * all->h, original->h) - top};
  return frame;
}

/* Here, so that a batch of many streams does not wait for a kernel that is new. */
static gboolean prepare_request(XpuInference *self, const XpuRequest *request, GError **error)
{
  if (memcmp(&self->prepared, &request->frame.format, sizeof self->prepared) != 0)
    memset(self->is_prepared, 0, sizeof self->is_prepared);
  if (self->is_prepared[request->antialiases])
    return TRUE;
  self->prepared = request->frame.format;
  self->is_prepared[request->antialiases] = TRUE;
  return xpu_client_prepare(self->client, request, error);
}

/* @frame is the part that the crop reads. */
static gboolean add_request(XpuJob *job, const XpuRoi *roi, guint piece, const XpuFrame *frame,
                            GError **error)
{
  XpuInference *self = job->inference;
  XpuEdges edges;
  XpuPlacement placement = xpu_crop_place(&roi->crop, &roi->pieces, piece, &self->description.setup, &edges);
  if (job->n_requests == job->requests->len)
    g_ptr_array_add(job->requests, g_new0(XpuRequest, 1));
  XpuRequest *request = job->requests->pdata[job->n_requests++];
  if (!fill_request(self, request, frame, &job->thresholds, placement, error))
    return FALSE;
  request->edges = edges;
  request->resets_states = job->starts_afresh;
  request->arrived = job->arrived;
  return prepare_request(self, request, error);
}

/* @whole is the frame, or what the prefilter makes of it. */
static gboolean make_requests(XpuJob *job, const XpuFrame *whole, GError **error)
{
  XpuInference *self = job->inference;
  for (guint i = 0; i < job->rois->len; i++) {
    XpuRoi *roi = &g_array_index(job->rois, XpuRoi, i);
    if (roi->is_known)
      continue;
    XpuFrame frame = crop(whole, &job->access.frame.visible, &roi->crop.box);
    roi->pieces = xpu_crop_cut(&roi->crop, &self->decoding);
    for (guint piece = 0; piece < roi->pieces.count; piece++)
      if (!add_request(job, roi, piece, &frame, error))
        return FALSE;
  }
  for (guint i = 0; i < job->n_requests; i++)
    ((XpuRequest *)job->requests->pdata[i])->whole_pixels = (gint64)whole->visible.w * whole->visible.h;
  if (job->n_requests > 1)
    xpu_client_expect(self->client, job->n_requests, self->tiles.width > 0);
  return TRUE;
}

static void enqueue(XpuRun *prefilter, gpointer data)
{
  XpuJob *job = data;
  if (!prefilter || xpu_run_check(prefilter, NULL))
    xpu_client_enqueue(job->inference->client, (XpuRequest **)job->requests->pdata, job->n_requests);
  g_atomic_int_add(&job->inference->n_prefilters, prefilter ? -1 : 0);
}

/* Requests wait for a prefilter before they join a batch, so that an NPU holds up no other stream's frames.
 */
static gboolean submit(XpuJob *job, const XpuVideo *video, GstBuffer *frame, GError **error)
{
  XpuInference *self = job->inference;
  if (!xpu_frame_access_begin(&job->access, self->description.setup.model->device, video, frame, FALSE,
                              error) ||
      !xpu_stream_count_transfer(self->stream, &job->access.transfer, FALSE, error))
    return FALSE;
  XpuFrame whole = job->access.frame;
  XpuGraph *prefilter =
      self->write_prefilter ? self->write_prefilter(self->prefilter, &job->access, &whole, error) : NULL;
  whole.orientation = job->canvas.orientation;
  if ((self->write_prefilter && !prefilter) || !make_requests(job, &whole, error))
    return FALSE;
  if (!prefilter) {
    enqueue(NULL, job);
    return TRUE;
  }
  job->prefilter = xpu_graph_submit(
      prefilter,
      &(XpuSubmission){.arrived = job->arrived, .takes_notice = TRUE, .ended = enqueue, .data = job}, error);
  g_atomic_int_add(&self->n_prefilters, job->prefilter != NULL);
  if (job->prefilter)
    xpu_run_watch(job->prefilter);
  return job->prefilter != NULL;
}

static XpuCanvas canvas_of(const GstVideoInfo *info, GstBuffer *frame, XpuOrientation orientation)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(frame);
  return (XpuCanvas){.width = crop ? (int)MIN(crop->width, G_MAXINT16) : info->width,
                     .height = crop ? (int)MIN(crop->height, G_MAXINT16) : info->height,
                     .pixel_aspect = pixel_aspect_of(info),
                     .orientation = orientation};
}

static gboolean find_rois(XpuJob *job, GstBuffer *frame, GError **error)
{
  XpuCascade *cascade = job->inference->cascade;
  g_array_set_size(job->rois, 0);
  if (!cascade) {
    xpu_rois_add_frame(job->rois, &job->canvas, job->inference->tiles);
    return TRUE;
  }
  if (job->starts_afresh)
    xpu_cascade_forget(cascade);
  return xpu_cascade_find(cascade, frame, &job->canvas, job->rois, error);
}

static gboolean needs_pixels(const XpuJob *job)
{
  for (guint i = 0; i < job->rois->len; i++)
    if (!g_array_index(job->rois, XpuRoi, i).is_known)
      return TRUE;
  return FALSE;
}

XpuJob *xpu_inference_start(XpuInference *self, const XpuVideo *video, GstBuffer *frame,
                            XpuOrientation orientation, const XpuThresholds *thresholds, gint64 arrived,
                            GError **error)
{
  XpuJob *job = g_async_queue_try_pop(self->free_jobs);
  if (!job) {
    job = g_new0(XpuJob, 1);
    job->requests = g_ptr_array_new_with_free_func(request_free);
    job->rois = xpu_rois_new();
  }
  job->inference = xpu_inference_ref(self);
  job->thresholds = *thresholds;
  job->arrived = arrived;
  job->canvas = canvas_of(&video->info, frame, orientation);
  job->starts_afresh =
      g_atomic_int_compare_and_exchange(&self->was_flushed, TRUE, FALSE) || orientation != self->orientation;
  self->orientation = orientation;
  job->n_requests = 0;
  if (find_rois(job, frame, error) && (!needs_pixels(job) || submit(job, video, frame, error)))
    return job;
  release(job);
  return NULL;
}

gboolean xpu_inference_is_busy(XpuInference *self)
{
  guint n_jobs = xpu_client_count_jobs(self->client);
  return n_jobs + g_atomic_int_get(&self->n_prefilters) >= XPU_BATCHES_IN_FLIGHT;
}

XpuInference *xpu_job_inference(const XpuJob *job)
{
  return job->inference;
}

static void attach_results(const XpuJob *job, GstBuffer *frame, XpuJobReport *report)
{
  const XpuInference *self = job->inference;
  gint64 start = xpu_now();
  XpuRoiResults results = {.decoding = &self->decoding,
                           .canvas = &job->canvas,
                           .thresholds = job->thresholds,
                           .rois = job->rois,
                           .requests = (XpuRequest **)job->requests->pdata,
                           .are_tiles = self->tiles.width > 0};
  g_autoptr(GArray) findings = xpu_rois_read(&results, &report->coverage);
  report->has_findings = findings && findings->len;
  if (findings)
    xpu_findings_attach(findings, frame);
  if (job->n_requests)
    xpu_shared_model_count_output(self->description.setup.model->shared, xpu_now() - start);
}

/* Takes @notice. */
static void add_to_report(XpuJobReport *report, gint64 device_time, char *notice)
{
  g_autofree char *added = notice, *earlier = report->notice;
  report->device_time = report->device_time < 0 || device_time < 0 ? -1 : report->device_time + device_time;
  report->notice =
      added && earlier ? g_strjoin(" ", earlier, added, NULL) : g_strdup(added ? added : earlier);
}

/* Waits for all, even when one fails. */
static gboolean wait_for(XpuInference *self, XpuRequest *const *requests, guint count, XpuJobReport *report,
                         GError **error)
{
  const XpuResultKind *kind = xpu_decoding_kind(&self->decoding);
  gboolean finished = TRUE;
  for (guint i = 0; i < count; i++) {
    XpuRequest *request = requests[i];
    finished = xpu_client_wait(request, finished ? error : NULL) && finished;
    finished = finished && (!kind->weigh || kind->weigh(&self->decoding, request->results->data, error));
    add_to_report(report, request->device_time, g_steal_pointer(&request->notice));
  }
  return finished;
}

static gboolean read_inverted_lines(XpuJob *job, XpuJobReport *report, GError **error)
{
  XpuInference *self = job->inference;
  g_autoptr(GPtrArray) turned =
      xpu_rois_turn_unread(&self->decoding, job->rois, (XpuRequest **)job->requests->pdata);
  if (!turned->len)
    return TRUE;
  xpu_client_enqueue(self->client, (XpuRequest **)turned->pdata, turned->len);
  return wait_for(self, (XpuRequest **)turned->pdata, turned->len, report, error);
}

gboolean xpu_job_finish(XpuJob *job, GstBuffer *frame, XpuJobReport *report, GError **error)
{
  g_autoptr(XpuRun) prefilter = g_steal_pointer(&job->prefilter);
  gboolean is_enqueued = !prefilter || xpu_run_wait(prefilter, error);
  *report = (XpuJobReport){.coverage = XPU_COVERAGE_FULL};
  if (prefilter)
    add_to_report(report, xpu_run_device_time(prefilter), xpu_run_take_notice(prefilter));
  gboolean finished =
      is_enqueued &&
      wait_for(job->inference, (XpuRequest **)job->requests->pdata, job->n_requests, report, error) &&
      (!frame || read_inverted_lines(job, report, error));
  if (finished && frame)
    attach_results(job, frame, report);
  release(job);
  return finished;
}

void xpu_inference_set_draining(XpuInference *self, gboolean draining)
{
  xpu_client_set_draining(self->client, draining);
}

void xpu_inference_set_flushing(XpuInference *self, gboolean flushing)
{
  g_atomic_int_set(&self->was_flushed, TRUE);
  xpu_client_set_flushing(self->client, flushing);
}
