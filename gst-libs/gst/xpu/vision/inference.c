#include "vision/inference.h"

#include "analytics/relations.h"
#include "base/error.h"
#include "base/numbers.h"
#include "vision/batch.h"
#include "vision/findings.h"
#include "vision/labels.h"

/* Jobs and their requests are reused, with their memory. */
struct XpuJob {
  XpuInference *inference;
  XpuFrameAccess access;
  GPtrArray *requests; /* XpuRequest; the first n_requests are in use */
  guint n_requests;
  GArray *regions; /* those that are not known each have a request */
  XpuRun *prelude; /* which enqueues the requests when it ends */
};

struct XpuInference {
  XpuDescription description;
  XpuPrecision precision;
  XpuNetwork *network; /* until it is loaded */
  guint32 *kept;
  guint first_dropped;
  XpuSelector *selector;
  XpuClient *client;
  gint64 lone_time;
  XpuCascade *cascade;         /* NULL for whole frames */
  int was_flushed, n_preludes; /* atomic */
  XpuFrameFormat prepared;     /* that of the last frame */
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
  g_array_unref(job->regions);
  g_free(job);
}

XpuInference *xpu_inference_new(const XpuInferenceOptions *options, GError **error)
{
  g_autoptr(XpuInference) self = g_atomic_rc_box_new0(XpuInference);
  self->free_jobs = g_async_queue_new_full(job_free);
  self->precision = options->precision;
  self->network = xpu_network_open(options->model_file, error);
  if (!self->network || !xpu_describe_model(self->network, options, &self->description, error))
    return NULL;
  if (self->description.setup.decoder->glsl) {
    if (!self->description.labels->len)
      xpu_labels_fill_to_named(self->description.labels, options->keep_labels);
    self->kept = xpu_labels_select(self->description.labels, options->keep_labels, error);
    if (!self->kept)
      return NULL;
    self->first_dropped = xpu_labels_first_dropped(self->kept, self->description.labels->len + 1);
  }
  if (options->looks_into_objects && !self->kept) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED,
             "inference-region=roi-list needs a decoder, since tensors cannot belong to an object");
    return NULL;
  }
  self->cascade = options->looks_into_objects ? xpu_cascade_new(&options->cascade) : NULL;
  if (self->description.head.needs_softmax)
    xpu_network_append_softmax(self->network, 0);
  return g_steal_pointer(&self);
}

static gboolean fill_request(const XpuInference *self, XpuRequest *request, const XpuFrame *frame,
                             const XpuThresholds *thresholds, double pixel_aspect, GError **error)
{
  const XpuModel *model = self->description.setup.model;
  const XpuPreprocessing *steps = &self->description.setup.preprocessing;
  *request = (XpuRequest){
      *frame,
      steps,
      xpu_preprocess_place(steps->resize, &model->inputs[0].layout, &frame->visible, pixel_aspect),
      self->selector,
      *thresholds,
      request->results};
  gint64 bytes = xpu_request_result_bytes(request, model);
  if (self->selector && bytes > xpu_device_info(model->device)->limits.max_binding_bytes)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "the results take %" G_GINT64_FORMAT
                    " bytes, which is too many for the device. Lower max-detections.",
                    bytes);
  if (!xpu_buffer_reserve(&request->results, model->device, bytes, XPU_PLACE_HOST, error))
    return FALSE;
  if (self->selector)
    *(XpuCandidates *)request->results->data = (XpuCandidates){0};
  return TRUE;
}

/* Some drivers finish compiling only when a kernel first runs. That must not pass for the latency of a frame.
 */
static gboolean warm_up(XpuInference *self, GError **error)
{
  g_autoptr(XpuBuffer) pixel = NULL;
  XpuRequest request = {0};
  XpuFrame frame;
  gboolean done =
      xpu_frame_init(&frame, &(XpuFrameFormat){GST_VIDEO_FORMAT_GRAY8, GST_VIDEO_COLOR_RANGE_0_255}, 1, 1,
                     self->description.setup.model->device, XPU_PLACE_HOST, &pixel, error) &&
      fill_request(self, &request, &frame, &(XpuThresholds){1, 1, 1}, 1, error) &&
      (self->lone_time = xpu_client_warm_up(self->client, &request, error));
  xpu_buffer_unref(request.results);
  return done;
}

