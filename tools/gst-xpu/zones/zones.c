/* gst-xpu-1.0 zones: a page for drawing the zones of xpuevents on a frame of one's own camera. */
#include "zones.h"

#include "document.h"
#include "frame.h"
#include "server.h"

#include "base/error.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <unistd.h>

enum { MOST_SECONDS = 1000000 };

static char **operands;
static int port;
static double seconds = -1;

/* Before anyone has drawn anything. */
static gboolean check_file(const char *path, GError **error)
{
  g_autofree char *folder = g_path_get_dirname(path), *json = zones_document_load(path, error);
  if (!json || g_access(g_file_test(path, G_FILE_TEST_EXISTS) ? path : folder, W_OK) == 0)
    return json != NULL;
  const char *cause = g_strerror(errno);
  g_autofree char *name = g_filename_display_name(path);
  return xpu_fail(error, XPU_ERROR_FILE, "%s: cannot be written: %s", name, cause);
}

static gboolean run(const Options *options, GError **error)
{
  g_auto(GStrv) names = g_steal_pointer(&operands);
  const char *misuse = NULL;
  if (!names || g_strv_length(names) != 2)
    misuse = "zones takes a video and a zones file";
  else if (port < 0 || port > G_MAXUINT16)
    misuse = "--port is from 0 to 65535";
  else if (seconds != -1 && !(seconds >= 0 && seconds <= MOST_SECONDS))
    misuse = "--at is a number of seconds from the video's start";
  if (misuse) {
    g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, misuse);
    return FALSE;
  }
  g_autoptr(GBytes) frame = check_file(names[1], error) ? zones_take_frame(names[0], seconds, error) : NULL;
  return frame && zones_serve(frame, names[1], (guint)port, error);
}

const Command ZONES_COMMAND = {
    .name = "zones",
    .summary = "Serves a page for drawing the zones and lines of xpuevents on a frame of a video",
    .operands = "URI FILE",
    .entries =
        (const GOptionEntry[]){{"at", 0, 0, G_OPTION_ARG_DOUBLE, &seconds,
                                "Take the frame this far into the video (0 for a file, and 1 for a camera)",
                                "SECONDS"},
                               {"port", 0, 0, G_OPTION_ARG_INT, &port,
                                "Listen on this port of 127.0.0.1 (0 takes a free one)", "PORT"},
                               {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands},
                               {0}},
    .run = run,
};
