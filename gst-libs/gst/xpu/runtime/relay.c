/* The NPU waits for no fence, so each engine has a thread, which runs one region at a time: that of the
 * oldest run that conflicts with nothing that earlier runs have yet to do. So the GPU starts on the next run
 * while the NPU has this one.
 *
 * Poison is checked and changed region by region, skipped ones included, which keeps it in the order of the
 * runs wherever that matters. */
#include "runtime/relay.h"

#include "runtime/nodes.h"

typedef struct {
  XpuRelayed relayed;
  guint next; /* the region that runs, or comes next */
  gint64 device_time;
} Progress;

typedef struct {
  XpuRelay *relay;
  gboolean is_npu;
  GThread *thread;
  XpuGpuFence *fence;
} Lane;

struct XpuRelay {
  XpuDevice *device;
  GMutex *lock;
  GCond changed;
  GQueue runs; /* Progress */
  gboolean is_closed;
  Lane lanes[2];
};

static XpuGraph *next_region(const Progress *progress)
{
  return xpu_graph_region(progress->relayed.graph, progress->next);
}

static gboolean must_wait(const GList *link)
{
  for (const GList *earlier = link->prev; earlier; earlier = earlier->prev) {
    const Progress *other = earlier->data;
    for (guint i = other->next; i < other->relayed.graph->n_regions; i++)
      if (xpu_regions_conflict(next_region(link->data), xpu_graph_region(other->relayed.graph, i)))
        return TRUE;
  }
  return FALSE;
}

static Progress *choose(const Lane *lane)
{
  for (GList *link = lane->relay->runs.head; link; link = link->next)
    if (xpu_region_is_for_npu(next_region(link->data)) == lane->is_npu && !must_wait(link))
      return link->data;
  return NULL;
}

/* Releases the lock meanwhile. */
static gboolean run_region(Lane *lane, Progress *progress)
{
  const XpuRelayed *relayed = &progress->relayed;
  XpuGraph *region = next_region(progress);
  GError *fault = NULL;
  gint64 time = -1;
  g_mutex_unlock(lane->relay->lock);
  gboolean ran = lane->is_npu
                     ? xpu_region_run_on_npu(region, relayed->submission, &time, &fault)
                     : (lane->fence || (lane->fence = xpu_gpu_fence_new(lane->relay->device->gpu, &fault))) &&
                           xpu_region_run_on_gpu(region, relayed->submission, lane->fence, &time,
                                                 relayed->notice, &fault);
  g_mutex_lock(lane->relay->lock);
  progress->device_time = time < 0 || progress->device_time < 0 ? -1 : progress->device_time + time;
  if (!ran) { /* A fault matters more than a cancellation. */
    g_clear_error(relayed->error);
    *relayed->error = fault;
  }
  return ran;
}

static void advance(Lane *lane, Progress *progress)
{
  const XpuRelayed *relayed = &progress->relayed;
  const XpuGraph *region = next_region(progress);
  gboolean ran = !*relayed->error && xpu_poison_check(region, relayed->error) && run_region(lane, progress);
  xpu_poison_update(region, ran ? NULL : *relayed->error);
  g_cond_broadcast(&lane->relay->changed);
  if (++progress->next < relayed->graph->n_regions)
    return;
  g_queue_remove(&lane->relay->runs, progress);
  *relayed->device_time = *relayed->error ? -1 : progress->device_time;
  relayed->is_over(relayed->run);
  g_free(progress);
}

static gpointer work(gpointer data)
{
  Lane *lane = data;
  XPU_LOCKED(lane->relay->lock);
  while (!lane->relay->is_closed) {
    Progress *progress = choose(lane);
    if (progress)
      advance(lane, progress);
    else
      g_cond_wait(&lane->relay->changed, lane->relay->lock);
  }
  return NULL;
}

XpuRelay *xpu_relay_new(XpuDevice *device, GMutex *lock)
{
  XpuRelay *relay = g_memdup2(&(XpuRelay){device, lock}, sizeof *relay);
  g_cond_init(&relay->changed);
  for (int i = 0; i < 2; i++) {
    relay->lanes[i] = (Lane){relay, i};
    relay->lanes[i].thread = g_thread_new(i ? "xpu-npu" : "xpu-gpu", work, &relay->lanes[i]);
  }
  return relay;
}

void xpu_relay_free(XpuRelay *relay)
{
  if (!relay)
    return;
  g_mutex_lock(relay->lock);
  relay->is_closed = TRUE;
  g_cond_broadcast(&relay->changed);
  g_mutex_unlock(relay->lock);
  for (int i = 0; i < 2; i++) {
    g_thread_join(relay->lanes[i].thread);
    xpu_gpu_fence_free(relay->lanes[i].fence);
  }
  g_cond_clear(&relay->changed);
  g_free(relay);
}

void xpu_relay_add(XpuRelay *relay, const XpuRelayed *relayed)
{
  g_queue_push_tail(&relay->runs, g_memdup2(&(Progress){*relayed}, sizeof(Progress)));
  g_cond_broadcast(&relay->changed);
}
