#include "ort/session.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "onnx/onnx.h"
#include "ort/contexts.h"
#include "ort/session-options.h"
#include "ort/watchdog.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

#define GLANCE_NS (50 * XPU_MILLISECOND)
/* Progress is reported after a second, and then ever less often, up to this. */
#define LONGEST_SILENCE_NS (30 * XPU_SECOND)

/* The reference count of its memory is the users', as one, and the compiling thread's. */
struct XpuSession {
  int users; /* atomic */
  const XpuOrt *ort;
  XpuProvider *provider;
  char *name, *key;
  gint64 began;

  /* For whoever loads it, and constant afterwards: */
  GBytes *model;
  OrtSession *handle;
  XpuSessionFacts facts;
  GError *fault;

  GMutex lock;
  GCond changed;
  OrtSessionOptions *options; /* of the attempt under way */
  gboolean is_compiling;
};

static void session_clear(gpointer data)
{
  XpuSession *self = data;
  if (xpu_ort_enter(FALSE, NULL)) {
    self->ort->ReleaseSession(self->handle);
    self->ort->ReleaseSessionOptions(self->options);
    xpu_ort_leave(FALSE);
  }
  xpu_provider_unref(self->provider);
  g_free(self->name);
  g_free(self->key);
  g_clear_pointer(&self->model, g_bytes_unref);
  g_clear_error(&self->fault);
  g_mutex_clear(&self->lock);
  g_cond_clear(&self->changed);
}

static void count_nodes(XpuSession *self, const char *owner, guint count, guint parts)
{
  gboolean is_cpu = xpu_provider_has_name(owner, "CPU");
  *(is_cpu ? &self->facts.counts.on_cpu : &self->facts.counts.on_provider) += count;
  self->facts.counts.parts += is_cpu ? 0 : parts;
}

/* Before 1.24, only the log tells who has the nodes, and a part that is compiled counts there as one. */
static void read_placements(void *data, unsigned severity, const char *category, const char *id,
                            const char *place, const char *message)
{
  static const char OWNER[] = " placed on [", COUNT[] = "]. Number of nodes: ";
  const char *owner = strstr(message, OWNER), *count = owner ? strstr(owner, COUNT) : NULL;
  xpu_ort_log(NULL, severity, category, id, place, message);
  if (!count || !strstr(place, "VerifyEachNodeIsAssignedToAnEp"))
    return;
  g_autofree char *name = g_strndup(owner + strlen(OWNER), count - owner - strlen(OWNER));
  count_nodes(data, name, g_ascii_strtoull(count + strlen(COUNT), NULL, 10), 0);
}

static gboolean ask_placements(XpuSession *self, GError **error)
{
  const XpuOrt *ort = self->ort;
  const OrtEpAssignedSubgraph *const *parts;
  size_t n_parts;
  if (!xpu_ort_check(ort->Session_GetEpGraphAssignmentInfo(self->handle, &parts, &n_parts), error))
    return FALSE;
  for (size_t i = 0; i < n_parts; i++) {
    const OrtEpAssignedNode *const *nodes;
    const char *owner;
    size_t count;
    if (!xpu_ort_check(ort->EpAssignedSubgraph_GetEpName(parts[i], &owner), error) ||
        !xpu_ort_check(ort->EpAssignedSubgraph_GetNodes(parts[i], &nodes, &count), error))
      return FALSE;
    count_nodes(self, owner, count, 1);
  }
  return TRUE;
}

static gboolean renew_options(XpuSession *self, GError **error)
{
  OrtSessionOptions *options = xpu_session_options_new(self->ort, self->provider, self->key, error);
  XPU_LOCKED(&self->lock);
  self->ort->ReleaseSessionOptions(self->options);
  self->options = options;
  return options != NULL;
}

static OrtStatus *try_creating(XpuSession *self, GBytes *model)
{
  gsize size;
  const void *data = g_bytes_get_data(model, &size);
  return self->ort->CreateSessionFromArray(self->ort->env, data, size, self->options, &self->handle);
}

static gboolean create(XpuSession *self, GBytes *model, GError **error)
{
  const XpuOrt *ort = self->ort;
  OrtStatus *status = try_creating(self, model);
  /* To keep the CPU's products of 8 bits from saturating, it makes the weights unsigned. Some versions fail
   * at that when two layers share a zero point. Such layers then compute in floats, with the same rounding.
   */
  if (status && strstr(ort->GetErrorMessage(status), "_s8_2_u8")) {
    GST_INFO("%s computes in floats, since %s", self->name, ort->GetErrorMessage(status));
    ort->ReleaseStatus(status);
    status = ort->AddSessionConfigEntry(self->options, "session.disable_quant_qdq", "1");
    status = status ? status : try_creating(self, model);
  }
  if (xpu_ort_check(status, error))
    return TRUE;
  if (xpu_provider_is_cpu(self->provider))
    g_prefix_error(error, "ONNX Runtime %s refuses it: ", ort->version);
  else
    g_prefix_error(error, "ONNX Runtime %s cannot compile it for %s: ", ort->version, self->provider->name);
  return FALSE;
}

