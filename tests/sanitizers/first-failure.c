/* Ends a test program at its first failed check. With CK_FORK=no the next test would run in the same process,
 * and wait for ever for the tasks that the failed one left behind, so that the failure was never printed. */
#include <gst/check/gstcheck.h>

/* It replaces the function of that name in gst-check. */
void _ck_assert_failed(const char *file, int line, const char *expr, ...)
{
  va_list arguments;
  va_start(arguments, expr);
  const char *format = va_arg(arguments, const char *);
  g_printerr("%s:%d: %s\n", file, line, format ? g_strdup_vprintf(format, arguments) : expr);
  va_end(arguments);
  _Exit(EXIT_FAILURE);
}
