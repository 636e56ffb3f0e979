#include "runtime/stream.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MEMORY)

XpuStream *xpu_stream_new(XpuDevice *device, const char *name, gconstpointer group)
{
  XpuRuntime *runtime = device->runtime;
  XpuStream *stream = g_new0(XpuStream, 1);
  stream->runtime = xpu_runtime_ref(runtime);
  stream->device = device->member.name;
  stream->group = group;
  stream->lag = -1;
  xpu_tally_init(&stream->results, XPU_N_STREAM_SUMS, xpu_now());
  XPU_LOCKED(&runtime->lock);
  /* Each new element has a name that none had before, so interning them would be a leak. */
  stream->member = (XpuMember){1, xpu_members_unique_name(runtime->streams, name)};
  g_ptr_array_add(runtime->streams, stream);
  return stream;
}

void xpu_stream_unref(XpuStream *stream)
{
  if (!stream || !xpu_member_release(stream->runtime, stream->runtime->streams, &stream->member))
    return;
  xpu_tally_clear(&stream->results);
  g_ref_string_release((GRefString *)stream->member.name);
  xpu_runtime_unref(stream->runtime);
  g_free(stream);
}

void xpu_stream_close(XpuStream *stream)
{
  g_mutex_lock(&stream->runtime->lock);
  g_ptr_array_remove(stream->runtime->streams, stream);
  g_mutex_unlock(&stream->runtime->lock);
  xpu_stream_unref(stream);
}

void xpu_stream_set_model(XpuStream *stream, const char *name)
{
  XPU_LOCKED(&stream->runtime->lock);
  stream->model = name;
}

void xpu_stream_count_arrival(XpuStream *stream, gint64 now)
{
  XPU_LOCKED(&stream->runtime->lock);
  stream->frames_in++;
  stream->last_arrival = now;
}

void xpu_stream_count_skip(XpuStream *stream, XpuSkip reason)
{
  XPU_LOCKED(&stream->runtime->lock);
  stream->skipped[reason]++;
}

void xpu_stream_count_doubt(XpuStream *stream, XpuDoubt doubt)
{
  XPU_LOCKED(&stream->runtime->lock);
  stream->doubts[doubt]++;
}

void xpu_stream_set_lag(XpuStream *stream, gint64 lag)
{
  XPU_LOCKED(&stream->runtime->lock);
  stream->lag = lag;
}

void xpu_stream_count_frame(XpuStream *stream, gint64 arrived, gboolean is_result)
{
  gint64 now = xpu_now();
  guint bucket = xpu_bucket_of(now - arrived);
  XPU_LOCKED(&stream->runtime->lock);
  stream->results.totals[XPU_STREAM_FRAMES]++;
  stream->results.totals[XPU_STREAM_LATENCIES + bucket]++;
  stream->runtime->counters[XPU_COUNT_FRAMES] += is_result;
  xpu_trace_add(stream->runtime->trace, (XpuSpan){stream->member.name, "frame", arrived, now, TRUE});
}

static gboolean count_transfer(XpuRuntime *runtime, const XpuTransfer *transfer, GError **error)
{
  if (transfer->reason && runtime->settings.forbids_copies)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "a frame would be copied, and zero-copy is require: %s. %s",
                    transfer->reason,
                    transfer->advice ? transfer->advice : "Use dma-bufs, or zero-copy=prefer.");
  runtime->counters[XPU_COUNT_UPLOADED_BYTES] += transfer->uploaded;
  runtime->counters[XPU_COUNT_DOWNLOADED_BYTES] += transfer->downloaded;
  runtime->counters[XPU_COUNT_CPU_COPIED_BYTES] += transfer->cpu_copied;
  return TRUE;
}

gboolean xpu_runtime_count_transfer(XpuRuntime *runtime, const XpuTransfer *transfer, GError **error)
{
  XPU_LOCKED(&runtime->lock);
  return count_transfer(runtime, transfer, error);
}

gboolean xpu_stream_count_transfer(XpuStream *stream, const XpuTransfer *transfer, gboolean is_output,
                                   GError **error)
{
  XPU_LOCKED(&stream->runtime->lock);
  if (!count_transfer(stream->runtime, transfer, error))
    return FALSE;
  XpuTransfer *last = is_output ? &stream->out : &stream->in;
  if (last->path != transfer->path || last->reason != transfer->reason)
    GST_INFO("%s: frames %s by the path %s, %s%s", stream->member.name, is_output ? "leave" : "come",
             transfer->path, transfer->reason ? "and are copied, since " : "with no copy",
             transfer->reason ? transfer->reason : "");
  *last = *transfer;
  stream->copies += transfer->reason != NULL;
  stream->last_copy = transfer->reason ? *transfer : stream->last_copy;
  return TRUE;
}

gboolean xpu_stream_set_ended(XpuStream *stream, gboolean has_ended)
{
  XPU_LOCKED(&stream->runtime->lock);
  gboolean is_last = has_ended && !stream->has_ended;
  stream->has_ended = has_ended;
  for (guint i = 0; is_last && i < stream->runtime->streams->len; i++) {
    const XpuStream *other = stream->runtime->streams->pdata[i];
    is_last = other->group != stream->group || other->has_ended;
  }
  return is_last;
}