/* The provider writes its context to @draft, unless that is NULL. */
static gboolean compile(XpuSession *self, const char *draft, GError **error)
{
  const XpuOrt *ort = self->ort;
  const char *const entries[][2] = {
      {"ep.context_enable", "1"}, {"ep.context_embed_mode", "1"}, {"ep.context_file_path", draft}};
  for (guint i = 0; draft && i < G_N_ELEMENTS(entries); i++)
    if (!xpu_ort_check(ort->AddSessionConfigEntry(self->options, entries[i][0], entries[i][1]), error))
      return FALSE;
  gboolean can_ask = ort->Session_GetEpGraphAssignmentInfo != NULL;
  if (!can_ask &&
      !(xpu_ort_check(ort->SetUserLoggingFunction(self->options, read_placements, self), error) &&
        xpu_ort_check(ort->SetSessionLogSeverityLevel(self->options, XPU_ORT_LOG_VERBOSE), error)))
    return FALSE;
  if (!create(self, self->model, error) || (can_ask && !ask_placements(self, error)))
    return FALSE;
  if (xpu_ort_take_retreat())
    return xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "the provider %s cannot compile it for the NPU, and would run it on the CPU. Set device=cpu "
        "to have that.",
        self->provider->name);
  return self->facts.counts.on_provider ||
         xpu_fail(
             error, XPU_ERROR_UNSUPPORTED,
             "the provider %s takes none of its %u nodes, which would all run on the CPU.%s Set device=cpu "
             "and no provider to have that.",
             self->provider->name, self->facts.counts.on_cpu,
             g_str_equal(self->provider->device, "npu")
                 ? " Most NPUs need a model in 8 bits, as `gst-xpu-1.0 quantize` makes."
                 : "");
}

static gboolean load_or_compile(XpuSession *self, GError **error)
{
  gboolean saves = xpu_session_options_save_contexts(self->provider);
  XpuNodeCounts counts;
  g_autoptr(GBytes) context = saves ? xpu_context_load(self->key, &counts) : NULL;
  g_autoptr(GError) refusal = NULL;
  if (context && create(self, context, &refusal)) {
    self->facts = (XpuSessionFacts){.counts = counts, .was_cached = TRUE};
    return TRUE;
  }
  if (context) { /* as after the driver has changed */
    GST_WARNING("%s is compiled again, since the cached one fails: %s", self->name, refusal->message);
    if (!renew_options(self, error))
      return FALSE;
  }
  char *draft = saves ? xpu_context_draft_new() : NULL;
  gboolean is_compiled = compile(self, draft, error);
  if (draft)
    xpu_context_draft_finish(draft, is_compiled ? self->key : NULL, &self->facts.counts);
  return is_compiled;
}

static void finish_loading(XpuSession *self)
{
  static int has_loaded[2];
  if (!g_atomic_int_exchange(&has_loaded[xpu_provider_is_cpu(self->provider)], TRUE))
    xpu_ort_watch_exit();
  g_clear_pointer(&self->model, g_bytes_unref);
  self->facts.load_ns = xpu_now() - self->began;
}

/* Its maker has entered the library for it. */
static gpointer compile_thread(gpointer data)
{
  XpuSession *self = data;
  load_or_compile(self, &self->fault);
  finish_loading(self);
  xpu_ort_leave(TRUE);
  g_mutex_lock(&self->lock);
  self->is_compiling = FALSE;
  g_cond_broadcast(&self->changed);
  g_mutex_unlock(&self->lock);
  g_atomic_rc_box_release_full(self, session_clear);
  return NULL;
}

XpuSession *xpu_session_new(XpuProvider *provider, const char *name, GBytes *model, GError **error)
{
  const XpuOrt *ort = xpu_ort_start(error);
  gboolean compiles = !xpu_provider_is_cpu(provider);
  if (!ort || !xpu_ort_enter(compiles, error))
    return NULL;
  g_autoptr(XpuSession) self = g_atomic_rc_box_new(XpuSession);
  *self = (XpuSession){.users = 1,
                       .ort = ort,
                       .provider = xpu_provider_ref(provider),
                       .name = g_filename_display_basename(name),
                       .key = compiles ? xpu_context_key(ort, provider, model) : NULL,
                       .began = xpu_now(),
                       .model = g_bytes_ref(model)};
  g_mutex_init(&self->lock);
  g_cond_init(&self->changed);
  gboolean is_made = renew_options(self, error) && (compiles || create(self, model, error));
  if (is_made && compiles) {
    self->is_compiling = TRUE;
    g_thread_unref(g_thread_new("xpu-provider", compile_thread, g_atomic_rc_box_acquire(self)));
  } else {
    finish_loading(self);
    xpu_ort_leave(compiles);
  }
  return is_made ? g_steal_pointer(&self) : NULL;
}

