#define _GNU_SOURCE
#include "npu/child.h"

#include "base/error.h"
#include "base/file.h"

#include <gio/gio.h>
#include <glib/gstdio.h>
#include <signal.h>

enum { MAX_QUOTED_BYTES = 800 };

/* A compiler hangs in the tools that it starts. They stay in our process group, so that Ctrl-C reaches them,
 * and so must be found one by one. */
static void kill_tree(const char *pid)
{
  guint64 number;
  if (!pid || !g_ascii_string_to_unsigned(pid, 10, 2, G_MAXINT, &number, NULL))
    return;
  kill((pid_t)number, SIGSTOP); /* It starts no more, and reaps none whose number could be used again. */
  g_autofree char *path = g_build_filename("/proc", pid, "task", NULL);
  g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
  for (const char *thread; threads && (thread = g_dir_read_name(threads));) {
    g_autofree char *list = g_build_filename(path, thread, "children", NULL), *text = NULL;
    g_auto(GStrv) children = g_strsplit(g_file_get_contents(list, &text, NULL, NULL) ? text : "", " ", -1);
    for (char **child = children; *child; child++)
      kill_tree(*child);
  }
  kill((pid_t)number, SIGKILL);
}

static void note_end(GObject *child, GAsyncResult *result, gpointer has_ended)
{
  *(gboolean *)has_ended = TRUE;
}

static gboolean note_lateness(gpointer is_late)
{
  *(gboolean *)is_late = TRUE;
  return G_SOURCE_REMOVE;
}

static gboolean wake_up(GCancellable *cancellable, gpointer unused)
{
  return G_SOURCE_REMOVE;
}

static gboolean await(GSubprocess *child, guint seconds, GError **error)
{
  g_autoptr(GMainContext) context = g_main_context_new();
  g_autoptr(GSource) timer = g_timeout_source_new_seconds(seconds);
  GCancellable *cancellable = g_cancellable_get_current();
  g_autoptr(GSource) waker = g_cancellable_source_new(cancellable);
  gboolean has_ended = FALSE, is_late = FALSE;
  g_source_set_callback(timer, note_lateness, &is_late, NULL);
  g_source_set_callback(waker, G_SOURCE_FUNC(wake_up), NULL, NULL);
  g_source_attach(timer, context);
  g_source_attach(waker, context);
  g_main_context_push_thread_default(context);
  g_subprocess_wait_async(child, NULL, note_end, &has_ended);
  while (!has_ended && !is_late && !g_cancellable_is_cancelled(cancellable))
    g_main_context_iteration(context, TRUE);
  gboolean is_stopped = !has_ended;
  if (is_stopped)
    kill_tree(g_subprocess_get_identifier(child));
  while (!has_ended)
    g_main_context_iteration(context, TRUE);
  g_main_context_pop_thread_default(context);
  if (is_stopped && g_cancellable_is_cancelled(cancellable))
    return xpu_fail(error, XPU_ERROR_CANCELLED, "was cancelled");
  return !is_stopped || xpu_fail(error, XPU_ERROR_UNSUPPORTED, "was stopped after %u s", seconds);
}

static char *read_end(const char *path)
{
  g_autoptr(GBytes) log = xpu_file_read(path, NULL);
  gsize size = log ? g_bytes_get_size(log) : 0, length = MIN(size, MAX_QUOTED_BYTES);
  const char *end = length ? (const char *)g_bytes_get_data(log, NULL) + size - length : "";
  return g_strstrip(g_utf8_make_valid(end, (gssize)length));
}

gboolean xpu_child_run(const char *const *command, const char *folder, guint seconds, XpuChildResult *result,
                       GError **error)
{
  g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_autofree char *log = g_build_filename(folder, "output.log", NULL);
  g_autoptr(GError) cause = NULL;
  g_subprocess_launcher_set_cwd(launcher, folder);
  g_subprocess_launcher_set_stdout_file_path(launcher, log);
  (void)g_unlink(log); /* It would not be cut short. */
  g_autoptr(GSubprocess) child = g_subprocess_launcher_spawnv(launcher, command, &cause);
  if (!child)
    return xpu_fail(error, XPU_ERROR_FILE, "cannot be started: %s", cause->message);
  if (!await(child, seconds, error))
    return FALSE;
  xpu_child_result_clear(result);
  *result = (XpuChildResult){g_subprocess_get_successful(child), read_end(log)};
  return TRUE;
}
