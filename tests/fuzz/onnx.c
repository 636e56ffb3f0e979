/* An ONNX file through the importer, the passes and the code generator. */
#include "fuzz.h"

#include "codegen/codegen.h"
#include "onnx/onnx.h"
#include "passes/passes.h"

/* Generating kernels is what takes the time, so each model has only some of its own generated. */
enum { MAX_KERNELS = 4 };
/* Of the allowance for folding, the passes are left as much as is quick. */
enum { MAX_FOLDING_STEPS = 1 << 22 };

#define USUAL_LIMITS                                                                                         \
  .fp16_storage = TRUE, .max_workgroup_size = 1024, .max_workgroups = 65535, .max_binding_bytes = 1 << 27,   \
  .binding_alignment = 16, .registers = 255
#define GPU_LIMITS                                                                                           \
  USUAL_LIMITS, .fragment_m = 16, .fragment_n = 16, .fragment_k = 16, .subgroup_size = 32,                   \
      .matrix_subgroup_size = 32, .compute_units = 64, .shared_memory_bytes = 49152, .max_bindings = 8

static const XpuLimits DEVICES[] = {
    {GPU_LIMITS},
    {GPU_LIMITS, .shuffles = TRUE, .matrix_layout = {TRUE}},
    {USUAL_LIMITS, .is_cpu = TRUE, .subgroup_size = 8, .shared_memory_bytes = 32768, .max_bindings = 16},
    {GPU_LIMITS, .shuffles = TRUE, .matrix_layout = {TRUE}, .byte_storage = TRUE, .byte_fragment_k = 32,
     .byte_layout = {TRUE}},
    {USUAL_LIMITS, .fp16_arithmetic = TRUE, .byte_storage = TRUE, .fast_dot4 = TRUE, .subgroup_size = 16,
     .shared_memory_bytes = 32768, .max_bindings = 8},
};

/* In place of ONNX Runtime, with every kind of answer. */
static gboolean measure(const GPtrArray *names, XpuOnnxValue *values, gpointer data, GError **error)
{
  for (guint i = 0; i < names->len; i++) {
    guint hash = g_str_hash(names->pdata[i]);
    values[i] = (XpuOnnxValue){.is_tensor = hash % 8 != 0,
                               .type = hash / 8 % (XPU_TYPE_BOOL + 1),
                               .shape = {(int)(hash / 128 % 5), {1, hash / 1024 % 4, 2, 3}},
                               .inferred.rank = -1};
  }
  return TRUE;
}

/* Whatever the importer makes of it, it is also written out and outlined as for ONNX Runtime. */
static void delegate(const XpuOnnx *onnx, const XpuShape *shapes, XpuTensor *const *values)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(GBytes) file =
      xpu_onnx_export(onnx, &(XpuOnnxExport){.shapes = shapes, .constants = values}, &error);
  fuzz_check_outcome(file != NULL, error);
  XpuOnnxRisks risks = {0};
  XpuOnnxDelegation delegation = {.measure = measure, .risks = &risks};
  if (!xpu_onnx_check_support(onnx, NULL))
    xpu_ir_free(xpu_onnx_import_partly(onnx, shapes, values, &delegation, NULL));
  xpu_onnx_risks_clear(&risks);
}

static XpuIr *import(const XpuOnnx *onnx, gboolean gives_values, GError **error)
{
  guint count;
  const XpuOnnxInput *inputs = xpu_onnx_inputs(onnx, &count);
  g_autofree XpuShape *shapes = g_new0(XpuShape, count + 1);
  g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < count; i++) {
    shapes[i].rank = MAX(inputs[i].shape.rank, 0);
    for (int axis = 0; axis < shapes[i].rank; axis++)
      shapes[i].dims[axis] = inputs[i].shape.dims[axis] < 0 ? 1 + axis * 2 : inputs[i].shape.dims[axis];
    gboolean is_small = xpu_shape_is_valid(&shapes[i]) && xpu_shape_count(&shapes[i]) <= 4096;
    g_ptr_array_add(values, is_small ? xpu_tensor_new(inputs[i].type, &shapes[i]) : NULL);
  }
  XpuTensor *const *given = gives_values ? (XpuTensor **)values->pdata : NULL;
  delegate(onnx, shapes, given);
  return xpu_onnx_check_support(onnx, error) ? xpu_onnx_import(onnx, shapes, given, error) : NULL;
}

/* Whatever is alive at once lies apart, and inside the arena. */
static void check_arena(const XpuPlan *plan)
{
  for (guint i = 0; i < MIN(plan->allocations->len, 256); i++) {
    const XpuAllocation *a = plan->allocations->pdata[i];
    g_assert_true(a->kind != XPU_ALLOCATION_ARENA || a->offset + a->bytes <= plan->arena_bytes);
    for (guint j = 0; j < i && a->kind == XPU_ALLOCATION_ARENA; j++) {
      const XpuAllocation *b = plan->allocations->pdata[j];
      g_assert_true(b->kind != XPU_ALLOCATION_ARENA || a->last_level < b->first_level ||
                    b->last_level < a->first_level || a->offset + a->bytes <= b->offset ||
                    b->offset + b->bytes <= a->offset);
    }
  }
}

/* The bits of @variant choose among the ways in which the product compiles. */
static gboolean compile(const char *path, gsize variant, GError **error)
{
  g_autoptr(XpuOnnx) onnx = xpu_onnx_read(path, error);
  g_autoptr(XpuIr) ir = onnx ? import(onnx, (variant & 1) != 0, error) : NULL;
  if (!ir || ((variant & 6) == 6 && !xpu_pass_batch(ir, 3, error)))
    return FALSE;
  ir->spent_steps = MAX(ir->spent_steps, XPU_MAX_FOLDING_STEPS - MAX_FOLDING_STEPS);
  XpuPlanOptions options = {.fp16 = (variant & 8) != 0};
  g_autoptr(XpuPlan) plan =
      xpu_passes_run(ir, &DEVICES[(variant >> 4) % G_N_ELEMENTS(DEVICES)], &options, error);
  if (!plan)
    return FALSE;
  check_arena(plan);
  guint stride = plan->steps->len / MAX_KERNELS + 1;
  for (guint i = variant / 32 % stride; i < plan->steps->len; i += stride) {
    g_autoptr(XpuShader) shader = xpu_codegen(plan, plan->steps->pdata[i], NULL, error);
    if (!shader)
      return FALSE;
    g_assert_cmpuint(shader->n_bindings, <=, plan->limits.max_bindings);
    g_assert_cmpuint(MAX(shader->grid[0], shader->grid[1]), <=, plan->limits.max_workgroups);
  }
  return TRUE;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  g_autofree char *path = fuzz_write("model.onnx", data, size);
  g_autoptr(GError) error = NULL;
  gboolean compiled = compile(path, size, &error);
  fuzz_check_outcome(compiled, error);
  return 0;
}
