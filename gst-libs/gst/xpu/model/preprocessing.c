#include "model/preprocessing.h"

#include "base/error.h"
#include "base/numbers.h"
#include "ir/layout.h"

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
  g_auto(GStrv) parts = g_strsplit(text, ",", -1);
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
