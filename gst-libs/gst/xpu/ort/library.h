/* ONNX Runtime's library, which is found at run time. A process has one, and keeps it. Thread-safe. */
#pragma once

#include "ort/calls.h"

#include <glib.h>

enum { XPU_ORT_OLDEST = 21, XPU_ORT_PLUGINS = 23 }; /* 1.N */

typedef struct {
  const char *path, *version;
  int level; /* the N of 1.N */

  /* Those that the library is too old for are NULL. */
#define XPU_ORT_MEMBER(place, name, result, ...) result (*name)(__VA_ARGS__);
  XPU_ORT_CALLS_21(XPU_ORT_MEMBER)
  XPU_ORT_CALLS_22(XPU_ORT_MEMBER)
  XPU_ORT_CALLS_24(XPU_ORT_MEMBER)

  /* Once it has started: */
  OrtEnv *env;
  OrtMemoryInfo *host;
  OrtRunOptions *quiet;
  GStrv plugins; /* the paths of those that are registered */
} XpuOrt;

/* Only loads it. Every call gives the first one's result. */
const XpuOrt *xpu_ort_load(GError **error);
/* Also starts it, and registers the plugins of GST_XPU_PROVIDERS. */
const XpuOrt *xpu_ort_start(GError **error);
/* Whether the user has said which library it is to be. */
gboolean xpu_ort_is_named(void);

/* Takes the @status of a call. Fails with its message, on one line. */
gboolean xpu_ort_check(OrtStatus *status, GError **error);
/* An XpuOrtLogger that writes to the debug log. */
XpuOrtLogger xpu_ort_log;
/* The last error that this thread has logged, or NULL. A call may give only a vague one of its own. */
char *xpu_ort_take_logged_error(void);

/* Whether OpenVINO's provider has said on this thread, since the last call, that it gave the NPU up for its
 * own CPU. It does so when it cannot compile a model, and still counts the nodes as its own. */
gboolean xpu_ort_take_retreat(void);

/* exit() destroys the library's globals while other threads go on, so whoever calls it is between these two.
 * Entering fails once the process is exiting. One who @compiles may take minutes, and is not waited for. */
gboolean xpu_ort_enter(gboolean compiles, GError **error);
void xpu_ort_leave(gboolean compiles);
/* Makes that hold also for the globals that the library has made since it started. */
void xpu_ort_watch_exit(void);
