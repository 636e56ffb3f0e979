/* The kernels that need NVIDIA's matrix layout, which no device in CI has: their real source must be valid,
 * and whole models must be right with the multiplication emulated. */
#include "graphs.h"
#include "h100.h"

#include "ir/evaluate.h"
#include "model/matrix-layout.h"
#include "model/network.h"
#include "model/trial.h"
#include "model/workspace.h"

#include <glib/gstdio.h>
#include <gst/check/gstcheck.h>
#include <math.h>
#include <shaderc/shaderc.h>

static void check_valid(shaderc_compiler_t compiler, const XpuShader *shader)
{
  shaderc_compile_options_t options = shaderc_compile_options_initialize();
  shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
  shaderc_compilation_result_t result = shaderc_compile_into_spv(
      compiler, shader->source, strlen(shader->source), shaderc_compute_shader, "kernel", "main", options);
  fail_unless(shaderc_result_get_compilation_status(result) == shaderc_compilation_status_success,
              "%s: %.500s", shader->variant, shaderc_result_get_error_message(result));
  g_autofree char *path = NULL;
  int status = -1;
  fail_unless(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
  fail_unless(g_file_set_contents_full(path, shaderc_result_get_bytes(result),
                                       (gssize)shaderc_result_get_length(result), G_FILE_SET_CONTENTS_NONE,
                                       0600, NULL));
  fail_unless(g_spawn_sync(NULL, (char *[]){"spirv-val", "--target-env", "vulkan1.2", path, NULL}, NULL,
                           G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL),
              "spirv-val cannot be run");
  fail_unless(g_remove(path) == 0 && status == 0, "%s is not valid", shader->variant);
  shaderc_result_release(result);
  shaderc_compile_options_release(options);
}

static const struct {
  Recipe *make;
  gboolean knows_layout;
  const char *variants[3]; /* that must come up */
} SUBJECTS[] = {
    {make_conv, TRUE, {"stream", "strips"}},
    {make_grouped_conv, TRUE, {"stream"}},
    {make_matmul, TRUE, {"stream"}},
    {make_attention, TRUE, {"attention"}},
    {make_mobile_block, TRUE, {"after depthwise"}},
    {make_conv, FALSE, {"gather", "patch"}},
    {make_conv, TRUE, {"patch"}},
    {make_normalisation, TRUE, {"normalisation"}},
    {make_mlp, TRUE, {"expand, project"}},
    {make_inverted_residual, TRUE, {"depthwise, project"}},
    {make_normalised_layer, TRUE, {"after normalisation"}},
    {make_byte_conv, TRUE, {"stream", "patch"}},
    {make_byte_conv, FALSE, {"gather", "patch"}},
    {make_wide_conv, TRUE, {"stream", "transposed"}},
    {make_short_normalisation, TRUE, {"shuffled"}},
};

/* Each GEMM takes the best tile, or one at random from those of the @variant, where it has any. */
static XpuShader *generate(const XpuPlan *plan, const XpuStep *step, GRand *random, const char *variant)
{
  XpuGemm gemm;
  if (!variant || !xpu_gemm_of(plan, step, &gemm))
    return xpu_codegen(plan, step, NULL, NULL);
  g_autoptr(GArray) tiles = xpu_tiles_list(&gemm, &plan->limits);
  const XpuTile *chosen = NULL;
  for (guint i = 0, seen = 0; i < tiles->len; i++) {
    g_autofree char *description = xpu_tile_describe(&g_array_index(tiles, XpuTile, i));
    if (g_str_has_prefix(description, variant) && g_rand_int_range(random, 0, (int)++seen) == 0)
      chosen = &g_array_index(tiles, XpuTile, i);
  }
  return xpu_codegen(plan, step, chosen, NULL);
}

GST_START_TEST(kernels_for_an_h100_compile_and_are_valid)
{
  shaderc_compiler_t compiler = shaderc_compiler_initialize();
  g_autoptr(GString) seen = g_string_new(NULL);
  for (guint32 seed = 0; seed < 12; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(100 * __i__ + seed);
    g_autoptr(XpuIr) ir = xpu_ir_new();
    XpuLimits limits = H100;
    limits.matrix_layout.known = SUBJECTS[__i__].knows_layout;
    for (int use = 0; use < XPU_N_FRAGMENT_USES; use++)
      limits.matrix_layout.exchanged[use] = limits.matrix_layout.known && g_rand_boolean(random);
    limits.byte_layout = limits.matrix_layout;
    limits.compute_units = seed % 2 ? 1 : limits.compute_units; /* Small tensors then count as large. */
    if (g_str_equal(SUBJECTS[__i__].variants[0], "patch"))      /* which only a large layer would get */
      limits.avoided_families = 1U << XPU_FAMILY_REGISTER;
    SUBJECTS[__i__].make(&(Maker){ir, random});
    g_autoptr(XpuPlan) plan = xpu_passes_run(ir, &limits, &(XpuPlanOptions){.fp16 = TRUE}, NULL);
    fail_unless(plan != NULL);
    for (guint i = 0; i < plan->steps->len; i++) {
      g_autoptr(XpuShader) shader =
          generate(plan, plan->steps->pdata[i], random, SUBJECTS[__i__].variants[seed % 3]);
      fail_unless(shader && !strstr(shader->source, "#define EMULATED 1"));
      check_valid(compiler, shader);
      g_string_append_printf(seen, "%s\n", shader->variant);
    }
  }
  for (const char *const *variant = SUBJECTS[__i__].variants; *variant; variant++)
    fail_unless(strstr(seen->str, *variant), "no \"%s\" kernel was made", *variant);
  shaderc_compiler_release(compiler);
}
GST_END_TEST;

GST_START_TEST(probe_of_bytes_is_valid)
{
  shaderc_compiler_t compiler = shaderc_compiler_initialize();
  g_autofree char *source = xpu_matrix_layout_probe_source(&H100, TRUE);
  check_valid(compiler, &(XpuShader){.source = source, .variant = "the probe"});
  shaderc_compiler_release(compiler);
}
GST_END_TEST;

static const char *const MODELS[][2] = {
    {MADE "/transformer.onnx", "attention"},
    {CASES "/vit_attention_block/model.onnx", "stream"},
    {CASES "/squeeze_excite/model.onnx", "stream"},
    {CASES "/fusion_shared_values/model.onnx", "stream"},
};

static double relative_error(const XpuTensor *got, const XpuTensor *wanted)
{
  double difference = 0, size = 0;
  for (gint64 i = 0; i < wanted->count; i++) {
    difference = hypot(difference, xpu_tensor_get(got, i) - xpu_tensor_get(wanted, i));
    size = hypot(size, xpu_tensor_get(wanted, i));
  }
  return difference / size;
}

GST_START_TEST(whole_model_is_right_under_that_plan)
{
  g_autoptr(GError) error = NULL;
  g_autoptr(XpuDevice) device = xpu_device_open(NULL, NULL);
  g_autoptr(XpuNetwork) network = xpu_network_open(MODELS[__i__][0], NULL);
  fail_unless(network && xpu_network_specialise_as_declared(network, 0, NULL, NULL));
  XpuIr *ir = xpu_network_ir(network);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  g_autoptr(GPtrArray) wanted = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_tensor_unref);
  for (guint i = 0; i < ir->inputs->len; i++)
    g_ptr_array_add(inputs, xpu_tensor_new_random(XPU_TYPE_FLOAT32, &((XpuNode *)ir->inputs->pdata[i])->shape,
                                                  random, -1, 1));
  for (guint i = 0; i < ir->outputs->len; i++)
    g_ptr_array_add(wanted, xpu_ir_evaluate(ir, xpu_ir_output(ir, i)->node, (XpuTensor **)inputs->pdata));
  XpuLimits limits = xpu_device_info(device)->limits;
  limits.is_cpu = FALSE;
  limits.compute_units = H100.compute_units;
  limits.matrix_layout = (XpuMatrixLayout){.known = TRUE, .emulated = TRUE};
  g_autoptr(XpuModel) model = xpu_model_new(device, ir, &(XpuModelOptions){.limits = &limits}, &error);
  g_assert_no_error(error);
  g_autoptr(XpuWorkspace) workspace = xpu_workspace_new(model, NULL);
  g_autoptr(GPtrArray) got = xpu_workspace_infer(workspace, (XpuTensor **)inputs->pdata, &error);
  g_assert_no_error(error);
  for (guint i = 0; i < wanted->len; i++)
    fail_unless(
        xpu_shape_equal(&((XpuTensor *)got->pdata[i])->shape, &((XpuTensor *)wanted->pdata[i])->shape) &&
        relative_error(got->pdata[i], wanted->pdata[i]) < 5e-3);
  gboolean has_variant = FALSE;
  for (guint i = 0; i < model->n_kernels; i++)
    has_variant |= strstr(model->kernels[i].variant, MODELS[__i__][1]) != NULL;
  fail_unless(model->fp16 && has_variant);
}
GST_END_TEST;

static Suite *layout_suite(void)
{
  Suite *suite = suite_create("matrix layout");
  TCase *cases = tcase_create("matrix layout");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, kernels_for_an_h100_compile_and_are_valid, 0, G_N_ELEMENTS(SUBJECTS));
  tcase_add_test(cases, probe_of_bytes_is_valid);
  tcase_add_loop_test(cases, whole_model_is_right_under_that_plan, 0, G_N_ELEMENTS(MODELS));
  return suite;
}

GST_CHECK_MAIN(layout)
