/* The little of a decoder-file that the host must understand: its "#pragma xpu" lines, and the names that it
 * uses. The rest is the GLSL compiler's business. */
#pragma once

#include <glib.h>

typedef enum {
  XPU_PRAGMA_CANDIDATES,
  XPU_PRAGMA_CLASSES,
  XPU_PRAGMA_KEYPOINTS,
  XPU_PRAGMA_ORIENTED,
  XPU_PRAGMA_SUPPRESS,
  XPU_N_PRAGMAS
} XpuPragma;

typedef struct {
  gint64 values[XPU_N_PRAGMAS];
  char *code; /* with comments, pragmas and #version blanked, and every line where it was */
} XpuHeadFile;

/* The pragmas' sums may use the @constants, which map names to gint64 *. Errors begin with the file's @name,
 * and the line if there is one. @file needs clearing after a failure too. */
gboolean xpu_head_file_parse(XpuHeadFile *file, const char *name, const char *text, GHashTable *constants,
                             GError **error);
void xpu_head_file_clear(XpuHeadFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuHeadFile, xpu_head_file_clear)

/* The first line whose code has this @word, or 0. */
int xpu_head_file_find(const XpuHeadFile *file, const char *word);