gboolean xpu_inference_load(XpuInference *self, XpuDevice *device, GError **error)
{
  gboolean is_bounded = xpu_preprocess_fits_half(&self->description.setup.preprocessing);
  g_autofree char *inputs = xpu_inputs_key(&self->description.inputs);
  g_autofree char *variant = g_strdup_printf(
      "frames %d %s %d %d", xpu_precision_is_half(self->precision, &xpu_device_info(device)->limits), inputs,
      self->description.head.needs_softmax, is_bounded);
  g_autoptr(XpuSharedModel) shared = xpu_shared_model_get(device, self->network, variant);
  g_autoptr(XpuNetwork) network = g_steal_pointer(&self->network);
  if (is_bounded)
    xpu_network_bound_input(network, 0); /* The others have become constants. */
  self->client = xpu_client_new(shared, network, self->precision, error);
  if (!self->client)
    return FALSE;
  self->description.setup.model = xpu_client_model(self->client);
  if (self->kept)
    self->selector =
        xpu_selector_new(self->description.setup.model, self->description.setup.decoder,
                         &self->description.head, self->kept, self->description.labels->len + 1, error);
  return (!self->kept || self->selector) && warm_up(self, error);
}

XpuInference *xpu_inference_ref(XpuInference *self)
{
  return g_atomic_rc_box_acquire(self);
}

static void inference_clear(gpointer data)
{
  XpuInference *self = data;
  g_async_queue_unref(self->free_jobs);
  xpu_selector_free(self->selector);
  xpu_client_free(self->client);
  xpu_cascade_free(self->cascade);
  xpu_network_free(self->network);
  xpu_description_clear(&self->description);
  g_free(self->kept);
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
  return self->lone_time;
}

gboolean xpu_inference_detects(const XpuInference *self)
{
  return !self->kept || self->description.setup.decoder->finds == XPU_FINDS_OBJECTS;
}

gboolean xpu_inference_looks_into_objects(const XpuInference *self)
{
  return self->cascade != NULL;
}

const GArray *xpu_inference_labels(const XpuInference *self)
{
  return self->kept ? self->description.labels : NULL;
}

gboolean xpu_inference_gives_label(const XpuInference *self, const char *label)
{
  const GArray *labels = self->description.labels;
  GQuark wanted = g_quark_try_string(label);
  guint64 number;
  for (guint i = 0; i < labels->len; i++)
    if (g_array_index(labels, GQuark, i) == wanted && self->kept[i])
      return TRUE;
  /* A model that gives class numbers may give any. */
  return !self->description.head.n_classes && self->kept[labels->len] &&
         g_ascii_string_to_unsigned(label, 10, labels->len, G_MAXUINT, &number, NULL);
}

void xpu_inference_attach_blank(const XpuInference *self, GstBuffer *frame)
{
  if (self->description.tensors)
    xpu_tensor_group_attach_blank(self->description.tensors, self->description.setup.model, frame);
}

void xpu_inference_extend_caps(const XpuInference *self, GstCaps *caps)
{
  if (self->description.tensors)
    xpu_tensor_group_extend_caps(self->description.tensors, caps);
}

