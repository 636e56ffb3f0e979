/**
 * SECTION:element-xpuinfer
 *
 * Runs an ONNX model on each frame, and attaches what it finds as analytics metadata. The frame is unchanged.
 *
 * |[
 * gst-launch-1.0 v4l2src ! xpuinfer model-file=yolo11n.onnx ! xpujson location=out.jsonl ! fakesink
 * ]|
 */
#include "gstxpuasync.h"
#include "gstxpudetectors.h"
#include "gstxpuelements.h"
#include "gstxpuenums.h"
#include "gstxpuerror.h"
#include "gstxpugate.h"
#include "gstxpumodel.h"
#include "gstxpuorientation.h"

#include "analytics/metadata.h"
#include "analytics/objects.h"
#include "analytics/settle.h"
#include "base/error.h"
#include "decoders/modelinfo-options.h"
#include "filters/prefilter.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_INFER)

enum { DEFAULT_MAX_DETECTIONS = 300 };

G_DECLARE_FINAL_TYPE(GstXpuInfer, gst_xpu_infer, GST, XPU_INFER, GstXpuAsync)

struct _GstXpuInfer {
  GstXpuAsync parent;

  /* The properties, under the object lock: */
  XpuInferenceOptions options;
  int decoder; /* 0 for auto, and else 1 more than its place in XPU_DECODERS */
  char *graph_file;
  XpuThresholds thresholds;
  guint interval;
  gboolean skips_when_busy;
  float motion_threshold;

  GMutex lock;
  XpuInference *inference; /* for the frames from now on */
  GPtrArray *retired;      /* earlier ones, which may still have jobs */
  char *loaded_file;
  GThreadPool *loader;   /* of new models, while it runs */
  gboolean has_new_file; /* which the application has set, and the loader has not been told of */
  gboolean is_flushing, is_negotiated;
  XpuVideo video;

  /* For the streaming thread: */
  guint since_inferred; /* frames */
  GstXpuOrientation orientation;
  XpuPrefilter *prefilter;
  XpuOrientation prefilter_orientation;
  GstXpuClassCheck *class_check;
  GstXpuGate *gate;
  gboolean is_draining;

  /* For the source pad's task: */
  XpuMark last; /* of the last inference */
  gboolean has_warned_of_limit, has_warned_of_nan;
};

G_DEFINE_TYPE(GstXpuInfer, gst_xpu_infer, GST_TYPE_XPU_ASYNC)
GST_ELEMENT_REGISTER_DEFINE(xpuinfer, "xpuinfer", GST_RANK_NONE, gst_xpu_infer_get_type());

static XpuInference *get_inference(GstXpuInfer *self)
{
  XPU_LOCKED(&self->lock);
  return self->inference ? xpu_inference_ref(self->inference) : NULL;
}

static XpuInferenceOptions copy_options(GstXpuInfer *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  XpuInferenceOptions options = xpu_inference_options_copy(&self->options);
  options.decoder = self->decoder ? XPU_DECODERS[self->decoder - 1] : NULL;
  options.provider = gst_xpu_element_provider(self);
  return options;
}

static char *copy_string(GstXpuInfer *self, char *const *field)
{
  GST_XPU_OBJECT_LOCKED(self);
  return g_strdup(*field);
}

static XpuThresholds get_thresholds(GstXpuInfer *self)
{
  GST_XPU_OBJECT_LOCKED(self);
  return self->thresholds;
}

/* Sets *@file even when it fails. */
static XpuInference *read_model(GstXpuInfer *self, char **file, GError **error)
{
  g_auto(XpuInferenceOptions) options = copy_options(self);
  *file = g_strdup(options.model_file);
  if (options.model_file && *options.model_file)
    return xpu_modelinfo_merge(&options, error) ? xpu_inference_new(&options, error) : NULL;
  xpu_fail(error, XPU_ERROR_FILE, "there is no model. Set model-file to an ONNX file.");
  return NULL;
}

