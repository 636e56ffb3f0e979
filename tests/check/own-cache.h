/* An empty disk cache, for a test of what is remembered. */
#pragma once

#include <glib/gstdio.h>

static inline char *make_own_cache(void)
{
  char *folder = g_dir_make_tmp(NULL, NULL);
  g_setenv("GST_XPU_CACHE_DIR", folder, TRUE);
  return folder;
}

/* Takes @folder. */
static inline void remove_own_cache(char *folder)
{
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_unlink(path);
  }
  g_rmdir(folder);
  g_free(folder);
}
