#include "base/headroom.h"

#include "base/lock.h"
#include "base/maxima.h"

#include <sys/mman.h>

/* Asking the kernel takes microseconds, so small claims are granted out of the margin. */
static const gint64 MARGIN = 32 * XPU_MIB, MOST_UNASKED = 4 * XPU_MIB;

static GMutex lock;
static GCond released;
static gint64 claimed, unasked;
static _Thread_local gint64 claimed_here;

static gboolean can_map(gint64 bytes)
{
  void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

gboolean xpu_headroom_claim(gint64 bytes)
{
  XPU_LOCKED(&lock);
  unasked += bytes;
  if (unasked > MOST_UNASKED) {
    while (!can_map(claimed + bytes + MARGIN)) {
      if (!claimed || claimed_here)
        return FALSE;
      g_cond_wait(&released, &lock);
    }
    unasked = 0;
  }
  claimed += bytes;
  claimed_here += bytes;
  return TRUE;
}

void xpu_headroom_release(gint64 bytes)
{
  XPU_LOCKED(&lock);
  claimed -= bytes;
  claimed_here -= bytes;
  g_cond_broadcast(&released);
}

gboolean xpu_headroom_check(gint64 bytes)
{
  gboolean has_room = xpu_headroom_claim(bytes);
  if (has_room)
    xpu_headroom_release(bytes);
  return has_room;
}
