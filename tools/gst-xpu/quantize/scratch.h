/* A private temporary folder, which is also removed when a signal ends the process. There is one at a time.
 */
#pragma once

#include <glib.h>

/* The paths of the only files that it may hold. */
typedef struct {
  char *folder, *model, *modelinfo, *frame;
} Scratch;

Scratch *scratch_new(GError **error);
void scratch_free(Scratch *scratch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scratch, scratch_free)

/* Makes a new file at @path, which is one of those. */
gboolean scratch_write(const char *path, gconstpointer data, gsize size, GError **error);
