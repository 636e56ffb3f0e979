/* Puts together a kernel that works on frames and buffers, and its launch.
 *
 * One function describes both. It runs for every launch, and collects the bindings, the parameters and a key.
 * Only when the key is new does it run again for the GLSL, so whatever that depends on must go into the key.
 * The functions that take a frame do that themselves. */
#pragma once

#include "frames/frame.h"
#include "runtime/graph.h"

typedef struct {
  XpuLaunch launch;
  GString *source; /* NULL while only the launch is wanted */

  GByteArray *key;
  guint n_bindings, n_words;
  guint images, written, updated;
  guint32 words[XPU_MAX_PARAMETER_BYTES / 4];
} XpuAssembly;

typedef void XpuAssembler(XpuAssembly *assembly, gconstpointer data);

/* The kernels that one assembler has come to. Thread-safe. */
typedef struct XpuVariants XpuVariants;

XpuVariants *xpu_variants_new(XpuDevice *device, const char *name, gboolean from_user);
void xpu_variants_free(XpuVariants *variants);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XpuVariants, xpu_variants_free)

/* Fills in @assembly's launch, whose kernel lasts as long as @variants. */
gboolean xpu_assemble(XpuVariants *variants, XpuAssembler *assembler, gconstpointer data,
                      XpuAssembly *assembly, GError **error);
/* The same, and adds the launch to @graph. With no @graph, it only compiles. */
gboolean xpu_assemble_into(XpuGraph *graph, XpuVariants *variants, XpuAssembler *assembler,
                           gconstpointer data, GError **error);

void xpu_assembly_key(XpuAssembly *assembly, gint64 value);
void xpu_assembly_print(XpuAssembly *assembly, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends @text, with the name for each dollar sign. An at sign becomes "xpu_", the name and "_", which keeps
 * a helper apart from the names in users' code. */
void xpu_assembly_expand(XpuAssembly *assembly, const char *text, const char *name);

/* Declares a global of @type, made of @count parameters whose bits are read by the function @reader. */
void xpu_assembly_words(XpuAssembly *assembly, const char *type, const char *name, const char *reader,
                        const void *words, guint count);
/* A float, or a vector of up to four. */
void xpu_assembly_floats(XpuAssembly *assembly, const char *name, const float *values, guint count);

typedef enum { XPU_READS = 1, XPU_WRITES = 2 } XpuUse;

/* Declares the array @name of @type, or with no type a texture. The view must begin at a multiple of the
 * device's binding alignment. */
void xpu_assembly_array(XpuAssembly *assembly, const char *type, const char *name, XpuView view, XpuUse use);
/* The same for any view. Returns the index of the view's first element in the array. */
guint32 xpu_assembly_view(XpuAssembly *assembly, const char *type, gint64 element_bytes, const char *name,
                          XpuView view, XpuUse use);

/* Declares the functions of kernels/read.glsl, beginning with @name, and "vec3 xpu_NAME_from_graphics(vec3)",
 * which makes an SDR colour fit to be mixed with those that are read. */
void xpu_assembly_read_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame);
/* For a scratch frame, or one in full-range RGBA64_LE: those of kernels/write.glsl. */
void xpu_assembly_write_frame(XpuAssembly *assembly, const char *name, const XpuFrame *frame);
/* Ends the kernel with a main() that fills @frame, in one of XPU_FRAME_FORMATS, from "vec4 xpu_produce(ivec2
 * at)". Sets the grid. */
void xpu_assembly_store_frame(XpuAssembly *assembly, const XpuFrame *frame);
