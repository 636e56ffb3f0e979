#include "frames/assembly.h"

#include "base/error.h"
#include "base/maxima.h"
#include "base/numbers.h"

struct XpuVariants {
  XpuDevice *device;
  char *name;
  gboolean from_user;
  GMutex lock;
  GHashTable *kernels; /* GBytes -> XpuKernel */
};

XpuVariants *xpu_variants_new(XpuDevice *device, const char *name, gboolean from_user)
{
  XpuVariants *variants = g_new(XpuVariants, 1);
  *variants = (XpuVariants){xpu_device_ref(device), g_strdup(name), from_user};
  variants->kernels = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                            (GDestroyNotify)xpu_kernel_unref);
  g_mutex_init(&variants->lock);
  return variants;
}

void xpu_variants_free(XpuVariants *variants)
{
  if (!variants)
    return;
  g_hash_table_unref(variants->kernels);
  g_mutex_clear(&variants->lock);
  xpu_device_unref(variants->device);
  g_free(variants->name);
  g_free(variants);
}

static XpuKernel *compile(const XpuVariants *variants, XpuAssembler *assembler, gconstpointer data,
                          const XpuAssembly *launch, GError **error)
{
  guint parameter_bytes = launch->n_words * 4, most = xpu_device_info(variants->device)->limits.max_bindings;
  gboolean in_buffer = xpu_parameters_need_buffer(parameter_bytes);
  if (launch->n_bindings + in_buffer > most || parameter_bytes > XPU_MAX_PARAMETER_BYTES) {
    xpu_fail(
        error, XPU_ERROR_UNSUPPORTED,
        "it has more arguments or parameters than a kernel can: %u buffers and planes of %u, and %u bytes "
        "of %d",
        launch->n_bindings + in_buffer, most, parameter_bytes, XPU_MAX_PARAMETER_BYTES);
    return NULL;
  }
  g_autoptr(GString) source = g_string_new("#version 460\n"
                                           "#extension GL_EXT_control_flow_attributes : require\n"
                                           "#extension GL_EXT_samplerless_texture_functions : require\n");
  if (in_buffer)
    g_string_append_printf(source, "layout(binding = %u) readonly buffer", launch->n_bindings);
  else
    g_string_append(source, "layout(push_constant) uniform");
  g_string_append_printf(source, " xpu_Parameters { uint xpu_words[%u]; };\n", MAX(launch->n_words, 1));
  g_autoptr(GByteArray) key = g_byte_array_new();
  XpuAssembly assembly = {.source = source, .key = key};
  assembler(&assembly, data);
  XpuGpuProgram program = {source->str, launch->n_bindings, MAX(parameter_bytes, 4),
                           0,           launch->images,     variants->from_user};
  XpuKernel *kernel = xpu_kernel_new(variants->device, variants->name, &program, launch->written, error);
  if (kernel)
    kernel->updated = launch->updated;
  return kernel;
}

/* A model's input or output may be larger, since its own kernels bind it in parts. */
static gboolean check_bindings(const XpuVariants *variants, const XpuAssembly *assembly, GError **error)
{
  gint64 limit = xpu_device_info(variants->device)->limits.max_binding_bytes;
  for (guint i = 0; i < MIN(assembly->n_bindings, XPU_MAX_BINDINGS); i++)
    if (!(assembly->images >> i & 1) && assembly->launch.bindings[i].size > limit)
      return xpu_fail(
          error, XPU_ERROR_UNSUPPORTED,
          "the kernel \"%s\" needs %" G_GINT64_FORMAT " MiB for one frame, but the device addresses at "
          "most %" G_GINT64_FORMAT " MiB in one buffer. Use a smaller input.",
          variants->name, xpu_div_up(assembly->launch.bindings[i].size, XPU_MIB), limit / XPU_MIB);
  return TRUE;
}