XpuSession *xpu_session_ref(XpuSession *self)
{
  g_atomic_int_inc(&self->users);
  return self;
}

/* ONNX Runtime looks at the flag between its own steps. A provider's step goes on to its end. */
static void abandon(XpuSession *self)
{
  XPU_LOCKED(&self->lock);
  if (!self->is_compiling)
    return;
  GST_INFO("nobody waits for %s any more", self->name);
  xpu_ort_watch_exit();
  if (self->options && self->ort->SessionOptionsSetLoadCancellationFlag)
    xpu_ort_check(self->ort->SessionOptionsSetLoadCancellationFlag(self->options, true), NULL);
}

void xpu_session_unref(XpuSession *self)
{
  if (!self || !g_atomic_int_dec_and_test(&self->users))
    return;
  abandon(self);
  g_atomic_rc_box_release_full(self, session_clear);
}

const XpuProvider *xpu_session_provider(const XpuSession *self)
{
  return self->provider;
}

static gboolean ends_by(XpuSession *self, gint64 deadline)
{
  XPU_LOCKED(&self->lock);
  while (self->is_compiling && xpu_now() < deadline)
    xpu_cond_wait_until(&self->changed, &self->lock, deadline);
  return !self->is_compiling;
}

gboolean xpu_session_is_compiling(XpuSession *self)
{
  return !ends_by(self, 0);
}

/* Returns FALSE when the watcher has had enough. */
static gboolean watch(XpuSession *self, const XpuProvider *waiter)
{
  g_autofree char *start = g_strdup_printf("Compiling %s for %s", self->name, self->provider->name);
  gboolean goes_on = waiter->watcher(XPU_LOAD_BEGINS, start, waiter->watcher_data);
  for (gint64 due = XPU_SECOND; goes_on && !ends_by(self, xpu_now() + GLANCE_NS);) {
    gint64 spent = xpu_now() - self->began;
    g_autofree char *text =
        spent < due ? NULL : g_strdup_printf("%s: %d s so far", start, (int)(spent / XPU_SECOND));
    due = text ? spent + MIN(spent, LONGEST_SILENCE_NS) : due;
    goes_on = waiter->watcher(XPU_LOAD_GOES_ON, text, waiter->watcher_data);
  }
  if (!goes_on || self->fault) {
    g_autofree char *text = g_strconcat(start, goes_on ? " has failed" : " was stopped", NULL);
    waiter->watcher(goes_on ? XPU_LOAD_FAILS : XPU_LOAD_IS_STOPPED, text, waiter->watcher_data);
    return goes_on;
  }
  g_autofree char *result = xpu_session_describe(self);
  g_autofree char *text = g_strdup_printf("%s %s in %.1f s: %s", self->name,
                                          self->facts.was_cached ? "came from the cache" : "is ready",
                                          (double)self->facts.load_ns / XPU_SECOND, result);
  waiter->watcher(XPU_LOAD_ENDS, text, waiter->watcher_data);
  return TRUE;
}

gboolean xpu_session_wait(XpuSession *self, const XpuProvider *waiter, GError **error)
{
  if (waiter && waiter->watcher && xpu_session_is_compiling(self) && !watch(self, waiter))
    return xpu_fail(error, XPU_ERROR_CANCELLED, "compiling it for %s was stopped", self->provider->name);
  ends_by(self, XPU_FOREVER);
  if (self->fault)
    g_propagate_error(error, g_error_copy(self->fault));
  return !self->fault;
}

gboolean xpu_session_facts(XpuSession *self, XpuSessionFacts *facts)
{
  if (xpu_session_is_compiling(self) || self->fault)
    return FALSE;
  *facts = self->facts;
  return TRUE;
}

char *xpu_session_describe(XpuSession *self)
{
  const XpuNodeCounts *counts = &self->facts.counts;
  if (xpu_provider_is_cpu(self->provider))
    return g_strdup("the CPU runs all nodes");
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s runs %u of %u nodes", self->provider->name, counts->on_provider,
                  counts->on_provider + counts->on_cpu);
  if (counts->parts > 1)
    g_string_append_printf(text, ", in %u parts", counts->parts);
  return g_string_free(text, FALSE);
}

