#include "runtime/runtime.h"

#include "base/clock.h"

#include <math.h>

static void provider_use_free(gpointer data)
{
  xpu_tally_clear(&((XpuProviderUse *)data)->busy_ns);
  g_free(data);
}

XpuRuntime *xpu_runtime_new(void)
{
  XpuRuntime *runtime = g_atomic_rc_box_new0(XpuRuntime);
  g_mutex_init(&runtime->lock);
  g_cond_init(&runtime->model_loaded);
  runtime->settings.interval = XPU_SECOND;
  runtime->devices = g_ptr_array_new();
  runtime->models = g_ptr_array_new();
  runtime->streams = g_ptr_array_new();
  runtime->providers = g_ptr_array_new_with_free_func(provider_use_free);
  runtime->counts = g_ptr_array_new();
  runtime->resets = g_hash_table_new(NULL, NULL);
  return runtime;
}

XpuRuntime *xpu_runtime_ref(XpuRuntime *runtime)
{
  return g_atomic_rc_box_acquire(runtime);
}

static void runtime_clear(gpointer data)
{
  XpuRuntime *runtime = data;
  g_ptr_array_unref(runtime->devices);
  g_ptr_array_unref(runtime->models);
  g_ptr_array_unref(runtime->streams);
  g_ptr_array_unref(runtime->providers);
  g_ptr_array_unref(runtime->counts);
  g_hash_table_unref(runtime->resets);
  xpu_trace_free(runtime->trace);
  g_cond_clear(&runtime->model_loaded);
  g_mutex_clear(&runtime->lock);
}

void xpu_runtime_unref(XpuRuntime *runtime)
{
  if (runtime)
    g_atomic_rc_box_release_full(runtime, runtime_clear);
}

XpuSettings xpu_runtime_settings(XpuRuntime *runtime)
{
  XPU_LOCKED(&runtime->lock);
  return runtime->settings;
}

void xpu_runtime_count(XpuRuntime *runtime, XpuCounter counter, gint64 amount)
{
  XPU_LOCKED(&runtime->lock);
  runtime->counters[counter] += amount;
}

XpuProviderUse *xpu_runtime_provider_use(XpuRuntime *runtime, const XpuProvider *provider)
{
  for (guint i = 0; i < runtime->providers->len; i++)
    if (((XpuProviderUse *)runtime->providers->pdata[i])->device == provider->device)
      return runtime->providers->pdata[i];
  XpuProviderUse use = {.device = provider->device,
                        .provider = provider->name,
                        .hardware = provider->hardware,
                        .driver_ns = NAN};
  xpu_tally_init(&use.busy_ns, XPU_N_BUSY_SUMS, xpu_now());
  g_ptr_array_add(runtime->providers, g_memdup2(&use, sizeof use));
  return runtime->providers->pdata[runtime->providers->len - 1];
}

XpuTrace *xpu_runtime_swap_trace(XpuRuntime *runtime, XpuTrace *trace)
{
  XPU_LOCKED(&runtime->lock);
  XpuTrace *before = runtime->trace;
  runtime->trace = trace;
  return before;
}

static gboolean has_name(gconstpointer member, gconstpointer name)
{
  return g_str_equal(((const XpuMember *)member)->name, name);
}

GRefString *xpu_members_unique_name(GPtrArray *list, const char *name)
{
  g_autofree char *text = g_utf8_make_valid(name, -1);
  g_autoptr(GString) unique = g_string_new(text);
  for (guint number = 2; g_ptr_array_find_with_equal_func(list, unique->str, has_name, NULL); number++)
    g_string_printf(unique, "%s#%u", text, number);
  return g_ref_string_new(unique->str);
}

void xpu_members_add(GPtrArray *list, XpuMember *member, const char *name)
{
  g_autoptr(GRefString) unique = xpu_members_unique_name(list, name);
  *member = (XpuMember){1, g_intern_string(unique)};
  g_ptr_array_add(list, member);
}

gpointer xpu_member_ref(XpuRuntime *runtime, XpuMember *member)
{
  XPU_LOCKED(&runtime->lock);
  member->users++;
  return member;
}

gboolean xpu_member_release(XpuRuntime *runtime, GPtrArray *list, XpuMember *member)
{
  XPU_LOCKED(&runtime->lock);
  if (--member->users)
    return FALSE;
  g_ptr_array_remove(list, member);
  return TRUE;
}

GPtrArray *xpu_members_copy(XpuRuntime *runtime, GPtrArray *list, GDestroyNotify unref)
{
  XPU_LOCKED(&runtime->lock);
  GPtrArray *copy = g_ptr_array_copy(list, NULL, NULL);
  g_ptr_array_set_free_func(copy, unref);
  for (guint i = 0; i < copy->len; i++)
    ((XpuMember *)copy->pdata[i])->users++;
  return copy;
}
