#include "decoders/modelinfo-options.h"

#include "base/error.h"
#include "decoders/modelinfo-keys.h"

#include <math.h>

static const char PREFIX[] = "xpu-";
enum { PREFIX_LENGTH = sizeof PREFIX - 1 };

static gboolean merge_own_key(XpuInferenceOptions *options, const char *section, const char *key,
                              GError **error)
{
  const char *name = key + PREFIX_LENGTH;
  g_autofree char *text = xpu_modelinfo_get(&options->modelinfo, section, key);
  g_autoptr(GError) fault = NULL;
  if (!xpu_modelinfo_check_version(&options->modelinfo, "xpu-version", error))
    return FALSE;
  if (!g_str_equal(section, XPU_MODELINFO_GROUP))
    return g_str_equal(name, "value") ||
           xpu_modelinfo_fail_at(&options->modelinfo, section, key, error,
                                 "has %s in [%s], but a tensor takes only xpu-value", key, section);
  if (g_str_equal(name, "decoder-file") && options->decoder && options->decoder != &XPU_DECODER_FILE)
    return TRUE; /* The decoder property overrides the file. */
  g_autofree char *folder = g_path_get_dirname(options->modelinfo.path);
  g_autofree char *path = g_str_has_suffix(name, "-file") && !g_path_is_absolute(text)
                              ? g_build_filename(folder, text, NULL)
                              : NULL;
  return g_str_equal(name, "version") ||
         xpu_inference_options_suggest(options, name, path ? path : text, &fault) ||
         xpu_modelinfo_fail_at(&options->modelinfo, section, key, error, "%s %s", key, fault->message);
}

static gboolean parse_range(const char *text, double *mean, double *std)
{
  char *end;
  double low = g_ascii_strtod(text, &end);
  if (end == text || end[strspn(end, " ")] != ',')
    return FALSE;
  text = strchr(end, ',') + 1;
  double high = g_ascii_strtod(text, &end);
  *std = 255 / (high - low);
  *mean = 0 - low * *std;
  return end != text && !*end && isfinite(*mean) && isfinite(*std) && *std != 0;
}

/* As one number when they are all the same, which suits any number of channels. */
static void suggest_numbers(XpuInferenceOptions *options, const char *name, const double *values, guint count)
{
  g_autoptr(GString) text = g_string_new(NULL);
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  gboolean differ = count > 1 && (values[0] != values[1] || values[0] != values[2]);
  for (guint i = 0; i < (differ ? count : 1); i++)
    g_string_append_printf(text, "%s%s", i ? "," : "",
                           g_ascii_formatd(number, sizeof number, "%.9g", values[i]));
  xpu_inference_options_suggest(options, name, text->str, NULL);
}

/* Only the section of a picture has ranges. That may be an output, whose ranges say nothing of the input. */
static gboolean merge_picture(XpuInferenceOptions *options, const char *section, GError **error)
{
  g_autofree char *text = xpu_modelinfo_get(&options->modelinfo, section, "ranges");
  if (!text)
    return TRUE;
  g_auto(GStrv) ranges = xpu_modelinfo_split(text, ";");
  guint count = g_strv_length(ranges);
  double means[3], stds[3];
  gboolean is_valid = count == 1 || count == 3;
  for (guint i = 0; is_valid && i < count; i++)
    is_valid = parse_range(ranges[i], &means[i], &stds[i]);
  if (!is_valid)
    return xpu_modelinfo_fail_at(
        &options->modelinfo, section, "ranges", error,
        "has ranges=%s in [%s], but needs one or three of MIN,MAX between semicolons", text, section);
  g_autofree char *direction = xpu_modelinfo_get(&options->modelinfo, section, "dir");
  if (direction && !g_ascii_strcasecmp(direction, "output")) {
    options->has_output_ranges |= !options->output_mean && !options->output_std;
    suggest_numbers(options, "output-mean", means, count);
    suggest_numbers(options, "output-std", stds, count);
    return TRUE;
  }
  options->has_ranges |= !options->mean && !options->std;
  suggest_numbers(options, "mean", means, count);
  suggest_numbers(options, "std", stds, count);
  XpuShape shape = xpu_modelinfo_dims(&options->modelinfo, section);
  XpuPictureAxes axes;
  if (xpu_picture_axes(&shape, &axes) && MIN(shape.dims[axes.width], shape.dims[axes.height]) > 0) {
    g_autofree char *size =
        g_strdup_printf("%dx%d", (int)shape.dims[axes.width], (int)shape.dims[axes.height]);
    xpu_inference_options_suggest(options, "input-size", size, NULL);
  }
  return TRUE;
}

