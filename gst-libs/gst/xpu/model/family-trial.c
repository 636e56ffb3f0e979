#include "model/family-trial.h"

#include "base/headroom.h"
#include "base/log.h"
#include "ir/compose.h"
#include "ir/evaluate.h"
#include "model/from-plan.h"
#include "model/trial.h"
#include "model/workspace.h"
#include "passes/passes.h"

#include <math.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* No tile divides these, so every layer has both whole tiles and edges. */
enum { HEIGHT = 5, WIDTH = 19, COLUMNS = 56, HEADS = 2, QUERIES = 52 };
enum { CHAIN_IMAGES = 3 }; /* A chain is for layers with many rows. */
enum { MAX_INPUTS = 3, MANY_STEPS = 3, FEW_BLOCKS = 4 };
/* Several times the rounding of fp16, and far below what one lost or stray term does to a sum. */
static const double TOLERANCE = 1e-2;
static const double INTEGER_TOLERANCE = 1e-6;

typedef struct {
  GRand *random;
  XpuIr *ir;
  XpuTensor *inputs[MAX_INPUTS];
  XpuPlan *plan;
  gboolean is_exact;
} Subject;

static void subject_clear(Subject *subject)
{
  xpu_plan_free(subject->plan);
  for (guint i = 0; i < subject->ir->inputs->len; i++)
    xpu_tensor_unref(subject->inputs[i]);
  xpu_ir_free(subject->ir);
  g_rand_free(subject->random);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Subject, subject_clear)

static XpuNode *add_input(Subject *subject, const char *name, const XpuShape *shape, double size)
{
  subject->inputs[subject->ir->inputs->len] =
      xpu_tensor_new_random(XPU_TYPE_FLOAT32, shape, subject->random, -size, size);
  XpuNode *input = xpu_build_input(subject->ir, name, XPU_TYPE_FLOAT32, shape);
  xpu_ir_set_scope(subject->ir, "check"); /* for the log; an input leaves none */
  return input;
}

static XpuWindow same_window(int side, int groups)
{
  return (XpuWindow){.stride = {1, 1}, .dilation = {1, 1}, .pad = {side / 2, side / 2}, .groups = groups};
}

static XpuNode *build_byte_convolution(Subject *subject, const XpuTrialLayer *layer)
{
  enum { ZERO_POINT = -37 };
  XpuWindow window = same_window(layer->window, 1);
  XpuIr *ir = subject->ir;
  XpuNode *x = add_input(subject, "x", &XPU_SHAPE(1, layer->depth, HEIGHT, WIDTH), -G_MININT8);
  g_autoptr(XpuTensor) weights =
      xpu_tensor_new(XPU_TYPE_FLOAT32, &XPU_SHAPE(COLUMNS, layer->depth, layer->window, layer->window));
  for (gint64 i = 0; i < weights->count; i++)
    weights->floats[i] = (float)(layer->largest_byte - g_rand_int_range(subject->random, 0, G_MAXUINT8 + 1));
  XpuNode *centred =
      xpu_build_with_number(ir, XPU_OP_SUB, xpu_build_unary(ir, XPU_OP_TO_BYTE, x), ZERO_POINT);
  return xpu_build_conv(ir, centred, xpu_build_constant(ir, weights), &window, x->shape.dims + 2);
}

static XpuNode *convolve(Subject *subject, XpuNode *x, int columns, int side, int groups)
{
  XpuWindow window = same_window(side, groups);
  gint64 depth = x->shape.dims[1] / groups;
  double bound = 2 / (side * sqrt((double)depth));
  g_autoptr(XpuTensor) weights = xpu_tensor_new_random(
      XPU_TYPE_FLOAT32, &XPU_SHAPE(columns, depth, side, side), subject->random, -bound, bound);
  return xpu_build_conv(subject->ir, x, xpu_build_constant(subject->ir, weights), &window, x->shape.dims + 2);
}

static XpuNode *build_chain(Subject *subject, const XpuTrialLayer *layer)
{
  XpuNode *x = add_input(subject, "x", &XPU_SHAPE(CHAIN_IMAGES, layer->depth, HEIGHT, WIDTH), 1);
  x = xpu_build_unary(subject->ir, XPU_OP_ABS, convolve(subject, x, layer->middle, 1, 1));
  if (layer->window > 1)
    x = convolve(subject, x, layer->middle, layer->window, layer->middle);
  return convolve(subject, x, COLUMNS, 1, 1);
}

