#include "model/compile.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/switches.h"
#include "codegen/codegen.h"
#include "model/matrix-layout.h"
#include "model/model-stats.h"
#include "model/tuning-cache.h"
#include "passes/passes.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

typedef struct {
  XpuModel *model;
  const XpuPlan *plan;
  const XpuTile *tiles; /* by step, or NULL for the best that are known */
  XpuShader **shaders;  /* by step */
  guint *originals;     /* by step: the first step that has the same source */
} Build;

static gboolean generate_shader(guint index, gpointer data, GError **error)
{
  Build *build = data;
  const XpuStep *step = build->plan->steps->pdata[index];
  XpuShader **shader = &build->shaders[index];
  XpuGemm gemm;
  XpuTile winner;
  *shader = xpu_codegen(build->plan, step, build->tiles ? &build->tiles[index] : NULL, error);
  if (!*shader || build->tiles || !xpu_gemm_of(build->plan, step, &gemm) ||
      xpu_switched_off(XPU_SWITCH_TUNING))
    return *shader != NULL;
  g_autofree char *key = xpu_tuning_cache_key(build->model->device, *shader);
  if (xpu_tuning_cache_load(key, &gemm, &build->plan->limits, &winner)) {
    xpu_shader_free(*shader);
    *shader = xpu_codegen(build->plan, step, &winner, error);
    build->model->kernels[index].is_tuned = TRUE;
  }
  return *shader != NULL;
}

static gint64 traffic_bytes(const XpuStep *step, const XpuShader *shader)
{
  return (gint64)g_bytes_get_size(shader->constants) + step->read_bytes +
         xpu_layout_content_bytes(&step->layout);
}

static XpuKernel *compile(XpuDevice *device, const char *name, const XpuStep *step, const XpuShader *shader,
                          GError **error)
{
  XpuGpuProgram program = {shader->source, shader->n_bindings, 0, shader->subgroup_size,
                           .is_long =
                               xpu_gpu_jobs(device->gpu, shader->flops, traffic_bytes(step, shader)) > 1};
  return xpu_kernel_new(device, name, &program, 1, error);
}

gboolean xpu_model_precompile(XpuDevice *device, const XpuPlan *plan, const XpuStep *step,
                              const XpuTile *tile, GError **error)
{
  g_autoptr(XpuShader) shader = xpu_codegen(plan, step, tile, error);
  g_autoptr(XpuKernel) kernel = shader ? compile(device, step->root->name, step, shader, error) : NULL;
  return kernel != NULL;
}

static gboolean compile_shader(guint index, gpointer data, GError **error)
{
  Build *build = data;
  const XpuShader *shader = build->shaders[index];
  XpuModelKernel *kernel = &build->model->kernels[index];
  if (build->originals[index] != index)
    return TRUE;
  kernel->kernel =
      compile(build->model->device, kernel->name, build->plan->steps->pdata[index], shader, error);
  return kernel->kernel != NULL;
}

/* Layers of one shape share a pipeline. */
static gboolean compile_shaders(Build *build, GError **error)
{
  XpuModel *model = build->model;
  g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < model->n_kernels; i++) {
    if (!g_hash_table_contains(firsts, build->shaders[i]->source))
      g_hash_table_insert(firsts, build->shaders[i]->source, &build->originals[i]);
    build->originals[i] = (guint *)g_hash_table_lookup(firsts, build->shaders[i]->source) - build->originals;
  }
  if (!xpu_parallel_for(model->n_kernels, compile_shader, build, error))
    return FALSE;
  for (guint i = 0; i < model->n_kernels; i++) {
    XpuKernel *original = model->kernels[build->originals[i]].kernel;
    if (build->originals[i] != i) {
      model->kernels[i].kernel = xpu_kernel_ref(original);
    } else {
      model->stats.n_pipelines++;
      model->stats.n_cache_misses += !xpu_gpu_pipeline_info(original->pipeline)->was_cached;
    }
  }
  return TRUE;
}

static XpuModelBinding bind_allocation(const XpuModel *model, const XpuAllocation *allocation)
{
  const guint first_view[] = {[XPU_ALLOCATION_INPUT] = 0,
                              [XPU_ALLOCATION_OUTPUT] = model->n_inputs,
                              [XPU_ALLOCATION_ARENA] = model->n_inputs + model->n_outputs};
  return (XpuModelBinding){first_view[allocation->kind] + allocation->index, allocation->offset,
                           allocation->bytes};
}

