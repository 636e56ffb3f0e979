#include "infer/batcher.h"

#include "base/error.h"
#include "base/log.h"
#include "infer/batch-sizes.h"
#include "runtime/queue.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_BATCH)

/* How long the frames of a stream that has ended wait for those of others. Streams that started together end
 * a moment apart, and would otherwise never share their last batch. */
#define LAST_CALL_NS (100 * XPU_MILLISECOND)

typedef struct {
  XpuSharedModel *shared;
  int n_clients; /* atomic, and changed under the lock of the batchers */
  XpuBatchKernels kernels;
  GMutex making; /* guards the next two, until the first request */
  XpuBatchSizes *sizes;
  gint64 lone_time; /* of the warm-up, or 0 before it */

  GMutex lock;
  GQueue turns; /* the XpuClient that have requests waiting */
  guint n_waiting;
  guint n_dispatchers; /* threads that use the batcher, and may belong to no client */
  GCond changed;
  XpuBatch *in_flight[XPU_BATCHES_IN_FLIGHT]; /* NULL where a slot is free */
  XpuBuffer *staging[XPU_BATCHES_IN_FLIGHT];  /* for the batch in each slot */
} Batcher;

/* Under the batcher's lock. */
struct XpuClient {
  Batcher *batcher;
  GQueue waiting;
  guint n_jobs;
  gboolean is_flushing;
  gint64 last_call; /* when its requests are due at the latest; XPU_FOREVER unless it drains */
  GCond changed;
};

G_LOCK_DEFINE_STATIC(batchers);
static GSList *batchers;

static Batcher *join(XpuSharedModel *shared)
{
  XPU_LOCKED(&G_LOCK_NAME(batchers));
  Batcher *batcher = NULL;
  for (GSList *link = batchers; link && !batcher; link = link->next)
    batcher = ((Batcher *)link->data)->shared == shared ? link->data : NULL;
  if (!batcher) {
    batcher = g_new0(Batcher, 1);
    batcher->shared = xpu_shared_model_ref(shared);
    xpu_batch_kernels_init(&batcher->kernels, shared->device);
    g_mutex_init(&batcher->making);
    g_mutex_init(&batcher->lock);
    g_cond_init(&batcher->changed);
    batchers = g_slist_prepend(batchers, batcher);
  }
  g_atomic_int_inc(&batcher->n_clients);
  return batcher;
}

static void leave(Batcher *batcher)
{
  G_LOCK(batchers);
  gboolean is_last = g_atomic_int_dec_and_test(&batcher->n_clients);
  if (is_last)
    batchers = g_slist_remove(batchers, batcher);
  G_UNLOCK(batchers);
  if (!is_last)
    return;
  g_mutex_lock(&batcher->lock);
  while (batcher->n_dispatchers)
    g_cond_wait(&batcher->changed, &batcher->lock);
  g_mutex_unlock(&batcher->lock);
  xpu_batch_sizes_free(batcher->sizes);
  xpu_batch_kernels_clear(&batcher->kernels);
  for (int i = 0; i < XPU_BATCHES_IN_FLIGHT; i++)
    xpu_buffer_unref(batcher->staging[i]);
  xpu_shared_model_unref(batcher->shared);
  g_mutex_clear(&batcher->making);
  g_mutex_clear(&batcher->lock);
  g_cond_clear(&batcher->changed);
  g_free(batcher);
}

XpuClient *xpu_client_new(const XpuModelSpec *spec, XpuNetwork *network, GError **error)
{
  XpuClient *client = g_new0(XpuClient, 1);
  Batcher *batcher = client->batcher = join(spec->shared);
  client->last_call = XPU_FOREVER;
  g_cond_init(&client->changed);
  g_mutex_lock(&batcher->making);
  if (!batcher->sizes)
    batcher->sizes = xpu_batch_sizes_new(spec, network, error);
  gboolean is_ready = batcher->sizes != NULL;
  g_mutex_unlock(&batcher->making);
  if (!is_ready)
    g_clear_pointer(&client, xpu_client_free);
  return client;
}

