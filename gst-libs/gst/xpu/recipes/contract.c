#include "recipes/contract.h"

#include "base/error.h"

enum { MAX_NAME_LENGTH = 48 };

static const char *const FRAME_FUNCTIONS[] = {"_read", "_sample", "_size", "_write", NULL};
static const char *const BUFFER_FUNCTIONS[] = {"_read",       "_write",      "_length", "_atomic_add",
                                               "_atomic_min", "_atomic_max", NULL};

static gboolean check_name(const XpuUserKernel *kernel, const char *name, GError **error)
{
  if (!name || !g_regex_match_simple("^(?!gl_|xpu_|XPU_|.*__)[A-Za-z]\\w*(?<!_)$", name, G_REGEX_RAW, 0) ||
      !g_str_is_ascii(name) || strlen(name) > MAX_NAME_LENGTH)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "\"%s\" cannot be a name: use up to %d letters, digits and single underscores",
                    name ? name : "", MAX_NAME_LENGTH);
  gboolean is_taken = FALSE;
  for (guint i = 0; i < kernel->arguments->len; i++)
    is_taken |= g_str_equal(name, xpu_user_kernel_argument(kernel, i)->name);
  for (guint i = 0; i < kernel->parameters->len; i++)
    is_taken |= g_str_equal(name, g_array_index(kernel->parameters, XpuParameter, i).name);
  return !is_taken || xpu_fail(error, XPU_ERROR_INVALID, "the name %s is declared twice", name);
}

static gboolean parse_limit(XpuArgument *argument, const char *word, GError **error)
{
  gboolean is_size = g_str_has_prefix(word, "size=");
  guint64 value = 0;
  if (!argument->element || !(is_size || g_str_has_prefix(word, "align=")))
    return xpu_fail(error, XPU_ERROR_INVALID, "\"%s\" is not expected. A buffer may have size= and align=.",
                    word);
  if (!g_ascii_string_to_unsigned(strchr(word, '=') + 1, 10, 1, is_size ? G_MAXUINT32 : 256, &value, NULL) ||
      (!is_size && value & (value - 1)))
    return xpu_fail(error, XPU_ERROR_INVALID, "%s is not %s", word,
                    is_size ? "a number of bytes" : "a power of two up to 256");
  gint64 *limit = is_size ? &argument->least_size : &argument->alignment;
  *limit = MAX(*limit, (gint64)value);
  return TRUE;
}

/* @words follow "in", "out" or "inout". */
static gboolean parse_argument(XpuUserKernel *kernel, XpuUse use, char **words, GError **error)
{
  XpuArgument argument = {.use = use};
  if (!g_strcmp0(words[0], "buffer")) {
    argument.element = words[1] ? xpu_glsl_type_find(words[1]) : NULL;
    if (!argument.element || argument.element->count == 3 || argument.element->number == XPU_NUMBER_BOOL)
      return xpu_fail(error, XPU_ERROR_INVALID,
                      "a buffer's elements are float, int, uint, or vectors of two or four of them");
    argument.least_size = argument.alignment = 4 * (gint64)argument.element->count;
    words++;
  } else if (g_strcmp0(words[0], "frame") != 0) {
    return xpu_fail(error, XPU_ERROR_INVALID, "an argument is \"buffer TYPE NAME\" or \"frame NAME\"");
  } else if (use == (XPU_READS | XPU_WRITES)) {
    return xpu_fail(error, XPU_ERROR_INVALID, "a frame is in or out, not both");
  }
  if (!check_name(kernel, words[1], error))
    return FALSE;
  argument.name = g_intern_string(words[1]);
  for (words += 2; *words; words++)
    if (!parse_limit(&argument, *words, error))
      return FALSE;
  int *first = use == XPU_READS ? &kernel->input : &kernel->output;
  if (!argument.element && *first < 0)
    *first = (int)kernel->arguments->len;
  for (const char *const *suffix = argument.element ? BUFFER_FUNCTIONS : FRAME_FUNCTIONS; *suffix; suffix++)
    g_hash_table_add(kernel->source.globals, g_strconcat(argument.name, *suffix, NULL));
  g_array_append_val(kernel->arguments, argument);
  return TRUE;
}

static gboolean parse_parameter(XpuUserKernel *kernel, char **words, int line, GError **error)
{
  XpuParameter parameter = {.type = words[0] ? xpu_glsl_type_find(words[0]) : NULL, .line = line};
  if (!parameter.type)
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a parameter is a float, int, uint or bool, or a vector of numbers");
  if (!check_name(kernel, words[1], error))
    return FALSE;
  parameter.name = g_intern_string(words[1]);
  g_autofree char *value = g_strjoinv(" ", words + 2);
  if (*value && !xpu_parameter_parse(&parameter, value, error))
    return FALSE;
  g_hash_table_add(kernel->source.globals, g_strdup(parameter.name));
  g_array_append_val(kernel->parameters, parameter);
  return TRUE;
}

