/* exit() destroys the globals of the shader compilers, and unloads some drivers, while other threads go on.
 * So before that, it waits here for the threads that are using them, and no more may start. */
#include "base/clock.h"
#include "base/lock.h"
#include "vulkan/private.h"

#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_S = 30 };

static GMutex lock;
static GCond changed;
static guint holders;
static gboolean is_exiting;
static pid_t process;

static void let_threads_leave(void)
{
  if (getpid() != process) /* A child of fork() has none of the threads. */
    return;
  gint64 deadline = xpu_now() + PATIENCE_S * XPU_SECOND;
  g_mutex_lock(&lock);
  is_exiting = TRUE;
  while (holders && xpu_now() < deadline)
    xpu_cond_wait_until(&changed, &lock, deadline);
  g_mutex_unlock(&lock);
  xpu_gpus_abandon(deadline);
  xpu_mappings_outlast_exit();
}

void xpu_exit_watch(void)
{
  XPU_LOCKED(&lock);
  if (process != getpid() && atexit(let_threads_leave) == 0)
    process = getpid();
}

static gboolean check_locked(GError **error)
{
  return !is_exiting || xpu_fail(error, XPU_ERROR_DEVICE, "the process is exiting");
}

gboolean xpu_exit_check(GError **error)
{
  XPU_LOCKED(&lock);
  return check_locked(error);
}

gboolean xpu_exit_hold(GError **error)
{
  XPU_LOCKED(&lock);
  holders += !is_exiting;
  return check_locked(error);
}

void xpu_exit_release(void)
{
  XPU_LOCKED(&lock);
  if (!--holders && is_exiting)
    g_cond_signal(&changed);
}
