#define _GNU_SOURCE
#include "ort/library.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

/* Debian names the file after the minor version, and has no libonnxruntime.so.1. */
enum { NEWEST_DEBIAN_NAME = 40, NEWEST_CALLS = 24, EXIT_PATIENCE_S = 10 };

typedef struct {
  void *const *(*get_api)(uint32_t level);
  const char *(*get_version)(void);
} ApiBase;

static XpuOrt ort;
static void *handle;

static const char *named_library(void)
{
  const char *name = g_getenv("GST_XPU_ONNXRUNTIME");
  return name && *name ? name : NULL;
}

gboolean xpu_ort_is_named(void)
{
  return named_library() != NULL;
}

/* AMD's Ryzen AI has a library of its own, which is the only one with its provider. */
static char *find_ryzen_ai(void)
{
  const char *folder = g_getenv("RYZEN_AI_INSTALLATION_PATH");
  g_autofree char *path =
      folder && *folder ? g_build_filename(folder, "onnxruntime", "lib", "libonnxruntime.so", NULL) : NULL;
  return path && g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

static gboolean open_library(GError **error)
{
  const int flags = RTLD_NOW | RTLD_LOCAL;
  g_autofree char *chosen = named_library() ? g_strdup(named_library()) : find_ryzen_ai();
  if (chosen)
    return (handle = dlopen(chosen, flags)) ||
           xpu_fail(error, XPU_ERROR_DEVICE, "the ONNX Runtime that %s names cannot be loaded: %s",
                    named_library() ? "GST_XPU_ONNXRUNTIME" : "RYZEN_AI_INSTALLATION_PATH", dlerror());
  handle = dlopen("libonnxruntime.so.1", flags);
  for (int level = NEWEST_DEBIAN_NAME; !handle && level >= XPU_ORT_OLDEST; level--) {
    g_autofree char *name = g_strdup_printf("libonnxruntime.so.1.%d", level);
    handle = dlopen(name, flags);
  }
  return handle || (handle = dlopen("libonnxruntime.so", flags)) ||
         xpu_fail(error, XPU_ERROR_DEVICE,
                  "ONNX Runtime is not installed. Install libonnxruntime 1.%d or later, or set "
                  "GST_XPU_ONNXRUNTIME to its file.",
                  XPU_ORT_OLDEST);
}

static gboolean find_calls(GError **error)
{
  struct link_map *map;
  const ApiBase *(*get_base)(void) = dlsym(handle, "OrtGetApiBase");
  ort.path = dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "libonnxruntime";
  if (!get_base)
    return xpu_fail(error, XPU_ERROR_DEVICE, "%s is not ONNX Runtime: it has no OrtGetApiBase", ort.path);
  ort.version = get_base()->get_version();
  ort.level = g_str_has_prefix(ort.version, "1.") ? (int)strtol(ort.version + 2, NULL, 10) : 0;
  void *const *table = ort.level >= XPU_ORT_OLDEST ? get_base()->get_api(MIN(ort.level, NEWEST_CALLS)) : NULL;
  if (!table)
    return xpu_fail(
        error, XPU_ERROR_DEVICE,
        "%s is ONNX Runtime %s, but 1.%d or a later 1.x is needed. Set GST_XPU_ONNXRUNTIME to one.", ort.path,
        ort.version, XPU_ORT_OLDEST);
#define TAKE(place, name, ...) ort.name = table[place];
  XPU_ORT_CALLS_21(TAKE)
  if (ort.level >= 22) {
    XPU_ORT_CALLS_22(TAKE)
  }
  if (ort.level >= 24) {
    XPU_ORT_CALLS_24(TAKE)
  }
  GST_INFO("ONNX Runtime %s is in %s", ort.version, ort.path);
  return TRUE;
}

/* Returns the GError, or NULL. */
static gpointer load(gpointer unused)
{
  GError *error = NULL;
  /* Microsoft's builds report to Microsoft, and read this as they are loaded. No call stops all of it. */
  if (g_strcmp0(g_getenv("ORT_DISABLE_TELEMETRY"), "1") != 0)
    g_setenv("ORT_DISABLE_TELEMETRY", "1", TRUE);
  return open_library(&error) && find_calls(&error) ? NULL : error;
}

static const XpuOrt *give(const GError *fault, GError **error)
{
  if (fault)
    g_propagate_error(error, g_error_copy(fault));
  return fault ? NULL : &ort;
}

const XpuOrt *xpu_ort_load(GError **error)
{
  static GOnce once = G_ONCE_INIT;
  return give(g_once(&once, load, NULL), error);
}

/* It quotes the model's names, which must not steer a terminal. */
static char *make_line(const char *message)
{
  char *text = g_utf8_make_valid(message, -1);
  for (char *at = text; *at; at++)
    *at = g_ascii_iscntrl(*at) ? ' ' : *at;
  return g_strstrip(text);
}

gboolean xpu_ort_check(OrtStatus *status, GError **error)
{
  if (!status)
    return TRUE;
  g_autofree char *text = make_line(ort.GetErrorMessage(status));
  ort.ReleaseStatus(status);
  return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "%s", text);
}

