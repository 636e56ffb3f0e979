/* A progress bar on standard error, when that is a terminal. It is wiped when it ends. */
#pragma once

#include <glib.h>

typedef struct {
  const char *title;
  guint done, total;
} Progress;

Progress progress_start(const char *title, guint total);
void progress_step(Progress *progress);
void progress_end(Progress *progress);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Progress, progress_end)
