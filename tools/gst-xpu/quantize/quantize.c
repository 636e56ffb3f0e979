/* The command, from its options to its report. */
#include "quantize.h"
#include "../check-report.h"
#include "calibration.h"
#include "output.h"
#include "prepare.h"
#include "qdq.h"
#include "report.h"
#include "search.h"
#include "settings.h"

#include "base/error.h"

/* Each frame is a mapping, of which a process may have 65,530. */
enum { DEFAULT_FRAMES = 64, MAX_FRAMES = 10000 };
static const double DEFAULT_GOAL = 0.95, DEFAULT_FLOOR = 0.8;

static char **sample_files, **kept_patterns, *output_file, *goal_text, *floor_text;
static int most_frames = DEFAULT_FRAMES;

typedef struct {
  const Options *options;
  double goal, floor; /* of the agreement */
  XpuInferenceOptions inference;
  XpuDescription description;
  Feed feed;
  XpuOnnx *onnx;
  Draft *original, *prepared;
  Placement *placement;
  Scratch *scratch;
  Samples samples;
} Job;

static void job_clear(Job *job)
{
  samples_clear(&job->samples);
  scratch_free(job->scratch);
  placement_free(job->placement);
  draft_free(job->prepared);
  draft_free(job->original);
  xpu_onnx_free(job->onnx);
  g_clear_pointer(&job->feed.device, xpu_device_unref);
  xpu_description_clear(&job->description);
  xpu_inference_options_clear(&job->inference);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

/* For the errors that leave that to their caller. A name in the file may be any bytes. */
static gboolean name_model(const Job *job, GError **error)
{
  if (!g_str_has_prefix((*error)->message, job->options->model))
    g_prefix_error(error, "%s: ", job->options->model);
  g_autofree char *message = (*error)->message;
  (*error)->message = g_utf8_make_valid(message, -1);
  return FALSE;
}

static gboolean read_options(Job *job, GError **error)
{
  if (!sample_files)
    return option_fail(error, "sample", "is needed: a picture or video like those that the model will see");
  if (!output_file || !*output_file)
    return option_fail(error, "output", "is needed: the file to write");
  if (most_frames < 2 || most_frames > MAX_FRAMES)
    return option_fail(error, "frames", "must be from 2 to 10000");
  if (!parse_share("goal", goal_text, &job->goal, error) ||
      !parse_share("min-agreement", floor_text, &job->floor, error))
    return FALSE;
  job->goal = goal_text ? job->goal : MAX(job->goal, job->floor);
  return settings_read(&job->inference, job->options, error) &&
         output_check(output_file, &job->inference, sample_files, error);
}

static const Operation *find_quantised(const Draft *draft)
{
  for (guint i = 0; i < draft->operations->len; i++) {
    const Operation *operation = draft->operations->pdata[i];
    const char *type = operation->op_type;
    if (strstr(type, "uantize") || strstr(type, "Integer") || g_str_has_prefix(type, "QLinear"))
      return operation;
  }
  return NULL;
}

static gboolean describe(Job *job, GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_open(job->options->model, error);
  if (!network || !xpu_describe_model(network, &job->inference, &job->description, error))
    return FALSE;
  if (job->description.inputs.n_states)
    return xpu_network_fail(
        network, error,
        "keeps state from frame to frame, which single frames cannot calibrate. Run it in "
        "floats.");
  guint count;
  job->feed.description = &job->description;
  job->feed.picture_type = xpu_network_inputs(network, &count)[job->description.inputs.picture].type;
  job->onnx = xpu_onnx_open(job->options->model, error);
  if (job->onnx && !g_str_equal(xpu_onnx_identity(job->onnx), xpu_network_identity(network)))
    return xpu_network_fail(network, error, "has changed since it was loaded");
  return job->onnx || name_model(job, error);
}

static gboolean keep_named(Placement *placement, const char *pattern, GError **error)
{
  gboolean is_found = FALSE;
  for (guint i = 0; i < placement->units->len; i++) {
    Unit *unit = placement->units->pdata[i];
    if (unit->kind == UNIT_LAYER &&
        g_pattern_match_simple(pattern, xpu_onnx_proto_name(unit->layer.operation)))
      is_found = unit->is_kept = TRUE;
  }
  placement_decide(placement);
  return is_found || xpu_fail(error, XPU_ERROR_INVALID,
                              "has no layer that --keep-float=%s matches. Give the name of a Conv, "
                              "ConvTranspose, Gemm or MatMul node.",
                              pattern);
}

static gboolean check_coverage(const Placement *placement, GError **error)
{
  return placement_coverage(placement).integer_layers ||
         xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                  "has nothing to quantise: no convolution or matrix product with constant weights is left, "
                  "besides its heads and what is kept in floats. Use it as it is.");
}

