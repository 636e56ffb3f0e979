#include "model/matrix-layout.h"

#include "base/cache.h"
#include "base/glsl.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/parallel.h"
#include "base/switches.h"
#include "model/model-glsl.h"
#include "runtime/graph.h"

#define GST_CAT_DEFAULT xpu_log_category(XPU_LOG_DEVICE)

enum { SIDE = 16, LANES = 32, LANE_ELEMENTS = XPU_FRAGMENT_ELEMENTS / LANES };

typedef struct {
  guint16 operands[2][XPU_FRAGMENT_ELEMENTS];
  union {
    float floats[XPU_FRAGMENT_ELEMENTS];
    gint32 ints[XPU_FRAGMENT_ELEMENTS];
  };
  XpuFragmentMap map;
} Memory;

static void write_tables(Memory *memory, gboolean in_bytes)
{
  enum { IN_BOTH_BYTES = 0x101 };
  for (int i = 0; i < XPU_FRAGMENT_ELEMENTS; i++)
    if (in_bytes) {
      memory->ints[i] = i;
      memory->operands[XPU_FRAGMENT_A][i] = i * IN_BOTH_BYTES;
      memory->operands[XPU_FRAGMENT_B][i % SIDE * SIDE + i / SIDE] = i * IN_BOTH_BYTES;
    } else {
      memory->floats[i] = (float)i;
      memory->operands[XPU_FRAGMENT_A][i] = memory->operands[XPU_FRAGMENT_B][i] =
          xpu_half_from_float((float)i);
    }
}

char *xpu_matrix_layout_probe_source(const XpuLimits *limits, gboolean in_bytes)
{
  GString *source = g_string_new("#version 460\n");
  xpu_glsl_define_all(source, (XpuGlslDefine[]){{"FM", limits->fragment_m},
                                                {"FN", limits->fragment_n},
                                                {"FK", limits->fragment_k},
                                                {"SUBGROUP", limits->matrix_subgroup_size},
                                                {"BYTES", in_bytes},
                                                {"ELEMENTS", XPU_FRAGMENT_ELEMENTS},
                                                {0}});
  g_string_append(source, LAYOUT_PROBE_GLSL);
  return g_string_free(source, FALSE);
}

gboolean xpu_matrix_layout_probe(XpuDevice *device, gboolean in_bytes, XpuFragmentMap *map, GError **error)
{
  const XpuLimits *limits = &xpu_device_info(device)->limits;
  g_autofree char *source = xpu_matrix_layout_probe_source(limits, in_bytes);
  XpuGpuProgram program = {source, 1, 0, limits->matrix_subgroup_size};
  g_autoptr(XpuKernel) kernel = xpu_kernel_new(device, "fragments", &program, 1, error);
  g_autoptr(XpuBuffer) buffer = kernel ? xpu_buffer_new_staging(device, sizeof(Memory), error) : NULL;
  if (!buffer)
    return FALSE;
  Memory *memory = memset(buffer->data, 0, sizeof *memory);
  write_tables(memory, in_bytes);
  g_autoptr(XpuGraph) graph = xpu_graph_new_uncounted(device);
  xpu_graph_add_kernel(graph,
                       &(XpuLaunch){kernel, .bindings = {{buffer, 0, sizeof *memory}}, .grid = {1, 1, 1}});
  if (!xpu_graph_run(graph, error))
    return FALSE;
  *map = memory->map;
  return TRUE;
}

/* The order that matrix-layout.glsl describes. A column of B lies as a row of A does, with the other bit
 * first. */
static gboolean has_known_layout(const guint32 *numbers, XpuFragmentUse use, gboolean exchanged)
{
  for (guint i = 0; i < XPU_FRAGMENT_ELEMENTS; i++) {
    guint lane = i / LANE_ELEMENTS, first = i >> (1 + exchanged) & 1, second = i >> (2 - exchanged) & 1;
    guint across = lane / 4, along = lane % 4 * 2 + i % 2;
    guint wanted = use == XPU_FRAGMENT_B ? (along + 8 * first) * SIDE + across + 8 * second
                                         : (across + 8 * first) * SIDE + along + 8 * second;
    if (numbers[i] != wanted)
      return FALSE;
  }
  return TRUE;
}

XpuMatrixLayout xpu_matrix_layout_recognise(const XpuFragmentMap *map)
{
  XpuMatrixLayout layout = {.known = TRUE};
  for (XpuFragmentUse use = 0; use < XPU_N_FRAGMENT_USES; use++) {
    layout.exchanged[use] = has_known_layout(map->numbers[use], use, TRUE);
    if (!layout.exchanged[use] && !has_known_layout(map->numbers[use], use, FALSE))
      return (XpuMatrixLayout){0};
  }
  return layout;
}

typedef struct {
  XpuDevice *device;
  XpuLimits *limits;
} Search;

static gboolean find_layout(guint turn, gpointer data, GError **error)
{
  const Search *search = data;
  XpuDevice *device = search->device;
  gboolean in_bytes = turn == 1;
  XpuMatrixLayout *layout = in_bytes ? &search->limits->byte_layout : &search->limits->matrix_layout;
  const char *type = in_bytes ? "int8" : "fp16";
  XpuFragmentMap map;
  g_autofree char *key = xpu_cache_key("fragments", XPU_VERSION, xpu_gpu_identity(device->gpu), type, NULL);
  g_autoptr(GBytes) stored = xpu_cache_load(key);
  if (stored && g_bytes_get_size(stored) == sizeof map)
    memcpy(&map, g_bytes_get_data(stored, NULL), sizeof map);
  else if (xpu_matrix_layout_probe(device, in_bytes, &map, error))
    xpu_cache_store(key, &map, sizeof map);
  else
    return FALSE;
  *layout = xpu_matrix_layout_recognise(&map);
  GST_INFO("the %s matrix layout of %s is %s", type, device->member.name,
           layout->known ? "known" : "not known, so the portable kernels are used");
  GST_MEMDUMP("the elements that each lane holds", (const guint8 *)&map, sizeof map);
  return TRUE;
}

gboolean xpu_matrix_layout_limits(XpuDevice *device, XpuLimits *limits, GError **error)
{
  *limits = xpu_device_info(device)->limits;
  if (limits->fragment_m != SIDE || limits->fragment_n != SIDE || limits->fragment_k != SIDE ||
      limits->matrix_subgroup_size != LANES || !limits->shuffles ||
      xpu_switched_off(XPU_SWITCH_MATRIX_LAYOUT))
    return TRUE;
  return xpu_parallel_for(1 + (limits->byte_fragment_k == 2 * SIDE), find_layout, &(Search){device, limits},
                          error);
}
