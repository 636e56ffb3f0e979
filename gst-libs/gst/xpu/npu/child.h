/* Running a compiler, for a limited time. */
#pragma once

#include <glib.h>

typedef struct {
  gboolean has_succeeded;
  char *output; /* the end of all that it printed, as UTF-8 */
} XpuChildResult;

static inline void xpu_child_result_clear(XpuChildResult *result)
{
  g_clear_pointer(&result->output, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuChildResult, xpu_child_result_clear)

/* Runs @command in @folder, where it leaves a log. Fails when it cannot start, or was stopped: after so many
 * @seconds, or by the thread's current GCancellable. An error continues a sentence that starts with its name.
 */
gboolean xpu_child_run(const char *const *command, const char *folder, guint seconds, XpuChildResult *result,
                       GError **error);
