/* Reading the files that users name. Errors give the cause, and leave naming the file to the caller. */
#pragma once

#include <glib.h>

typedef struct {
  int fd;
  gint64 size;
  char identity[5 * 17]; /* the same by whatever path, until the file is changed or replaced */
} XpuFile;

/* Opens a regular file. @file is to be closed after a failure too. */
gboolean xpu_file_open(XpuFile *file, const char *path, GError **error);
void xpu_file_close(XpuFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(XpuFile, xpu_file_close)

GBytes *xpu_file_read_part(const XpuFile *file, gint64 offset, gint64 size, GError **error);
/* As much as signature.h needs. */
GBytes *xpu_file_read_start(const XpuFile *file, GError **error);
GBytes *xpu_file_read_all(const XpuFile *file, gint64 most_bytes, GError **error);

/* Opens a file, and reads all of it. */
GBytes *xpu_file_read(const char *path, GError **error);

/* The path of @name, when a file in @folder names it. */
char *xpu_file_in(const char *folder, const char *name);

/* Whether both are open, and on one file. */
gboolean xpu_same_file(int a, int b);

/* Reads UTF-8, marked UTF-16 or UTF-32, or Windows-1252, as UTF-8. It has no byte-order mark and no blanks at
 * its end, and every line ends in "\n". */
char *xpu_file_read_text(const char *path, GError **error);
