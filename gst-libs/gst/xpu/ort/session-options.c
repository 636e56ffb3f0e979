#include "ort/session-options.h"

#include "base/cache.h"
#include "base/error.h"

#include <unistd.h>

enum { MAX_THREADS = 1024 };

/* For the provider itself. Both hold strings. */
typedef struct {
  GPtrArray *keys, *values;
} Pairs;

static void pairs_clear(Pairs *pairs)
{
  g_ptr_array_unref(pairs->keys);
  g_ptr_array_unref(pairs->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pairs, pairs_clear)

static gboolean pairs_have(const Pairs *pairs, const char *key)
{
  return g_ptr_array_find_with_equal_func(pairs->keys, key, g_str_equal, NULL);
}

/* The first value of a key stays, and the user's come first. */
static void pairs_add(Pairs *pairs, const char *key, const char *value)
{
  if (pairs_have(pairs, key))
    return;
  g_ptr_array_add(pairs->keys, g_strdup(key));
  g_ptr_array_add(pairs->values, g_strdup(value));
}

static gboolean is_npu(const XpuProvider *provider)
{
  return g_str_equal(provider->device, "npu");
}

/* It keeps what it compiles in a folder of its own. */
static void complete_vitis_ai(const XpuOrt *ort, const XpuProvider *provider, const char *key, Pairs *pairs)
{
  g_autofree char *cache = xpu_cache_folder(), *folder = g_build_filename(cache, "vitisai", NULL);
  pairs_add(pairs, "cache_dir", folder);
  pairs_add(pairs, "cache_key", key);
}

/* So does this one. It cannot load the contexts that it writes for the CPU. */
static void complete_open_vino(const XpuOrt *ort, const XpuProvider *provider, const char *key, Pairs *pairs)
{
  g_autofree char *cache = xpu_cache_folder(), *folder = g_build_filename(cache, "openvino", key, NULL);
  pairs_add(pairs, "cache_dir", folder);
  if (xpu_provider_is_device(provider->device))
    pairs_add(pairs, "device_type", is_npu(provider) ? "NPU" : "CPU");
}

/* HTP is its name for the NPU. A plugin brings that library along. */
static void complete_qnn(const XpuOrt *ort, const XpuProvider *provider, const char *key, Pairs *pairs)
{
  static const char BACKEND[] = "libQnnHtp.so";
  /* Otherwise it leaves the first and last quantisers to the CPU. */
  pairs_add(pairs, "offload_graph_io_quantization", "0");
  if (pairs_have(pairs, "backend_type"))
    return;
  for (char **plugin = ort->plugins; *plugin; plugin++) {
    g_autofree char *folder = g_path_get_dirname(*plugin), *path = g_build_filename(folder, BACKEND, NULL);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
      pairs_add(pairs, "backend_path", path);
  }
  pairs_add(pairs, "backend_path", BACKEND);
}

static const struct Make {
  const char *name;
  void (*complete)(const XpuOrt *ort, const XpuProvider *provider, const char *key, Pairs *pairs);
  gboolean saves_contexts;
  gboolean options_choose_device; /* so a plugin's list of devices does not tell whether it is the NPU */
} MAKES[] = {
    {"VitisAI", complete_vitis_ai},
    {"OpenVINO", complete_open_vino},
    {"QNN", complete_qnn, .saves_contexts = TRUE, .options_choose_device = TRUE},
    {NULL},
};

static const struct Make *find_make(const XpuProvider *provider)
{
  const struct Make *make = MAKES;
  while (make->name && !g_str_equal(make->name, provider->name))
    make++;
  return make;
}

gboolean xpu_session_options_save_contexts(const XpuProvider *provider)
{
  return find_make(provider)->saves_contexts;
}

/* Leaves *@chosen NULL when the provider is built in. */
static gboolean find_plugin_device(const XpuOrt *ort, const XpuProvider *provider, const OrtEpDevice **chosen,
                                   GError **error)
{
  const OrtEpDevice *const *devices = NULL;
  size_t count = 0;
  gboolean has_npu = FALSE;
  if (*ort->plugins && !xpu_ort_check(ort->GetEpDevices(ort->env, &devices, &count), error))
    return FALSE;
  for (size_t i = 0; i < count && !has_npu; i++) {
    if (!xpu_provider_has_name(ort->EpDevice_EpName(devices[i]), provider->name))
      continue;
    has_npu = is_npu(provider) &&
              ort->HardwareDevice_Type(ort->EpDevice_Device(devices[i])) == XPU_ORT_HARDWARE_NPU;
    *chosen = has_npu || !*chosen ? devices[i] : *chosen;
  }
  return !*chosen || !is_npu(provider) || has_npu || find_make(provider)->options_choose_device ||
         xpu_fail(error, XPU_ERROR_DEVICE, "its plugin finds no NPU");
}

/* The older providers each have a structure of options, with calls of its own. */
typedef struct {
  const char *name;
  OrtStatus *(*create)(void **own);
  OrtStatus *(*update)(void *own, const char *const *keys, const char *const *values, size_t count);
  OrtStatus *(*append)(OrtSessionOptions *options, const void *own);
  void (*release)(void *own);
} OwnCalls;

#define OWN_CALLS(listed, name, v2)                                                                          \
  {listed, ort->Create##name##ProviderOptions, ort->Update##name##ProviderOptions,                           \
   ort->SessionOptionsAppendExecutionProvider_##name##v2, ort->Release##name##ProviderOptions}

static OrtStatus *append_built_in(const XpuOrt *ort, OrtSessionOptions *options, const char *name,
                                  const char *const *keys, const char *const *values, guint count)
{
  const OwnCalls older[] = {OWN_CALLS("Dnnl", Dnnl, ), OWN_CALLS("CUDA", CUDA, _V2),
                            OWN_CALLS("Tensorrt", TensorRT, _V2)};
  for (const OwnCalls *calls = older; calls < older + G_N_ELEMENTS(older); calls++) {
    if (!g_str_equal(name, calls->name))
      continue;
    void *own = NULL;
    OrtStatus *status = calls->create(&own);
    status = status ? status : calls->update(own, keys, values, count);
    status = status ? status : calls->append(options, own);
    if (own)
      calls->release(own);
    return status;
  }
  if (g_str_equal(name, "VitisAI"))
    return ort->SessionOptionsAppendExecutionProvider_VitisAI(options, keys, values, count);
  if (g_str_equal(name, "OpenVINO"))
    return ort->SessionOptionsAppendExecutionProvider_OpenVINO_V2(options, keys, values, count);
  /* The list has "Xnnpack", which this call spells in capitals. */
  return ort->SessionOptionsAppendExecutionProvider(options, g_str_equal(name, "Xnnpack") ? "XNNPACK" : name,
                                                    keys, values, count);
}

static gboolean append_provider(const XpuOrt *ort, OrtSessionOptions *options, const XpuProvider *provider,
                                const Pairs *pairs, GError **error)
{
  const char *const *keys = (const char *const *)pairs->keys->pdata;
  const char *const *values = (const char *const *)pairs->values->pdata;
  guint count = pairs->keys->len;
  const OrtEpDevice *device = NULL;
  if (xpu_provider_is_cpu(provider))
    return !count ||
           xpu_fail(error, XPU_ERROR_INVALID,
                    "it has no option \"%s\", but only threads, and those that begin with session.", keys[0]);
  if (!find_plugin_device(ort, provider, &device, error))
    return FALSE;
  OrtStatus *status = device ? ort->SessionOptionsAppendExecutionProvider_V2(options, ort->env, &device, 1,
                                                                             keys, values, count)
                             : append_built_in(ort, options, provider->name, keys, values, count);
  return xpu_ort_check(status, error);
}

static gboolean set_threads(const XpuOrt *ort, OrtSessionOptions *options, const char *text, GError **error)
{
  guint64 count;
  if (!g_ascii_string_to_unsigned(text, 10, 1, MAX_THREADS, &count, NULL))
    return xpu_fail(error, XPU_ERROR_INVALID, "threads is a number from 1 to %d, not \"%s\"", MAX_THREADS,
                    text);
  return xpu_ort_check(ort->SetIntraOpNumThreads(options, (int)count), error);
}

static gboolean set_defaults(const XpuOrt *ort, OrtSessionOptions *options, GError **error)
{
  static const char *const DEFAULTS[][2] = {
      /* Threads that spin take the cores from the decoder, and from the next frame's preprocessing. */
      {"session.intra_op.allow_spinning", "0"},
      /* On an x86 without VNNI, its fastest products of 8 bits saturate, and give wrong results. */
      {"session.x64quantprecision", "1"},
      {"session.record_ep_graph_assignment_info", "1"},
  };
  /* By itself it has a thread for each core of the machine, even those that the process may not use. */
  int allowed = (int)g_get_num_processors(), threads = allowed < sysconf(_SC_NPROCESSORS_ONLN) ? allowed : 0;
  for (guint i = 0; i < G_N_ELEMENTS(DEFAULTS); i++)
    if (!xpu_ort_check(ort->AddSessionConfigEntry(options, DEFAULTS[i][0], DEFAULTS[i][1]), error))
      return FALSE;
  return xpu_ort_check(ort->SetIntraOpNumThreads(options, threads), error);
}

static gboolean configure(const XpuOrt *ort, OrtSessionOptions *options, const XpuProvider *provider,
                          const char *key, GError **error)
{
  g_auto(Pairs) pairs = {g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
  gboolean is_set = set_defaults(ort, options, error);
  for (int i = 0; is_set && provider->options && i < gst_structure_n_fields(provider->options); i++) {
    const char *name = gst_structure_nth_field_name(provider->options, i);
    const char *value = gst_structure_get_string(provider->options, name);
    if (g_str_equal(name, "threads"))
      is_set = set_threads(ort, options, value, error);
    else if (strchr(name, '.'))
      is_set = xpu_ort_check(ort->AddSessionConfigEntry(options, name, value), error);
    else
      pairs_add(&pairs, name, value);
  }
  if (find_make(provider)->complete)
    find_make(provider)->complete(ort, provider, key, &pairs);
  return is_set && append_provider(ort, options, provider, &pairs, error);
}

OrtSessionOptions *xpu_session_options_new(const XpuOrt *ort, const XpuProvider *provider, const char *key,
                                           GError **error)
{
  OrtSessionOptions *options = NULL;
  g_autoptr(GError) fault = NULL;
  g_free(xpu_ort_take_logged_error());
  if (xpu_ort_check(ort->CreateSessionOptions(&options), &fault) &&
      configure(ort, options, provider, key, &fault))
    return options;
  g_autofree char *cause = xpu_ort_take_logged_error();
  xpu_fail(error, fault->code, "ONNX Runtime's provider %s cannot be used: %s", provider->name,
           cause ? cause : fault->message);
  ort->ReleaseSessionOptions(options);
  return NULL;
}
