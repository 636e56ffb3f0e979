#include "infer/repack.h"

#include "base/numbers.h"
#include "infer/infer-glsl.h"

enum { THREADS = 128 };

void xpu_repack_assemble(XpuAssembly *assembly, gconstpointer data)
{
  static const char *const TYPES[] = {
      [XPU_STORE_FLOAT32] = "float", [XPU_STORE_FLOAT16] = "float16_t", [XPU_STORE_INT32] = "int"};
  const XpuRepack *repack = data;
  const XpuLayout *layout = repack->layout;
  const char *dense_type = layout->store == XPU_STORE_INT32 ? "int" : "float";
  gint64 count = xpu_shape_count(&layout->shape);
  xpu_assembly_key(assembly, (gintptr)layout);
  xpu_assembly_print(assembly,
                     "#extension GL_EXT_shader_16bit_storage : require\n#define OWN %s\n#define DENSE %s\n"
                     "#define THREADS %d\n#define TO_MODEL %d\n#define COUNT %" G_GINT64_FORMAT "u\n"
                     "#define PLACE(i) (%" G_GINT64_FORMAT "u",
                     TYPES[layout->store], dense_type, THREADS, repack->to_model, count, layout->offset);
  for (int axis = 0; axis < layout->shape.rank; axis++)
    xpu_assembly_print(assembly, " + i / %uu %% %uu * %uu",
                       (guint)xpu_shape_product(&layout->shape, axis + 1, layout->shape.rank),
                       (guint)layout->shape.dims[axis], (guint)layout->strides[axis]);
  xpu_assembly_print(assembly, ")\n");
  xpu_assembly_array(assembly, "OWN", "own", repack->own, repack->to_model ? XPU_WRITES : XPU_READS);
  guint32 start = xpu_assembly_view(assembly, "DENSE", 4, "dense",
                                    (XpuView){repack->dense.buffer, repack->dense.offset, 4 * count},
                                    repack->to_model ? XPU_READS : XPU_WRITES);
  xpu_assembly_words(assembly, "uint", "start", "", &start, 1);
  xpu_assembly_print(assembly, "%s", REPACK_GLSL);
  xpu_limits_grid(&xpu_device_info(repack->own.buffer->device)->limits, xpu_div_up(count, THREADS),
                  assembly->launch.grid);
}