static GPrivate logged_error = G_PRIVATE_INIT(g_free);

char *xpu_ort_take_logged_error(void)
{
  char *text = g_private_get(&logged_error);
  g_private_set(&logged_error, NULL);
  return text;
}

static _Thread_local gboolean has_retreated;

gboolean xpu_ort_take_retreat(void)
{
  gboolean has = has_retreated;
  has_retreated = FALSE;
  return has;
}

void xpu_ort_log(void *data, unsigned severity, const char *category, const char *id, const char *place,
                 const char *message)
{
  const char *cause = g_strrstr(message, "[ERROR] "); /* after the C++ function that threw it */
  has_retreated |= strstr(message, "Falling back to OV CPU") != NULL;
  if (severity >= XPU_ORT_LOG_ERROR)
    g_private_replace(&logged_error, make_line(cause ? cause + strlen("[ERROR] ") : message));
  GST_CAT_LEVEL_LOG(xpu_log_category(XPU_LOG_MODEL),
                    severity >= XPU_ORT_LOG_WARNING ? GST_LEVEL_INFO : GST_LEVEL_LOG, NULL,
                    "ONNX Runtime: %s", message);
}

static gboolean create_env(GError **error)
{
  return xpu_ort_check(
      ort.CreateEnvWithCustomLogger(xpu_ort_log, NULL, XPU_ORT_LOG_WARNING, "gst-xpu", &ort.env), error);
}

/* Writes what was caught to stderr after all, but for the noise. It may be another thread's. */
static void pass_on(int caught)
{
  g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(caught, FALSE, NULL);
  gsize size = file ? g_mapped_file_get_length(file) : 0;
  g_autofree char *text = g_strndup(size ? g_mapped_file_get_contents(file) : "", size);
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (char **line = lines; *line; line++)
    if (**line && !g_str_has_prefix(*line, "Schema error: "))
      (void)fprintf(stderr, "%s\n", *line);
}

/* Where ONNX is a shared library, as in Debian, both it and ONNX Runtime register every operator, and it
 * writes two lines to stderr for each that comes twice. It does its part when it is first asked for the list.
 */
static gboolean create_env_quietly(GError **error)
{
  void *(*list_operators)(void) = dlsym(handle, "_ZN4onnx16OpSchemaRegistry3mapB5cxx11Ev");
  if (!list_operators)
    return create_env(error);
  int caught = memfd_create("stderr", MFD_CLOEXEC), kept = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
  gboolean catches = caught >= 0 && kept >= 0 && dup2(caught, STDERR_FILENO) >= 0;
  gboolean is_created = create_env(error);
  list_operators();
  if (catches && dup2(kept, STDERR_FILENO) >= 0)
    pass_on(caught);
  if (caught >= 0)
    close(caught);
  if (kept >= 0)
    close(kept);
  return is_created;
}

