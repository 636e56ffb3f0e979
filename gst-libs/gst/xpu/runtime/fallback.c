#include "runtime/fallback.h"

#include "base/error.h"
#include "base/log.h"
#include "runtime/shared-model.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

/* Runs of one model on the same views, as the tiles of a picture are, follow one another anyway. */
static const XpuRecording *find_alike(const XpuGraph *graph, const XpuRecording *recording,
                                      const XpuModel *running)
{
  gsize bytes = (running->n_inputs + running->n_outputs + 1) * sizeof *recording->views;
  for (guint i = 0; i < graph->nodes->len; i++) {
    const XpuRecording *other = xpu_graph_node(graph, i)->recording;
    if (other && other->running == running && !memcmp(other->views, recording->views, bytes))
      return other;
  }
  return NULL;
}

gboolean xpu_fallback_prepare(XpuGraph *graph, XpuRecording *recording, GError **error)
{
  XpuModel *running = xpu_model_current(recording->model);
  if (recording->running == running)
    return TRUE;
  xpu_recording_forget(recording);
  const XpuRecording *alike = find_alike(graph, recording, running);
  if (running != recording->model) {
    recording->arena = alike ? xpu_buffer_ref(alike->arena)
                             : xpu_buffer_new(graph->device, running->arena_bytes, XPU_PLACE_DEVICE, error);
    if (!recording->arena)
      return FALSE;
  }
  if (running->alarm_bytes) {
    recording->alarms = alike ? xpu_buffer_ref(alike->alarms)
                              : xpu_buffer_new(graph->device, running->alarm_bytes, XPU_PLACE_HOST, error);
    if (!recording->alarms)
      return FALSE;
    memset(recording->alarms->data, 0, running->alarm_bytes);
  }
  recording->running = running;
  return TRUE;
}

static gboolean covers(const XpuAccess *whole, const XpuAccess *part)
{
  return whole->memory == part->memory && whole->offset <= part->offset &&
         whole->offset + whole->size >= part->offset + part->size;
}

static gboolean is_covered(const GPtrArray *accesses, const XpuAccess *part)
{
  for (guint i = 0; i < accesses->len; i++)
    if (covers(accesses->pdata[i], part))
      return TRUE;
  return FALSE;
}

static void add_overlaps(GArray *views, const GPtrArray *reads, const XpuAccess *write)
{
  for (guint i = 0; i < reads->len; i++) {
    const XpuAccess *read = reads->pdata[i];
    gint64 start = MAX(read->offset, write->offset);
    gint64 end = MIN(read->offset + read->size, write->offset + write->size);
    if (read->memory == write->memory && start < end)
      g_array_append_vals(views, &(XpuView){xpu_access_buffer(write), start, end - start}, 1);
  }
}

/* It goes by the models as they were added, so that a repeat gets the same list as the run that it undoes. */
GArray *xpu_fallback_list_overwritten(const XpuGraph *graph)
{
  GArray *views = g_array_new(FALSE, FALSE, sizeof(XpuView));
  g_autoptr(GPtrArray) reads = g_ptr_array_new(), writes = g_ptr_array_new();
  gboolean may_repeat = FALSE;
  for (guint i = 0; i < graph->nodes->len; i++) {
    const XpuWork *node = xpu_graph_node(graph, i);
    const XpuAccess *first = xpu_graph_access(graph, node->first_access), *end = first + node->n_accesses;
    may_repeat |= node->recording && node->recording->model->may_overflow_halves;
    for (const XpuAccess *access = first; access < end; access++)
      if ((!access->writes || access->reads_too) && !xpu_access_buffer(access)->is_scratch &&
          !is_covered(writes, access) && !is_covered(reads, access))
        g_ptr_array_add(reads, (gpointer)access);
    for (const XpuAccess *access = first; access < end; access++)
      if (access->writes && !xpu_access_buffer(access)->is_scratch && !is_covered(writes, access)) {
        add_overlaps(views, reads, access);
        g_ptr_array_add(writes, (gpointer)access);
      }
  }
  return may_repeat ? views : g_array_set_size(views, 0);
}

