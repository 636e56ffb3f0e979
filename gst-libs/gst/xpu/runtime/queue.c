/* Runs go to the GPU in order, a few at a time, so that the rest can still be cancelled.
 *
 * A hop between threads costs more than a small graph does, so whoever waits for a run waits on its fence and
 * does the work of ending it. The queue's own thread is one more such waiter, for runs that must be noticed
 * when nobody waits.
 *
 * A run that has segments is handed to the workers instead. It keeps its place here, so that runs which
 * conflict across the two wait for each other.
 *
 * A run whose results are in doubt (see fallback.h) likewise holds up those that touch its inputs or outputs.
 * Runs that have nothing to do with the ones that wait go past them, to before the first of those, so the
 * runs on the GPU are always listed in the GPU's order. */
#include "runtime/queue.h"

#include "base/error.h"
#include "base/log.h"
#include "runtime/fallback.h"
#include "runtime/poison.h"
#include "runtime/shared-model.h"
#include "runtime/sharing.h"
#include "runtime/workers.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_QUEUE)

enum { MAX_ON_GPU = 8 };

typedef enum {
  RUN_PENDING,
  RUN_ON_GPU,
  RUN_WITH_WORKERS,
  RUN_FALLING_BACK, /* it has overflowed, and a thread of its own is making it pending again */
  RUN_SKIPPED,      /* it will never reach the GPU, or the workers are done with it */
  RUN_ENDING,       /* it has left the queue, and its owner is being told */
  RUN_ENDED,
} Stage;

/* Both structures are under the queue's lock. */
struct XpuRun {
  XpuQueue *queue;
  XpuGraph *graph; /* until it ends */
  XpuSubmission submission;
  gint64 submitted, device_time;
  Stage stage;
  GError *error;
  XpuOverflow overflow;
  char *notice;
  gboolean is_watched;
  XpuGpuFence *fence;
  gboolean has_leader; /* one waiter is on the fence, and the others on the condition */
  GCond changed;
};

/* Runs may outlive the device, so this is reference-counted. */
struct XpuQueue {
  XpuDevice *device;
  GMutex lock;
  GQueue runs;
  guint n_on_gpu, n_leaders;
  GPtrArray *fences; /* that are free */
  XpuGpuCommands *barrier;
  gboolean is_lost, is_closed;
  GThread *thread;
  GCond changed;
  XpuWorkers *workers; /* made for the first run that needs it */
};

XpuQueue *xpu_queue_new(XpuDevice *device)
{
  XpuQueue *queue = g_atomic_rc_box_new0(XpuQueue);
  queue->device = device;
  queue->fences = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_gpu_fence_free);
  g_mutex_init(&queue->lock);
  g_cond_init(&queue->changed);
  return queue;
}

static void queue_clear(gpointer data)
{
  XpuQueue *queue = data;
  g_mutex_clear(&queue->lock);
  g_cond_clear(&queue->changed);
}

void xpu_queue_close(XpuQueue *queue)
{
  g_mutex_lock(&queue->lock);
  g_assert(!queue->runs.length);
  queue->is_closed = TRUE;
  g_cond_broadcast(&queue->changed);
  while (queue->n_leaders)
    g_cond_wait(&queue->changed, &queue->lock);
  g_mutex_unlock(&queue->lock);
  if (queue->thread == g_thread_self())
    g_thread_unref(queue->thread);
  else if (queue->thread)
    g_thread_join(queue->thread);
  xpu_workers_free(queue->workers);
  g_ptr_array_unref(queue->fences);
  xpu_gpu_commands_free(queue->barrier);
  g_atomic_rc_box_release_full(queue, queue_clear);
}

XpuRun *xpu_run_ref(XpuRun *run)
{
  return g_atomic_rc_box_acquire(run);
}

static void run_clear(gpointer data)
{
  XpuRun *run = data;
  g_clear_error(&run->error);
  g_free(run->notice);
  g_cond_clear(&run->changed);
  g_atomic_rc_box_release_full(run->queue, queue_clear);
}

void xpu_run_unref(XpuRun *run)
{
  if (run)
    g_atomic_rc_box_release_full(run, run_clear);
}