static void install(GstXpuInfer *self, XpuInference *inference, const char *file)
{
  GST_INFO_OBJECT(self, "uses %s from now on; a frame takes about %.1f ms", file,
                  (double)xpu_inference_lone_time(inference) / XPU_MILLISECOND);
  xpu_inference_connect(inference, gst_xpu_element_stream(self), self->prefilter ? xpu_prefilter_write : NULL,
                        self->prefilter);
  g_mutex_lock(&self->lock);
  xpu_inference_set_flushing(inference, self->is_flushing);
  if (self->inference)
    g_ptr_array_add(self->retired, self->inference);
  self->inference = xpu_inference_ref(inference);
  g_free(self->loaded_file);
  self->loaded_file = g_strdup(file);
  g_mutex_unlock(&self->lock);
  gst_xpu_model_post_setup(self, xpu_inference_setup(inference));
}

static gboolean prepare_for_caps(GstXpuInfer *self, XpuInference *inference, GError **error)
{
  g_mutex_lock(&self->lock);
  XpuVideo video = self->video;
  gboolean is_negotiated = self->is_negotiated;
  g_mutex_unlock(&self->lock);
  return !is_negotiated || xpu_inference_prepare(inference, &video, error);
}

/* Downstream has chosen its decoder by the tensors in the caps. */
static gboolean check_same_tensors(GstXpuInfer *self, XpuInference *inference, const char *file,
                                   GError **error)
{
  g_autoptr(XpuInference) old = get_inference(self);
  g_autoptr(GstCaps) before = gst_caps_new_empty_simple("video/x-raw"), after = gst_caps_copy(before);
  xpu_inference_extend_caps(old, before);
  xpu_inference_extend_caps(inference, after);
  return gst_caps_is_strictly_equal(before, after) ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "%s gives other tensors than the caps have announced. Stop the pipeline to change to it",
                  file);
}

/* Or else the next start, as after a camera has reconnected, would fail. */
static void revert_model_file(GstXpuInfer *self, const char *file)
{
  g_auto(GValue) rejected = G_VALUE_INIT, loaded = G_VALUE_INIT;
  g_value_set_string(g_value_init(&rejected, G_TYPE_STRING), file);
  g_value_set_string(g_value_init(&loaded, G_TYPE_STRING), self->loaded_file);
  gst_xpu_property_revert(self, "model-file", &rejected, &loaded);
}

/* On the loader's thread, while the old model goes on. */
static void change_model(gpointer unused, gpointer data)
{
  GstXpuInfer *self = data;
  g_autoptr(GError) error = NULL;
  g_autofree char *file = NULL;
  g_autoptr(XpuInference) inference = read_model(self, &file, &error);
  if (inference && check_same_tensors(self, inference, file, &error) &&
      xpu_inference_load(inference, gst_xpu_element_device(self), &error) &&
      prepare_for_caps(self, inference, &error)) {
    install(self, inference, file);
    return;
  }
  revert_model_file(self, file);
  g_autofree char *text = g_strdup_printf("%s. %s stays in use.", error->message, self->loaded_file);
  GST_WARNING_OBJECT(self, "warning: %s", text);
  gst_element_message_full(data, GST_MESSAGE_WARNING, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_OPEN_READ,
                           g_utf8_make_valid(text, -1), NULL, __FILE__, G_STRFUNC, __LINE__);
}

static GObjectSetPropertyFunc store_property;

/* A notification alone would not do: putting the file back makes one too, which GObject may hand to another
 * thread. */
static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
  store_property(object, id, value, spec);
  if (g_str_equal(spec->name, "model-file"))
    g_atomic_int_set(&GST_XPU_INFER(object)->has_new_file, TRUE);
}

