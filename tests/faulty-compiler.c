/* Preloaded, this stands for a driver that miscompiles some kernels. In each source that matches the regular
 * expression XPU_TEST_FAULT_IN, it replaces what matches XPU_TEST_FAULT_FROM with XPU_TEST_FAULT_TO. */
#include <dlfcn.h>
#include <glib.h>
#include <shaderc/shaderc.h>
#include <string.h>

shaderc_compilation_result_t
shaderc_compile_into_spv(shaderc_compiler_t compiler, const char *source_text, size_t source_text_size,
                         shaderc_shader_kind shader_kind, const char *input_file_name,
                         const char *entry_point_name, shaderc_compile_options_t additional_options)
{
  __typeof__(shaderc_compile_into_spv) *compile = dlsym(RTLD_NEXT, "shaderc_compile_into_spv");
  g_autofree char *source = g_strndup(source_text, source_text_size), *spoilt = NULL;
  const char *victims = g_getenv("XPU_TEST_FAULT_IN");
  if (victims && g_regex_match_simple(victims, source, G_REGEX_DOTALL, 0)) {
    g_autoptr(GRegex) from = g_regex_new(g_getenv("XPU_TEST_FAULT_FROM"), 0, 0, NULL);
    spoilt = g_regex_replace(from, source, -1, 0, g_getenv("XPU_TEST_FAULT_TO"), 0, NULL);
  }
  const char *text = spoilt ? spoilt : source;
  return compile(compiler, text, strlen(text), shader_kind, input_file_name, entry_point_name,
                 additional_options);
}