static gboolean conflicts(const XpuGraph *graph, const XpuAccess *accesses, guint count)
{
  for (guint i = 0; i < graph->accesses->len; i++)
    for (guint j = 0; j < count; j++)
      if (accesses[j].memory == xpu_graph_access(graph, i)->memory &&
          xpu_accesses_conflict(&accesses[j], xpu_graph_access(graph, i)))
        return TRUE;
  return FALSE;
}

/* The same for two graphs, in the memory whose contents outlast a run. */
static gboolean conflicts_beyond_scratch(const XpuGraph *a, const XpuGraph *b)
{
  for (guint i = 0; i < a->accesses->len; i++)
    if (!xpu_access_buffer(xpu_graph_access(a, i))->is_scratch && conflicts(b, xpu_graph_access(a, i), 1))
      return TRUE;
  return FALSE;
}

/* No barrier holds uploads back. */
static gboolean conflicts_with_uploads(const XpuGraph *earlier, const XpuGraph *graph)
{
  for (guint i = 0; graph->n_uploads && i < graph->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(graph, i);
    if (node->kind == XPU_WORK_UPLOAD &&
        conflicts(earlier, xpu_graph_access(graph, node->first_access), node->n_accesses))
      return TRUE;
  }
  return FALSE;
}

static gboolean follows_conflict(XpuQueue *queue, const XpuRun *run)
{
  for (GList *link = queue->runs.head; link->data != run; link = link->next)
    if (conflicts(((XpuRun *)link->data)->graph, xpu_graph_access(run->graph, 0), run->graph->accesses->len))
      return TRUE;
  return FALSE;
}

static gboolean add_barrier(XpuQueue *queue, GPtrArray *commands, GError **error)
{
  if (!queue->barrier) {
    queue->barrier = xpu_gpu_commands_new(queue->device->gpu, error);
    if (!queue->barrier)
      return FALSE;
    xpu_gpu_commands_begin(queue->barrier, TRUE);
    xpu_gpu_barrier(queue->barrier, XPU_BARRIER_ALL);
    if (!xpu_gpu_commands_end(queue->barrier, error)) {
      g_clear_pointer(&queue->barrier, xpu_gpu_commands_free);
      return FALSE;
    }
  }
  g_ptr_array_add(commands, queue->barrier);
  return TRUE;
}

static gboolean start(XpuQueue *queue, XpuRun *run, GError **error)
{
  XpuGraph *graph = run->graph;
  g_autoptr(GPtrArray) commands = g_ptr_array_new();
  if (!xpu_poison_check(graph, error) ||
      (follows_conflict(queue, run) && !add_barrier(queue, commands, error)))
    return FALSE;
  if (!run->fence) /* A repeat keeps its own. */
    run->fence = queue->fences->len ? g_ptr_array_steal_index(queue->fences, queue->fences->len - 1)
                                    : xpu_gpu_fence_new(queue->device->gpu, error);
  xpu_graph_list_commands(graph, !run->submission.is_uncounted, commands);
  return run->fence && xpu_gpu_submit(queue->device->gpu, (XpuGpuCommands **)commands->pdata, commands->len,
                                      run->fence, error);
}

static gpointer queue_thread(gpointer data);

static void watch(XpuRun *run)
{
  XpuQueue *queue = run->queue;
  if (run->is_watched || run->stage >= RUN_ENDING)
    return;
  run->is_watched = TRUE;
  if (!queue->thread)
    queue->thread = g_thread_new("xpu-queue", queue_thread, g_atomic_rc_box_acquire(queue));
  g_cond_broadcast(&queue->changed);
}

static gboolean is_waiting(const XpuRun *run)
{
  return run->stage == RUN_PENDING || run->stage == RUN_FALLING_BACK;
}

/* Whether an earlier run must go on, or end, before this one can start. */
static gboolean is_held_up(XpuQueue *queue, const XpuRun *run)
{
  for (GList *link = queue->runs.head; link->data != run; link = link->next) {
    const XpuRun *earlier = link->data;
    gboolean went_other_way = earlier->stage == (run->graph->has_segments ? RUN_ON_GPU : RUN_WITH_WORKERS);
    gboolean is_in_doubt =
        earlier->stage == RUN_ON_GPU && earlier->graph->has_alarms && !earlier->submission.ignores_range;
    if (is_waiting(earlier) || went_other_way
            ? conflicts(earlier->graph, xpu_graph_access(run->graph, 0), run->graph->accesses->len)
            : is_in_doubt && conflicts_beyond_scratch(earlier->graph, run->graph))
      return TRUE;
    if (earlier->stage == RUN_ON_GPU && conflicts_with_uploads(earlier->graph, run->graph))
      return TRUE;
  }
  return FALSE;
}

