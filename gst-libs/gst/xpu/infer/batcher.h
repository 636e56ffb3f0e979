/* Runs one model for every stream that uses it. When the device has room, it takes whatever requests are
 * waiting, from each stream in turn, as one batch. There is no thread of its own: a lone request is submitted
 * by the thread that makes it. Thread-safe. */
#pragma once

#include "infer/batch.h"
#include "model/cache.h"

/* Joins the batcher of @spec's model, which is made from @network if there is none. */
XpuClient *xpu_client_new(const XpuModelSpec *spec, XpuNetwork *network, GError **error);
/* No request may be left. */
void xpu_client_free(XpuClient *client);

/* The model for one frame. */
XpuModel *xpu_client_model(const XpuClient *client);
/* Compiles the request's kernels now, so that no other stream waits for them. Its frame needs no memory. */
gboolean xpu_client_prepare(XpuClient *client, const XpuRequest *request, GError **error);
/* Call it before the first request. For the first client, it runs this one alone, and counts nothing. Returns
 * about how long a request takes, or 0 when it fails. */
gint64 xpu_client_warm_up(XpuClient *client, XpuRequest *request, GError **error);

/* As xpu_batch_sizes_expect(), before they are enqueued. */
void xpu_client_expect(XpuClient *client, guint count, gboolean is_fixed);
void xpu_client_enqueue(XpuClient *client, XpuRequest *const *requests, guint count);
/* The calls of that whose requests are not all done. */
guint xpu_client_count_jobs(XpuClient *client);
/* Fails when the request did, or was dropped. */
gboolean xpu_client_wait(XpuRequest *request, GError **error);
/* No request of its own will follow those that wait, so they go at once, or after a moment if other clients
 * might still fill their batch. */
void xpu_client_set_draining(XpuClient *client, gboolean draining);
/* While a client flushes, its requests that have not started are dropped. */
void xpu_client_set_flushing(XpuClient *client, gboolean flushing);