/* All that needs neither frames nor a device, so that it fails at once. */
static gboolean plan(Job *job, GError **error)
{
  job->original = draft_new(job->onnx, error);
  if (!job->original)
    return FALSE;
  const Operation *quantised = find_quantised(job->original);
  if (quantised)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "is quantised already: node \"%s\" is a %s. Start from the model in floats.",
                    xpu_onnx_proto_name(quantised), quantised->op_type);
  Draft *draft = job->prepared = draft_copy(job->original);
  if (!widen_halves(draft, error) || !raise_opset(draft, &job->feed, error) ||
      !fold_into_layers(draft, &job->feed, error))
    return FALSE;
  job->placement = placement_new(draft, &job->feed, error);
  for (char **pattern = kept_patterns; job->placement && pattern && *pattern; pattern++)
    if (!keep_named(job->placement, *pattern, error))
      return FALSE;
  return job->placement && check_coverage(job->placement, error);
}

/* Returns the new file's contents, if it still works. */
static GBytes *quantise(Job *job, Outcome *outcome, GError **error)
{
  g_auto(GStrv) properties = settings_list(job->options, job->feed.device);
  const GPtrArray *frames = job->samples.calibration;
  Original original = {.path = job->options->model,
                       .draft = job->original,
                       .feed = &job->feed,
                       .properties = (const char *const *)properties,
                       .scratch = job->scratch};
  g_autoptr(Judge) judge = judge_new(&original, job->samples.held_out, error);
  if (!judge || !calibrate(job->placement, &job->feed, frames, error) ||
      !check_coverage(job->placement, error) ||
      (job->goal > 0 && !keep_sensitive_layers(job->placement, &original, frames, job->goal, error)))
    return NULL;
  g_autoptr(Draft) draft = write_qdq(job->placement);
  outcome->subject = judge_subject(judge);
  if (!judge_try(judge, draft, &outcome->agreement, error))
    return NULL;
  double share = agreement_share(outcome->agreement);
  if (share >= job->floor)
    return draft_pack(draft, error);
  xpu_fail(
      error, XPU_ERROR_UNSUPPORTED,
      "stops working in int8, so nothing was written: its %s agree to %.1f %% on the held-out frames, and "
      "--min-agreement asks for %.1f %%. Give more samples, keep layers in floats with --keep-float, or "
      "use it as it is.",
      outcome->subject, 100 * share, 100 * job->floor);
  return NULL;
}

static gboolean run(const Options *options, GError **error)
{
  g_auto(Job) job = {options, .goal = DEFAULT_GOAL, .floor = DEFAULT_FLOOR};
  if (!read_options(&job, error) || !describe(&job, error))
    return FALSE;
  if (!plan(&job, error))
    return name_model(&job, error);
  job.scratch = scratch_new(error);
  if (!job.scratch || !output_prepare_scratch(job.scratch, &job.inference.modelinfo, error) ||
      !samples_read(&job.samples, sample_files, most_frames, job.scratch, error))
    return FALSE;
  job.feed.device = xpu_device_open(options->device, error);
  if (!job.feed.device)
    return FALSE;
  g_autoptr(JsonObject) json = options->json ? json_object_new() : NULL;
  if (json)
    json_object_set_int_member(json, "version", 1);
  report_setup(json, &job.description, &job.inference, NULL);
  Outcome outcome = {.path = output_file, .samples = &job.samples, .placement = job.placement};
  g_autoptr(GBytes) model = quantise(&job, &outcome, error);
  if (!model)
    return name_model(&job, error);
  if (!output_write(output_file, model, &job.inference.modelinfo, error))
    return FALSE;
  outcome.bytes = g_bytes_get_size(model);
  report_outcome(json, &outcome);
  if (json)
    print_json(g_steal_pointer(&json));
  return TRUE;
}

const Command QUANTIZE_COMMAND = {
    .name = "quantize",
    .summary = "Makes an int8 model, calibrated on your pictures or video",
    .takes_model = TRUE,
    .reports = TRUE,
    .shared_entries =
        (const GOptionEntry[]){
            {"sample", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &sample_files,
             "A picture or video to calibrate and test on; may be repeated", "FILE"},
            {"output", 0, 0, G_OPTION_ARG_FILENAME, &output_file, "The model to write", "FILE"},
            {"frames", 0, 0, G_OPTION_ARG_INT, &most_frames, "The most frames to take from the samples (64)",
             "N"},
            {"goal", 0, 0, G_OPTION_ARG_STRING, &goal_text,
             "Keep sensitive layers in floats until the results agree this well (0.95)", "SHARE"},
            {"min-agreement", 0, 0, G_OPTION_ARG_STRING, &floor_text,
             "Write nothing if they agree less on the held-out frames (0.8)", "SHARE"},
            {"keep-float", 0, 0, G_OPTION_ARG_STRING_ARRAY, &kept_patterns,
             "Keep the layers of this name in floats; takes * and ?, and may be repeated", "NAME"},
            {0},
        },
    .entries = SETTING_ENTRIES,
    .run = run,
};
