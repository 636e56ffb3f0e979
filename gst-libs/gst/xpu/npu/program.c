/* Programs, and the hardware contexts that they share. */
#include "base/file.h"
#include "base/lock.h"
#include "npu/elf-file.h"
#include "npu/private.h"

#include <errno.h>

static XpuXrtFile file_of(GBytes *bytes)
{
  return bytes ? (XpuXrtFile){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), xpu_is_elf(bytes)}
               : (XpuXrtFile){0};
}

static gboolean refuse(const XpuXrtFault *fault, GError **error)
{
  g_autofree char *text = g_utf8_make_valid(fault->text, -1);
  if (fault->number == EAGAIN || fault->number == ENOSPC || fault->number == ENOMEM)
    return xpu_npu_fail(fault, "load it", error);
  return xpu_fail(error, XPU_ERROR_INVALID, "cannot be loaded: %s", g_strchomp(text));
}

gboolean xpu_npu_program_load(XpuNpuProgram *program, GError **error)
{
  const XpuNpu *npu = program->npu;
  XpuNpuContext *context = program->context;
  const XpuXrtFile image = file_of(context->image), instructions = file_of(program->instructions);
  XpuXrtFault fault;
  if (!context->handle && !(context->handle = npu->xrt->context_new(npu->handle, &image, &fault)))
    return fault.number == ENOSPC
               ? xpu_fail(
                     error, XPU_ERROR_DEVICE,
                     XPU_NPU_NAME
                     " refuses it, most likely since it has no free hardware context. Stop "
                     "something else that uses it: `xrt-smi examine --report aie-partitions` lists them. "
                     "If there are few, see `dmesg | grep amdxdna`.")
               : refuse(&fault, error);
  if (!program->handle)
    program->handle = npu->xrt->program_new(context->handle, program->kernel, &instructions,
                                            program->contract.count, &fault);
  return program->handle || refuse(&fault, error);
}

static void unload(XpuNpuProgram *program)
{
  xpu_npu_forget_jobs(program->npu, program);
  program->npu->xrt->program_free(g_steal_pointer(&program->handle));
}

void xpu_npu_context_unload(XpuNpuContext *context)
{
  const XpuNpuProgram *first = context->programs->pdata[0];
  for (guint i = 0; i < context->programs->len; i++)
    unload(context->programs->pdata[i]);
  first->npu->xrt->context_free(g_steal_pointer(&context->handle));
}

static gboolean join_context(XpuNpuProgram *program, GBytes *image, GError **error)
{
  XpuNpu *npu = program->npu;
  XPU_LOCKED(&npu->lock);
  for (guint i = 0; !program->context && i < npu->contexts->len; i++)
    if (g_bytes_equal(((XpuNpuContext *)npu->contexts->pdata[i])->image, image))
      program->context = npu->contexts->pdata[i];
  if (!program->context) {
    program->context =
        g_memdup2(&(XpuNpuContext){g_bytes_ref(image), NULL, g_ptr_array_new()}, sizeof(XpuNpuContext));
    g_mutex_init(&program->context->turn);
    g_ptr_array_add(npu->contexts, program->context);
  }
  g_ptr_array_add(program->context->programs, program);
  return xpu_npu_program_load(program, error);
}

static void leave_context(XpuNpuProgram *program)
{
  XpuNpu *npu = program->npu;
  XpuNpuContext *context = program->context;
  XPU_LOCKED(&npu->lock);
  unload(program);
  g_ptr_array_remove(context->programs, program);
  if (context->programs->len)
    return;
  g_ptr_array_remove(npu->contexts, context);
  npu->xrt->context_free(context->handle);
  g_ptr_array_unref(context->programs);
  g_bytes_unref(context->image);
  g_mutex_clear(&context->turn);
  g_free(context);
}