/* Only now are the properties that were set together with it all there. */
static void notify(GObject *object, GParamSpec *spec)
{
  GstXpuInfer *self = GST_XPU_INFER(object);
  if (!g_str_equal(spec->name, "model-file") || !g_atomic_int_exchange(&self->has_new_file, FALSE))
    return;
  XPU_LOCKED(&self->lock);
  if (self->loader && !g_thread_pool_unprocessed(self->loader))
    g_thread_pool_push(self->loader, self, NULL);
}

static void warn_of_unused_crops(GstXpuInfer *self)
{
  g_auto(XpuInferenceOptions) options = copy_options(self);
  if (!options.looks_into_objects && (options.cascade.fit != XPU_ROI_BOX || options.cascade.margin > 0))
    gst_xpu_post_warning(self, "roi-fit and roi-margin have no effect without inference-region=roi-list");
}

static gboolean start(GstXpuElement *element, GError **error)
{
  GstXpuInfer *self = GST_XPU_INFER(element);
  g_autofree char *file = NULL, *graph_file = copy_string(self, &self->graph_file);
  g_autofree char *object_class = copy_string(self, &self->options.cascade.object_class);
  g_autoptr(XpuInference) inference = read_model(self, &file, error);
  if (!inference || !gst_xpu_element_open(element, error) ||
      !xpu_inference_load(inference, gst_xpu_element_device(self), error))
    return FALSE;
  gboolean antialiases = xpu_inference_setup(inference)->preprocessing.antialiases;
  if (graph_file &&
      !(self->prefilter = xpu_prefilter_new(gst_xpu_element_device(self), gst_xpu_element_provider(self),
                                            graph_file, antialiases, GST_XPU_MAX_JOBS, error)))
    return FALSE;
  gboolean is_nested = xpu_inference_looks_into_objects(inference);
  if (object_class && *object_class && !is_nested)
    gst_xpu_post_warning(self, "object-class has no effect without inference-region=roi-list. To report only "
                               "some labels, set keep-labels.");
  warn_of_unused_crops(self);
  self->class_check = gst_xpu_class_check_new(is_nested ? object_class : NULL);
  self->last = (XpuMark){.element = gst_util_seqnum_next(),
                         .detects = xpu_inference_detects(inference),
                         .is_nested = is_nested,
                         .has_findings = TRUE};
  self->gate = gst_xpu_gate_new(GST_XPU_ASYNC(self), &self->motion_threshold, &self->last);
  self->is_draining = self->has_warned_of_limit = self->has_warned_of_nan = FALSE;
  gst_xpu_async_note_cost(GST_XPU_ASYNC(self), xpu_inference_lone_time(inference));
  install(self, inference, file);
  XPU_LOCKED(&self->lock);
  self->loader = g_thread_pool_new(change_model, self, 1, FALSE, NULL);
  g_autofree char *latest = copy_string(self, &self->options.model_file);
  if (g_strcmp0(latest, file) != 0) /* It was set while the first compiled. */
    g_thread_pool_push(self->loader, self, NULL);
  return TRUE;
}

static void stop(GstXpuElement *element)
{
  GstXpuInfer *self = GST_XPU_INFER(element);
  g_mutex_lock(&self->lock);
  GThreadPool *loader = g_steal_pointer(&self->loader);
  g_mutex_unlock(&self->lock);
  if (loader)
    g_thread_pool_free(loader, TRUE, TRUE);
  XPU_LOCKED(&self->lock);
  g_ptr_array_set_size(self->retired, 0);
  g_clear_pointer(&self->inference, xpu_inference_unref);
  g_clear_pointer(&self->prefilter, xpu_prefilter_free);
  g_clear_pointer(&self->class_check, gst_xpu_class_check_free);
  g_clear_pointer(&self->gate, gst_xpu_gate_free);
  g_clear_pointer(&self->loaded_file, g_free);
  gst_xpu_orientation_clear(&self->orientation);
  self->is_negotiated = FALSE;
}