static XpuNode *build_normalised(Subject *subject, const XpuTrialLayer *layer)
{
  enum { CHANNELS = 1U << 1 };
  XpuIr *ir = subject->ir;
  XpuNode *x = add_input(subject, "x", &XPU_SHAPE(1, layer->depth, 1, WIDTH), 1);
  x = xpu_build_binary(ir, XPU_OP_SUB, x, xpu_build_mean(ir, x, CHANNELS));
  x = xpu_build_binary(ir, XPU_OP_DIV, x, xpu_build_mean(ir, xpu_build_square(ir, x), CHANNELS));
  return convolve(subject, x, COLUMNS, 1, 1);
}

static XpuNode *build_convolution(Subject *subject, const XpuTrialLayer *layer)
{
  if (layer->largest_byte)
    return build_byte_convolution(subject, layer);
  if (layer->normalises)
    return build_normalised(subject, layer);
  if (layer->middle)
    return build_chain(subject, layer);
  XpuNode *x =
      add_input(subject, "x", &XPU_SHAPE(1, layer->depth, HEIGHT, WIDTH), layer->size ? layer->size : 1);
  return convolve(subject, x, COLUMNS, layer->window, 1);
}

static XpuNode *build_attention(Subject *subject, const XpuTrialLayer *layer)
{
  XpuIr *ir = subject->ir;
  XpuNode *queries = add_input(subject, "queries", &XPU_SHAPE(HEADS, QUERIES, layer->depth), 1);
  XpuNode *keys = add_input(subject, "keys", &XPU_SHAPE(HEADS, layer->keys, layer->depth), 1);
  XpuNode *values = add_input(subject, "values", &XPU_SHAPE(HEADS, layer->keys, layer->depth), 1);
  XpuNode *scores = xpu_build_matmul(ir, queries, xpu_build_swap_axes(ir, keys, 1, 2));
  return xpu_build_matmul(ir, xpu_build_softmax(ir, scores, 1U << 2), values);
}

static gboolean make_plan(Subject *subject, const XpuFamilyTrial *trial, GError **error)
{
  XpuLimits limits = trial->limits;
  limits.avoided_families = ~(1U << XPU_FAMILY_PLAIN | 1U << trial->family);
  limits.compute_units = 1; /* so that a tiny layer is tiled as one that fills the device */
  xpu_ir_add_output(subject->ir, "y",
                    (trial->layer.keys ? build_attention : build_convolution)(subject, &trial->layer));
  subject->plan = xpu_passes_run(subject->ir, &limits, &(XpuPlanOptions){.fp16 = trial->fp16}, error);
  return subject->plan != NULL;
}

/* A bit for the trial's kind, or 0 when the family has fewer among @tiles. */
static guint find_kind(GArray *tiles, const XpuFamilyTrial *trial)
{
  guint kinds = 0;
  for (guint i = 0; i < tiles->len; i++)
    if (xpu_tile_family(&g_array_index(tiles, XpuTile, i)) == trial->family)
      kinds |= 1U << g_array_index(tiles, XpuTile, i).kind;
  for (guint i = 0; i < trial->kind; i++)
    kinds &= kinds - 1;
  return kinds & -kinds;
}

/* The number of steps matters most. Then, unless it must be the @lightest, a tile should have several blocks
 * and workers as real layers' do, but so few blocks that it compiles quickly. */
static gint64 count_demerits(const XpuFamilyTrial *trial, const XpuTile *tile, gint64 steps,
                             gboolean lightest)
{
  int blocks = tile->tm * tile->tn;
  gint64 for_steps = trial->has_many_steps ? MAX(MANY_STEPS - steps, 0) : steps;
  gint64 for_size = lightest ? blocks * tile->bk
                             : 4 * (blocks > FEW_BLOCKS) + 2 * (blocks == 1) + (tile->wm * tile->wn == 1);
  return for_steps * G_MAXINT + for_size;
}

static gboolean choose_tile(const XpuFamilyTrial *trial, const XpuGemm *gemm, const XpuLimits *limits,
                            gboolean lightest, XpuTile *chosen)
{
  g_autoptr(GArray) tiles = xpu_tiles_list(gemm, limits);
  guint kind = find_kind(tiles, trial);
  gint64 fewest = G_MAXINT64;
  for (guint i = 0; i < tiles->len; i++) {
    const XpuTile *tile = &g_array_index(tiles, XpuTile, i);
    gint64 demerits = count_demerits(trial, tile, xpu_tile_shape(gemm, tile, limits).steps, lightest);
    if (1U << tile->kind == kind && demerits < fewest) {
      fewest = demerits;
      *chosen = *tile;
    }
  }
  return kind != 0;
}