/* Makes it the last of the runs that do not wait. */
static void move_before_waiting(XpuQueue *queue, GList *link)
{
  GList *first = queue->runs.head;
  while (first && !is_waiting(first->data))
    first = first->next;
  g_queue_unlink(&queue->runs, link);
  g_queue_insert_before_link(&queue->runs, first, link);
}

static void feed(XpuQueue *queue);

/* The workers tell no owner, who might free the device. They wake all who might collect. */
static void take_from_workers(XpuRun *run)
{
  XpuQueue *queue = run->queue;
  run->stage = RUN_SKIPPED;
  feed(queue);
  g_cond_broadcast(&queue->changed);
  for (GList *link = queue->runs.head; link; link = link->next)
    g_cond_broadcast(&((XpuRun *)link->data)->changed);
}

static void give_to_workers(XpuQueue *queue, XpuRun *run)
{
  queue->workers = queue->workers ? queue->workers : xpu_workers_new(&queue->lock);
  run->stage = RUN_WITH_WORKERS;
  xpu_workers_add(queue->workers, &(XpuSegmentedRun){.graph = run->graph,
                                                     .submission = &run->submission,
                                                     .error = &run->error,
                                                     .device_time = &run->device_time,
                                                     .notice = &run->notice,
                                                     .is_over = take_from_workers,
                                                     .run = run});
}

/* Whether the runs from this one on must wait for a place on the GPU. */
static gboolean lacks_room(const XpuQueue *queue, const XpuRun *run)
{
  gboolean needs_place = run->stage == RUN_PENDING && !run->error && !run->graph->has_segments;
  return needs_place && queue->n_on_gpu == MAX_ON_GPU;
}

/* Starts every run that can start. One that overtakes a waiting run moves in front of it, so that the list
 * keeps to the GPU's order. One that has failed or was cancelled takes its turn too, and is skipped: poison
 * changes here, in the order of the runs, so each sees just what those before it left. */
static void feed(XpuQueue *queue)
{
  gboolean overtakes = FALSE;
  for (GList *link = queue->runs.head, *next; link; link = next) {
    XpuRun *run = link->data;
    next = link->next;
    if (lacks_room(queue, run))
      return;
    if (run->stage != RUN_PENDING || is_held_up(queue, run)) {
      overtakes |= is_waiting(run);
      continue;
    }
    if (run->graph->has_segments) {
      give_to_workers(queue, run);
      continue;
    }
    gboolean started = !run->error && start(queue, run, &run->error);
    xpu_poison_update(run->graph, run->error);
    run->stage = started ? RUN_ON_GPU : RUN_SKIPPED;
    queue->n_on_gpu += started;
    if (overtakes)
      move_before_waiting(queue, link);
    g_cond_broadcast(&run->changed);
    if (!started) /* It has no fence, so someone must notice that it is over. */
      watch(run);
    if (run->is_watched || overtakes) /* The queue's thread may have had nothing to wait for. */
      g_cond_broadcast(&queue->changed);
  }
}

/* Compiling takes seconds, for which no thread that happened to notice the overflow may be kept. */
static gpointer fall_back(gpointer data)
{
  g_autoptr(XpuRun) run = data;
  g_autoptr(GError) error = NULL;
  XpuQueue *queue = run->queue;
  xpu_fallback_prepare_repeat(run->graph, &run->overflow, &run->notice, &error);
  xpu_fallback_tell(&run->submission, &run->notice);
  XPU_LOCKED(&queue->lock);
  while (run->has_leader) /* who is still on the fence of the first time */
    g_cond_wait(&run->changed, &queue->lock);
  if (!run->error)
    run->error = g_steal_pointer(&error);
  run->stage = RUN_PENDING;
  watch(run);
  feed(queue);
  return NULL;
}

