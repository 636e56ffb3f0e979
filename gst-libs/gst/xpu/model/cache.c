#include "model/cache.h"

#include "base/log.h"
#include "model/background-tuning.h"
#include "model/peaks.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

XpuModelSpec *xpu_model_spec_new(XpuDevice *device, const XpuNetwork *network, XpuPrecision precision)
{
  gboolean is_half = xpu_precision_is_half(precision, &xpu_device_info(device)->limits);
  g_autofree char *graph = xpu_network_origin_key(xpu_network_origin(network));
  const XpuProvider *provider = xpu_network_origin(network)->provider;
  gboolean may_be_ours = !provider || provider->is_optional;
  const char *storage = is_half ? " fp16" : " fp32";
  g_autofree char *key = g_strconcat(graph, may_be_ours ? storage : "", NULL);
  g_autofree char *name = g_path_get_basename(xpu_network_path(network));
  XpuModelSpec spec = {.origin = xpu_network_origin_copy(xpu_network_origin(network)),
                       .precision = precision,
                       .shared = xpu_shared_model_get(device, key, name)};
  return g_memdup2(&spec, sizeof spec);
}

XpuModelSpec *xpu_model_spec_copy(const XpuModelSpec *spec)
{
  XpuModelSpec copy = {.origin = xpu_network_origin_copy(spec->origin),
                       .precision = spec->precision,
                       .shared = xpu_shared_model_ref(spec->shared)};
  return g_memdup2(&copy, sizeof copy);
}

void xpu_model_spec_free(XpuModelSpec *spec)
{
  if (!spec)
    return;
  xpu_network_origin_free(spec->origin);
  xpu_shared_model_unref(spec->shared);
  g_free(spec);
}

/* A model that has overflowed at one batch size would do so at the next. */
static XpuPrecision choose_precision(const XpuModelSpec *spec)
{
  XPU_LOCKED(&spec->shared->device->runtime->lock);
  return spec->shared->has_overflowed ? XPU_PRECISION_FP32 : spec->precision;
}

static XpuModel *compile(const XpuModelSpec *spec, XpuNetwork *network, guint batch, GError **error)
{
  const XpuNetworkOrigin *origin = spec->origin;
  g_autoptr(XpuModel) single = NULL;
  if (batch > 1 && origin->provider) { /* Every size follows the first, to ONNX Runtime or back to Vulkan. */
    if (!(single = xpu_model_cache_acquire(spec, network, 1, error)))
      return NULL;
    if (single->session)
      return xpu_network_batch_session(single, batch, error);
    origin = (const XpuNetworkOrigin *)single->source;
    network = NULL;
  }
  g_autoptr(XpuNetwork) reopened = network ? NULL : xpu_network_reopen(origin, error);
  network = network ? network : reopened;
  if (!network || (batch > 1 && !xpu_network_batch(network, batch, error)))
    return NULL;
  return xpu_network_compile(network, spec->shared->device, choose_precision(spec), error);
}

static XpuModel *find_or_compile(const XpuModelSpec *spec, XpuNetwork *network, guint batch, GError **error)
{
  XpuSharedModel *shared = spec->shared;
  XpuModel *model = xpu_shared_model_find_or_claim(shared, batch);
  if (model) {
    GST_DEBUG("%s is loaded already for a batch of %u", shared->member.name, batch);
    return model;
  }
  GST_INFO("loading %s on %s for a batch of %u", spec->origin->source.path, shared->device->member.name,
           batch);
  gint64 start = xpu_now();
  model = compile(spec, network, batch, error);
  gint64 load_ns = xpu_now() - start;
  GST_INFO("%s %s after %.0f ms", shared->member.name, model ? "is loaded" : "has failed to load",
           (double)load_ns / XPU_MILLISECOND);
  if (model && !model->session) {
    xpu_learn_peaks(shared->device, model->fp16);
    xpu_background_tuning_attach(model);
  }
  xpu_shared_model_deliver(shared, batch, model, load_ns);
  return model;
}

XpuModel *xpu_model_cache_acquire(const XpuModelSpec *spec, XpuNetwork *network, guint batch, GError **error)
{
  g_autoptr(XpuModel) model = find_or_compile(spec, network, batch, error);
  const XpuProvider *provider = spec->origin->provider;
  gboolean waits = model && provider && !g_atomic_int_get(&provider->defers);
  return !waits || xpu_model_wait(model, provider, error) ? g_steal_pointer(&model) : NULL;
}
