#include "judge.h"

#include "../check-picture.h"
#include "pipeline.h"
#include "progress.h"

#include "base/error.h"
#include "frames/tags.h"

static const GstClockTime FRAME_DURATION = 40 * GST_MSECOND;

struct Judge {
  const Original *original;
  const GPtrArray *frames;
  const Comparison *comparison; /* NULL for tensors */
  GPtrArray *lines;             /* the original's, with a comparison */
  double threshold;
};

static void configure(const Judge *judge, GstElement *infer, const char *path, double *threshold)
{
  g_object_set(infer, "model-file", path, NULL);
  for (const char *const *pair = judge->original->properties; *pair; pair += 2)
    if (G_IS_PARAM_SPEC_STRING(g_object_class_find_property(G_OBJECT_GET_CLASS(infer), pair[0])))
      g_object_set(infer, pair[0], pair[1], NULL); /* with no quotes taken out */
    else
      gst_util_set_object_arg(G_OBJECT(infer), pair[0], pair[1]);
  g_auto(GValue) value = G_VALUE_INIT;
  g_value_init(&value, G_TYPE_DOUBLE);
  g_object_get_property(G_OBJECT(infer), "threshold", &value);
  *threshold = g_value_get_double(&value);
  if (judge->comparison->least_confidence) {
    g_value_set_double(&value, judge->comparison->least_confidence(*threshold));
    g_object_set_property(G_OBJECT(infer), "threshold", &value);
  }
}

static void push_frame(GstElement *source, GstSample *frame, guint number)
{
  g_autoptr(GstBuffer) buffer = gst_buffer_copy_deep(gst_sample_get_buffer(frame));
  GST_BUFFER_PTS(buffer) = number * FRAME_DURATION;
  g_autoptr(GstSample) sample = gst_sample_new(buffer, gst_sample_get_caps(frame), NULL, NULL);
  GstTagList *tags =
      gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, xpu_orientation_name(xpu_sample_orientation(frame)), NULL);
  GstFlowReturn flow;
  gst_element_send_event(source, gst_event_new_tag(tags));
  g_signal_emit_by_name(source, "push-sample", sample, &flow);
}

static JsonObject *pull_line(Pipeline *pipeline, GError **error)
{
  g_autoptr(GstSample) sample = pipeline_pull(pipeline, GST_CLOCK_TIME_NONE, error);
  if (!sample) {
    if (!*error)
      xpu_fail(error, XPU_ERROR_INVALID, "xpuinfer gave no result for a frame");
    return NULL;
  }
  return parse_line(sample, error);
}

/* What xpujson writes for each frame. */
static GPtrArray *decode_frames(const Judge *judge, const char *path, const char *title, double *threshold,
                                GError **error)
{
  g_auto(Progress) progress = progress_start(title, judge->frames->len);
  g_autoptr(Pipeline) pipeline = pipeline_parse("appsrc name=source format=time ! xpuinfer name=infer ! "
                                                "xpujson name=json ! fakesink sync=false async=false "
                                                "json.json ! appsink name=sink sync=false async=false",
                                                error);
  if (!pipeline)
    return NULL;
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source"),
                        infer = gst_bin_get_by_name(GST_BIN(pipeline), "infer");
  g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func((GDestroyNotify)json_object_unref);
  configure(judge, infer, path, threshold);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (guint i = 0; i < judge->frames->len; i++) {
    push_frame(source, judge->frames->pdata[i], i);
    JsonObject *line = pull_line(pipeline, error);
    if (!line)
      return NULL;
    g_ptr_array_add(lines, line);
    progress_step(&progress);
  }
  return g_steal_pointer(&lines);
}

static Agreement compare_lines(const Judge *judge, const GPtrArray *lines)
{
  Agreement agreement = {0};
  for (guint i = 0; i < lines->len; i++)
    judge->comparison->add(&agreement, judge->lines->pdata[i], lines->pdata[i], judge->threshold);
  return agreement;
}

Judge *judge_new(const Original *original, const GPtrArray *frames, GError **error)
{
  g_autoptr(Judge) judge = g_new(Judge, 1);
  *judge = (Judge){original, frames, comparison_for(original->feed->description->setup.decoder->results)};
  if (!judge->comparison)
    return g_steal_pointer(&judge);
  judge->lines = decode_frames(judge, original->path, "Running the original", &judge->threshold, error);
  if (!judge->lines)
    return NULL;
  if (compare_lines(judge, judge->lines).total > 0)
    return g_steal_pointer(&judge);
  xpu_fail(
      error, XPU_ERROR_INVALID,
      "finds no %s in %u of the frames, so there is no telling whether it still works in int8. Give samples "
      "that all show what it looks for, and try its settings with `gst-xpu-1.0 check --picture`.",
      judge->comparison->name, frames->len);
  return NULL;
}

void judge_free(Judge *judge)
{
  if (judge && judge->lines)
    g_ptr_array_unref(judge->lines);
  g_free(judge);
}

/* The original runs again each time, since its outputs for all the frames may be far larger than they are. */
static gboolean compare_tensors(const Judge *judge, const Draft *quantised, Agreement *agreement,
                                GError **error)
{
  const Feed *feed = judge->original->feed;
  g_auto(Progress) progress = progress_start("Comparing", judge->frames->len);
  g_autoptr(Runner) first = runner_new(judge->original->draft, feed, NULL, NULL, error);
  g_autoptr(Runner) second = first ? runner_new(quantised, feed, NULL, NULL, error) : NULL;
  for (guint i = 0; second && i < judge->frames->len; i++) {
    g_autoptr(XpuTensor) picture = feed_preprocess(feed, judge->frames->pdata[i], error);
    g_autoptr(GPtrArray) wanted = picture ? runner_run(first, picture, error) : NULL;
    g_autoptr(GPtrArray) got = wanted ? runner_run(second, picture, error) : NULL;
    if (!got)
      return FALSE;
    agreement_add_tensors(agreement, wanted, got);
    progress_step(&progress);
  }
  return second != NULL;
}

gboolean judge_try(const Judge *judge, Draft *quantised, Agreement *agreement, GError **error)
{
  const char *path = judge->original->scratch->model;
  *agreement = (Agreement){0};
  if (!judge->comparison)
    return compare_tensors(judge, quantised, agreement, error);
  g_autoptr(GBytes) bytes = draft_pack(quantised, error);
  if (!bytes || !scratch_write(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), error))
    return FALSE;
  g_autoptr(GPtrArray) lines = decode_frames(judge, path, "Comparing", &(double){0}, error);
  if (lines)
    *agreement = compare_lines(judge, lines);
  return lines != NULL;
}

const char *judge_subject(const Judge *judge)
{
  return judge->comparison ? judge->comparison->name : "tensors";
}
