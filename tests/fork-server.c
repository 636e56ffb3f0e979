/* Runs the tool many times, each in a process of its own, but loads the driver and has the shader compiler
 * build its tables only once. Those take longer than a small model does.
 *
 * Each line of input is one run's arguments, between tabs. The output is that run's standard error, a NUL,
 * and a line with its exit status, or minus its signal. */
#include <dlfcn.h>
#include <glib.h>
#include <shaderc/shaderc.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 600 };

/* The linker gives these names to the tool's main() and to its replacement. */
int __real_main(int argc, char **argv);
int __wrap_main(void);

/* The tables last while any compiler does. */
static shaderc_compiler_t compiler;

static void warm_up(void)
{
  static const char SOURCE[] = "#version 460\nvoid main() {}\n";
  compiler = shaderc_compiler_initialize();
  shaderc_compile_options_t options = shaderc_compile_options_initialize();
  shaderc_compile_options_set_target_env(options, shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_2);
  shaderc_result_release(shaderc_compile_into_spv(compiler, SOURCE, strlen(SOURCE), shaderc_compute_shader,
                                                  "", "main", options));
  shaderc_compile_options_release(options);
  /* Only loaded, since a started driver has threads. Where they have other names, each run is slower. */
  dlopen("libvulkan_lvp.so", RTLD_NOW);
  dlopen("libVkLayer_khronos_validation.so", RTLD_NOW);
}

static int run_tool(char *line)
{
  g_auto(GStrv) words = g_strsplit(g_strchomp(line), "\t", -1);
  guint count = g_strv_length(words);
  /* The parser of options takes words out of the array that it is given. */
  g_autofree char **arguments = g_memdup2(words, (count + 1) * sizeof *words);
  alarm(PATIENCE_S);
  if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0 || !freopen("/dev/null", "w", stdout))
    g_error("the output cannot be redirected");
  return __real_main((int)count, arguments);
}

int __wrap_main(void)
{
  char line[16384];
  warm_up();
  while (fgets(line, sizeof line, stdin)) {
    int status;
    pid_t child = fork();
    if (child == 0)
      return run_tool(line);
    if (child < 0 || waitpid(child, &status, 0) < 0 ||
        dprintf(STDOUT_FILENO, "%c%d\n", 0, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)) < 0)
      return 1;
  }
  return 0;
}