gboolean xpu_assemble(XpuVariants *variants, XpuAssembler *assembler, gconstpointer data,
                      XpuAssembly *assembly, GError **error)
{
  *assembly = (XpuAssembly){.key = g_byte_array_new()};
  assembler(assembly, data);
  assembly->launch.parameters = assembly->words;
  g_autoptr(GBytes) key = g_byte_array_free_to_bytes(g_steal_pointer(&assembly->key));
  if (!check_bindings(variants, assembly, error))
    return FALSE;
  g_mutex_lock(&variants->lock);
  assembly->launch.kernel = g_hash_table_lookup(variants->kernels, key);
  g_mutex_unlock(&variants->lock);
  if (assembly->launch.kernel)
    return TRUE;
  /* With no lock, since other streams must not wait for this one's new format. */
  g_autoptr(XpuKernel) kernel = compile(variants, assembler, data, assembly, error);
  XPU_LOCKED(&variants->lock);
  if (kernel && !g_hash_table_contains(variants->kernels, key))
    g_hash_table_insert(variants->kernels, g_bytes_ref(key), xpu_kernel_ref(kernel));
  assembly->launch.kernel = g_hash_table_lookup(variants->kernels, key);
  return kernel != NULL;
}

gboolean xpu_assemble_into(XpuGraph *graph, XpuVariants *variants, XpuAssembler *assembler,
                           gconstpointer data, GError **error)
{
  XpuAssembly assembly;
  if (!xpu_assemble(variants, assembler, data, &assembly, error))
    return FALSE;
  if (graph)
    xpu_graph_add_kernel(graph, &assembly.launch);
  return TRUE;
}

void xpu_assembly_key(XpuAssembly *assembly, gint64 value)
{
  g_byte_array_append(assembly->key, (const guint8 *)&value, sizeof value);
}

void xpu_assembly_print(XpuAssembly *assembly, const char *format, ...)
{
  va_list args;
  va_start(args, format);
  if (assembly->source)
    g_string_append_vprintf(assembly->source, format, args);
  va_end(args);
}

void xpu_assembly_expand(XpuAssembly *assembly, const char *text, const char *name)
{
  for (; assembly->source && *text; text++)
    if (*text == '$' || *text == '@')
      g_string_append_printf(assembly->source, *text == '$' ? "%s" : "xpu_%s_", name);
    else
      g_string_append_c(assembly->source, *text);
}

void xpu_assembly_words(XpuAssembly *assembly, const char *type, const char *name, const char *reader,
                        const void *words, guint count)
{
  if (assembly->n_words + count <= G_N_ELEMENTS(assembly->words))
    memcpy(assembly->words + assembly->n_words, words, count * sizeof(guint32));
  xpu_assembly_print(assembly, "%s %s = %s(", type, name, type);
  for (guint i = 0; i < count; i++)
    xpu_assembly_print(assembly, "%s%s(xpu_words[%u])", i ? ", " : "", reader, assembly->n_words + i);
  xpu_assembly_print(assembly, ");\n");
  assembly->n_words += count;
}

void xpu_assembly_floats(XpuAssembly *assembly, const char *name, const float *values, guint count)
{
  static const char *const TYPES[] = {NULL, "float", "vec2", "vec3", "vec4"};
  xpu_assembly_words(assembly, TYPES[count], name, "uintBitsToFloat", values, count);
}

void xpu_assembly_array(XpuAssembly *assembly, const char *type, const char *name, XpuView view, XpuUse use)
{
  static const char *const QUALIFIERS[] = {[XPU_READS] = "readonly ", [XPU_WRITES] = "writeonly ", [3] = ""};
  guint binding = assembly->n_bindings++;
  if (binding >= XPU_MAX_BINDINGS)
    return;
  assembly->launch.bindings[binding] = view;
  assembly->written |= use & XPU_WRITES ? 1U << binding : 0;
  assembly->updated |= use == (XPU_READS | XPU_WRITES) ? 1U << binding : 0;
  assembly->images |= type ? 0 : 1U << binding;
  if (type)
    xpu_assembly_print(assembly, "layout(binding = %u) %sbuffer xpu_Binding%u { %s %s[]; };\n", binding,
                       QUALIFIERS[use], binding, type, name);
  else
    xpu_assembly_print(assembly, "layout(binding = %u) uniform texture2D %s;\n", binding, name);
}

guint32 xpu_assembly_view(XpuAssembly *assembly, const char *type, gint64 element_bytes, const char *name,
                          XpuView view, XpuUse use)
{
  gint64 alignment = view.buffer ? xpu_device_info(view.buffer->device)->limits.binding_alignment : 1;
  gint64 before = view.offset % alignment;
  xpu_assembly_array(
      assembly, type, name,
      (XpuView){view.buffer, view.offset - before, before + view.size - view.size % element_bytes}, use);
  return before / element_bytes;
}
