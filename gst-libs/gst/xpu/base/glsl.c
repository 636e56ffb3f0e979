#include "base/glsl.h"

#include "base/numbers.h"

XpuGlslFloat xpu_glsl_float(float value)
{
  XpuGlslFloat literal;
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  if (!isfinite(value)) {
    g_snprintf(literal.text, sizeof literal.text, "uintBitsToFloat(0x%xu)", xpu_float_bits(value));
    return literal;
  }
  g_ascii_formatd(digits, sizeof digits, "%.9g", value);
  g_snprintf(literal.text, sizeof literal.text, signbit(value) ? "(%s%s)" : "%s%s", digits,
             strpbrk(digits, ".e") ? "" : ".0");
  return literal;
}

void xpu_glsl_define(GString *source, const char *name, gint64 value)
{
  g_string_append_printf(source, "#define %s %" G_GINT64_FORMAT "\n", name, value);
}

void xpu_glsl_define_all(GString *source, const XpuGlslDefine *defines)
{
  for (; defines->name; defines++)
    xpu_glsl_define(source, defines->name, defines->value);
}

/* The compiler calls every source "kernel", and goes on after the first fault. */
void xpu_glsl_name_fault(const char *name, GError **error)
{
  static const char SOURCE[] = "kernel";
  if (!error || !*error)
    return;
  g_autofree char *message = (*error)->message;
  const char *fault = strstr(message, ": error: ");
  while (fault && fault > message && fault[-1] != '\n')
    fault--;
  const char *after = fault && g_str_has_prefix(fault, SOURCE) ? fault + strlen(SOURCE) : NULL;
  g_autofree char *text = after ? g_strdup_printf("%s%.*s", name, (int)strcspn(after, "\n"), after)
                                : g_strdup_printf("%s: %s", name, g_strchomp(message));
  (*error)->message = g_utf8_make_valid(text, -1);
}
