#include "recipes/program.h"

#include "base/error.h"
#include "base/file.h"

static gboolean is_supported(const char *format)
{
  g_autofree char *within = g_strdup_printf(" %s,", format), *last = g_strdup_printf(" %s }", format);
  return gst_video_format_from_string(format) &&
         (strstr(XPU_FRAME_FORMATS, within) || strstr(XPU_FRAME_FORMATS, last));
}

/* As in "RGBA:1920x1080". */
static gboolean parse_picture(const char *text, XpuPacking *layout, gint64 *size, GError **error)
{
  g_auto(GStrv) halves = g_strsplit(text, ":", 2);
  g_auto(GStrv) sides = g_strsplit_set(halves[1], "xX", -1);
  guint64 width = 0, height = 0;
  GstVideoInfo info;
  if (!is_supported(halves[0]))
    return xpu_fail(error, XPU_ERROR_INVALID, "the format is not one of %s", XPU_FRAME_FORMATS);
  if (g_strv_length(sides) != 2 || !g_ascii_string_to_unsigned(sides[0], 10, 1, G_MAXINT16, &width, NULL) ||
      !g_ascii_string_to_unsigned(sides[1], 10, 1, G_MAXINT16, &height, NULL) ||
      !gst_video_info_set_format(&info, gst_video_format_from_string(halves[0]), width, height))
    return xpu_fail(error, XPU_ERROR_INVALID, "a picture's size is WIDTHxHEIGHT");
  *layout = (XpuPacking){xpu_frame_format(&info), info.width, info.height};
  for (guint i = 0; i < info.finfo->n_planes; i++) {
    gint64 row = xpu_plane_row_bytes(info.finfo, i, info.width);
    if (row % 4)
      return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "its rows are not whole words of 4 bytes");
    *size += row * xpu_plane_rows(info.finfo, i, info.height);
  }
  return TRUE;
}

gboolean xpu_packing_apply(const XpuPacking *layout, XpuBuffer *buffer, XpuFrame *frame, GError **error)
{
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(&layout->format);
  gint64 offset = 0;
  *frame = (XpuFrame){layout->format, .visible = {0, 0, layout->width, layout->height}};
  for (guint i = 0; i < pixels->n_planes; i++) {
    gint64 row = xpu_plane_row_bytes(pixels, i, layout->width),
           size = row * xpu_plane_rows(pixels, i, layout->height);
    if (!xpu_frame_set_plane(frame, i, buffer, offset, size, row, error))
      return FALSE;
    offset += size;
  }
  return TRUE;
}

static gboolean read_constant(const char *folder, const char *name, GBytes **constant, gint64 *size,
                              GError **error)
{
  g_autofree char *path = xpu_file_in(folder, name);
  if (!(*constant = xpu_file_read(path, error)))
    return FALSE;
  *size = (gint64)g_bytes_get_size(*constant);
  return (*size && *size % 4 == 0) ||
         xpu_fail(error, XPU_ERROR_INVALID, "the file is not whole words of 4 bytes");
}

static gboolean parse_buffer(XpuProgram *program, const char *text, const char *folder, GBytes **constant,
                             GError **error)
{
  guint index = program->contract.count++;
  XpuNpuArgument *argument = &program->contract.arguments[index];
  g_auto(GStrv) halves = g_strsplit(text, ":", 2);
  guint64 bytes = 0;
  while (argument->role < XPU_NPU_N_ROLES && g_strcmp0(halves[0], XPU_NPU_ROLE_NAMES[argument->role]) != 0)
    argument->role++;
  if (argument->role == XPU_NPU_N_ROLES || !halves[1])
    return xpu_fail(error, XPU_ERROR_INVALID,
                    "a buffer is in:SIZE, out:SIZE, constant:FILE, scratch:BYTES or unused:BYTES");
  gboolean is_named = argument->role == XPU_NPU_INPUT || argument->role == XPU_NPU_OUTPUT;
  if (is_named)
    program->named[program->n_named++] = index;
  argument->is_exact = argument->role == XPU_NPU_CONSTANT || (is_named && strchr(halves[1], ':'));
  if (argument->is_exact)
    return is_named ? parse_picture(halves[1], &program->layouts[index], &argument->size, error)
                    : read_constant(folder, halves[1], constant, &argument->size, error);
  if (!g_ascii_string_to_unsigned(halves[1], 10, 4, G_MAXUINT32, &bytes, NULL) || bytes % 4)
    return xpu_fail(error, XPU_ERROR_INVALID, "its size is a multiple of 4 bytes%s",
                    is_named ? ", or a picture such as RGBA:1920x1080" : "");
  argument->size = (gint64)bytes;
  return TRUE;
}