/* For a run that the GPU has finished. Returns whether it goes round again. */
static gboolean falls_back(XpuQueue *queue, GList *link)
{
  XpuRun *run = link->data;
  run->overflow = xpu_fallback_check(run->graph);
  if (!run->overflow.model || run->submission.ignores_range)
    return FALSE;
  if (run->error) { /* It was cancelled, and what it wrote is wrong. */
    xpu_poison_update(run->graph, run->error);
    return FALSE;
  }
  move_before_waiting(queue, link);
  run->stage = RUN_FALLING_BACK;
  queue->n_on_gpu--;
  g_thread_unref(g_thread_new("xpu-fallback", fall_back, xpu_run_ref(run)));
  feed(queue);
  g_cond_broadcast(&run->changed);
  return TRUE;
}

static void release_fence(XpuRun *run)
{
  if (run->fence && !run->has_leader && run->stage >= RUN_ENDING)
    g_ptr_array_add(run->queue->fences, g_steal_pointer(&run->fence));
}

static void count_end(XpuQueue *queue, const XpuRun *run)
{
  XpuDevice *device = queue->device;
  XpuRuntime *runtime = device->runtime;
  XPU_LOCKED(&runtime->lock);
  if (!queue->is_lost && (queue->is_lost = xpu_gpu_is_lost(device->gpu))) {
    guint resets = GPOINTER_TO_UINT(g_hash_table_lookup(runtime->resets, device->member.name));
    g_hash_table_insert(runtime->resets, (gpointer)device->member.name, GUINT_TO_POINTER(resets + 1));
  }
  if (run->submission.is_uncounted)
    return;
  runtime->counters[XPU_COUNT_COMPLETIONS]++;
  if (run->error)
    runtime
        ->counters[run->error->code == XPU_ERROR_CANCELLED ? XPU_COUNT_CANCELLATIONS : XPU_COUNT_FAILURES]++;
}

/* Takes out the first run that is over. */
static XpuRun *take_ended(XpuQueue *queue)
{
  gboolean gpu_is_busy = FALSE;
  for (GList *link = queue->runs.head; link; link = link->next) {
    XpuRun *run = link->data;
    GError *fault = NULL;
    if (run->stage == RUN_ON_GPU)
      gpu_is_busy = gpu_is_busy || !xpu_gpu_wait(run->fence, 0, &fault);
    if (is_waiting(run) || run->stage == RUN_WITH_WORKERS || (run->stage == RUN_ON_GPU && gpu_is_busy))
      continue;
    if (!fault && run->stage == RUN_ON_GPU && falls_back(queue, link))
      return take_ended(queue); /* from the start, since the order has changed */
    if (fault) {
      g_clear_error(&run->error);
      run->error = fault;
      xpu_poison_update(run->graph, fault);
    } else if (run->stage == RUN_ON_GPU) {
      run->device_time = xpu_graph_account(run->graph, &run->submission, run->submitted);
    }
    queue->n_on_gpu -= run->stage == RUN_ON_GPU;
    g_queue_delete_link(&queue->runs, link);
    return run;
  }
  return NULL;
}

/* Releases the lock meanwhile. An owner who is told may free the last thing on the device. */
static void collect(XpuQueue *queue)
{
  for (XpuRun *run; (run = take_ended(queue)); xpu_run_unref(run)) {
    run->stage = RUN_ENDING;
    if (run->error)
      GST_DEBUG("run %p has failed: %s", run, run->error->message);
    else
      GST_LOG("run %p has ended, after %" G_GINT64_FORMAT " ns on the device", run, run->device_time);
    release_fence(run);
    count_end(queue, run);
    feed(queue);
    g_atomic_int_set(&run->graph->running, FALSE);
    run->graph = NULL;
    if (run->submission.ended) {
      g_mutex_unlock(&queue->lock);
      run->submission.ended(run, run->submission.data);
      g_mutex_lock(&queue->lock);
    }
    run->stage = RUN_ENDED;
    g_cond_broadcast(&run->changed);
  }
}

