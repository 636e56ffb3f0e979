#include "model/from-plan.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/switches.h"
#include "model/fitting.h"
#include "model/tuning-cache.h"

#include <malloc.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* What is kept for each step. */
typedef struct {
  XpuShader *shader;
  gboolean is_settled; /* it has no tile to be fitted: it is no GEMM, or its tile was given or remembered */
  guint original;      /* the first step that has the same source */
  XpuFit fit;          /* of an original */
} Part;

typedef struct {
  XpuModel *model;
  const XpuPlan *plan;
  XpuStep *const *steps;
  const XpuTile *tiles; /* by step, or NULL for the best that are known */
  gboolean is_alone;    /* see xpu_model_from_step() */
  XpuMeanwhile *meanwhile;
  Part *parts;
  XpuFamilyUse use; /* atomic */
} Build;

static gboolean generate(Build *build, guint index, const XpuTile *tile, GError **error)
{
  Part *part = &build->parts[index];
  xpu_shader_free(part->shader);
  part->shader = xpu_codegen(build->plan, build->steps[index], tile, error);
  if (part->shader)
    g_atomic_int_or(&build->use.chosen, 1U << part->shader->family);
  return part->shader != NULL;
}

static gboolean generate_shader(guint index, gpointer data, GError **error)
{
  Build *build = data;
  Part *part = &build->parts[index];
  XpuModelKernel *kernel = &build->model->kernels[index];
  const XpuLimits *limits = &build->plan->limits;
  XpuGemm gemm;
  XpuTile tile;
  if (!generate(build, index, build->tiles ? &build->tiles[index] : NULL, error))
    return FALSE;
  kernel->is_gemm = xpu_gemm_of(build->plan, build->steps[index], &gemm);
  part->is_settled = build->tiles || !kernel->is_gemm;
  if (part->is_settled)
    return TRUE;
  g_autofree char *key = xpu_tuning_cache_key(build->model->device, part->shader);
  kernel->is_tuned = !xpu_switched_off(XPU_SWITCH_TUNING) && xpu_tuning_cache_load(key, &gemm, limits, &tile);
  part->is_settled = kernel->is_tuned || xpu_fit_recall(key, &gemm, limits, &tile);
  return !part->is_settled || generate(build, index, &tile, error);
}

static gboolean compile_part(Build *build, guint index, GError **error)
{
  Part *part = &build->parts[index];
  XpuDevice *device = build->model->device;
  g_autoptr(GError) fault = NULL;
  if (part->is_settled)
    part->fit.kernel = xpu_step_compile(device, build->steps[index], part->shader, &fault);
  else
    xpu_fit_tile(device, build->plan, build->steps[index], part->shader, &part->fit, &fault);
  if (!fault)
    return TRUE;
  if (xpu_error_is_refusal(fault))
    g_atomic_int_or(&build->use.refused, 1U << part->shader->family);
  g_propagate_error(error, g_steal_pointer(&fault));
  return FALSE;
}

/* The first turn is the caller's, and the others are the steps'. */
static gboolean compile_original(guint turn, gpointer data, GError **error)
{
  Build *build = data;
  if (turn)
    return build->parts[turn - 1].original != turn - 1 || compile_part(build, turn - 1, error);
  if (build->meanwhile)
    build->meanwhile(build->model->device, build->plan, g_atomic_int_get(&build->use.chosen));
  return TRUE;
}

/* Where the original took a lighter tile, each step needs its weights in the order of that. */
static gboolean follow_original(guint index, gpointer data, GError **error)
{
  Build *build = data;
  Part *part = &build->parts[index];
  const XpuFit *fit = &build->parts[part->original].fit;
  if (!fit->shader)
    return TRUE;
  if (!generate(build, index, &fit->tile, error))
    return FALSE;
  if (part->original == index || g_str_equal(part->shader->source, fit->shader->source))
    return TRUE;
  part->original = index;
  part->is_settled = TRUE;
  return compile_part(build, index, error);
}

/* Layers of one shape share a pipeline. */
static void find_originals(Build *build)
{
  g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
  for (Part *part = build->parts; part < build->parts + build->model->n_kernels; part++) {
    if (!g_hash_table_contains(firsts, part->shader->source))
      g_hash_table_insert(firsts, part->shader->source, part);
    part->original = (Part *)g_hash_table_lookup(firsts, part->shader->source) - build->parts;
  }
}

