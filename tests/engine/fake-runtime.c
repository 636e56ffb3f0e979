/* The system's ONNX Runtime, with a vendor's provider that is really XNNPACK, and with faults on request.
 *
 *   FAKE_VERSION   the version that it claims
 *   FAKE_PROVIDER  the name of one more provider
 *   FAKE_LOG       a file that gets a line for each of that provider's options, and for each compilation
 *   FAKE_SECONDS   how long compiling takes
 *   FAKE_FAULT     "run" or "wrong" for that provider's runs, "context" to refuse its saved contexts, or
 *                  "retreat" to say what OpenVINO's does when it gives up the NPU */
#include <dlfcn.h>
#include <glib.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>

/* A context is the model itself after this, which is a field that no ONNX file has. */
static const char CONTEXT_MARK[] = {(char)0xf8, 0x06, 0x01};

static const OrtApiBase *real_base;
static const OrtApi *real;
static OrtApi api;
static const OrtSessionOptions *vendors_options;
static const OrtSession *vendors_session;
static char *context_path;
static OrtLoggingFunction logger;

static void note(const char *key, const char *value)
{
  FILE *file = g_getenv("FAKE_LOG") ? fopen(g_getenv("FAKE_LOG"), "ae") : NULL;
  if (file) {
    (void)fprintf(file, "%s=%s\n", key, value ? value : "");
    (void)fclose(file);
  }
}

static gboolean has_fault(const char *name)
{
  return !g_strcmp0(g_getenv("FAKE_FAULT"), name);
}

__attribute__((constructor)) static void start(void)
{
  note("telemetry-off", g_getenv("ORT_DISABLE_TELEMETRY"));
}

static OrtStatus *create_env(OrtLoggingFunction log, void *data, OrtLoggingLevel level, const char *id,
                             OrtEnv **env)
{
  logger = log;
  return real->CreateEnvWithCustomLogger(log, data, level, id, env);
}

static OrtStatus *list_providers(char ***names, int *count)
{
  g_autofree char *list =
      g_strdup_printf("%sExecutionProvider CPUExecutionProvider", g_getenv("FAKE_PROVIDER"));
  *names = g_strsplit(g_getenv("FAKE_PROVIDER") ? list : "CPUExecutionProvider", " ", -1);
  *count = (int)g_strv_length(*names);
  return NULL;
}

static OrtStatus *release_providers(char **names, int count)
{
  g_strfreev(names);
  return NULL;
}

static OrtStatus *append(OrtSessionOptions *options, const char *name, const char *const *keys,
                         const char *const *values, size_t count)
{
  note("provider", name);
  if (g_str_equal(name, "QNN"))
    (void)puts("The real one prints a line here too.");
  for (size_t i = 0; i < count; i++)
    note(keys[i], values[i]);
  vendors_options = options;
  return real->SessionOptionsAppendExecutionProvider(options, "XNNPACK", NULL, NULL, 0);
}

static OrtStatus *append_vitis_ai(OrtSessionOptions *options, const char *const *keys,
                                  const char *const *values, size_t count)
{
  return append(options, "VitisAI", keys, values, count);
}

static OrtStatus *append_open_vino(OrtSessionOptions *options, const char *const *keys,
                                   const char *const *values, size_t count)
{
  return append(options, "OpenVINO", keys, values, count);
}

static OrtStatus *configure(OrtSessionOptions *options, const char *key, const char *value)
{
  if (g_str_equal(key, "ep.context_file_path"))
    context_path = g_strdup(value);
  return g_str_has_prefix(key, "ep.context_") ? NULL : real->AddSessionConfigEntry(options, key, value);
}

static OrtStatus *create_session(const OrtEnv *env, const void *model, size_t size,
                                 const OrtSessionOptions *options, OrtSession **session)
{
  if (options != vendors_options)
    return real->CreateSessionFromArray(env, model, size, options, session);
  vendors_options = NULL;
  gboolean is_context = size > sizeof CONTEXT_MARK && !memcmp(model, CONTEXT_MARK, sizeof CONTEXT_MARK);
  if (is_context && has_fault("context"))
    return real->CreateStatus(ORT_INVALID_GRAPH, "the context is of another driver");
  if (has_fault("retreat"))
    logger(NULL, ORT_LOGGING_LEVEL_WARNING, "", "", "", "Falling back to OV CPU for execution");
  note("loads", is_context ? "context" : "model");
  if (!is_context && g_getenv("FAKE_SECONDS"))
    g_usleep((gulong)(g_ascii_strtod(g_getenv("FAKE_SECONDS"), NULL) * G_USEC_PER_SEC));
  g_autofree char *path = g_steal_pointer(&context_path);
  g_autoptr(GString) context = g_string_new_len(CONTEXT_MARK, sizeof CONTEXT_MARK);
  g_string_append_len(context, model, (gssize)size);
  if (path)
    g_file_set_contents(path, context->str, (gssize)context->len, NULL);
  OrtStatus *status = real->CreateSessionFromArray(env, model, size, options, session);
  vendors_session = *session;
  return status;
}

static void release_session(OrtSession *session)
{
  vendors_session = session == vendors_session ? NULL : vendors_session;
  real->ReleaseSession(session);
}

static OrtStatus *run(OrtSession *session, const OrtRunOptions *options, const char *const *input_names,
                      const OrtValue *const *inputs, size_t n_inputs, const char *const *output_names,
                      size_t n_outputs, OrtValue **outputs)
{
  if (session == vendors_session && has_fault("run"))
    return real->CreateStatus(ORT_EP_FAIL, "the firmware\nhas stopped");
  OrtStatus *status =
      real->Run(session, options, input_names, inputs, n_inputs, output_names, n_outputs, outputs);
  float *values;
  if (!status && session == vendors_session && has_fault("wrong") &&
      !(status = real->GetTensorMutableData(outputs[0], (void **)&values)))
    values[0] += 1e3F;
  return status;
}

static const OrtApi *get_api(uint32_t level)
{
  real = real_base->GetApi(ORT_API_VERSION);
  api = *real;
  api.CreateEnvWithCustomLogger = create_env;
  api.GetAvailableProviders = list_providers;
  api.ReleaseAvailableProviders = release_providers;
  api.SessionOptionsAppendExecutionProvider = append;
  api.SessionOptionsAppendExecutionProvider_VitisAI = append_vitis_ai;
  api.SessionOptionsAppendExecutionProvider_OpenVINO_V2 = append_open_vino;
  api.AddSessionConfigEntry = configure;
  api.CreateSessionFromArray = create_session;
  api.ReleaseSession = release_session;
  api.Run = run;
  return &api;
}

static const char *get_version(void)
{
  return g_getenv("FAKE_VERSION") ? g_getenv("FAKE_VERSION") : real_base->GetVersionString();
}

const OrtApiBase *OrtGetApiBase(void)
{
  static const OrtApiBase base = {.GetApi = get_api, .GetVersionString = get_version};
  const OrtApiBase *(*get_base)(void) = dlsym(dlopen("libonnxruntime.so", RTLD_NOW), "OrtGetApiBase");
  real_base = get_base();
  return &base;
}
