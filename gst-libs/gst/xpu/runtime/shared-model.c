#include "runtime/shared-model.h"

#include "base/log.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_MODEL)

XpuSharedModel *xpu_shared_model_get(XpuDevice *device, const char *key, const char *name)
{
  XpuRuntime *runtime = device->runtime;
  XPU_LOCKED(&runtime->lock);
  for (guint i = 0; i < runtime->models->len; i++) {
    XpuSharedModel *shared = runtime->models->pdata[i];
    if (shared->device == device && g_str_equal(shared->key, key)) {
      shared->member.users++;
      return shared;
    }
  }
  XpuSharedModel *shared = g_new0(XpuSharedModel, 1);
  device->member.users++;
  shared->device = device;
  shared->key = g_strdup(key);
  shared->compiled = g_ptr_array_new_with_free_func((GDestroyNotify)xpu_model_unref);
  shared->loading = g_array_new(FALSE, FALSE, sizeof(guint));
  xpu_tally_init(&shared->work, XPU_N_MODEL_SUMS, xpu_now());
  xpu_members_add(runtime->models, &shared->member, name);
  return shared;
}

XpuSharedModel *xpu_shared_model_ref(XpuSharedModel *shared)
{
  return xpu_member_ref(shared->device->runtime, &shared->member);
}

void xpu_shared_model_unref(XpuSharedModel *shared)
{
  XpuRuntime *runtime = shared ? shared->device->runtime : NULL;
  if (!shared || !xpu_member_release(runtime, runtime->models, &shared->member))
    return;
  g_ptr_array_unref(shared->compiled);
  g_array_unref(shared->loading);
  xpu_tally_clear(&shared->work);
  xpu_device_unref(shared->device);
  g_free(shared->unbatched_reason);
  g_free(shared->key);
  g_free(shared);
}

static int find_loading(const XpuSharedModel *shared, guint batch)
{
  for (guint i = 0; i < shared->loading->len; i++)
    if (g_array_index(shared->loading, guint, i) == batch)
      return (int)i;
  return -1;
}

XpuModel *xpu_shared_model_find_or_claim(XpuSharedModel *shared, guint batch)
{
  XpuRuntime *runtime = shared->device->runtime;
  XPU_LOCKED(&runtime->lock);
  while (find_loading(shared, batch) >= 0)
    g_cond_wait(&runtime->model_loaded, &runtime->lock);
  shared->last_used = xpu_now();
  for (guint i = 0; i < shared->compiled->len; i++)
    if (((XpuModel *)shared->compiled->pdata[i])->batch == batch)
      return xpu_model_ref(shared->compiled->pdata[i]);
  g_array_append_val(shared->loading, batch);
  return NULL;
}

void xpu_shared_model_deliver(XpuSharedModel *shared, guint batch, XpuModel *model, gint64 load_ns)
{
  XpuRuntime *runtime = shared->device->runtime;
  XPU_LOCKED(&runtime->lock);
  g_array_remove_index(shared->loading, find_loading(shared, batch));
  g_cond_broadcast(&runtime->model_loaded);
  if (model) {
    model->shared = shared;
    model->batch = batch;
    shared->load_ns = shared->compiled->len ? shared->load_ns : load_ns;
    shared->last_used = xpu_now();
    g_ptr_array_add(shared->compiled, xpu_model_ref(model));
  }
}

void xpu_shared_model_count_output(XpuSharedModel *shared, gint64 nanoseconds)
{
  XPU_LOCKED(&shared->device->runtime->lock);
  shared->work.totals[XPU_MODEL_OUTPUTS]++;
  shared->work.totals[XPU_MODEL_OUTPUT_NS] += (double)nanoseconds;
}

static XpuModel *take_idlest(XpuRuntime *runtime)
{
  XPU_LOCKED(&runtime->lock);
  XpuModel *idlest = NULL;
  guint index = 0;
  for (guint i = 0; i < runtime->models->len; i++) {
    const XpuSharedModel *shared = runtime->models->pdata[i];
    for (guint j = 0; j < shared->compiled->len; j++) {
      XpuModel *model = shared->compiled->pdata[j];
      if (g_atomic_int_get(&model->users) == 1 &&
          (!idlest || shared->last_used < idlest->shared->last_used)) {
        idlest = model;
        index = j;
      }
    }
  }
  runtime->counters[XPU_COUNT_EVICTIONS] += idlest != NULL;
  return idlest ? g_ptr_array_steal_index(idlest->shared->compiled, index) : NULL;
}

gboolean xpu_shared_models_evict(XpuRuntime *runtime)
{
  g_autoptr(XpuModel) model = take_idlest(runtime);
  if (model)
    GST_INFO("a model of %" G_GINT64_FORMAT " bytes of weights is evicted to keep to the memory budget",
             xpu_model_weight_bytes(model));
  return model != NULL;
}