static gboolean compile_shaders(Build *build, GError **error)
{
  XpuModel *model = build->model;
  gboolean has_lighter_tiles = FALSE;
  find_originals(build);
  if (!xpu_parallel_for(model->n_kernels + 1, compile_original, build, error))
    return FALSE;
  for (guint i = 0; i < model->n_kernels; i++)
    has_lighter_tiles |= build->parts[i].fit.shader != NULL;
  if (has_lighter_tiles && !xpu_parallel_for(model->n_kernels, follow_original, build, error))
    return FALSE;
  for (guint i = 0; i < model->n_kernels; i++) {
    XpuKernel *kernel = build->parts[build->parts[i].original].fit.kernel;
    model->kernels[i].kernel = xpu_kernel_ref(kernel);
    if (build->parts[i].original == i) {
      model->stats.n_pipelines++;
      model->stats.n_cache_misses += !xpu_gpu_pipeline_info(kernel->pipeline)->was_cached;
    }
  }
  return TRUE;
}

static XpuModelBinding bind_allocation(const Build *build, const XpuAllocation *allocation)
{
  XpuModel *model = build->model;
  if (build->is_alone) {
    gint64 offset = model->arena_bytes;
    model->arena_bytes += xpu_round_up(allocation->bytes, xpu_pool_alignment(model->device->pool));
    return (XpuModelBinding){0, offset, allocation->bytes};
  }
  const guint first_view[] = {[XPU_ALLOCATION_INPUT] = 0,
                              [XPU_ALLOCATION_OUTPUT] = model->n_inputs,
                              [XPU_ALLOCATION_ARENA] = model->n_inputs + model->n_outputs};
  return (XpuModelBinding){first_view[allocation->kind] + allocation->index, allocation->offset,
                           allocation->bytes};
}

/* Adds the kernel's constants to *@weight_bytes. */
static void describe_kernel(Build *build, guint index, gint64 *weight_bytes)
{
  const XpuStep *step = build->steps[index];
  const XpuShader *shader = build->parts[index].shader;
  const XpuNode *subject = step->anchor ? step->anchor : step->root;
  XpuModel *model = build->model;
  XpuModelKernel *kernel = &model->kernels[index];
  gint64 constants = (gint64)g_bytes_get_size(shader->constants);
  *kernel = (XpuModelKernel){
      .name = g_strdup(subject->name),
      .variant = g_strdup_printf("%s %s, %s%s", xpu_node_label(subject), xpu_shape_text(&subject->shape).text,
                                 shader->variant, shader->runs_backwards ? " backwards" : ""),
      .kernel = kernel->kernel,
      .bindings = {bind_allocation(build, step->allocation)},
      .level = step->level,
      .cooperative = shader->subgroup_size > 0,
      .is_gemm = kernel->is_gemm,
      .is_tuned = kernel->is_tuned,
      .alarm = -1,
      .flops = shader->flops,
      .in_bytes = step->anchor && xpu_plan_value(build->plan, step->anchor)->multiplies_bytes,
      .bytes = xpu_step_traffic_bytes(step, shader),
  };
  memcpy(kernel->grid, shader->grid, sizeof kernel->grid);
  for (guint i = 0; i < step->reads->len; i++)
    kernel->bindings[1 + i] = bind_allocation(build, step->reads->pdata[i]);
  if (constants)
    kernel->bindings[1 + step->reads->len] =
        (XpuModelBinding){model->n_inputs + model->n_outputs + 1, *weight_bytes, constants};
  if (shader->checks_halves || shader->checks_integers) {
    kernel->alarm = model->alarm_bytes;
    kernel->bindings[shader->n_bindings - 1] =
        (XpuModelBinding){model->n_inputs + model->n_outputs + 2, kernel->alarm, sizeof(XpuAlarm)};
    model->alarm_bytes += xpu_round_up(sizeof(XpuAlarm), build->plan->limits.binding_alignment);
    model->may_overflow_halves |= shader->checks_halves;
  }
  GST_DEBUG("kernel %u at level %d, \"%s\": %s%s", index, kernel->level, kernel->name, kernel->variant,
            kernel->is_tuned ? ", from the tuning cache" : "");
  model->stats.flops += kernel->flops;
  model->stats.int8_operations += kernel->in_bytes ? kernel->flops : 0;
  model->stats.traffic_bytes += kernel->bytes;
  model->stats.n_cooperative += kernel->cooperative;
  model->stats.n_tuned += kernel->is_tuned;
  *weight_bytes += xpu_round_up(constants, MAX(build->plan->limits.binding_alignment, 128));
}