/* Adds the kernel's constants to *@weight_bytes. */
static void describe_kernel(Build *build, guint index, gint64 *weight_bytes)
{
  const XpuStep *step = build->plan->steps->pdata[index];
  const XpuShader *shader = build->shaders[index];
  const XpuNode *subject = step->anchor ? step->anchor : step->root;
  XpuModel *model = build->model;
  XpuModelKernel *kernel = &model->kernels[index];
  gint64 constants = (gint64)g_bytes_get_size(shader->constants);
  *kernel = (XpuModelKernel){
      .name = g_strdup(subject->name),
      .variant = g_strdup_printf("%s %s, %s", xpu_node_label(subject), xpu_shape_text(&subject->shape).text,
                                 shader->variant),
      .bindings = {bind_allocation(model, step->allocation)},
      .level = step->level,
      .cooperative = shader->subgroup_size > 0,
      .is_tuned = kernel->is_tuned,
      .alarm = -1,
      .flops = shader->flops,
      .bytes = traffic_bytes(step, shader),
  };
  memcpy(kernel->grid, shader->grid, sizeof kernel->grid);
  for (guint i = 0; i < step->reads->len; i++)
    kernel->bindings[1 + i] = bind_allocation(model, step->reads->pdata[i]);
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
    const void *constants = g_bytes_get_data(build->shaders[i]->constants, &size);
    const XpuStep *step = build->plan->steps->pdata[i];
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
  if (!xpu_parallel_for(build->model->n_kernels, generate_shader, build, error))
    return FALSE;
  for (guint i = 0; i < build->model->n_kernels; i++)
    describe_kernel(build, i, &weight_bytes);
  return compile_shaders(build, error) && upload_weights(build, weight_bytes, error);
}

static XpuModel *model_for(XpuDevice *device, const XpuPlan *plan)
{
  const XpuIr *ir = plan->ir;
  XpuModel *model = g_new(XpuModel, 1);
  *model = (XpuModel){
      .users = 1,
      .device = xpu_device_ref(device),
      .fp16 = plan->options.fp16,
      .n_inputs = ir->inputs->len,
      .n_outputs = ir->outputs->len,
      .n_kernels = plan->steps->len,
      .n_levels = plan->n_levels,
      .inputs = g_new0(XpuPort, ir->inputs->len + ir->outputs->len),
      .kernels = g_new0(XpuModelKernel, plan->steps->len),
      .arena_bytes = plan->arena_bytes,
  };
  g_mutex_init(&model->widening);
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

const char *xpu_precision_name(XpuPrecision precision)
{
  static const char *const NAMES[] = {
      [XPU_PRECISION_AUTO] = "auto", [XPU_PRECISION_FP16] = "fp16", [XPU_PRECISION_FP32] = "fp32"};
  return NAMES[precision];
}

gboolean xpu_precision_parse(const char *text, XpuPrecision *precision, GError **error)
{
  for (XpuPrecision i = XPU_PRECISION_AUTO; i <= XPU_PRECISION_FP32; i++)
    if (g_str_equal(text, xpu_precision_name(i))) {
      *precision = i;
      return TRUE;
    }
  return xpu_fail(error, XPU_ERROR_INVALID, "the precision is auto, fp16 or fp32, not \"%s\"", text);
}

gboolean xpu_precision_is_half(XpuPrecision precision, const XpuLimits *limits)
{
  /* On a CPU, converting costs more than the halved traffic saves. */
  return precision == XPU_PRECISION_AUTO ? limits->fp16_storage && !limits->is_cpu
                                         : precision == XPU_PRECISION_FP16;
}

XpuPlan *xpu_model_plan(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  const XpuGpuInfo *info = xpu_device_info(device);
  XpuLimits own;
  if (!options->limits && !xpu_matrix_layout_limits(device, &own, error))
    return NULL;
  const XpuLimits *limits = options->limits ? options->limits : &own;
  if (options->precision == XPU_PRECISION_FP16 && !limits->fp16_storage) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s (%s) cannot store fp16. Use the precision auto or fp32.",
             info->name, info->description);
    return NULL;
  }
  XpuPlanOptions plan_options = {
      .fp16 = xpu_precision_is_half(options->precision, limits),
      .no_fusion = xpu_switched_off(XPU_SWITCH_FUSION),
      .guard_bytes = options->guard_bytes,
      .input_layouts = options->input_layouts,
  };
  return xpu_passes_run(ir, limits, &plan_options, error);
}

XpuModel *xpu_model_from_plan(XpuDevice *device, const XpuPlan *plan, const XpuTile *tiles, GError **error)
{
  g_autoptr(XpuModel) model = model_for(device, plan);
  g_autoptr(GPtrArray) shaders = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_shader_free);
  g_autofree guint *originals = g_new0(guint, model->n_kernels);
  g_ptr_array_set_size(shaders, (int)model->n_kernels);
  Build build = {model, plan, tiles, (XpuShader **)shaders->pdata, originals};
  return build_kernels(&build, error) ? g_steal_pointer(&model) : NULL;
}

XpuModel *xpu_model_new(XpuDevice *device, XpuIr *ir, const XpuModelOptions *options, GError **error)
{
  g_autoptr(XpuPlan) plan = xpu_model_plan(device, ir, options, error);
  XpuModel *model = plan ? xpu_model_from_plan(device, plan, NULL, error) : NULL;
  if (!model)
    return NULL;
  model->asked_for_fp16 = xpu_precision_is_half(options->precision, &plan->limits);
  xpu_model_stats_from_plan(&model->stats, plan);
  GST_INFO(
      "compiled in %s: %u kernels in %u levels, %u on cooperative matrices and %u tuned; %u of %u pipelines "
      "were not in the disk cache; %" G_GINT64_FORMAT " bytes of weights and %" G_GINT64_FORMAT " of arena",
      model->fp16 ? "fp16" : "fp32", model->n_kernels, model->n_levels, model->stats.n_cooperative,
      model->stats.n_tuned, model->stats.n_cache_misses, model->stats.n_pipelines, model->weights->size,
      model->arena_bytes);
  return model;
}