/* By step. NULL when the family has no kernel of the trial's kind. */
static XpuTile *choose_tiles(const XpuFamilyTrial *trial, const XpuPlan *plan, gboolean lightest)
{
  g_autofree XpuTile *tiles = g_new0(XpuTile, plan->steps->len);
  gboolean has_gemm = FALSE;
  for (guint i = 0; i < plan->steps->len; i++) {
    XpuGemm gemm;
    if (!xpu_gemm_of(plan, plan->steps->pdata[i], &gemm))
      continue;
    if (!choose_tile(trial, &gemm, &plan->limits, lightest, &tiles[i]))
      return NULL;
    has_gemm = TRUE;
  }
  return has_gemm || trial->kind == 0 ? g_steal_pointer(&tiles) : NULL;
}

/* All memory starts as NaN, so an element that is not written cannot be right by chance. A wrong kernel may
 * well raise an alarm, which must not have the layer run again in fp32. */
static XpuTensor *compute(XpuModel *model, XpuTensor *const *inputs, GError **error)
{
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, error);
  if (!workspace)
    return NULL;
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  xpu_graph_add_fill(graph, xpu_buffer_view(workspace->buffer), G_MAXUINT32);
  if (!xpu_graph_run(graph, error))
    return NULL;
  for (guint i = 0; i < model->n_inputs; i++)
    if (!xpu_workspace_write(workspace, i, inputs[i], error))
      return NULL;
  XpuView result = xpu_workspace_output(workspace, 0);
  g_autoptr(XpuBuffer) copy = xpu_buffer_new_staging(model->device, result.size, error);
  if (!copy)
    return NULL;
  memset(copy->data, 0xff, copy->size);
  xpu_graph_reset(graph);
  xpu_graph_add_model(graph, model, workspace->views, FALSE);
  xpu_graph_add_copy(graph, xpu_buffer_view(copy), result);
  g_autoptr(XpuRun) run = xpu_graph_submit(graph, &(XpuSubmission){.ignores_range = TRUE}, error);
  if (!run || !xpu_run_wait(run, error))
    return NULL;
  return xpu_layout_unpack(&model->outputs[0].layout, model->outputs[0].type, copy->data);
}

static gboolean judge(const Subject *subject, XpuModel *model, XpuOutcome *outcome, GError **error)
{
  g_autoptr(XpuTensor) got = compute(model, subject->inputs, error);
  if (!got)
    return FALSE;
  g_autoptr(XpuTensor) wanted =
      xpu_ir_evaluate(subject->ir, xpu_ir_output(subject->ir, 0)->node, subject->inputs);
  if (!wanted)
    return xpu_fail(error, XPU_ERROR_DEVICE, "checking the kernels " XPU_NEEDS_MEMORY);
  double difference = xpu_tensor_difference(wanted, got);
  *outcome = difference <= (subject->is_exact ? INTEGER_TOLERANCE : TOLERANCE) ? XPU_OUTCOME_RIGHT
                                                                               : XPU_OUTCOME_WRONG;
  GST_DEBUG("the check's %s is off by %.2g", model->kernels[model->n_kernels - 1].variant, difference);
  return TRUE;
}

static gboolean attempt(XpuDevice *device, const XpuFamilyTrial *trial, const Subject *subject,
                        gboolean lightest, XpuOutcome *outcome, GError **error)
{
  g_autofree XpuTile *tiles = choose_tiles(trial, subject->plan, lightest);
  *outcome = XPU_OUTCOME_NO_KERNEL;
  if (!tiles)
    return TRUE;
  XpuFamilyUse use;
  g_autoptr(GError) fault = NULL;
  g_autoptr(XpuModel) model = xpu_model_from_plan_with_use(device, subject->plan, tiles, NULL, &use, &fault);
  if (model)
    return !(use.chosen >> trial->family & 1) || judge(subject, model, outcome, error);
  if (!use.refused && fault->code != XPU_ERROR_INVALID) {
    g_propagate_error(error, g_steal_pointer(&fault));
    return FALSE;
  }
  GST_INFO("%s", fault->message);
  *outcome = XPU_OUTCOME_REFUSED;
  return TRUE;
}

gboolean xpu_family_trial_run(XpuDevice *device, const XpuFamilyTrial *trial, XpuOutcome *outcome,
                              GError **error)
{
  g_auto(Subject) subject = {
      .random = g_rand_new_with_seed(0), .ir = xpu_ir_new(), .is_exact = trial->layer.largest_byte != 0};
  gboolean is_cpu = xpu_device_info(device)->limits.is_cpu; /* whose driver takes seconds over each block */
  if (!make_plan(&subject, trial, error) || !attempt(device, trial, &subject, is_cpu, outcome, error))
    return FALSE;
  /* A tile that is too large for the registers is no fault of its family. */
  return is_cpu || *outcome != XPU_OUTCOME_REFUSED || attempt(device, trial, &subject, TRUE, outcome, error);
}