static gboolean parse_line(XpuUserKernel *kernel, const char *text, int line, GError **error)
{
  static const char *const USES[] = {
      [XPU_READS] = "in", [XPU_WRITES] = "out", [XPU_READS | XPU_WRITES] = "inout"};
  g_auto(GStrv) halves = g_regex_split_simple("^\\s*#\\s*pragma\\s+xpu\\b", text, G_REGEX_RAW, 0);
  if (g_strv_length(halves) < 2)
    return TRUE;
  g_auto(GStrv) words = g_regex_split_simple(strstr(halves[1], "parameter ") ? "[\\s=]+" : "\\s+",
                                             g_strstrip(halves[1]), G_REGEX_RAW, 0);
  for (XpuUse use = XPU_READS; use < G_N_ELEMENTS(USES); use++)
    if (!g_strcmp0(words[0], USES[use]))
      return parse_argument(kernel, use, words + 1, error);
  if (!g_strcmp0(words[0], "parameter"))
    return parse_parameter(kernel, words + 1, line, error);
  return xpu_fail(error, XPU_ERROR_INVALID, "#pragma xpu goes on with in, out, inout or parameter");
}

static gboolean check_whole(XpuUserKernel *kernel, GError **error)
{
  guint n_written = 0;
  for (guint i = 0; i < kernel->arguments->len; i++)
    n_written += (xpu_user_kernel_argument(kernel, i)->use & XPU_WRITES) != 0;
  kernel->is_per_pixel = !g_hash_table_contains(kernel->source.globals, "main");
  if (kernel->is_per_pixel && !g_hash_table_contains(kernel->source.globals, "pixel"))
    return xpu_fail(error, XPU_ERROR_INVALID, "it has neither main() nor vec4 pixel(vec4 colour, ivec2 at)");
  if (kernel->is_per_pixel && (n_written != 1 || kernel->output < 0))
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "a per-pixel kernel writes one frame and nothing else. Declare it: #pragma xpu out frame NAME");
  for (int i = 0; i < 2 && kernel->input >= 0; i++) {
    g_autofree char *function =
        g_strconcat(xpu_user_kernel_argument(kernel, kernel->input)->name, FRAME_FUNCTIONS[i], NULL);
    kernel->reads_around |= xpu_source_mentions(&kernel->source, function);
  }
  return n_written || xpu_fail(error, XPU_ERROR_INVALID,
                               "it writes nothing. Declare an output: #pragma xpu out buffer float NAME");
}

XpuUserKernel *xpu_user_kernel_parse(XpuDevice *device, const char *name, const char *text, gboolean is_ours,
                                     GError **error)
{
  static int count;
  g_autoptr(XpuUserKernel) kernel = g_atomic_rc_box_new(XpuUserKernel);
  *kernel = (XpuUserKernel){xpu_device_ref(device),
                            g_utf8_make_valid(name, -1),
                            g_atomic_int_add(&count, 1),
                            is_ours,
                            .arguments = g_array_new(FALSE, FALSE, sizeof(XpuArgument)),
                            .parameters = g_array_new(FALSE, FALSE, sizeof(XpuParameter)),
                            .input = -1,
                            .output = -1,
                            .variants = xpu_variants_new(device, name, TRUE)};
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  for (char *at = valid; (at = strstr(at, "\u00a0"));) /* Code from a web page has no-break spaces. */
    at[0] = at[1] = ' ';
  xpu_source_init(&kernel->source, valid);
  g_auto(GStrv) lines = g_strsplit(kernel->source.text, "\n", -1);
  for (int i = 0; lines[i]; i++)
    if (!parse_line(kernel, lines[i], i + 1, error) ||
        (kernel->source.resource_line == i + 1 &&
         !xpu_fail(error, XPU_ERROR_INVALID,
                   "a kernel declares its buffers and parameters with #pragma xpu"))) {
      g_prefix_error(error, "%s:%d: ", kernel->name, i + 1);
      return NULL;
    }
  if (check_whole(kernel, error))
    return g_steal_pointer(&kernel);
  g_prefix_error(error, "%s: ", kernel->name);
  return NULL;
}

XpuUserKernel *xpu_user_kernel_builtin(XpuDevice *device, const char *name, const char *text)
{
  g_autoptr(GError) error = NULL;
  XpuUserKernel *kernel = xpu_user_kernel_parse(device, name, text, TRUE, &error);
  g_assert_no_error(error);
  return kernel;
}

XpuUserKernel *xpu_user_kernel_ref(XpuUserKernel *kernel)
{
  return g_atomic_rc_box_acquire(kernel);
}

static void kernel_clear(gpointer data)
{
  XpuUserKernel *kernel = data;
  xpu_variants_free(kernel->variants);
  xpu_user_kernel_unref(kernel->count_checker);
  xpu_source_clear(&kernel->source);
  g_array_unref(kernel->arguments);
  g_array_unref(kernel->parameters);
  xpu_device_unref(kernel->device);
  g_free(kernel->name);
}

void xpu_user_kernel_unref(XpuUserKernel *kernel)
{
  if (kernel)
    g_atomic_rc_box_release_full(kernel, kernel_clear);
}