static void set_flushing(GstXpuAsync *base, gboolean flushing)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  XPU_LOCKED(&self->lock);
  self->is_flushing = flushing;
  if (!flushing) /* Until then, the streaming thread may be counting. */
    self->since_inferred = 0;
  if (self->prefilter)
    xpu_prefilter_reset(self->prefilter);
  for (guint i = 0; i < self->retired->len; i++)
    xpu_inference_set_flushing(self->retired->pdata[i], flushing);
  if (self->inference)
    xpu_inference_set_flushing(self->inference, flushing);
}

static gboolean set_prefilter_input(GstXpuInfer *self, const XpuVideo *video, GError **error)
{
  XpuOrientation orientation = gst_xpu_orientation_get(&self->orientation);
  if (!gst_xpu_async_drain(GST_XPU_ASYNC(self)) ||
      !xpu_prefilter_set_input(self->prefilter, video, orientation, error))
    return FALSE;
  self->prefilter_orientation = orientation;
  g_autofree char *warning = xpu_prefilter_take_warning(self->prefilter);
  if (warning)
    gst_xpu_post_warning(self, "%s", warning);
  return TRUE;
}

static gboolean set_caps(GstXpuAsync *base, GstCaps *caps, GError **error)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  XpuVideo video;
  if (!xpu_video_from_caps(&video, caps, error) ||
      (self->prefilter && !set_prefilter_input(self, &video, error)))
    return FALSE;
  g_mutex_lock(&self->lock);
  self->video = video;
  self->is_negotiated = TRUE;
  g_mutex_unlock(&self->lock);
  g_autoptr(XpuInference) inference = get_inference(self);
  return xpu_inference_prepare(inference, &video, error);
}

static void extend_caps(GstXpuAsync *base, GstCaps *caps)
{
  g_autoptr(XpuInference) inference = get_inference(GST_XPU_INFER(base));
  if (inference)
    xpu_inference_extend_caps(inference, caps);
}

static void see_query(GstXpuAsync *base, GstQuery *query)
{
  g_autoptr(XpuInference) inference =
      GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM ? get_inference(GST_XPU_INFER(base)) : NULL;
  if (inference)
    gst_xpu_detectors_answer(query, inference);
}

/* A batch may be submitted here, so no lock is held. */
static void set_draining(GstXpuInfer *self, gboolean draining)
{
  g_mutex_lock(&self->lock);
  g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_inference_unref);
  for (guint i = 0; i < self->retired->len; i++)
    g_ptr_array_add(all, xpu_inference_ref(self->retired->pdata[i]));
  if (self->inference)
    g_ptr_array_add(all, xpu_inference_ref(self->inference));
  self->is_draining = draining;
  g_mutex_unlock(&self->lock);
  for (guint i = 0; i < all->len; i++)
    xpu_inference_set_draining(all->pdata[i], draining);
}

static void hurry(GstXpuAsync *base)
{
  set_draining(GST_XPU_INFER(base), TRUE);
}

static void see_event(GstXpuAsync *base, GstEvent *event)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  GstEventType type = GST_EVENT_TYPE(event);
  gboolean has_turned = gst_xpu_orientation_see(&self->orientation, self, event);
  /* The last results say nothing of what comes now. */
  if (type == GST_EVENT_SEGMENT || type == GST_EVENT_CAPS || has_turned)
    self->since_inferred = 0;
  if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE)
    hurry(base);
  if (type == GST_EVENT_EOS)
    gst_xpu_class_check_end(self->class_check, GST_ELEMENT(self));
}