static gboolean merge_section(XpuInferenceOptions *options, const char *section, GError **error)
{
  g_auto(GStrv) keys = g_key_file_get_keys(options->modelinfo.keys, section, NULL, NULL);
  g_autofree char *dims = xpu_modelinfo_get(&options->modelinfo, section, "dims");
  if (dims && !xpu_modelinfo_parse_dims(dims, &(XpuShape){0}))
    return xpu_modelinfo_fail_at(&options->modelinfo, section, "dims", error,
                                 "has dims=%s in [%s], but needs numbers between commas", dims, section);
  for (char **key = keys; *key; key++)
    if (g_str_has_prefix(*key, PREFIX) && !merge_own_key(options, section, *key, error))
      return FALSE;
  return merge_picture(options, section, error);
}

static gboolean check_one_decoder(const XpuInferenceOptions *options, GError **error)
{
  gboolean has_both = options->decoder_file && *options->decoder_file && options->decoder &&
                      options->decoder != &XPU_DECODER_FILE;
  return !has_both || xpu_fail(error, XPU_ERROR_INVALID,
                               "decoder=%s and decoder-file both say how to read the model. Set only one.",
                               options->decoder->name);
}

static gboolean check_one_decoder_key(const XpuModelinfo *info, GError **error)
{
  g_autofree char *name = xpu_modelinfo_get(info, XPU_MODELINFO_GROUP, "xpu-decoder"),
                  *file = xpu_modelinfo_get(info, XPU_MODELINFO_GROUP, "xpu-decoder-file");
  return !name || !file || !g_ascii_strcasecmp(name, "auto") ||
         !g_ascii_strcasecmp(name, XPU_DECODER_FILE.name) ||
         xpu_modelinfo_fail_at(
             info, XPU_MODELINFO_GROUP, "xpu-decoder", error,
             "xpu-decoder=%s and xpu-decoder-file both say how to read the model, so keep only one", name);
}

gboolean xpu_modelinfo_merge(XpuInferenceOptions *options, GError **error)
{
  if (!check_one_decoder(options, error) ||
      !xpu_modelinfo_open(&options->modelinfo, options->model_file, error))
    return FALSE;
  if (!options->modelinfo.keys)
    return TRUE;
  if (!xpu_modelinfo_check_keys(&options->modelinfo, error) ||
      !xpu_modelinfo_check_version(&options->modelinfo, "version", error) ||
      !check_one_decoder_key(&options->modelinfo, error))
    return FALSE;
  /* Our own keys come first, and so overrule upstream's. */
  if (!merge_section(options, XPU_MODELINFO_GROUP, error))
    return FALSE;
  g_auto(GStrv) sections = g_key_file_get_groups(options->modelinfo.keys, NULL);
  for (char **section = sections; *section; section++)
    if (!g_str_equal(*section, XPU_MODELINFO_GROUP) && !merge_section(options, *section, error))
      return FALSE;
  g_autofree char *group = xpu_modelinfo_get(&options->modelinfo, XPU_MODELINFO_GROUP, "group-id");
  return g_strcmp0(group, XPU_SSD_GROUP_ID) != 0 ||
         xpu_inference_options_suggest(options, "box-format", "yxyx", error);
}