/* Waits on the run's fence, with the lock released. */
static void lead(XpuRun *run, gint64 deadline, gint64 spin_ns)
{
  XpuQueue *queue = run->queue;
  gint64 now = xpu_now();
  /* A CPU device needs the core itself. */
  gint64 spin_end = xpu_device_info(queue->device)->limits.is_cpu ? now : now + MIN(spin_ns, deadline - now);
  gboolean ended = FALSE;
  run->has_leader = TRUE;
  queue->n_leaders++;
  g_mutex_unlock(&queue->lock);
  for (; now < spin_end && !ended; now = xpu_now())
    ended = xpu_gpu_wait(run->fence, 0, NULL);
  if (!ended)
    xpu_gpu_wait(run->fence, MIN(deadline - now, 3600 * XPU_SECOND), NULL);
  g_mutex_lock(&queue->lock);
  run->has_leader = FALSE;
  queue->n_leaders--;
  release_fence(run);
  g_cond_broadcast(&run->changed);
  if (queue->is_closed)
    g_cond_broadcast(&queue->changed);
}

static void wait_once(XpuRun *run, gint64 deadline, gint64 spin_ns)
{
  if (run->stage == RUN_ON_GPU && !run->has_leader)
    lead(run, deadline, spin_ns);
  else
    xpu_cond_wait_until(&run->changed, &run->queue->lock, deadline);
}

static gboolean wait_locked(XpuRun *run, gint64 deadline, gint64 spin_ns)
{
  for (collect(run->queue); run->stage != RUN_ENDED && xpu_now() < deadline; collect(run->queue))
    wait_once(run, deadline, spin_ns);
  return run->stage == RUN_ENDED;
}

/* While any run is watched, the thread waits for the oldest on the GPU, since all others there come after it.
 * Those that wait or are with the workers wake it when they go on. */
static gpointer queue_thread(gpointer data)
{
  XpuQueue *queue = data;
  g_mutex_lock(&queue->lock);
  while (!queue->is_closed) {
    gboolean is_needed = FALSE;
    GList *first = queue->runs.head;
    for (GList *link = first; link; link = link->next)
      is_needed |= ((XpuRun *)link->data)->is_watched;
    while (first && (((XpuRun *)first->data)->stage == RUN_WITH_WORKERS || is_waiting(first->data)))
      first = first->next;
    g_autoptr(XpuRun) oldest = is_needed && first ? xpu_run_ref(first->data) : NULL;
    if (!oldest) {
      g_cond_wait(&queue->changed, &queue->lock);
      continue;
    }
    for (collect(queue); oldest->stage == RUN_ON_GPU; collect(queue))
      wait_once(oldest, XPU_FOREVER, 0);
  }
  g_mutex_unlock(&queue->lock);
  g_atomic_rc_box_release_full(queue, queue_clear);
  return NULL;
}

static gboolean admit(XpuQueue *queue, const XpuGraph *graph, const XpuSubmission *submission, GError **error)
{
  const char *name = queue->device->member.name;
  if (xpu_gpu_is_lost(queue->device->gpu))
    return xpu_fail(error, XPU_ERROR_DEVICE, "%s was lost or reset. Open it again.", name);
  if (submission->is_bounded && queue->runs.length >= XPU_MAX_RUNS)
    return xpu_fail(error, XPU_ERROR_BUSY, "%s is busy: %d submissions have not ended", name, XPU_MAX_RUNS);
  /* A run that still waits may yet mend the poison. */
  return !submission->is_bounded || queue->runs.length > queue->n_on_gpu || xpu_poison_check(graph, error);
}

XpuRun *xpu_queue_submit(XpuQueue *queue, XpuGraph *graph, const XpuSubmission *submission, GError **error)
{
  gboolean is_counted = !graph->is_uncounted && !submission->is_uncounted;
  g_autofree char *notice = is_counted ? xpu_device_take_warning(queue->device) : NULL;
  xpu_fallback_tell(submission, &notice);
  XPU_LOCKED(&queue->lock);
  gboolean admitted = admit(queue, graph, submission, error);
  xpu_runtime_count(queue->device->runtime, admitted ? XPU_COUNT_SUBMISSIONS : XPU_COUNT_REJECTIONS,
                    is_counted);
  if (!admitted)
    return NULL;
  XpuRun *run = g_atomic_rc_box_new(XpuRun);
  *run = (XpuRun){.queue = g_atomic_rc_box_acquire(queue),
                  .graph = graph,
                  .submission = *submission,
                  .submitted = xpu_now(),
                  .device_time = -1,
                  .notice = g_steal_pointer(&notice)};
  GST_LOG("run %p has %u nodes, and %u runs are before it", run, graph->nodes->len, queue->runs.length);
  run->submission.is_uncounted = !is_counted;
  run->submission.arrived = submission->arrived ? submission->arrived : run->submitted;
  g_cond_init(&run->changed);
  xpu_run_unref(graph->run);
  graph->run = xpu_run_ref(run);
  g_atomic_int_set(&graph->running, TRUE);
  g_queue_push_tail(&queue->runs, xpu_run_ref(run));
  feed(queue);
  if (run->stage == RUN_PENDING)
    watch(run);
  return run;
}

