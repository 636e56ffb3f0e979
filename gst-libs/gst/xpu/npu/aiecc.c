/* Compiles IRON's MLIR with mlir-aie's aiecc. That works in a new folder, on copies of the source and of the
 * objects that it links with, so the key of the disk cache covers just what the compiler saw. */
#define _GNU_SOURCE
#include "base/cache.h"
#include "base/file.h"
#include "npu/child.h"
#include "npu/private.h"

#include <ftw.h>
#include <glib/gstdio.h>

#define SOURCE "design.mlir"
#define XCLBIN "final.xclbin"
#define INSTRUCTIONS "insts.bin"

enum { USUAL_TIMEOUT = 900, MAX_OPEN_FOLDERS = 16 };

/* How aiecc is asked for an xclbin and its instructions, and how it was before it knew these options. */
static const char *const REQUEST[] = {"--get-xclbin", "--get-npu-insts", NULL};
static const char *const EARLIER_REQUEST[] = {"--aie-generate-xclbin", "--aie-generate-npu-insts",
                                              "--no-xchesscc", "--no-xbridge", NULL};

typedef struct {
  const char *compiler, *folder;
  const char **options;
  guint timeout;
  const GArray *inputs;
} Build;

typedef struct {
  char *name; /* as the source has it */
  GBytes *content;
} Input;

static void input_clear(gpointer input)
{
  g_free(((Input *)input)->name);
  g_bytes_unref(((Input *)input)->content);
}

/* Takes @name. */
static gboolean add_input(GArray *inputs, char *name, const char *path, GError **error)
{
  Input input = {name, xpu_file_read(path, error)};
  g_array_append_val(inputs, input);
  return input.content != NULL;
}

static gboolean gather(const char *path, GArray *inputs, GError **error)
{
  if (!add_input(inputs, g_strdup(SOURCE), path, error))
    return FALSE;
  gsize size;
  const char *text = g_bytes_get_data(g_array_index(inputs, Input, 0).content, &size);
  g_autofree char *folder = g_path_get_dirname(path);
  g_autoptr(GRegex) objects = g_regex_new("\"([^\"\\n]+\\.(?:o|a|ll|bc))\"", G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  g_regex_match_full(objects, size ? text : "", (gssize)size, 0, 0, &match, NULL);
  for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
    g_autofree char *name = g_match_info_fetch(match, 1), *shown = g_filename_display_name(name);
    g_autofree char *object = xpu_file_in(folder, name);
    if (!g_path_is_absolute(name) && strstr(name, "../"))
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                      "it links with %s, outside its folder. Give the full path.", shown);
    if (!add_input(inputs, g_steal_pointer(&name), object, error)) {
      g_prefix_error(error, "it links with %s, which ", shown);
      return FALSE;
    }
  }
  return TRUE;
}

static gboolean run(const Build *build, const char *const *command, XpuChildResult *result, GError **error)
{
  g_autoptr(GError) cause = NULL;
  return xpu_child_run(command, build->folder, build->timeout, result, &cause) ||
         xpu_fail(error, cause->code, "aiecc %s%s", cause->message,
                  cause->code == XPU_ERROR_UNSUPPORTED ? ". Raise aiecc-timeout if it needs longer." : "");
}

static GStrv make_command(const Build *build, const char *const *request)
{
  g_autoptr(GStrvBuilder) command = g_strv_builder_new();
  g_strv_builder_add(command, build->compiler);
  g_strv_builder_addv(command, (const char **)request);
  g_strv_builder_addv(command, build->options);
  g_strv_builder_add_many(command, "--xclbin-name=" XCLBIN, "--npu-insts-name=" INSTRUCTIONS, SOURCE, NULL);
  return g_strv_builder_end(command);
}

static char *make_key(const Build *build, GError **error)
{
  g_auto(GStrv) command = make_command(build, REQUEST);
  g_auto(XpuChildResult) version = {0};
  g_autofree char *line = g_strjoinv("\n", command);
  g_autoptr(GString) facts = g_string_new(NULL);
  GStatBuf status = {0};
  if (!run(build, (const char *[]){build->compiler, "--version", NULL}, &version, error))
    return NULL;
  g_stat(build->compiler, &status);
  g_string_printf(facts, "%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, (gint64)status.st_size,
                  (gint64)status.st_mtime);
  for (guint i = 0; i < build->inputs->len; i++) {
    g_autofree char *digest =
        g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, g_array_index(build->inputs, Input, i).content);
    g_string_append(facts, digest);
  }
  const char *peano = g_getenv("PEANO_INSTALL_DIR");
  return xpu_cache_key("aiecc", line, version.has_succeeded ? version.output : "", peano ? peano : "",
                       facts->str, NULL);
}