/* Some plugins call their provider by the name that they are registered under, so it is the usual one. */
static char *name_plugin(const char *path)
{
  static const char *const KNOWN[][2] = {{"qnn", "QNN"}, {"openvino", "OpenVINO"}, {"vitisai", "VitisAI"}};
  g_autofree char *file = g_path_get_basename(path);
  for (guint i = 0; i < G_N_ELEMENTS(KNOWN); i++)
    if (strstr(file, KNOWN[i][0]))
      return g_strconcat(KNOWN[i][1], "ExecutionProvider", NULL);
  return g_steal_pointer(&file);
}

static gboolean register_plugins(GError **error)
{
  const char *list = g_getenv("GST_XPU_PROVIDERS");
  g_auto(GStrv) names = g_strsplit(list ? list : "", G_SEARCHPATH_SEPARATOR_S, -1);
  g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
  for (char **name = names; *name; name++) {
    if (!**name)
      continue;
    if (ort.level < XPU_ORT_PLUGINS)
      return xpu_fail(error, XPU_ERROR_DEVICE, "the plugins of GST_XPU_PROVIDERS need 1.%d or later",
                      XPU_ORT_PLUGINS);
    g_autofree char *path = g_canonicalize_filename(*name, NULL), *id = name_plugin(path);
    if (!xpu_ort_check(ort.RegisterExecutionProviderLibrary(ort.env, id, path), error)) {
      g_prefix_error(error, "the plugin %s of GST_XPU_PROVIDERS is refused: ", *name);
      return FALSE;
    }
    g_strv_builder_add(paths, path);
  }
  ort.plugins = g_strv_builder_end(paths);
  return TRUE;
}

/* Returns the GError, or NULL. */
static gpointer start(gpointer unused)
{
  GError *error = NULL;
  if (create_env_quietly(&error) && xpu_ort_check(ort.DisableTelemetryEvents(ort.env), &error) &&
      xpu_ort_check(ort.CreateCpuMemoryInfo(XPU_ORT_DEVICE_ALLOCATOR, XPU_ORT_DEFAULT_MEMORY, &ort.host),
                    &error) &&
      xpu_ort_check(ort.CreateRunOptions(&ort.quiet), &error) &&
      xpu_ort_check(ort.RunOptionsSetRunLogSeverityLevel(ort.quiet, XPU_ORT_LOG_ERROR), &error) &&
      register_plugins(&error)) {
    xpu_ort_watch_exit();
    return NULL;
  }
  g_prefix_error(&error, "ONNX Runtime %s in %s cannot start: ", ort.version, ort.path);
  error->code = XPU_ERROR_DEVICE;
  return error;
}

const XpuOrt *xpu_ort_start(GError **error)
{
  static GOnce once = G_ONCE_INIT;
  return xpu_ort_load(error) ? give(g_once(&once, start, NULL), error) : NULL;
}

static GMutex lock;
static GCond changed;
static guint n_inside[2]; /* by whether they compile */
static gboolean is_exiting;

/* A provider cannot be made to stop compiling. Rather than destroy what it is using, the process then ends
 * without the handlers that are left. */
static void let_threads_leave(int status, void *process)
{
  if (getpid() != GPOINTER_TO_INT(process)) /* A child of fork() has none of the threads. */
    return;
  gint64 deadline = xpu_now() + EXIT_PATIENCE_S * XPU_SECOND;
  XPU_LOCKED(&lock);
  is_exiting = TRUE;
  while (n_inside[FALSE] && xpu_now() < deadline)
    xpu_cond_wait_until(&changed, &lock, deadline);
  if (n_inside[FALSE] || n_inside[TRUE]) {
    (void)fflush(NULL);
    _exit(status);
  }
}

/* Handlers run in the opposite order to that in which they were added. */
void xpu_ort_watch_exit(void)
{
  on_exit(let_threads_leave, GINT_TO_POINTER(getpid()));
}

gboolean xpu_ort_enter(gboolean compiles, GError **error)
{
  XPU_LOCKED(&lock);
  n_inside[compiles] += !is_exiting;
  return !is_exiting || xpu_fail(error, XPU_ERROR_DEVICE, "the process is exiting");
}

void xpu_ort_leave(gboolean compiles)
{
  XPU_LOCKED(&lock);
  n_inside[compiles]--;
  g_cond_broadcast(&changed);
}
