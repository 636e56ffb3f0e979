/* Advice, each piece with the measurement that calls for it. */
#include "model/compile.h"
#include "monitor/entries.h"

/* Fewer runs than this say nothing of a pattern. */
enum { ENOUGH_RUNS = 8 };

G_GNUC_PRINTF(5, 6)
static void suggest(XpuReport *report, const char *id, const char *subject, const char *advice,
                    const char *evidence, ...)
{
  va_list args;
  va_start(args, evidence);
  g_autofree char *text = g_strdup_vprintf(evidence, args);
  va_end(args);
  GstStructure *entry = xpu_entry_add(&report->suggestions, "suggestion", id);
  xpu_entry_text(entry, "subject", subject);
  xpu_entry_text(entry, "evidence", text);
  xpu_entry_text(entry, "advice", advice);
}

void xpu_suggest_for_model(XpuReport *report, const XpuModel *model, const double *recent)
{
  const XpuSharedModel *shared = model->shared;
  const XpuGpuInfo *info = xpu_device_info(model->device);
  const char *name = shared->member.name;
  g_mutex_lock(&model->device->runtime->lock);
  g_autofree char *unbatched = g_strdup(shared->unbatched_reason);
  gint64 load_ns = shared->load_ns;
  gboolean has_overflowed = shared->has_overflowed;
  double barriers_ns = model->device->peaks[model->fp16].dispatch_ms * XPU_MILLISECOND * model->n_levels;
  g_mutex_unlock(&model->device->runtime->lock);
  double runs = recent[XPU_MODEL_RUNS],
         compute_ns = recent[XPU_MODEL_COMPUTE_NS] / recent[XPU_MODEL_TIMED_RUNS];

  if (has_overflowed)
    suggest(report, "fp16-overflow", name, "Set precision=fp32, which saves loading it twice.",
            "A value was beyond the range of fp16, so it now runs in fp32.");
  else if (!model->asked_for_fp16 && xpu_precision_is_half(XPU_PRECISION_AUTO, &info->limits))
    suggest(report, "fp16-unused", name, "Set precision=auto.", "It runs in fp32, and %s has fp16%s.",
            info->name, info->limits.fragment_m ? " and matrix units that need it" : "");
  if (unbatched)
    suggest(report, "unbatched", name, "Export the model without that node, or set max-batch-size=1.", "%s",
            unbatched);
  if (runs >= ENOUGH_RUNS && recent[XPU_MODEL_FRAMES] < 0.8 * recent[XPU_MODEL_CAPACITY])
    suggest(report, "batches-not-full", name, "Raise batch-timeout, or lower max-batch-size.",
            "Its last %.0f batches had %.0f frames, and room for %.0f.", runs, recent[XPU_MODEL_FRAMES],
            recent[XPU_MODEL_CAPACITY]);
  if (runs >= ENOUGH_RUNS && recent[XPU_MODEL_FRAMES] == runs && !unbatched && barriers_ns > compute_ns / 2 &&
      recent[XPU_MODEL_COMPUTE_NS] > (double)report->settings.interval / 2)
    suggest(report, "launch-bound", name, "Raise batch-timeout or max-batch-size, so that frames share them.",
            "It runs one frame at a time in %.0f us, and its %u barriers alone take %.0f us.",
            compute_ns / 1e3, model->n_levels, barriers_ns / 1e3);
  if (2 * model->stats.n_cache_misses > model->stats.n_pipelines && load_ns > XPU_SECOND)
    suggest(report, "cold-cache", name,
            "If every start is like this, set GST_XPU_CACHE_DIR to a folder that lasts.",
            "%u of its %u kernels were not in the disk cache, and loading took %.0f ms.",
            model->stats.n_cache_misses, model->stats.n_pipelines, (double)load_ns / XPU_MILLISECOND);
}

void xpu_suggest_for_stream(XpuReport *report, const XpuStream *stream)
{
  const XpuTransfer *copy = &stream->last_copy;
  if (copy->advice && (stream->in.reason || stream->out.reason)) {
    g_autofree char *advice = g_strconcat(copy->advice, " zero-copy=require makes a copy an error.", NULL);
    suggest(report, "copy", stream->member.name, advice,
            "%" G_GUINT64_FORMAT " copies were made for %" G_GUINT64_FORMAT " frames: %s.", stream->copies,
            stream->frames_in, copy->reason);
  }
}