static gboolean copy_inputs(const GArray *inputs, const char *folder, GError **error)
{
  for (guint i = 0; i < inputs->len; i++) {
    const Input *input = &g_array_index(inputs, Input, i);
    if (g_path_is_absolute(input->name))
      continue;
    g_autofree char *path = g_build_filename(folder, input->name, NULL), *parent = g_path_get_dirname(path);
    g_autoptr(GError) cause = NULL;
    gsize size;
    const char *data = g_bytes_get_data(input->content, &size);
    g_mkdir_with_parents(parent, 0700);
    if (!g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, &cause))
      return xpu_fail(error, XPU_ERROR_FILE, "cannot be compiled: %s", cause->message);
  }
  return TRUE;
}

/* An entry of the cache is each result after its length. */
static gboolean append_result(GByteArray *entry, const char *folder, const char *name, GError **error)
{
  g_autofree char *path = g_build_filename(folder, name, NULL);
  g_autoptr(GBytes) result = xpu_file_read(path, NULL);
  guint64 size = result ? g_bytes_get_size(result) : 0;
  if (!size || size > G_MAXINT32)
    return xpu_fail(error, XPU_ERROR_INVALID, "aiecc made no %s", name);
  g_byte_array_append(entry, (const guint8 *)&size, sizeof size);
  g_byte_array_append(entry, g_bytes_get_data(result, NULL), size);
  return TRUE;
}

static GBytes *take_result(const guint8 **entry)
{
  guint64 size;
  memcpy(&size, *entry, sizeof size);
  *entry += sizeof size + size;
  return g_bytes_new(*entry - size, size);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
  (void)g_remove(path);
  return 0;
}

static GBytes *compile(const Build *build, GError **error)
{
  g_auto(GStrv) command = make_command(build, REQUEST), earlier = make_command(build, EARLIER_REQUEST);
  g_auto(XpuChildResult) result = {0};
  g_autoptr(GByteArray) entry = g_byte_array_new();
  if (!copy_inputs(build->inputs, build->folder, error) ||
      !run(build, (const char *const *)command, &result, error))
    return NULL;
  gboolean refuses_request =
      !result.has_succeeded && g_regex_match_simple("(unknown|unrecognized).*--get-(xclbin|npu-insts)",
                                                    result.output, G_REGEX_CASELESS, 0);
  if (refuses_request && !run(build, (const char *const *)earlier, &result, error))
    return NULL;
  if (!result.has_succeeded) {
    xpu_fail(error, XPU_ERROR_INVALID, "aiecc failed: %s",
             *result.output ? result.output : "it gave no reason");
    return NULL;
  }
  return append_result(entry, build->folder, XCLBIN, error) &&
                 append_result(entry, build->folder, INSTRUCTIONS, error)
             ? g_byte_array_free_to_bytes(g_steal_pointer(&entry))
             : NULL;
}

static GBytes *load_or_compile(const Build *build, GError **error)
{
  g_autofree char *key = make_key(build, error);
  GBytes *entry = key ? xpu_cache_load(key) : NULL;
  if (key && !entry && (entry = compile(build, error)))
    xpu_cache_store(key, g_bytes_get_data(entry, NULL), g_bytes_get_size(entry));
  return entry;
}

gboolean xpu_aiecc_compile(const XpuNpuSource *source, GBytes **xclbin, GBytes **instructions, GError **error)
{
  g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(Input));
  g_autoptr(GError) cause = NULL;
  g_auto(GStrv) options = NULL;
  g_array_set_clear_func(inputs, input_clear);
  if (source->aiecc_options && !g_shell_parse_argv(source->aiecc_options, NULL, &options, &cause))
    return xpu_fail(error, XPU_ERROR_INVALID, "aiecc-options cannot be split into words: %s", cause->message);
  if (!gather(source->path, inputs, error))
    return FALSE;
  g_autofree char *compiler = g_find_program_in_path("aiecc");
  if (!compiler)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "compiling it needs aiecc, which is not on the PATH. Install mlir-aie as "
                    "https://github.com/Xilinx/mlir-aie describes, or name the xclbin and its instructions.");
  g_autofree char *folder = g_dir_make_tmp("gst-xpu-aiecc-XXXXXX", &cause);
  if (!folder)
    return xpu_fail(error, XPU_ERROR_FILE, "cannot be compiled: %s", cause->message);
  const char *none[] = {NULL};
  Build build = {.compiler = compiler,
                 .folder = folder,
                 .options = options ? (const char **)options : none,
                 .timeout = source->aiecc_timeout ? source->aiecc_timeout : USUAL_TIMEOUT,
                 .inputs = inputs};
  g_autoptr(GBytes) entry = load_or_compile(&build, error);
  nftw(folder, remove_one, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  if (!entry)
    return FALSE;
  const guint8 *results = g_bytes_get_data(entry, NULL);
  *xclbin = take_result(&results);
  *instructions = take_result(&results);
  return TRUE;
}