static gboolean parse_buffers(XpuProgram *program, const char *buffers, const char *folder,
                              GPtrArray *constants, GError **error)
{
  g_auto(GStrv) parts = g_strsplit(buffers, ",", -1);
  gboolean writes = FALSE;
  if (g_strv_length(parts) > XPU_NPU_MAX_ARGUMENTS)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED, "a program has at most %d buffers", XPU_NPU_MAX_ARGUMENTS);
  for (guint i = 0; parts[i]; i++) {
    g_autofree char *shown = g_utf8_make_valid(g_strstrip(parts[i]), -1);
    if (!parse_buffer(program, parts[i], folder, (GBytes **)&constants->pdata[i], error)) {
      g_prefix_error(error, "buffer %u, \"%s\": ", i, shown);
      return FALSE;
    }
    writes |= program->contract.arguments[i].role == XPU_NPU_OUTPUT;
  }
  return writes || xpu_fail(error, XPU_ERROR_INVALID, "none of the program's buffers is declared \"out\"");
}

static gboolean read_option(const GstStructure *options, const char *name, XpuNpuSource *source,
                            GError **error)
{
  const char *text = gst_structure_get_string(options, name);
  if (text && g_str_equal(name, "instructions")) {
    source->instructions = text;
  } else if (text && g_str_equal(name, "kernel")) {
    source->kernel = text;
  } else if (text && g_str_equal(name, "aiecc-options")) {
    source->aiecc_options = *text ? text : NULL;
  } else if (g_str_equal(name, "aiecc-timeout")) {
    g_autofree char *digits =
        text ? g_strdup(text) : gst_value_serialize(gst_structure_get_value(options, name));
    guint64 seconds = 0;
    if (!digits || !g_ascii_string_to_unsigned(digits, 10, 1, G_MAXINT / 1000, &seconds, NULL))
      return xpu_fail(error, XPU_ERROR_INVALID, "aiecc-timeout is a whole number of seconds, from 1");
    source->aiecc_timeout = seconds;
  } else {
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "the option \"%s\" is not one of instructions, kernel and aiecc-options, which are strings, "
        "and aiecc-timeout",
        name);
  }
  return TRUE;
}

XpuProgram *xpu_program_new(XpuDevice *device, const char *path, const GstStructure *options,
                            const char *buffers, const char *folder, GError **error)
{
  g_autoptr(XpuProgram) program = g_atomic_rc_box_new0(XpuProgram);
  g_autoptr(GPtrArray) constants = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  g_ptr_array_set_size(constants, XPU_NPU_MAX_ARGUMENTS);
  program->device = xpu_device_ref(device);
  XpuNpuSource source = {.path = path};
  for (int i = 0; options && i < gst_structure_n_fields(options); i++)
    if (!read_option(options, gst_structure_nth_field_name(options, i), &source, error))
      return NULL;
  g_autofree char *instructions = source.instructions ? xpu_file_in(folder, source.instructions) : NULL;
  source.instructions = instructions;
  XpuNpu *npu =
      parse_buffers(program, buffers, folder, constants, error) ? xpu_device_open_npu(device, error) : NULL;
  if (!npu || !(program->loaded = xpu_npu_program_new(npu, &source, &program->contract, error)))
    return NULL;
  for (guint i = 0; i < program->contract.count; i++) {
    const XpuNpuArgument *argument = &program->contract.arguments[i];
    const void *contents = constants->pdata[i] ? g_bytes_get_data(constants->pdata[i], NULL) : NULL;
    if (argument->role != XPU_NPU_INPUT && argument->role != XPU_NPU_OUTPUT &&
        !(program->own[i] = xpu_buffer_new_for_npu(device, argument->size, FALSE, contents, error)))
      return NULL;
  }
  return g_steal_pointer(&program);
}

XpuProgram *xpu_program_ref(XpuProgram *program)
{
  return g_atomic_rc_box_acquire(program);
}

static void program_clear(gpointer data)
{
  XpuProgram *program = data;
  for (guint i = 0; i < XPU_NPU_MAX_ARGUMENTS; i++)
    xpu_buffer_unref(program->own[i]);
  xpu_npu_program_unref(program->loaded);
  xpu_device_unref(program->device);
}

void xpu_program_unref(XpuProgram *program)
{
  if (program)
    g_atomic_rc_box_release_full(program, program_clear);
}
