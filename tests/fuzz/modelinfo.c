/* The .modelinfo file beside a small model, up to the description of how to run it. */
#include "fuzz.h"

#include "decoders/description.h"
#include "decoders/modelinfo-options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
  static const char *const MODELS[] = {"identity-dynamic.onnx", "colours.onnx", "recurrent.onnx"};
  gst_init(NULL, NULL);
  g_autofree char *path = fuzz_write_confined("model.modelinfo", data, size);
  g_free(fuzz_write("labels.txt", "red\ngreen\nblue", 14));
  for (guint i = 0; i < G_N_ELEMENTS(MODELS); i++) {
    g_autoptr(GError) error = NULL;
    g_auto(XpuInferenceOptions) options = {fuzz_copy_model(MODELS[i], "model.onnx"), .pad_value = -1};
    g_autoptr(XpuNetwork) network = xpu_network_open(options.model_file, NULL);
    g_auto(XpuDescription) description = {0};
    g_assert_nonnull(network);
    gboolean taken =
        xpu_modelinfo_merge(&options, &error) && xpu_describe_model(network, &options, &description, &error);
    fuzz_check_outcome(taken, error);
  }
  return 0;
}