void xpu_client_free(XpuClient *client)
{
  if (!client)
    return;
  leave(client->batcher);
  g_cond_clear(&client->changed);
  g_free(client);
}

XpuModel *xpu_client_model(const XpuClient *client)
{
  return xpu_batch_sizes_single(client->batcher->sizes)->workspace->model;
}

gboolean xpu_client_prepare(XpuClient *client, const XpuRequest *request, GError **error)
{
  return xpu_batch_compile(xpu_batch_sizes_single(client->batcher->sizes), &client->batcher->kernels, request,
                           error);
}

static gint64 time_alone(Batcher *batcher, XpuRequest *request, GError **error)
{
  XpuBatch *batch = xpu_batch_sizes_single(batcher->sizes);
  XpuSubmission submission = {.is_uncounted = TRUE, .ignores_range = TRUE};
  g_ptr_array_add(batch->requests, request);
  gboolean is_written = xpu_batch_write(batch, &batcher->kernels, error);
  g_ptr_array_set_size(batch->requests, 0);
  gint64 start = xpu_now();
  g_autoptr(XpuRun) run = is_written ? xpu_graph_submit(batch->graph, &submission, error) : NULL;
  gint64 time = run && xpu_run_wait(run, error) ? MAX(xpu_now() - start, 1) : 0;
  xpu_graph_reset(batch->graph);
  return time;
}

gint64 xpu_client_warm_up(XpuClient *client, XpuRequest *request, GError **error)
{
  Batcher *batcher = client->batcher;
  XPU_LOCKED(&batcher->making); /* which keeps later clients out, and so their requests */
  if (batcher->lone_time)
    return batcher->lone_time;
  /* The first run may include compiling. After a long one, the start is not worth delaying to know. */
  gint64 first = time_alone(batcher, request, error);
  return batcher->lone_time = first && first < XPU_SECOND ? time_alone(batcher, request, error) : first;
}

static void finish_request(XpuRequest *request, const GError *error)
{
  request->is_done = TRUE;
  request->client->n_jobs -= request->is_last;
  request->error = error ? g_error_copy(error) : NULL;
  g_clear_pointer(&request->run, xpu_run_unref);
  g_cond_broadcast(&request->client->changed);
}

static void finish_batch(Batcher *batcher, XpuBatch *batch, const GError *error)
{
  for (guint i = 0; i < batch->requests->len; i++)
    finish_request(batch->requests->pdata[i], error);
  g_ptr_array_set_size(batch->requests, 0);
  g_clear_pointer(&batch->run, xpu_run_unref);
  batch->serial++;
  for (int i = 0; i < XPU_BATCHES_IN_FLIGHT; i++)
    if (batcher->in_flight[i] == batch)
      batcher->in_flight[i] = NULL;
}

static gint64 due_time(const XpuRequest *request)
{
  return MIN(request->due, request->client->last_call);
}

static gboolean is_due(Batcher *batcher)
{
  gint64 now = xpu_now();
  gboolean due = batcher->n_waiting >= xpu_batch_sizes_limit(batcher->sizes);
  for (GList *link = batcher->turns.head; link && !due; link = link->next) {
    XpuClient *client = link->data;
    due = now >= due_time(g_queue_peek_head(&client->waiting));
  }
  return due;
}

/* Returns -1 for none. Two threads may submit their batches in either order, which a model with state cannot
 * have. */
static int find_free_slot(Batcher *batcher)
{
  if (!batcher->in_flight[0])
    return 0;
  gboolean has_state = batcher->in_flight[0]->workspace->model->n_inputs > 1;
  for (int i = 1; !has_state && i < XPU_BATCHES_IN_FLIGHT; i++)
    if (!batcher->in_flight[i])
      return i;
  return -1;
}

