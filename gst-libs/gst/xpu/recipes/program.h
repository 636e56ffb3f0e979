/* A user's NPU program, with the layouts of its buffers and the memory of those that are its own. docs/npu.md
 * has the language. Immutable and reference-counted. */
#pragma once

#include "frames/assembly.h"

/* Rows and planes follow each other with no gaps. */
typedef struct {
  XpuFrameFormat format;
  int width, height; /* 0 for plain bytes */
} XpuPacking;

typedef struct {
  XpuDevice *device;
  XpuNpuProgram *loaded;
  XpuNpuContract contract;
  XpuPacking layouts[XPU_NPU_MAX_ARGUMENTS];
  XpuBuffer *own[XPU_NPU_MAX_ARGUMENTS];       /* all but the inputs and outputs */
  guint n_named, named[XPU_NPU_MAX_ARGUMENTS]; /* which those are */
} XpuProgram;

/* @options may be NULL, and has those of a graph file's npu statement, apart from @buffers. The files in both
 * are found from @folder. */
XpuProgram *xpu_program_new(XpuDevice *device, const char *path, const GstStructure *options,
                            const char *buffers, const char *folder, GError **error);
XpuProgram *xpu_program_ref(XpuProgram *program);
void xpu_program_unref(XpuProgram *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuProgram, xpu_program_unref)

/* These count only inputs and outputs. */
static inline gint64 xpu_program_size(const XpuProgram *program, guint index)
{
  return program->contract.arguments[program->named[index]].size;
}

static inline XpuUse xpu_program_use(const XpuProgram *program, guint index)
{
  return program->contract.arguments[program->named[index]].role == XPU_NPU_INPUT ? XPU_READS : XPU_WRITES;
}

/* Makes @frame the picture in @buffer. */
gboolean xpu_packing_apply(const XpuPacking *layout, XpuBuffer *buffer, XpuFrame *frame, GError **error);