gboolean xpu_inference_prepare(XpuInference *self, const XpuVideo *video, GError **error)
{
  XpuRequest request = {xpu_video_expected_frame(video, FALSE),
                        &self->description.setup.preprocessing,
                        {0, 0, 1, 1},
                        self->selector};
  return xpu_client_prepare(self->client, &request, error);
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

static gboolean make_requests(XpuInference *self, XpuJob *job, const XpuOrder *order, const XpuFrame *whole,
                              GError **error)
{
  const GstVideoInfo *info = &order->video->info;
  for (guint i = 0; i < job->regions->len; i++) {
    const XpuRegionOfInterest *region = &g_array_index(job->regions, XpuRegionOfInterest, i);
    if (region->is_known)
      continue;
    if (job->n_requests == job->requests->len)
      g_ptr_array_add(job->requests, g_new0(XpuRequest, 1));
    XpuRequest *request = job->requests->pdata[job->n_requests++];
    XpuFrame frame = crop(whole, &job->access.frame.visible, &region->box);
    double stretch = (double)region->box.w * frame.visible.h / region->box.h / frame.visible.w;
    if (!fill_request(self, request, &frame, &order->thresholds,
                      stretch * (info->par_n > 0 ? (double)info->par_n / info->par_d : 1), error))
      return FALSE;
    request->arrived = order->arrived;
  }
  if (!memcmp(&self->prepared, &whole->format, sizeof self->prepared))
    return TRUE;
  self->prepared = whole->format;
  return xpu_client_prepare(self->client, job->requests->pdata[0], error);
}

static void enqueue(XpuRun *prelude, gpointer data)
{
  XpuJob *job = data;
  if (!prelude || xpu_run_check(prelude, NULL))
    xpu_client_enqueue(job->inference->client, (XpuRequest **)job->requests->pdata, job->n_requests);
  g_atomic_int_add(&job->inference->n_preludes, prelude ? -1 : 0);
}

/* Requests wait for a prelude before they join a batch, so that an NPU holds up no other stream's frames. */
static gboolean submit(XpuInference *self, XpuJob *job, const XpuOrder *order, GError **error)
{
  if (!xpu_frame_access_begin(&job->access, self->description.setup.model->device, order->video, order->frame,
                              FALSE, error) ||
      !xpu_stream_count_passage(order->stream, &job->access.passage, FALSE, error))
    return FALSE;
  XpuFrame whole = job->access.frame;
  XpuGraph *prelude =
      order->write_prelude ? order->write_prelude(order->prelude, &job->access, &whole, error) : NULL;
  if ((order->write_prelude && !prelude) || !make_requests(self, job, order, &whole, error))
    return FALSE;
  if (!prelude) {
    enqueue(NULL, job);
    return TRUE;
  }
  job->prelude = xpu_graph_submit(
      prelude,
      &(XpuSubmission){.arrived = order->arrived, .takes_notice = TRUE, .ended = enqueue, .data = job},
      error);
  g_atomic_int_add(&self->n_preludes, job->prelude != NULL);
  if (job->prelude)
    xpu_run_watch(job->prelude);
  return job->prelude != NULL;
}

/* Returns whether any needs the frame's pixels. */
static gboolean find_regions(XpuInference *self, const XpuOrder *order, GArray *regions)
{
  const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(order->frame);
  int width = crop ? (int)MIN(crop->width, G_MAXINT16) : order->video->info.width;
  int height = crop ? (int)MIN(crop->height, G_MAXINT16) : order->video->info.height;
  gboolean needs_pixels = FALSE;
  g_array_set_size(regions, 0);
  if (self->cascade && g_atomic_int_compare_and_exchange(&self->was_flushed, TRUE, FALSE))
    xpu_cascade_forget(self->cascade);
  if (self->cascade)
    xpu_cascade_find(self->cascade, order->frame, width, height, regions);
  else
    g_array_append_vals(regions, &(XpuRegionOfInterest){{0, 0, width, height}}, 1);
  for (guint i = 0; i < regions->len; i++)
    needs_pixels |= !g_array_index(regions, XpuRegionOfInterest, i).is_known;
  return needs_pixels;
}

XpuJob *xpu_inference_start(XpuInference *self, const XpuOrder *order, GError **error)
{
  XpuJob *job = g_async_queue_try_pop(self->free_jobs);
  if (!job) {
    job = g_new0(XpuJob, 1);
    job->requests = g_ptr_array_new_with_free_func(request_free);
    job->regions = xpu_regions_new();
  }
  job->inference = xpu_inference_ref(self);
  job->n_requests = 0;
  if (!find_regions(self, order, job->regions) || submit(self, job, order, error))
    return job;
  release(job);
  return NULL;
}

gboolean xpu_inference_is_busy(XpuInference *self)
{
  guint n_jobs = xpu_client_count_jobs(self->client);
  return n_jobs + g_atomic_int_get(&self->n_preludes) >= XPU_BATCHES_IN_FLIGHT;
}

XpuInference *xpu_job_inference(const XpuJob *job)
{
  return job->inference;
}

/* Of XpuFindings, for the regions that have any. */
static GArray *list_findings(const XpuJob *job)
{
  const XpuInference *self = job->inference;
  GArray *list = g_array_new(FALSE, FALSE, sizeof(XpuFindings));
  for (guint i = 0, n_used = 0; i < job->regions->len; i++) {
    const XpuRegionOfInterest *region = &g_array_index(job->regions, XpuRegionOfInterest, i);
    const XpuRequest *request = region->is_known ? NULL : job->requests->pdata[n_used++];
    XpuAnswer *answer = region->answer;
    if (request && answer)
      *answer = (XpuAnswer){g_bytes_new(request->results->data,
                                        xpu_selector_used_bytes(self->selector, request->results->data)),
                            request->placement};
    if (!request && !answer->results)
      continue;
    XpuFindings findings = {.description = &self->description,
                            .results =
                                request ? request->results->data : g_bytes_get_data(answer->results, NULL),
                            .placement = request ? &request->placement : &answer->placement,
                            .region = &region->box,
                            .parent = self->cascade ? &region->object : NULL,
                            .dropped_region = self->first_dropped};
    g_array_append_val(list, findings);
  }
  return list;
}

static void attach_findings(const GArray *list, GstBuffer *frame, XpuJobReport *report)
{
  gsize count = 0;
  for (guint i = 0; i < list->len; i++)
    count += xpu_findings_count_entries(&g_array_index(list, XpuFindings, i));
  GstAnalyticsRelationMeta *meta = xpu_relations_reserve(frame, count);
  gsize length = gst_analytics_relation_get_length(meta);
  for (guint i = 0; i < list->len; i++) {
    XpuCoverage coverage = xpu_findings_coverage(&g_array_index(list, XpuFindings, i));
    report->coverage = MAX(report->coverage, coverage);
    xpu_findings_attach(&g_array_index(list, XpuFindings, i), meta);
  }
  report->has_findings = gst_analytics_relation_get_length(meta) > length;
}

static void attach_results(const XpuJob *job, GstBuffer *frame, XpuJobReport *report)
{
  const XpuInference *self = job->inference;
  gint64 start = xpu_now();
  g_autoptr(GArray) list = list_findings(job);
  if (!self->selector) {
    const XpuFindings *whole = &g_array_index(list, XpuFindings, 0);
    report->has_findings = TRUE;
    if (!xpu_tensor_group_attach(self->description.tensors, self->description.setup.model, whole->results,
                                 whole->placement, whole->region, frame))
      report->coverage = XPU_COVERAGE_NOT_FINITE;
  } else if (list->len) {
    attach_findings(list, frame, report);
  }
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

gboolean xpu_job_finish(XpuJob *job, GstBuffer *frame, XpuJobReport *report, GError **error)
{
  g_autoptr(XpuRun) prelude = g_steal_pointer(&job->prelude);
  gboolean is_enqueued = !prelude || xpu_run_wait(prelude, error), finished = is_enqueued;
  *report = (XpuJobReport){.coverage = XPU_COVERAGE_FULL};
  if (prelude)
    add_to_report(report, xpu_run_device_time(prelude), xpu_run_take_notice(prelude));
  for (guint i = 0; is_enqueued && i < job->n_requests; i++) {
    XpuRequest *request = job->requests->pdata[i];
    finished = xpu_client_wait(request, finished ? error : NULL) && finished;
    add_to_report(report, request->device_time, g_steal_pointer(&request->notice));
  }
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
