#include "output.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const char LABELS_KEY[] = "xpu-labels-file";

static gboolean are_same_file(const char *a, const char *b)
{
  struct stat first, second;
  return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

static gboolean refuse(const char *path, const char *cause, GError **error)
{
  g_autofree char *name = g_filename_display_name(path);
  return xpu_fail(error, XPU_ERROR_FILE, "%s: %s. Choose another --output.", name, cause);
}

static gboolean check_target(const char *path, const XpuInferenceOptions *options, char *const *samples,
                             GError **error)
{
  const char *const inputs[] = {options->model_file, options->modelinfo.path, options->labels_file};
  gboolean is_input = FALSE;
  for (guint i = 0; i < G_N_ELEMENTS(inputs); i++)
    is_input |= are_same_file(path, inputs[i]);
  for (; *samples; samples++)
    is_input |= are_same_file(path, *samples);
  if (is_input)
    return refuse(path, "is one of the input files, which are never replaced", error);
  if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
    return refuse(path, "is not a regular file", error);
  g_autofree char *folder = g_path_get_dirname(path), *inside = g_build_filename(folder, ".", NULL);
  if (access(inside, W_OK | X_OK) == 0)
    return TRUE;
  g_autofree char *cause = g_strdup_printf("cannot be written: %s", g_strerror(errno));
  return refuse(path, cause, error);
}

gboolean output_check(const char *path, const XpuInferenceOptions *options, char *const *samples,
                      GError **error)
{
  g_autofree char *beside = g_strconcat(path, ".modelinfo", NULL);
  if (!check_target(path, options, samples, error))
    return FALSE;
  if (options->modelinfo.path)
    return check_target(beside, options, samples, error);
  XpuModelinfo stray = {0};
  xpu_modelinfo_open(&stray, path, NULL);
  gboolean is_clear =
      !stray.path ||
      refuse(stray.path, "would apply to the new model, though the original has no such file", error);
  xpu_modelinfo_clear(&stray);
  return is_clear;
}

/* The original's text, but for a path that would lead elsewhere from beside @model. */
static char *moved_modelinfo(const XpuModelinfo *info, const char *model, GError **error)
{
  g_autofree char *from = g_path_get_dirname(info->path), *to = g_path_get_dirname(model),
                  *labels = xpu_modelinfo_get(info, XPU_MODELINFO_GROUP, LABELS_KEY),
                  *text = xpu_file_read_text(info->path, error);
  if (!text)
    return NULL;
  if (!labels || g_path_is_absolute(labels) || are_same_file(from, to))
    return g_strconcat(text, "\n", NULL);
  g_autoptr(GKeyFile) keys = g_key_file_new();
  if (!g_key_file_load_from_data(keys, text, -1, G_KEY_FILE_KEEP_COMMENTS | G_KEY_FILE_KEEP_TRANSLATIONS,
                                 error))
    return NULL;
  g_autofree char *here = g_get_current_dir(), *folder = xpu_file_in(here, from),
                  *absolute = g_build_filename(folder, labels, NULL);
  g_key_file_set_value(keys, XPU_MODELINFO_GROUP, LABELS_KEY, absolute);
  return g_key_file_to_data(keys, NULL, NULL);
}

gboolean output_prepare_scratch(const Scratch *scratch, const XpuModelinfo *info, GError **error)
{
  g_autofree char *text = info->path ? moved_modelinfo(info, scratch->model, error) : NULL;
  return !info->path || (text && scratch_write(scratch->modelinfo, text, strlen(text), error));
}

static gboolean write_whole(const char *path, gconstpointer data, gsize size, GError **error)
{
  g_autoptr(GError) fault = NULL;
  return g_file_set_contents_full(path, data, (gssize)size,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0666,
                                  &fault) ||
         refuse(path, fault->message, error);
}

/* The model comes last, so that it is never there without its settings. */
gboolean output_write(const char *path, GBytes *model, const XpuModelinfo *info, GError **error)
{
  g_autofree char *beside = g_strconcat(path, ".modelinfo", NULL),
                  *text = info->path ? moved_modelinfo(info, path, error) : NULL;
  gboolean is_new = text && !g_file_test(beside, G_FILE_TEST_EXISTS);
  if (info->path && !(text && write_whole(beside, text, strlen(text), error)))
    return FALSE;
  gboolean is_written = write_whole(path, g_bytes_get_data(model, NULL), g_bytes_get_size(model), error);
  if (!is_written && is_new)
    unlink(beside);
  return is_written;
}
