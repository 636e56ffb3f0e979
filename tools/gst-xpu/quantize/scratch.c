#include "scratch.h"

#include "base/error.h"

#include <signal.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
/* It is never freed, since a handler may be reading it on another thread. */
static Scratch current;

static void remove_files(void)
{
  unlink(current.model);
  unlink(current.modelinfo);
  unlink(current.frame);
  rmdir(current.folder);
}

static void end_by_signal(int number)
{
  remove_files();
  (void)raise(number);
}

Scratch *scratch_new(GError **error)
{
  g_autoptr(GError) fault = NULL;
  char *folder = g_dir_make_tmp("gst-xpu-quantize-XXXXXX", &fault);
  if (!folder) {
    xpu_fail(error, XPU_ERROR_FILE, "%s. Set TMPDIR to a folder that can be written.", fault->message);
    return NULL;
  }
  current = (Scratch){.folder = folder,
                      .model = g_build_filename(folder, "int8.onnx", NULL),
                      .modelinfo = g_build_filename(folder, "int8.onnx.modelinfo", NULL),
                      .frame = g_build_filename(folder, "frame", NULL)};
  for (guint i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
    struct sigaction action;
    if (sigaction(SIGNALS[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL) /* and not under nohup */
      sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = end_by_signal, .sa_flags = SA_RESETHAND}, NULL);
  }
  return &current;
}

void scratch_free(Scratch *scratch)
{
  if (scratch)
    remove_files();
}

gboolean scratch_write(const char *path, gconstpointer data, gsize size, GError **error)
{
  g_autoptr(GError) fault = NULL;
  unlink(path); /* The old file may be mapped. */
  return g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, &fault) ||
         xpu_fail(error, XPU_ERROR_FILE, "%s. Set TMPDIR to a folder with more room.", fault->message);
}
