/* A file that holds whole lines. Failures set errno. */
#pragma once

#include <glib.h>

typedef struct {
  char *location;  /* NULL when there is none */
  int fd;          /* -1 when closed, and until it begins if it did not exist */
  gboolean shared; /* standard output or error, where other elements may write too */
  gboolean has_begun;
} GstXpuJsonFile;

/* Finds out whether it can be written, and changes nothing. */
gboolean gst_xpu_json_file_open(GstXpuJsonFile *file, const char *location);
/* Before the first line: makes the file, or empties it, or to @append removes a last line that was cut short.
 * A file that another xpujson is writing is only added to. */
gboolean gst_xpu_json_file_begin(GstXpuJsonFile *file, gboolean append);
/* Takes back the part that was written of a line that fails. */
gboolean gst_xpu_json_file_write(const GstXpuJsonFile *file, const char *line);
/* A network file system may report a full disk only now. */
gboolean gst_xpu_json_file_close(GstXpuJsonFile *file);