static gboolean read_image(XpuNpuProgram *program, const XpuNpuSource *source, GBytes **image, GError **error)
{
  gboolean is_source = g_str_has_suffix(source->path, ".mlir"),
           has_instructions = source->instructions != NULL;
  if (!is_source && (source->aiecc_options || source->aiecc_timeout))
    return xpu_fail(error, XPU_ERROR_INVALID, "is no .mlir file, so it takes no settings for aiecc");
  if (is_source && has_instructions)
    return xpu_fail(error, XPU_ERROR_INVALID, "is source, which takes no file of instructions");
  if (is_source ? !xpu_aiecc_compile(source, image, &program->instructions, error)
                : !(*image = xpu_file_read(source->path, error)))
    return FALSE;
  if (xpu_is_elf(*image))
    return !has_instructions ||
           xpu_fail(error, XPU_ERROR_INVALID, "is an ELF. Name a full ELF alone, or else the xclbin first.");
  if (g_bytes_get_size(*image) < 8 || memcmp(g_bytes_get_data(*image, NULL), "xclbin2", 8) != 0)
    return xpu_fail(
        error, XPU_ERROR_INVALID,
        "is not an xclbin, a full ELF or a .mlir file. The NPU runs IRON programs, not ONNX models.");
  return is_source || has_instructions ||
         xpu_fail(error, XPU_ERROR_INVALID, "an xclbin needs its instructions too: insts.bin, or an ELF");
}

/* The stream that will run. In a full ELF that settles the kernel, so that XRT takes the one that was
 * checked. */
static GBytes *find_stream(XpuNpuProgram *program, GBytes *image, GError **error)
{
  g_autofree char *name = NULL;
  if (program->instructions)
    return xpu_is_elf(program->instructions) ? xpu_elf_find_stream(program->instructions, NULL, &name, error)
                                             : g_bytes_ref(program->instructions);
  GBytes *stream = xpu_elf_find_stream(image, program->kernel, &name, error);
  if (name) {
    g_free(program->kernel);
    program->kernel = g_steal_pointer(&name);
  }
  return stream;
}

static gboolean check_instructions(XpuNpuProgram *program, GBytes *image, GError **error)
{
  g_autoptr(GBytes) stream = find_stream(program, image, error);
  gboolean is_from_elf = !program->instructions || xpu_is_elf(program->instructions);
  const XpuNpuInfo *info = &program->npu->info;
  XpuNpuTransfers transfers;
  if (!stream || !xpu_instructions_read(stream, is_from_elf, &transfers, error))
    return FALSE;
  if (transfers.generation != info->generation)
    return xpu_fail(error, XPU_ERROR_UNSUPPORTED,
                    "was built for %s, but " XPU_NPU_NAME " is %s. Build it again.",
                    xpu_npu_generation_name(transfers.generation), info->description);
  return xpu_npu_contract_check(&program->contract, &transfers, error);
}

static gboolean blame(const char *path, gboolean went_well, GError **error)
{
  g_autofree char *name = g_filename_display_name(path);
  if (!went_well)
    g_prefix_error(error, "%s: ", name);
  return went_well;
}

XpuNpuProgram *xpu_npu_program_new(XpuNpu *npu, const XpuNpuSource *source, const XpuNpuContract *contract,
                                   GError **error)
{
  const char *path = source->path, *instructions = source->instructions;
  g_autoptr(XpuNpuProgram) program = g_atomic_rc_box_new(XpuNpuProgram);
  g_autoptr(GBytes) image = NULL;
  *program =
      (XpuNpuProgram){xpu_npu_ref(npu), g_filename_display_name(path), g_strdup(source->kernel), *contract};
  if (!blame(path, read_image(program, source, &image, error), error) ||
      (instructions &&
       !blame(instructions, (program->instructions = xpu_file_read(instructions, error)) != NULL, error)))
    return NULL;
  gboolean fits = check_instructions(program, image, error);
  return blame(instructions ? instructions : path, fits, error) &&
                 blame(path, join_context(program, image, error), error)
             ? g_steal_pointer(&program)
             : NULL;
}

XpuNpuProgram *xpu_npu_program_ref(XpuNpuProgram *program)
{
  return g_atomic_rc_box_acquire(program);
}

static void program_clear(gpointer data)
{
  XpuNpuProgram *program = data;
  if (program->context)
    leave_context(program);
  g_bytes_unref(program->instructions);
  g_free(program->name);
  g_free(program->kernel);
  xpu_npu_close(program->npu);
}

void xpu_npu_program_unref(XpuNpuProgram *program)
{
  if (program)
    g_atomic_rc_box_release_full(program, program_clear);
}

const char *xpu_npu_program_name(const XpuNpuProgram *program)
{
  return program->name;
}

const XpuNpuContract *xpu_npu_program_contract(const XpuNpuProgram *program)
{
  return &program->contract;
}

gboolean xpu_npu_programs_share_context(const XpuNpuProgram *a, const XpuNpuProgram *b)
{
  return a->context == b->context;
}
