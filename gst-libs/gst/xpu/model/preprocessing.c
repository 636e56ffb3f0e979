#include "model/preprocessing.h"

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "ir/layout.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

const XpuConvention XPU_CONVENTIONS[] = {
    [XPU_CONVENTION_UNIT] = {"unit", {0, 0, 0}, {255, 255, 255}, XPU_ORDER_RGB},
    [XPU_CONVENTION_SIGNED] = {"signed", {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}, XPU_ORDER_RGB},
    [XPU_CONVENTION_RAW] = {"raw", {0, 0, 0}, {1, 1, 1}, XPU_ORDER_RGB},
    {"imagenet", {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}, XPU_ORDER_RGB},
    {"unit-bgr", {0, 0, 0}, {255, 255, 255}, XPU_ORDER_BGR},
    {"raw-bgr", {0, 0, 0}, {1, 1, 1}, XPU_ORDER_BGR},
    {"caffe", {104, 117, 123}, {1, 1, 1}, XPU_ORDER_BGR},
    {0},
};

void xpu_convention_apply(const XpuConvention *convention, XpuPreprocessing *steps)
{
  memcpy(steps->mean, convention->mean, sizeof steps->mean);
  memcpy(steps->std, convention->std, sizeof steps->std);
}

void xpu_convention_range(const XpuConvention *convention, double *least, double *most)
{
  *least = INFINITY;
  *most = -INFINITY;
  for (int i = 0; i < 3; i++) {
    *least = MIN(*least, (0 - convention->mean[i]) / convention->std[i]);
    *most = MAX(*most, (255 - convention->mean[i]) / convention->std[i]);
  }
}

char *xpu_preprocess_print(const float values[3], gint64 channels)
{
  GString *text = g_string_new(NULL);
  char number[G_ASCII_DTOSTR_BUF_SIZE];
  for (int i = 0; i < channels; i++)
    g_string_append_printf(text, "%s%s", i ? "," : "",
                           g_ascii_formatd(number, sizeof number, "%.7g", values[i]));
  return g_string_free(text, FALSE);
}

gboolean xpu_preprocess_fits_half(const XpuPreprocessing *steps)
{
  for (int i = 0; i < 3; i++)
    if (MAX(fabsf(steps->mean[i]), fabsf(255 - steps->mean[i])) / fabsf(steps->std[i]) >=
        XPU_HALF_OVERFLOW - 1)
      return FALSE;
  return TRUE;
}

gboolean xpu_preprocess_parse(const char *property, const char *text, gboolean divides, gint64 channels,
                              float values[3], GError **error)
{
  if (!text || !*text)
    return TRUE;
  g_autofree char *list = g_strdelimit(g_strdup(text), "[]()", ' '); /* as copied from Python */
  g_auto(GStrv) parts = g_strsplit(list, ",", -1);
  guint count = g_strv_length(parts);
  gboolean valid = count == 1 || count == channels;
  for (guint i = 0; valid && i < 3; i++) {
    char *part = g_strstrip(parts[i % count]), *end;
    values[i] = (float)g_ascii_strtod(part, &end);
    valid = *part && !*end && isfinite(values[i]) && (!divides || values[i] != 0);
  }
  return valid ||
         xpu_fail(error, XPU_ERROR_INVALID,
                  "%s=%s: this model needs one %snumber%s, with a point for decimals", property, text,
                  divides ? "non-zero " : "", channels == 3 ? ", or three between commas" : "");
}

typedef enum { SCALE_EITHER, SCALE_FRACTIONS, SCALE_LEVELS } Scale;

/* Whether the @values suit pixels from 0 to 1, or from 0 to 255. A mean of 0 and a std of 1 suit both. */
static Scale scale_of(const char *text, const float values[3], float neutral)
{
  Scale scale = SCALE_EITHER;
  for (int i = 0; text && *text && i < 3; i++)
    if (values[i] != neutral)
      scale = MAX(scale, values[i] > 0 && values[i] < 1 ? SCALE_FRACTIONS : SCALE_LEVELS);
  return scale;
}

static void to_levels(const char *mean, const char *std, XpuPreprocessing *steps)
{
  GST_INFO("the mean and std are for pixels from 0 to 1, so they are multiplied by 255");
  for (int i = 0; i < 3; i++) {
    steps->mean[i] *= mean && *mean ? 255 : 1;
    steps->std[i] *= std && *std ? 255 : 1;
  }
}

gboolean xpu_preprocess_parse_input(const char *mean, const char *std, gboolean are_levels, gint64 channels,
                                    XpuPreprocessing *steps, GError **error)
{
  /* The least std of a set of pictures is about 0.1, and the greatest factor is 1 / 57. */
  static const float MOST_FACTOR = 0.02F;
  if (!xpu_preprocess_parse("mean", mean, FALSE, channels, steps->mean, error) ||
      !xpu_preprocess_parse("std", std, TRUE, channels, steps->std, error))
    return FALSE;
  Scale of_mean = scale_of(mean, steps->mean, 0), of_std = scale_of(std, steps->std, 1);
  if (are_levels || (of_mean != SCALE_FRACTIONS && of_std != SCALE_FRACTIONS))
    return TRUE;
  if (of_std == SCALE_FRACTIONS && steps->std[0] < MOST_FACTOR) {
    g_autofree char *inverse =
        xpu_preprocess_print((float[]){1 / steps->std[0], 1 / steps->std[1], 1 / steps->std[2]}, channels);
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "std=%s looks like a factor, but pixels are divided by it. Set std=%s.", std, inverse);
  }
  if (of_mean == SCALE_LEVELS || of_std == SCALE_LEVELS)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "mean=%s is for pixels from 0 to %d, but std=%s for those from 0 to %d. Give both for the "
        "same, as in mean=127.5 std=127.5.",
        mean, of_mean == SCALE_LEVELS ? 255 : 1, std, of_std == SCALE_LEVELS ? 255 : 1);
  to_levels(mean, std, steps);
  return TRUE;
}

gboolean xpu_preprocess_parse_output(const char *mean, const char *std, gboolean are_levels, gint64 channels,
                                     XpuPreprocessing *steps, GError **error)
{
  if (!xpu_preprocess_parse("output-mean", mean, FALSE, channels, steps->mean, error) ||
      !xpu_preprocess_parse("output-std", std, TRUE, channels, steps->std, error))
    return FALSE;
  /* A small std proves nothing here: a depth map of thousands needs one. Half a level as a mean is for
   * rounding. */
  if (!are_levels && scale_of(mean, steps->mean, 0) == SCALE_FRACTIONS &&
      scale_of(std, steps->std, 1) == SCALE_FRACTIONS)
    to_levels(mean, std, steps);
  return TRUE;
}