static gboolean skips(GstXpuAsync *base, GstBuffer **frame, XpuSkip *reason)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  g_autoptr(XpuInference) inference = get_inference(self);
  GST_OBJECT_LOCK(self);
  guint interval = self->interval;
  gboolean when_busy = self->skips_when_busy;
  GST_OBJECT_UNLOCK(self);
  *frame = xpu_metadata_make_writable(*frame);
  XpuGeometry geometry = xpu_results_settle(frame, self->video.info.width, self->video.info.height);
  xpu_geometry_set(*frame, &geometry);
  gboolean is_between = self->since_inferred && self->since_inferred < interval;
  if (!self->since_inferred)
    gst_xpu_gate_reset(self->gate);
  gst_xpu_gate_see(self->gate, &self->video, *frame, is_between);
  if (is_between) {
    self->since_inferred++;
    *reason = XPU_SKIP_INTERVAL;
    return TRUE;
  }
  *reason = gst_xpu_async_is_late(base, *frame) ? XPU_SKIP_LATE : XPU_SKIP_BUSY;
  if (*reason == XPU_SKIP_LATE || (when_busy && xpu_inference_is_busy(inference)))
    return TRUE;
  self->since_inferred = 1;
  *reason = XPU_SKIP_STILL;
  return gst_xpu_gate_skips(self->gate, &self->video, *frame);
}

/* @frame is writable. */
static void add_mark(GstXpuInfer *self, GstBuffer *frame, XpuMark mark)
{
  g_autofree char *name = gst_element_get_name(self);
  mark.stream = name;
  xpu_marks_add(frame, &mark);
}

static void pass_skipped(GstXpuAsync *base, GstBuffer **frame, XpuSkip reason)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  g_autoptr(XpuInference) inference = get_inference(self);
  XpuMark mark = self->last;
  mark.coverage =
      reason == XPU_SKIP_INTERVAL || reason == XPU_SKIP_STILL ? XPU_COVERAGE_BETWEEN : XPU_COVERAGE_SKIPPED;
  mark.n_objects = 0;
  *frame = xpu_metadata_make_writable(*frame);
  XpuThresholds thresholds = get_thresholds(self);
  xpu_inference_pass_skipped(inference, &thresholds, *frame);
  gst_xpu_gate_repeat_boxes(self->gate, *frame, &mark);
  add_mark(self, *frame, mark);
}

static GstFlowReturn start_job(GstXpuAsync *base, GstBuffer *frame, gint64 arrived, gpointer *job,
                               GError **error)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  if (!gst_xpu_gate_check(self->gate, error) ||
      !gst_xpu_class_check_frame(self->class_check, GST_ELEMENT(self), gst_xpu_async_sink(base), frame,
                                 error))
    return GST_FLOW_ERROR;
  XpuOrientation orientation = gst_xpu_orientation_get(&self->orientation);
  if (self->prefilter && orientation != self->prefilter_orientation &&
      !set_prefilter_input(self, &self->video, error))
    return *error ? GST_FLOW_ERROR : GST_FLOW_FLUSHING;
  if (self->is_draining)
    set_draining(self, FALSE);
  g_autoptr(XpuInference) inference = get_inference(self);
  XpuThresholds thresholds = get_thresholds(self);
  *job = xpu_inference_start(inference, &self->video, frame, orientation, &thresholds, arrived, error);
  return *job ? GST_FLOW_OK : GST_FLOW_ERROR;
}

/* Jobs end in order, so the models before this one's have none left. */
static GPtrArray *take_retired(GstXpuInfer *self, XpuJob *job)
{
  XPU_LOCKED(&self->lock);
  if (!self->retired->len || xpu_job_inference(job) != self->inference)
    return NULL;
  GPtrArray *retired = self->retired;
  self->retired = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_inference_unref);
  return retired;
}

static void report_doubt(GstXpuInfer *self, XpuCoverage coverage)
{
  if (coverage == XPU_COVERAGE_NOT_FINITE) {
    xpu_stream_count_doubt(gst_xpu_element_stream(self), XPU_DOUBT_NOT_FINITE);
    if (!self->has_warned_of_nan)
      gst_xpu_post_warning(
          self, "the model gave numbers that are not finite, so such frames count as not inferred. "
                "Check mean and std, and the model with `gst-xpu-1.0 check`.");
    self->has_warned_of_nan = TRUE;
  } else if (coverage == XPU_COVERAGE_TRUNCATED) {
    xpu_stream_count_doubt(gst_xpu_element_stream(self), XPU_DOUBT_TRUNCATED);
    guint limit = get_thresholds(self).max_results;
    if (!self->has_warned_of_limit &&
        limit == DEFAULT_MAX_DETECTIONS) /* Any other was the user's own choice. */
      gst_xpu_post_warning(
          self,
          "a frame has more objects than max-detections=%u or the model's own limit, and the "
          "weakest are left out. Raise max-detections or threshold.",
          limit);
    self->has_warned_of_limit = TRUE;
  }
}

