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

gboolean xpu_filter_builder_add_state(XpuFilterBuilder *builder, const char *name, gint64 size,
                                      GError **error)
{
  g_ptr_array_add(builder->states, g_string_chunk_insert(builder->names, name));
  return xpu_recipe_add_scratch_buffer(builder->recipe, name, size, error);
}

void xpu_filter_set_numbers(GstStructure *parameters, const char *name, const double *values, guint count)
{
  GValue array = G_VALUE_INIT;
  g_value_init(&array, GST_TYPE_ARRAY);
  for (guint i = 0; i < count; i++) {
    GValue number = G_VALUE_INIT;
    g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE), values[i]);
    gst_value_array_append_and_take_value(&array, &number);
  }
  gst_structure_take_value(parameters, name, &array);
}