static gboolean upload_weights(Build *build, gint64 bytes, GError **error)
{
  XpuModel *model = build->model;
  model->weights = xpu_buffer_new(model->device, bytes, XPU_PLACE_DEVICE, error);
  g_autoptr(XpuBuffer) staging =
      model->weights ? xpu_buffer_new_staging(model->device, model->weights->size, error) : NULL;
  if (!staging)
    return FALSE;
  for (guint i = 0; i < model->n_kernels; i++) {
    gsize size;
    const void *constants = g_bytes_get_data(build->parts[i].shader->constants, &size);
    const XpuStep *step = build->steps[i];
    if (size)
      memcpy((char *)staging->data + model->kernels[i].bindings[1 + step->reads->len].offset, constants,
             size);
  }
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(model->device);
  xpu_graph_add_copy(graph, xpu_buffer_view(model->weights), (XpuView){staging, 0, model->weights->size});
  return xpu_graph_run(graph, error);
}

static gboolean build_kernels(Build *build, GError **error)
{
  gint64 weight_bytes = 0;
  if (!xpu_parallel_for(build->model->n_kernels, generate_shader, build, error) ||
      !compile_shaders(build, error))
    return FALSE;
  for (guint i = 0; i < build->model->n_kernels; i++)
    describe_kernel(build, i, &weight_bytes);
  return upload_weights(build, weight_bytes, error);
}

/* Gives the build's model, or frees it. */
static XpuModel *finish(Build *build, GError **error)
{
  g_autoptr(XpuModel) model = build->model;
  g_autofree Part *parts = build->parts = g_new0(Part, model->n_kernels + 1);
  gboolean is_built = build_kernels(build, error);
  for (guint i = 0; i < model->n_kernels; i++) {
    xpu_shader_free(parts[i].shader);
    xpu_fit_clear(&parts[i].fit);
  }
#ifdef __GLIBC__
  if (model->stats.n_cache_misses) /* The heap of each thread would keep all that the compilers have freed. */
    (void)malloc_trim(0);
#endif
  return is_built ? g_steal_pointer(&model) : NULL;
}

static XpuModel *empty_model(XpuDevice *device, const XpuPlan *plan, guint n_kernels)
{
  XpuModel *model = g_new(XpuModel, 1);
  *model = (XpuModel){
      .users = 1,
      .device = xpu_device_ref(device),
      .fp16 = plan->options.fp16,
      .n_kernels = n_kernels,
      .n_levels = 1,
      .kernels = g_new0(XpuModelKernel, n_kernels),
  };
  g_mutex_init(&model->widening);
  return model;
}

static XpuModel *model_for(XpuDevice *device, const XpuPlan *plan)
{
  const XpuIr *ir = plan->ir;
  XpuModel *model = empty_model(device, plan, plan->steps->len);
  model->n_levels = plan->n_levels;
  model->arena_bytes = plan->arena_bytes;
  model->n_inputs = ir->inputs->len;
  model->n_outputs = ir->outputs->len;
  model->inputs = g_new0(XpuPort, model->n_inputs + model->n_outputs);
  model->outputs = model->inputs + model->n_inputs;
  for (guint i = 0; i < model->n_inputs; i++) {
    const XpuNode *node = ir->inputs->pdata[i];
    model->inputs[i] = (XpuPort){g_strdup(node->name), node->type, xpu_plan_value(plan, node)->layout};
  }
  for (guint i = 0; i < model->n_outputs; i++) {
    const XpuOutput *output = xpu_ir_output(ir, i);
    model->outputs[i] =
        (XpuPort){g_strdup(output->name), output->node->type, xpu_plan_value(plan, output->node)->layout};
  }
  return model;
}

XpuModel *xpu_model_from_plan_with_use(XpuDevice *device, const XpuPlan *plan, const XpuTile *tiles,
                                       XpuMeanwhile *meanwhile, XpuFamilyUse *use, GError **error)
{
  Build build = {.model = model_for(device, plan),
                 .plan = plan,
                 .steps = (XpuStep **)plan->steps->pdata,
                 .tiles = tiles,
                 .meanwhile = meanwhile};
  XpuModel *model = finish(&build, error);
  *use = build.use;
  return model;
}

XpuModel *xpu_model_from_plan(XpuDevice *device, const XpuPlan *plan, const XpuTile *tiles, GError **error)
{
  XpuFamilyUse use;
  return xpu_model_from_plan_with_use(device, plan, tiles, NULL, &use, error);
}

XpuModel *xpu_model_from_step(XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                              const XpuTile *tile, GError **error)
{
  Build build = {.model = empty_model(device, plan, 1),
                 .plan = plan,
                 .steps = (XpuStep **)&step,
                 .tiles = tile,
                 .is_alone = TRUE};
  return finish(&build, error);
}
