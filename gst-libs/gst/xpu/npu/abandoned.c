/* A job that was given up holds its memory and its hardware context, of which a machine has few, and cannot
 * be freed while it runs. A thread looks at such jobs for as long as there are any. That may be after the NPU
 * has been closed, so it uses nothing but the jobs. */
#include "base/lock.h"
#include "npu/private.h"

#include <stdlib.h>

enum { PAUSE_US = 100000 };

static GMutex lock; /* It is held while the thread is in XRT. */
static GQueue jobs;
static gboolean is_exiting;

/* XRT's static objects are destroyed after this. */
static void note_exit(void)
{
  XPU_LOCKED(&lock);
  is_exiting = TRUE;
}

/* Returns whether any are left. */
static gboolean free_ended(const XpuXrt *xrt)
{
  XPU_LOCKED(&lock);
  if (is_exiting)
    return FALSE;
  for (guint left = jobs.length; left; left--) {
    XpuXrtJob *job = g_queue_pop_head(&jobs);
    if (xrt->job_wait(job, 1) == XPU_XRT_RUNNING)
      g_queue_push_tail(&jobs, job);
    else
      xrt->job_free(job);
  }
  return jobs.length > 0;
}

static gpointer watch(gpointer xrt)
{
  while (free_ended(xrt))
    g_usleep(PAUSE_US);
  return NULL;
}

void xpu_npu_abandon_job(const XpuXrt *xrt, XpuXrtJob *job)
{
  static gboolean notes_exit;
  XPU_LOCKED(&lock);
  notes_exit = notes_exit || atexit(note_exit) == 0;
  g_queue_push_tail(&jobs, job);
  if (jobs.length == 1)
    g_thread_unref(g_thread_new("xpu-npu-late", watch, (gpointer)xrt));
}