void xpu_queue_poll(XpuQueue *queue)
{
  XPU_LOCKED(&queue->lock);
  collect(queue);
}

gboolean xpu_run_wait_until(XpuRun *run, gint64 deadline, gint64 spin_ns)
{
  XPU_LOCKED(&run->queue->lock);
  return run->stage == RUN_ENDED || wait_locked(run, deadline, spin_ns);
}

gboolean xpu_run_check(XpuRun *run, GError **error)
{
  if (run->error)
    g_propagate_error(error, g_error_copy(run->error));
  return !run->error;
}

gboolean xpu_run_wait(XpuRun *run, GError **error)
{
  return xpu_run_wait_until(run, XPU_FOREVER, 0) && xpu_run_check(run, error);
}

gint64 xpu_run_device_time(XpuRun *run)
{
  return run->device_time;
}

char *xpu_run_take_notice(XpuRun *run)
{
  XPU_LOCKED(&run->queue->lock);
  return g_steal_pointer(&run->notice);
}

void xpu_run_watch(XpuRun *run)
{
  XPU_LOCKED(&run->queue->lock);
  watch(run);
}

void xpu_run_cancel(XpuRun *run)
{
  XPU_LOCKED(&run->queue->lock);
  if (run->stage >= RUN_ENDING || run->error)
    return;
  xpu_fail(&run->error, XPU_ERROR_CANCELLED, "the run was cancelled");
  feed(run->queue);
}

gboolean xpu_queue_claim_for_host(XpuQueue *queue, const XpuAccess *access, GError **error)
{
  XPU_LOCKED(&queue->lock);
  g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_run_unref);
  const XpuAccess widened = xpu_access_widen(access);
  for (GList *link = queue->runs.head; link; link = link->next)
    if (conflicts(((XpuRun *)link->data)->graph, &widened, 1))
      g_ptr_array_add(runs, xpu_run_ref(link->data));
  for (guint i = 0; i < runs->len; i++)
    wait_locked(runs->pdata[i], XPU_FOREVER, 0);
  XpuBuffer *buffer = xpu_access_buffer(access);
  return (!buffer->sharing || xpu_sharing_claim(buffer, XPU_SIDE_HOST, access->writes, error)) &&
         xpu_poison_apply(access, error);
}

static void list_run(const XpuRun *run, gboolean is_running, guint limit, GArray *list)
{
  for (guint i = 0; i < run->graph->nodes->len && list->len < limit; i++) {
    const XpuWork *node = xpu_graph_node(run->graph, i);
    const XpuModel *model = node->recording ? node->recording->model : xpu_work_session_model(node);
    const XpuSharedModel *shared = model ? model->shared : NULL;
    if (!node->kernel && !shared)
      continue;
    XpuActiveWork work = {g_strdup(shared ? shared->member.name : node->kernel->name), shared != NULL,
                          is_running, node->kernel && !node->is_indirect};
    memcpy(work.grid, node->grid, sizeof work.grid);
    if (node->kernel)
      work.info = *xpu_gpu_pipeline_info(node->kernel->pipeline);
    g_array_append_val(list, work);
  }
}

static void active_work_clear(gpointer work)
{
  g_free(((XpuActiveWork *)work)->name);
}

GArray *xpu_queue_list(XpuQueue *queue, guint limit)
{
  XPU_LOCKED(&queue->lock);
  GArray *list = g_array_new(FALSE, FALSE, sizeof(XpuActiveWork));
  g_array_set_clear_func(list, active_work_clear);
  for (GList *link = queue->runs.head; link; link = link->next)
    if (((XpuRun *)link->data)->stage != RUN_SKIPPED)
      list_run(link->data, link == queue->runs.head, limit, list);
  return list;
}
