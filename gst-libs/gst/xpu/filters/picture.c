#include "filters/picture.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "filters/filters-glsl.h"
#include "filters/picture-range.h"
#include "frames/upright.h"
#include "model/cache.h"
#include "model/input-size.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_FILTER)

/* Networks halve their maps up to six times, and need sizes that allow it. */
enum {
  MAX_GRAIN = 64,
  MATTE_PIXELS = 512,
  MATTE_GRAIN = 32,
  MAX_TILES = 4096,
  GROUP_WIDTH = 32,
  GROUP_HEIGHT = 4
};
/* As in kernels/picture.glsl. */
typedef enum { COLOURS_RGB, COLOURS_BGR, COLOURS_GREY, COLOURS_LUMA } Colours;

typedef struct {
  XpuFilterBuilder *builder;
  const XpuInferenceOptions *options;
  const char *from, *to;
  GstVideoRectangle size; /* of @from, upright */
  gboolean is_matte, is_map;

  XpuNetwork *network;
  XpuInputs inputs;
  guint output;
  XpuPictureLayout layout;
  XpuModel *model;
  XpuPreprocessing steps;
  XpuPictureRange range;
  const char **names; /* of the model's inputs and outputs */
} Job;

static void job_clear(Job *job)
{
  g_autoptr(XpuSharedModel) shared = job->model ? job->model->shared : NULL;
  xpu_model_unref(job->model);
  xpu_network_free(job->network);
  g_free(job->names);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

/* Until the network has had its say on the mean and std. */
static XpuPreprocessing usual_steps(const XpuInferenceOptions *options)
{
  return (XpuPreprocessing){options->resize ? options->resize : XPU_RESIZE_STRETCH,
                            options->order ? options->order : XPU_ORDER_RGB, MAX(options->pad_value, 0),
                            .std = {255, 255, 255}, .antialiases = options->antialias == XPU_ANTIALIAS_TRUE};
}

static gboolean resize(Job *job, gint64 width, gint64 height, GError **error)
{
  job->inputs.width = width;
  job->inputs.height = height;
  return xpu_inputs_assign(&job->inputs, job->network, &job->options->modelinfo, error) &&
         xpu_inputs_specialise(&job->inputs, job->network, error) &&
         xpu_picture_output_find(job->network, &job->inputs, job->is_matte, &job->output, &job->layout,
                                 error);
}

static gboolean find_inputs(Job *job, GError **error)
{
  gboolean has_picture = xpu_inputs_init(&job->inputs, job->network, error);
  job->inputs.makes_picture = TRUE;
  return has_picture;
}

static gboolean try_size(XpuNetwork *network, gint64 width, gint64 height, gpointer job, GError **error)
{
  return find_inputs(job, error) && resize(job, width, height, error);
}

/* Leaves the picture at the size that the file or input-size gives, or at -1. */
static gboolean open_model(Job *job, GError **error)
{
  const XpuInferenceOptions *options = job->options;
  job->steps = usual_steps(options);
  job->network = xpu_network_open_for(options->model_file, options->provider, error);
  if (!job->network)
    return FALSE;
  return options->input_size ? xpu_input_size_apply(job->network, options->input_size, try_size, job, error)
                             : find_inputs(job, error);
}

gboolean xpu_picture_check(const XpuInferenceOptions *options, gboolean is_matte, GError **error)
{
  g_auto(Job) job = {.options = options, .is_matte = is_matte};
  return open_model(&job, error) &&
         xpu_preprocess_parse_input(options->mean, options->std, options->has_ranges, job.inputs.channels,
                                    &job.steps, error);
}

static gboolean compile(Job *job, XpuInferenceSetup *setup, GError **error)
{
  const XpuInferenceOptions *options = job->options;
  job->range = (XpuPictureRange){.options = options,
                                 .is_matte = job->is_matte,
                                 .is_map = job->is_map,
                                 .output = job->output,
                                 .input_channels = job->inputs.channels,
                                 .output_channels = job->layout.channels,
                                 .input = &job->steps};
  xpu_convention_apply(&XPU_CONVENTIONS[XPU_CONVENTION_UNIT], &job->steps);
  if (!xpu_picture_range_study(&job->range, job->network, error))
    return FALSE;
  xpu_inputs_bound(job->network, &job->steps);
  g_autoptr(XpuModelSpec) spec = xpu_model_spec_new(job->builder->device, job->network, options->precision);
  job->model = xpu_model_cache_acquire(spec, job->network, 1, error);
  if (job->model)
    xpu_shared_model_ref(spec->shared);
  if (!job->model ||
      !xpu_picture_range_settle(&job->range, job->network, job->model, job->builder->warnings, error))
    return FALSE;
  *setup = (XpuInferenceSetup){.model = job->model,
                               .preprocessing = job->steps,
                               .width = job->inputs.width,
                               .height = job->inputs.height,
                               .channels = job->inputs.channels};
  guint n_ports = job->model->n_inputs + job->model->n_outputs;
  job->names = g_new0(const char *, n_ports + 1);
  for (guint i = 0; i < n_ports; i++)
    job->names[i] = i ? xpu_filter_builder_new_name(job->builder, "tensor") : job->from;
  return TRUE;
}

/* Each run has state of its own. */
static gboolean add_run(Job *job, XpuFeed *feed, GError **error)
{
  feed->gives_matte = job->is_matte;
  for (guint i = 0; i < job->inputs.n_states; i++) {
    const char *name = xpu_filter_builder_new_name(job->builder, "state");
    job->names[1 + i] = job->names[job->model->n_inputs + job->inputs.state_outputs[i]] = name;
    if (!xpu_filter_builder_add_state(job->builder, name, xpu_port_dense_bytes(&job->model->inputs[1 + i]),
                                      error))
      return FALSE;
  }
  return xpu_recipe_add_model(job->builder->recipe, job->model, job->names, feed, error);
}

/* Fills @area of the result. A position there times @mapping[2 and 3] plus @mapping[0 and 1] is one in the
 * output. */
static gboolean add_pixels(Job *job, const GstVideoRectangle *area, const double mapping[4], GError **error)
{
  const XpuPictureLayout *layout = &job->layout;
  g_autoptr(GstStructure) parameters = gst_structure_new_empty("picture");
  Colours colours = layout->channels == 3 ? (job->steps.order == XPU_ORDER_BGR ? COLOURS_BGR : COLOURS_RGB)
                    : job->inputs.channels == 1 && !job->is_matte ? COLOURS_LUMA
                                                                  : COLOURS_GREY;
  gint64 first =
      layout->channels == 2 ? layout->channel_stride : 0; /* The background comes before the matte. */
  xpu_filter_set_numbers(parameters, "area", (double[]){area->x, area->y, area->w, area->h}, 4);
  xpu_filter_set_numbers(parameters, "mapping", mapping, 4);
  xpu_filter_set_numbers(parameters, "extent", (double[]){(double)layout->width, (double)layout->height}, 2);
  xpu_filter_set_numbers(parameters, "strides",
                         (double[]){(double)layout->x_stride, (double)layout->y_stride,
                                    (double)layout->channel_stride, (double)first},
                         4);
  const float *mean = job->range.pixels.mean, *std = job->range.pixels.std;
  xpu_filter_set_numbers(parameters, "mean", (double[]){mean[0], mean[1], mean[2]}, 3);
  xpu_filter_set_numbers(parameters, "std", (double[]){std[0], std[1], std[2]}, 3);
  gst_structure_set(parameters, "activation", G_TYPE_INT, job->range.activation, "colours", G_TYPE_INT,
                    colours, "is_float", G_TYPE_BOOLEAN,
                    xpu_type_is_float(job->model->outputs[job->output].type), NULL);
  XpuKernelCallOptions options = {parameters,
                                  TRUE,
                                  {xpu_div_up(area->w, GROUP_WIDTH), xpu_div_up(area->h, GROUP_HEIGHT), 1},
                                  .is_private = TRUE};
  return xpu_filter_builder_add_builtin(
      job->builder, "picture", PICTURE_GLSL,
      (const char *[]){job->names[job->model->n_inputs + job->output], job->from, job->to, NULL}, &options,
      error);
}

static gboolean add_result(Job *job, double width, double height, GstVideoRectangle *area, GError **error)
{
  *area = (GstVideoRectangle){0, 0, (int)CLAMP(round(width), 1, G_MAXINT32),
                              (int)CLAMP(round(height), 1, G_MAXINT32)};
  return xpu_recipe_add_scratch_frame(job->builder->recipe, job->to, area->w, area->h, error);
}

/* Runs the model on the whole frame. Sets @frame to its corner and size in the output. */
static gboolean add_resized_run(Job *job, double frame[4], GError **error)
{
  double scale_x = (double)job->layout.width / (double)job->inputs.width,
         scale_y = (double)job->layout.height / (double)job->inputs.height;
  XpuFeed feed = {.steps = job->steps,
                  .is_placed = TRUE,
                  .placement = xpu_placement_fit(job->steps.resize, &job->model->inputs[0].layout.shape,
                                                 job->size.w * job->builder->pixel_aspect / job->size.h)};
  const XpuPlacement *place = &feed.placement;
  GST_INFO("%s takes a frame of %dx%d resized to %dx%d", xpu_network_path(job->network), job->size.w,
           job->size.h, (int)job->inputs.width, (int)job->inputs.height);
  memcpy(frame,
         (double[]){place->x0 * scale_x, place->y0 * scale_y, place->xx * scale_x, place->yy * scale_y},
         sizeof(double[4]));
  return add_run(job, &feed, error);
}

static gboolean add_resized(Job *job, GError **error)
{
  double frame[4], scale_x = MAX((double)job->layout.width / (double)job->inputs.width, 1),
                   scale_y = MAX((double)job->layout.height / (double)job->inputs.height, 1);
  GstVideoRectangle area;
  return add_resized_run(job, frame, error) &&
         add_result(job, job->is_matte ? frame[2] : job->size.w * scale_x,
                    job->is_matte ? frame[3] : job->size.h * scale_y, &area, error) &&
         add_pixels(job, &area, (double[]){frame[0], frame[1], frame[2] / area.w, frame[3] / area.h}, error);
}

/* Along one axis, in the input's pixels. */
typedef struct {
  gint64 length, tile, overlap, step, last;
} Tiling;

/* Tiles lie within the frame as far as the grain allows, so the model's own padding falls where it would on
 * the whole. */
static Tiling tile_axis(gint64 length, gint64 tile, const XpuReach *reach)
{
  gint64 grain = reach->grain <= tile / 4 ? reach->grain : 1, overlap = MIN(reach->pixels, tile / 4);
  return (Tiling){length, tile, overlap, (tile - 2 * overlap) / grain * grain,
                  xpu_round_up(MAX(length - tile, 0), grain)};
}

static void own_part(const Tiling *tiling, gint64 origin, double scale, int *start, int *length)
{
  gint64 end =
      origin == tiling->last ? tiling->length : MIN(origin + tiling->step, tiling->last) + tiling->overlap;
  *start = origin ? (int)round((double)(origin + tiling->overlap) * scale) : 0;
  *length = (int)round((double)end * scale) - *start;
}

static gboolean add_tiles(Job *job, const XpuReach *reach, GError **error)
{
  double scale_x = (double)job->layout.width / (double)job->inputs.width,
         scale_y = (double)job->layout.height / (double)job->inputs.height;
  Tiling across = tile_axis(job->size.w, job->inputs.width, reach),
         down = tile_axis(job->size.h, job->inputs.height, reach);
  gint64 columns = xpu_div_up(across.last, across.step) + 1, rows = xpu_div_up(down.last, down.step) + 1;
  XpuFeed feed = {.steps = job->steps, .is_placed = TRUE};
  GstVideoRectangle area;
  feed.steps.pad_value = -1;
  feed.steps.antialiases = FALSE; /* Tiles have the frame's own pixels. */
  GST_INFO("%s takes a frame of %dx%d as %dx%d tiles of %dx%d, which overlap by %d",
           xpu_network_path(job->network), job->size.w, job->size.h, (int)columns, (int)rows,
           (int)job->inputs.width, (int)job->inputs.height, (int)across.overlap);
  if (columns * rows > MAX_TILES)
    return xpu_network_fail(job->network, error,
                            "would need over %d tiles for a frame of %dx%d. Export it with a larger size.",
                            MAX_TILES, job->size.w, job->size.h);
  if (!add_result(job, job->size.w * scale_x, job->size.h * scale_y, &area, error))
    return FALSE;
  for (gint64 i = 0; i < columns * rows; i++) {
    gint64 x = MIN(i % columns * across.step, across.last), y = MIN(i / columns * down.step, down.last);
    feed.placement = xpu_affine_rectangle((double)-x, (double)-y, job->size.w, job->size.h);
    own_part(&across, x, scale_x, &area.x, &area.w);
    own_part(&down, y, scale_y, &area.y, &area.h);
    if (area.w > 0 && area.h > 0 &&
        (!add_run(job, &feed, error) ||
         !add_pixels(job, &area, (double[]){(double)-x * scale_x, (double)-y * scale_y, 1, 1}, error)))
      return FALSE;
  }
  return TRUE;
}

/* Fails unless the result keeps its scale, which it would not if a size were baked in. */
static gboolean resize_alike(Job *job, gint64 width, gint64 height)
{
  const XpuInputs before = job->inputs;
  const XpuPictureLayout layout = job->layout;
  if (resize(job, width, height, NULL) && job->layout.width * before.width == layout.width * width &&
      job->layout.height * before.height == layout.height * height && job->layout.channels == layout.channels)
    return TRUE;
  job->inputs = before;
  job->layout = layout;
  return FALSE;
}

/* Tries the frame's size, rounded up to ever coarser grains. Otherwise it goes back to the size from before.
 */
static gboolean fit_frame(Job *job, GError **error)
{
  for (gint64 grain = 1; grain <= MAX_GRAIN; grain *= 2)
    if (resize_alike(job, xpu_round_up(job->size.w, grain), xpu_round_up(job->size.h, grain)))
      return TRUE;
  resize(job, job->inputs.width, job->inputs.height, error);
  return FALSE;
}

/* Halves the tile, but for its overlap, for as long as the device cannot hold its tensors. Tiles share
 * their memory, so the compiler splits tensors only where no smaller tile is possible. */
static gboolean compile_tile(Job *job, XpuInferenceSetup *setup, GError **error)
{
  for (;;) {
    g_autoptr(GError) fault = NULL;
    xpu_network_ir(job->network)->stays_whole = TRUE;
    if (compile(job, setup, &fault))
      return TRUE;
    if (job->model || fault->code != XPU_ERROR_UNSUPPORTED) {
      g_propagate_error(error, g_steal_pointer(&fault));
      return FALSE;
    }
    gint64 size[] = {job->inputs.width, job->inputs.height}, *longer = &size[size[1] > size[0]];
    gboolean can_shrink = *longer > 4 * (gint64)MAX_GRAIN;
    *longer = xpu_round_up(*longer / 2, MAX_GRAIN) + MAX_GRAIN;
    if (!can_shrink || !resize_alike(job, size[0], size[1]))
      return resize(job, job->inputs.width, job->inputs.height, error) && compile(job, setup, error);
  }
}

static gboolean begin(Job *job, GError **error)
{
  const XpuFrame *frame = xpu_recipe_frame(job->builder->recipe, job->from);
  if (!frame)
    return xpu_fail(error, XPU_ERROR_INVALID, "there is no frame named \"%s\"", job->from);
  XpuSize size = xpu_frame_upright_size(frame);
  job->size = (GstVideoRectangle){0, 0, size.width, size.height};
  if (!open_model(job, error))
    return FALSE;
  job->steps.antialiases = xpu_antialias_resolve(job->options->antialias, job->builder->antialiases);
  return TRUE;
}

/* For a size that is open: the frame's, times @scale. Vision transformers cut it into patches of 14. */
static gboolean resize_open(Job *job, double scale, gint64 grain, GError **error)
{
  gint64 width = job->inputs.width, height = job->inputs.height;
  const gint64 grains[] = {grain, 14};
  for (guint i = 0; i < G_N_ELEMENTS(grains); i++) {
    g_autoptr(GError) fault = NULL;
    if (resize(job, width > 0 ? width : xpu_round_up((gint64)ceil(job->size.w * scale), grains[i]),
               height > 0 ? height : xpu_round_up((gint64)ceil(job->size.h * scale), grains[i]), &fault)) {
      g_clear_error(error);
      return TRUE;
    }
    if (!i)
      g_propagate_error(error, g_steal_pointer(&fault));
  }
  return FALSE;
}

gboolean xpu_picture_add_filter(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                                const char *from, const char *to, XpuInferenceSetup *setup, GError **error)
{
  g_auto(Job) job = {.builder = builder, .options = options, .from = from, .to = to};
  g_autoptr(GError) fault = NULL;
  if (!begin(&job, error))
    return FALSE;
  gboolean is_open = job.inputs.width < 0 || job.inputs.height < 0;
  if (!resize_open(&job, 1, MAX_GRAIN, error))
    return FALSE;
  XpuReach reach = xpu_network_reach(job.network, job.output, job.inputs.width);
  gboolean resizes = options->resize != XPU_RESIZE_AUTO;
  gboolean is_whole = !resizes && !options->input_size &&
                      (is_open || !reach.is_global || job.layout.channels == job.inputs.channels) &&
                      fit_frame(&job, &fault);
  if (fault) {
    g_propagate_error(error, g_steal_pointer(&fault));
    return FALSE;
  }
  is_whole =
      is_whole || (!resizes && job.inputs.width >= job.size.w && job.inputs.height >= job.size.h && is_open);
  if (resizes || (reach.is_global && !is_whole))
    return compile(&job, setup, error) && add_resized(&job, error);
  return (reach.is_global ? compile : compile_tile)(&job, setup, error) && add_tiles(&job, &reach, error);
}

/* For an output that is scaled back to the frame. */
static gboolean resize_small(Job *job, GError **error)
{
  /* A model with more inputs takes the whole frame, and makes it smaller itself. */
  double scale = job->inputs.count > 1 ? 1 : MIN((double)MATTE_PIXELS / MAX(job->size.w, job->size.h), 1);
  return resize_open(job, scale, MATTE_GRAIN, error);
}

gboolean xpu_picture_add_matte(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                               const char *from, const char *to, XpuInferenceSetup *setup, GError **error)
{
  g_auto(Job) job = {.builder = builder, .options = options, .from = from, .to = to, .is_matte = TRUE};
  return begin(&job, error) && resize_small(&job, error) && compile(&job, setup, error) &&
         add_resized(&job, error);
}

gboolean xpu_picture_add_map(XpuFilterBuilder *builder, const XpuInferenceOptions *options, const char *from,
                             XpuPictureMap *map, XpuInferenceSetup *setup, GError **error)
{
  g_auto(Job) job = {.builder = builder, .options = options, .from = from, .is_map = TRUE};
  if (!begin(&job, error) || !resize_small(&job, error))
    return FALSE;
  if (job.layout.channels != 1)
    return xpu_network_fail(
        job.network, error,
        "gives a picture of 3 channels, and a depth map has one. Leave effect unset to see it.");
  if (!compile(&job, setup, error))
    return FALSE;
  double mean = job.range.pixels.mean[0], std = job.range.pixels.std[0];
  *map = (XpuPictureMap){.values = job.names[job.model->n_inputs + job.output],
                         .layout = job.layout,
                         .is_float = xpu_type_is_float(job.model->outputs[job.output].type),
                         .range = {-mean / std, (255 - mean) / std}};
  return add_resized_run(&job, map->frame, error);
}

/* For a model whose picture is the input that @name feeds. */
static gboolean choose_feed(XpuFilterBuilder *builder, const XpuNetwork *network, const XpuInputs *inputs,
                            const XpuInferenceOptions *options, const char *name, XpuPreprocessing *steps,
                            GError **error)
{
  guint count;
  XpuBasis basis;
  *steps = usual_steps(options);
  if (xpu_network_inputs(network, &count)[inputs->picture].type == XPU_TYPE_UINT8)
    xpu_convention_apply(&XPU_CONVENTIONS[XPU_CONVENTION_RAW], steps);
  if (inputs->picture || !xpu_recipe_frame(builder->recipe, name)) /* Only a first input can be studied. */
    return xpu_preprocess_parse_input(options->mean, options->std, options->has_ranges, inputs->channels,
                                      steps, error);
  if (!xpu_normalisation_choose(network, options, FALSE, steps, &basis, error))
    return FALSE;
  g_autofree char *warning =
      xpu_normalisation_warning(xpu_network_path(network), steps, inputs->channels, basis);
  if (warning)
    g_string_append_printf(builder->warnings, "%s%s", builder->warnings->len ? " " : "", warning);
  return TRUE;
}

gboolean xpu_picture_add_tensors(XpuFilterBuilder *builder, const XpuInferenceOptions *options,
                                 const char *const *names, GError **error)
{
  g_autoptr(XpuNetwork) network = xpu_network_open_for(options->model_file, options->provider, error);
  XpuFeed feed = {0};
  XpuInputs inputs;
  if (!network)
    return FALSE;
  if (!xpu_input_size_specialise(network, 0, options->input_size, error) ||
      (xpu_inputs_init(&inputs, network, NULL) &&
       !choose_feed(builder, network, &inputs, options, names[0], &feed.steps, error)))
    return FALSE;
  g_autoptr(XpuModelSpec) spec = xpu_model_spec_new(builder->device, network, options->precision);
  g_autoptr(XpuModel) model = xpu_model_cache_acquire(spec, network, 1, error);
  return model &&
         xpu_recipe_add_model(builder->recipe, model, names, feed.steps.resize ? &feed : NULL, error);
}
