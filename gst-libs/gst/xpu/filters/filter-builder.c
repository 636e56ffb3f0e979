#include "filters/filter-builder.h"

XpuFilterBuilder *xpu_filter_builder_new(XpuDevice *device, gboolean antialiases, double pixel_aspect)
{
  XpuFilterBuilder builder = {device,
                              xpu_recipe_new(device),
                              g_ptr_array_new(),
                              g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)xpu_user_kernel_unref),
                              g_string_chunk_new(256),
                              .warnings = g_string_new(NULL),
                              .antialiases = antialiases,
                              .pixel_aspect = pixel_aspect};
  xpu_recipe_set_antialias(builder.recipe, antialiases);
  return g_memdup2(&builder, sizeof builder);
}

void xpu_filter_builder_free(XpuFilterBuilder *builder)
{
  if (!builder)
    return;
  xpu_recipe_free(builder->recipe);
  g_ptr_array_unref(builder->states);
  g_hash_table_unref(builder->builtins);
  g_string_chunk_free(builder->names);
  g_string_free(builder->warnings, TRUE);
  g_free(builder);
}

const char *xpu_filter_builder_new_name(XpuFilterBuilder *builder, const char *stem)
{
  g_autofree char *name = g_strdup_printf("%s=%u", stem, builder->n_names++);
  return g_string_chunk_insert(builder->names, name);
}

gboolean xpu_filter_builder_add_builtin(XpuFilterBuilder *builder, const char *name, const char *source,
                                        const char *const *names, const XpuKernelCallOptions *options,
                                        GError **error)
{
  if (!g_hash_table_contains(builder->builtins, source))
    g_hash_table_insert(builder->builtins, (gpointer)source,
                        xpu_user_kernel_builtin(builder->device, name, source));
  return xpu_recipe_add_kernel(builder->recipe, g_hash_table_lookup(builder->builtins, source), names,
                               options, error);
}