static XpuBatch *take_batch(Batcher *batcher)
{
  int slot = find_free_slot(batcher);
  if (slot < 0 || !batcher->n_waiting || !is_due(batcher))
    return NULL;
  XpuBatch *batch = batcher->in_flight[slot] =
      &xpu_batch_sizes_choose(batcher->sizes, batcher->n_waiting)[slot];
  for (; batcher->n_waiting && batch->requests->len < batch->workspace->model->batch; batcher->n_waiting--) {
    XpuClient *client = g_queue_pop_head(&batcher->turns);
    g_ptr_array_add(batch->requests, g_queue_pop_head(&client->waiting));
    if (client->waiting.length)
      g_queue_push_tail(&batcher->turns, client);
  }
  G_STATIC_ASSERT(XPU_BATCHES_IN_FLIGHT == 2);
  /* Uploading first pays only while there is another batch to compute. */
  batch->staging = batch->requests->len > 1 && batcher->in_flight[!slot] ? &batcher->staging[slot] : NULL;
  GST_LOG("%s: a batch of %u with room for %u, and %u still wait", batcher->shared->member.name,
          batch->requests->len, batch->workspace->model->batch, batcher->n_waiting);
  return batch;
}

static void dispatch(Batcher *batcher);

static void batch_ended(XpuRun *run, gpointer data)
{
  XpuBatch *batch = data;
  XpuRequest **requests = (XpuRequest **)batch->requests->pdata;
  Batcher *batcher = requests[0]->client->batcher;
  g_autoptr(GError) error = NULL;
  if (xpu_run_check(run, &error))
    xpu_batch_hand_out(batch);
  xpu_graph_reset(batch->graph); /* which lets go of the frames' memory */
  gint64 time = xpu_run_device_time(run);
  for (guint i = 0; i < batch->requests->len; i++)
    requests[i]->device_time = time < 0 ? -1 : time / batch->requests->len;
  requests[0]->notice = xpu_run_take_notice(run);
  XPU_LOCKED(&batcher->lock);
  finish_batch(batcher, batch, error);
  dispatch(batcher);
}

static XpuRun *submit(Batcher *batcher, XpuBatch *batch, GError **error)
{
  XpuSubmission submission = {
      .takes_notice = TRUE, .frames = batch->requests->len, .ended = batch_ended, .data = batch};
  for (guint i = 0; i < submission.frames; i++)
    submission.arrived += ((XpuRequest *)batch->requests->pdata[i])->arrived / submission.frames;
  XpuRun *run = xpu_batch_write(batch, &batcher->kernels, error)
                    ? xpu_graph_submit(batch->graph, &submission, error)
                    : NULL;
  if (!run)
    xpu_graph_reset(batch->graph);
  return run;
}

/* A lone request waits for its own run, which saves a hop between threads. Any other run is watched, since
 * its streams may all be blocked while others wait for its slot. */
static void hand_over(XpuBatch *batch, XpuRun *run)
{
  XpuRequest *first = batch->requests->pdata[0];
  batch->run = xpu_run_ref(run);
  if (batch->requests->len > 1) {
    xpu_run_watch(run);
  } else {
    first->run = xpu_run_ref(run);
    g_cond_broadcast(&first->client->changed);
  }
}

/* Submits every batch that is due and has a slot. Releases the lock meanwhile. */
static void dispatch(Batcher *batcher)
{
  batcher->n_dispatchers++;
  for (XpuBatch *batch; (batch = take_batch(batcher));) {
    g_autoptr(GError) error = NULL;
    guint64 serial = batch->serial;
    g_mutex_unlock(&batcher->lock);
    g_autoptr(XpuRun) run = submit(batcher, batch, &error);
    g_mutex_lock(&batcher->lock);
    /* Another thread may have ended the run already, and even filled the batch again. */
    gboolean is_still_ours = batch->serial == serial;
    if (!run)
      finish_batch(batcher, batch, error);
    else if (is_still_ours)
      hand_over(batch, run);
  }
  /* Those that still wait need a slot, so someone must notice when one is free. */
  for (int i = 0; batcher->n_waiting && i < XPU_BATCHES_IN_FLIGHT; i++)
    if (batcher->in_flight[i] && batcher->in_flight[i]->run)
      xpu_run_watch(batcher->in_flight[i]->run);
  if (--batcher->n_dispatchers == 0)
    g_cond_broadcast(&batcher->changed);
}

