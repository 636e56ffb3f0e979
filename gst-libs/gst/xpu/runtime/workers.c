/* Only the GPU can wait for a fence, so each engine has a thread, which runs one segment at a time: that of
 * the oldest run that conflicts with nothing that earlier runs have yet to do. So the GPU starts on the next
 * run while the NPU has this one.
 *
 * Poison is checked and changed segment by segment, skipped ones included, which keeps it in the order of the
 * runs wherever that matters. */
#include "runtime/workers.h"

#include "base/log.h"
#include "runtime/poison.h"
#include "runtime/segments.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_QUEUE)

typedef struct {
  XpuWorkers *all;
  const XpuEngine *engine;
  GThread *thread;
  gpointer state;
} Worker;

struct XpuWorkers {
  GMutex *lock;
  GCond changed;
  GQueue runs; /* XpuSegmentedRun */
  gboolean is_closed;
  GPtrArray *list; /* a Worker for each engine that has had a segment */
};

static XpuGraph *next_segment(const XpuSegmentedRun *run)
{
  return xpu_graph_segment(run->graph, run->next);
}

static gboolean must_wait(const GList *link)
{
  for (const GList *earlier = link->prev; earlier; earlier = earlier->prev) {
    const XpuSegmentedRun *other = earlier->data;
    for (guint i = other->next; i < other->graph->n_segments; i++)
      if (xpu_segments_conflict(next_segment(link->data), xpu_graph_segment(other->graph, i)))
        return TRUE;
  }
  return FALSE;
}

static XpuSegmentedRun *choose(const Worker *worker)
{
  for (GList *link = worker->all->runs.head; link; link = link->next)
    if (xpu_segment_engine(next_segment(link->data)) == worker->engine && !must_wait(link))
      return link->data;
  return NULL;
}

/* Releases the lock meanwhile. */
static gboolean run_segment(Worker *worker, XpuSegmentedRun *run)
{
  XpuSegmentRun part = {.segment = next_segment(run),
                        .submission = run->submission,
                        .state = &worker->state,
                        .notice = run->notice,
                        .device_time = -1};
  GError *fault = NULL;
  g_mutex_unlock(worker->all->lock);
  GST_LOG("%s takes a segment of %u nodes", worker->engine->name, part.segment->nodes->len);
  gboolean ran = xpu_segment_claim_buffers(part.segment, &fault) && worker->engine->run(&part, &fault);
  g_mutex_lock(worker->all->lock);
  run->time_so_far = part.device_time < 0 || run->time_so_far < 0 ? -1 : run->time_so_far + part.device_time;
  if (!ran) { /* A fault matters more than a cancellation. */
    g_clear_error(run->error);
    *run->error = fault;
  }
  return ran;
}

static void advance(Worker *worker, XpuSegmentedRun *run)
{
  const XpuGraph *segment = next_segment(run);
  gboolean ran = !*run->error && xpu_poison_check(segment, run->error) && run_segment(worker, run);
  xpu_poison_update(segment, ran ? NULL : *run->error);
  g_cond_broadcast(&worker->all->changed);
  if (++run->next < run->graph->n_segments)
    return;
  g_queue_remove(&worker->all->runs, run);
  *run->device_time = *run->error ? -1 : run->time_so_far;
  run->is_over(run->run);
  g_free(run);
}

static gpointer worker_thread(gpointer data)
{
  Worker *worker = data;
  XPU_LOCKED(worker->all->lock);
  while (!worker->all->is_closed) {
    XpuSegmentedRun *run = choose(worker);
    if (run)
      advance(worker, run);
    else
      g_cond_wait(&worker->all->changed, worker->all->lock);
  }
  return NULL;
}

static void ensure_worker(XpuWorkers *workers, const XpuEngine *engine)
{
  for (guint i = 0; i < workers->list->len; i++)
    if (((Worker *)workers->list->pdata[i])->engine == engine)
      return;
  Worker *worker = g_memdup2(&(Worker){.all = workers, .engine = engine}, sizeof *worker);
  worker->thread = g_thread_new(engine->name, worker_thread, worker);
  g_ptr_array_add(workers->list, worker);
}

static void worker_free(gpointer data)
{
  Worker *worker = data;
  g_thread_join(worker->thread);
  if (worker->state)
    worker->engine->free_state(worker->state);
  g_free(worker);
}

XpuWorkers *xpu_workers_new(GMutex *lock)
{
  XpuWorkers *workers = g_new0(XpuWorkers, 1);
  workers->lock = lock;
  workers->list = g_ptr_array_new_with_free_func(worker_free);
  g_cond_init(&workers->changed);
  return workers;
}

void xpu_workers_free(XpuWorkers *workers)
{
  if (!workers)
    return;
  g_mutex_lock(workers->lock);
  workers->is_closed = TRUE;
  g_cond_broadcast(&workers->changed);
  g_mutex_unlock(workers->lock);
  g_ptr_array_unref(workers->list);
  g_cond_clear(&workers->changed);
  g_free(workers);
}

void xpu_workers_add(XpuWorkers *workers, const XpuSegmentedRun *run)
{
  for (guint i = 0; i < run->graph->n_segments; i++)
    ensure_worker(workers, xpu_segment_engine(xpu_graph_segment(run->graph, i)));
  g_queue_push_tail(&workers->runs, g_memdup2(run, sizeof *run));
  g_cond_broadcast(&workers->changed);
}