XpuOverflow xpu_fallback_check(XpuGraph *graph)
{
  XpuOverflow first = {0};
  const XpuBuffer *checked = NULL;
  for (guint i = 0; graph->has_alarms && i < graph->nodes->len; i++) {
    const XpuRecording *recording = xpu_graph_node(graph, i)->recording;
    if (!recording || !recording->alarms || recording->alarms == checked)
      continue;
    checked = recording->alarms;
    for (guint j = 0; j < recording->running->n_kernels; j++) {
      const XpuModelKernel *kernel = &recording->running->kernels[j];
      XpuAlarm *alarm = kernel->alarm < 0 ? NULL : (XpuAlarm *)((char *)checked->data + kernel->alarm);
      if (!alarm || !(alarm->half_overflowed || alarm->integer_overflowed))
        continue;
      /* An integer may be wrong only because a half was. */
      if (!first.model || (first.is_integer && alarm->half_overflowed))
        first = (XpuOverflow){recording->model, kernel->name, .is_integer = !alarm->half_overflowed};
      *alarm = (XpuAlarm){0};
    }
  }
  return first;
}

static XpuModel *compile_wide(const XpuModel *model, GError **error)
{
  if (!model->source) {
    xpu_fail(error, XPU_ERROR_UNSUPPORTED, "it has no file to be read from");
    return NULL;
  }
  XpuModel *wide = model->source->compile_wide(model, error);
  if (wide) {
    wide->shared = model->shared;
    wide->batch = model->batch;
  }
  return wide;
}

/* Returns whether it is the first of its batch sizes. */
static gboolean note_overflow(XpuSharedModel *shared)
{
  XPU_LOCKED(&shared->device->runtime->lock);
  gboolean is_first = !shared->has_overflowed;
  shared->has_overflowed = TRUE;
  return is_first;
}

static gboolean widen(XpuModel *model, const char *subject, char **notice, GError **error)
{
  XPU_LOCKED(&model->widening);
  if (model->wide)
    return TRUE;
  GST_WARNING("%s overflowed fp16, so the model is compiled again in fp32", subject);
  XpuModel *wide = compile_wide(model, error);
  if (!wide) {
    g_prefix_error(
        error, "%s gave a value beyond the range of fp16, and it cannot be run in fp32 instead: ", subject);
    return FALSE;
  }
  g_atomic_pointer_set(&model->wide, wide);
  if (model->shared && !note_overflow(model->shared))
    return TRUE;
  g_autofree char *earlier = *notice;
  *notice =
      g_strdup_printf("%s%s%s gave a value beyond the range of fp16, so the work was done again in fp32, in "
                      "which the model now stays. Set precision=fp32 to have that from the start.",
                      earlier ? earlier : "", earlier ? " " : "", subject);
  return TRUE;
}

gboolean xpu_fallback_prepare_repeat(XpuGraph *graph, const XpuOverflow *overflow, char **notice,
                                     GError **error)
{
  const XpuModelSource *source = overflow->model->source;
  g_autofree char *text =
      g_strdup_printf("%s: node \"%s\"", source ? source->path : "a model", overflow->node);
  g_autofree char *subject = g_utf8_make_valid(text, -1);
  if (overflow->is_integer)
    return xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "%s gave an integer beyond 32 bits, but the device computes integers in 32 bits. Export the "
        "model with that arithmetic in floats.",
        subject);
  if (!widen(overflow->model, subject, notice, error))
    return FALSE;
  graph->prepared = FALSE;
  graph->is_repeat = TRUE;
  gboolean is_ready = xpu_graph_prepare(graph, error);
  graph->prepared = graph->is_repeat = FALSE; /* These commands serve once. */
  return is_ready;
}

void xpu_fallback_tell(const XpuSubmission *submission, char **notice)
{
  if (!*notice || submission->takes_notice)
    return;
  g_message("%s", *notice);
  g_clear_pointer(notice, g_free);
}