static gboolean finish_job(GstXpuAsync *base, gpointer job, GstBuffer **frame, GError **error)
{
  GstXpuInfer *self = GST_XPU_INFER(base);
  G_GNUC_UNUSED g_autoptr(GPtrArray) retired = take_retired(self, job);
  XpuJobReport report;
  if (frame)
    *frame = xpu_metadata_make_writable(*frame);
  self->last.detects = xpu_inference_detects(xpu_job_inference(job));
  self->last.first_object = frame ? xpu_objects_count(*frame) : 0;
  self->last.serial++;
  gboolean done = xpu_job_finish(job, frame ? *frame : NULL, &report, error);
  g_autofree char *notice = report.notice;
  if (notice)
    gst_xpu_post_warning(self, "%s", notice);
  gst_xpu_async_note_cost(base, report.device_time);
  self->last.has_findings = !done || !frame || report.has_findings || report.coverage != XPU_COVERAGE_FULL;
  if (!done || !frame)
    return done;
  guint n_objects = xpu_geometry_get(*frame)->n_objects = xpu_objects_count(*frame);
  self->last.n_objects = n_objects - self->last.first_object;
  self->last.coverage = report.coverage;
  GST_LOG_OBJECT(self, "found %u objects at %" GST_TIME_FORMAT "%s", self->last.n_objects,
                 GST_TIME_ARGS(GST_BUFFER_PTS(*frame)),
                 report.coverage == XPU_COVERAGE_FULL ? "" : ", which may not be all");
  gst_xpu_gate_remember_boxes(self->gate, *frame, &self->last);
  add_mark(self, *frame, self->last);
  report_doubt(self, report.coverage);
  return TRUE;
}

static void finalize(GObject *object)
{
  g_ptr_array_unref(GST_XPU_INFER(object)->retired);
  g_mutex_clear(&GST_XPU_INFER(object)->lock);
  G_OBJECT_CLASS(gst_xpu_infer_parent_class)->finalize(object);
}