static void drop_waiting(XpuClient *client)
{
  g_autoptr(GError) error = g_error_new_literal(XPU_ERROR, XPU_ERROR_CANCELLED, "the frame was flushed");
  client->batcher->n_waiting -= client->waiting.length;
  g_queue_remove(&client->batcher->turns, client);
  for (XpuRequest *request; (request = g_queue_pop_head(&client->waiting));)
    finish_request(request, error);
}

void xpu_client_expect(XpuClient *client, guint count, gboolean is_fixed)
{
  xpu_batch_sizes_expect(client->batcher->sizes, count, is_fixed);
}

void xpu_client_enqueue(XpuClient *client, XpuRequest *const *requests, guint count)
{
  Batcher *batcher = client->batcher;
  guint64 timeout = xpu_runtime_settings(batcher->shared->device->runtime).batch_timeout;
  XPU_LOCKED(&batcher->lock);
  if (count && !client->waiting.length)
    g_queue_push_tail(&batcher->turns, client);
  for (guint i = 0; i < count; i++) {
    requests[i]->client = client;
    requests[i]->due = requests[i]->arrived + (gint64)MIN(timeout, XPU_FOREVER / 2);
    requests[i]->is_last = i + 1 == count;
    requests[i]->is_done = FALSE;
    g_queue_push_tail(&client->waiting, requests[i]);
  }
  batcher->n_waiting += count;
  client->n_jobs += count > 0;
  if (client->is_flushing)
    drop_waiting(client);
  dispatch(batcher);
}

guint xpu_client_count_jobs(XpuClient *client)
{
  xpu_queue_poll(client->batcher->shared->device->queue);
  XPU_LOCKED(&client->batcher->lock);
  return client->n_jobs;
}

gboolean xpu_client_wait(XpuRequest *request, GError **error)
{
  XpuClient *client = request->client;
  Batcher *batcher = client->batcher;
  XPU_LOCKED(&batcher->lock);
  for (gint64 tried = -1; !request->is_done;) {
    g_autoptr(XpuRun) run = request->run ? xpu_run_ref(request->run) : NULL;
    gint64 due = due_time(request);
    if (run) { /* It runs alone, and nobody else watches its fence. */
      g_mutex_unlock(&batcher->lock);
      xpu_run_wait(run, NULL);
      g_mutex_lock(&batcher->lock);
    } else if (due == tried) { /* It is on the device, or goes there when a slot is free. */
      g_cond_wait(&client->changed, &batcher->lock);
    } else if (xpu_now() < due) { /* Its batch may yet fill. */
      xpu_cond_wait_until(&client->changed, &batcher->lock, due);
    } else {
      tried = due;
      dispatch(batcher);
    }
  }
  if (!request->error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&request->error));
  return FALSE;
}

void xpu_client_set_draining(XpuClient *client, gboolean draining)
{
  XPU_LOCKED(&client->batcher->lock);
  gboolean is_alone = g_atomic_int_get(&client->batcher->n_clients) == 1;
  gint64 last_call = xpu_now() + (is_alone ? 0 : LAST_CALL_NS);
  client->last_call = draining ? MIN(client->last_call, last_call) : XPU_FOREVER;
  g_cond_broadcast(&client->changed);
}

void xpu_client_set_flushing(XpuClient *client, gboolean flushing)
{
  XPU_LOCKED(&client->batcher->lock);
  client->is_flushing = flushing;
  if (flushing)
    drop_waiting(client);
}