static gboolean read_shape(const XpuOrt *ort, const OrtTensorTypeAndShapeInfo *info, XpuShape *shape)
{
  size_t rank = 0;
  if (!xpu_ort_check(ort->GetDimensionsCount(info, &rank), NULL) || rank > XPU_MAX_RANK)
    return FALSE;
  shape->rank = (int)rank;
  return xpu_ort_check(ort->GetDimensions(info, shape->dims, rank), NULL);
}

/* FALSE when it is no tensor of ours. */
static gboolean read_value(const XpuOrt *ort, OrtValue *value, XpuSessionTensor *tensor)
{
  OrtTensorTypeAndShapeInfo *info = NULL;
  int is_tensor = FALSE;
  unsigned type = 0;
  gboolean is_read = value && xpu_ort_check(ort->IsTensor(value, &is_tensor), NULL) && is_tensor &&
                     xpu_ort_check(ort->GetTensorTypeAndShape(value, &info), NULL) &&
                     xpu_ort_check(ort->GetTensorElementType(info, &type), NULL) &&
                     xpu_onnx_type(type, &tensor->type, NULL) && read_shape(ort, info, &tensor->shape) &&
                     xpu_ort_check(ort->GetTensorMutableData(value, (void **)&tensor->data), NULL);
  ort->ReleaseTensorTypeAndShapeInfo(info);
  return is_read;
}

/* The outputs are ONNX Runtime's own: it would not fill memory of ours with one that only repeats an input.
 */
static gboolean run(XpuSession *self, const XpuSessionCall *call, OrtValue **inputs, OrtValue **outputs,
                    GError **error)
{
  const XpuOrt *ort = self->ort;
  g_autofree const char **names = g_new0(const char *, call->n_inputs + 1);
  for (guint i = 0; i < call->n_inputs; i++) {
    const XpuSessionTensor *input = &call->inputs[i];
    gsize bytes = xpu_shape_count(&input->shape) * xpu_type_info(input->type)->bytes;
    names[i] = input->name;
    if (!xpu_ort_check(ort->CreateTensorWithDataAsOrtValue(ort->host, (void *)input->data, bytes,
                                                           input->shape.dims, input->shape.rank,
                                                           xpu_onnx_data_type(input->type), &inputs[i]),
                       error))
      return FALSE;
  }
  g_autoptr(XpuWatchdog) watchdog = call->may_loop ? xpu_watchdog_new(ort, error) : NULL;
  if (call->may_loop && !watchdog)
    return FALSE;
  const OrtRunOptions *options = watchdog ? xpu_watchdog_options(watchdog) : ort->quiet;
  if (!xpu_ort_check(ort->Run(self->handle, options, names, (const OrtValue *const *)inputs, call->n_inputs,
                              call->outputs, call->n_outputs, outputs),
                     error)) {
    g_prefix_error(error, "ONNX Runtime's provider %s fails to run it: ", self->provider->name);
    if (watchdog)
      xpu_watchdog_explain(watchdog, error);
    return FALSE;
  }
  for (guint i = 0; i < call->n_outputs; i++) {
    XpuSessionTensor output = {.name = call->outputs[i]};
    if (!call->read(i, read_value(ort, outputs[i], &output) ? &output : NULL, call->data, error))
      return FALSE;
  }
  return TRUE;
}

gboolean xpu_session_run(XpuSession *self, const XpuSessionCall *call, GError **error)
{
  guint count = call->n_inputs + call->n_outputs;
  g_autofree OrtValue **values = g_new0(OrtValue *, count + 1);
  if (!xpu_ort_enter(FALSE, error))
    return FALSE;
  gboolean has_run = run(self, call, values, values + call->n_inputs, error);
  for (guint i = 0; i < count; i++)
    self->ort->ReleaseValue(values[i]);
  xpu_ort_leave(FALSE);
  return has_run;
}

XpuShape xpu_session_inferred_shape(XpuSession *self, guint output)
{
  const XpuOrt *ort = self->ort;
  OrtTypeInfo *type = NULL;
  const OrtTensorTypeAndShapeInfo *info = NULL;
  XpuShape shape = {0};
  gboolean is_known = xpu_ort_check(ort->SessionGetOutputTypeInfo(self->handle, output, &type), NULL) &&
                      xpu_ort_check(ort->CastTypeInfoToTensorInfo(type, &info), NULL) && info &&
                      read_shape(ort, info, &shape);
  ort->ReleaseTypeInfo(type);
  return is_known ? shape : (XpuShape){.rank = -1};
}