static void install_properties(GstXpuInferClass *klass)
{
  const GstXpuProperty properties[] = {
      {offsetof(GstXpuInfer, decoder),
       g_param_spec_enum("decoder", "Decoder", "How the model's output is read", gst_xpu_decoder_get_type(),
                         0, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.decoder_file),
       g_param_spec_string("decoder-file", "Decoder file",
                           "GLSL that reads one candidate, for a model that no decoder knows", NULL,
                           GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.labels_file),
       g_param_spec_string("labels-file", "Labels file",
                           "One label a line (unset takes the model's own, or numbers)", NULL,
                           GST_XPU_READY)},
      {offsetof(GstXpuInfer, graph_file),
       g_param_spec_string(
           "graph-file", "Graph file",
           "Kernels, models and NPU programs whose output the model looks at, in place of the frame", NULL,
           GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.keep_labels),
       g_param_spec_string("keep-labels", "Keep labels",
                           "The labels to report, between commas (unset reports all)", NULL, GST_XPU_READY)},
      {offsetof(GstXpuInfer, thresholds.threshold),
       g_param_spec_float("threshold", "Threshold", "The least confidence to report", 0, 1, 0.4F,
                          GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, thresholds.iou_threshold),
       g_param_spec_float("iou-threshold", "IoU threshold",
                          "A box is dropped when it overlaps a better one of its class by more than this", 0,
                          1, 0.45F, GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, thresholds.max_results),
       g_param_spec_uint("max-detections", "Maximum detections",
                         "The most objects or classes to report for a frame", 1, XPU_MAX_RESULTS,
                         DEFAULT_MAX_DETECTIONS, GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, interval),
       g_param_spec_uint("inference-interval", "Inference interval",
                         "Run the model on one frame in this many", 1, G_MAXUINT, 1, GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, motion_threshold),
       g_param_spec_float(
           "motion-threshold", "Motion threshold",
           "The fraction of the picture that must change before the model runs again (0 is off)", 0, 1, 0,
           GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, skips_when_busy),
       g_param_spec_boolean("skip-when-busy", "Skip when busy",
                            "Pass a frame on with no result, rather than wait for the device", FALSE,
                            GST_XPU_PLAYING)},
      {offsetof(GstXpuInfer, options.looks_into_objects),
       g_param_spec_enum("inference-region", "Inference region", "What the model is run on",
                         gst_xpu_inference_region_get_type(), FALSE, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.cascade.object_class),
       g_param_spec_string(
           "object-class", "Object class",
           "With roi-list: the labels of the objects to look into, between commas (unset takes all)", NULL,
           GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.cascade.min_size),
       g_param_spec_uint("min-object-size", "Minimum object size",
                         "With roi-list: objects narrower or lower than this many pixels are passed over", 0,
                         G_MAXINT, 0, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.cascade.interval),
       g_param_spec_uint("reclassify-interval", "Reclassify interval",
                         "With roi-list: a tracked object is looked into once in this many frames, and keeps "
                         "its answer between",
                         1, G_MAXUINT, 1, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.cascade.fit),
       g_param_spec_enum("roi-fit", "ROI fit", "With roi-list: the shape that is cut out for each object",
                         gst_xpu_roi_fit_get_type(), XPU_ROI_BOX, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.cascade.margin),
       g_param_spec_float("roi-margin", "ROI margin",
                          "With roi-list: the fraction of that shape's size that is added on each side", 0, 4,
                          0, GST_XPU_READY)},
      {offsetof(GstXpuInfer, options.tiles),
       g_param_spec_string(
           "tiles", "Tiles",
           "COLUMNSxROWS: also look at the frame in so many overlapping tiles, for small objects", NULL,
           GST_XPU_READY)},
      {0},
  };
  gst_xpu_model_class_add_properties(klass, offsetof(GstXpuInfer, options), GST_XPU_PLAYING);
  gst_xpu_properties_install(klass, 0, properties);
}

static void gst_xpu_infer_class_init(GstXpuInferClass *klass)
{
  GstXpuAsyncClass *async = GST_XPU_ASYNC_CLASS(klass);
  G_OBJECT_CLASS(klass)->notify = notify;
  G_OBJECT_CLASS(klass)->finalize = finalize;
  install_properties(klass);
  store_property = G_OBJECT_CLASS(klass)->set_property;
  G_OBJECT_CLASS(klass)->set_property = set_property;
  gst_xpu_element_class_add_pads(klass);
  gst_element_class_set_static_metadata(
      GST_ELEMENT_CLASS(klass), "Neural network inference", "Filter/Analyzer/Video",
      "Runs an ONNX model on a GPU, and attaches what it finds to each frame", "The gst-xpu project");
  GST_XPU_ELEMENT_CLASS(klass)->start = start;
  GST_XPU_ELEMENT_CLASS(klass)->stop = stop;
  async->gives_results = TRUE;
  async->set_flushing = set_flushing;
  async->set_caps = set_caps;
  async->extend_caps = extend_caps;
  async->see_query = see_query;
  async->see_event = see_event;
  async->hurry = hurry;
  async->skips = skips;
  async->pass_skipped = pass_skipped;
  async->start_job = start_job;
  async->finish_job = finish_job;
}

static void gst_xpu_infer_init(GstXpuInfer *self)
{
  g_mutex_init(&self->lock);
  self->retired = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_inference_unref);
}
