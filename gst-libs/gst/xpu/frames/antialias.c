#include "frames/antialias.h"

#include "base/glsl.h"
#include "base/numbers.h"
#include "frames/frames-glsl.h"
#include "frames/upright.h"

#include <math.h>

/* As in kernels/antialias.glsl. They fit the 128 invocations and 16 KiB of shared memory that any device has.
 */
enum { LANES = 32, STRIPS = 4, ROWS = 7, CHUNK = 64 };
/* Neighbouring tiles both read the columns between them, which a narrower one would do too often. */
enum { LEAST_TILE_WIDTH = 8 };

gboolean xpu_antialias_applies(const XpuAffine *to_frame)
{
  static const double ROUNDING = 1e-6;
  const XpuAffine *a = to_frame;
  gboolean follows_axes = (a->xy == 0 && a->yx == 0) || (a->xx == 0 && a->yy == 0);
  return follows_axes && fmax(fabs(a->xx + a->xy), fabs(a->yx + a->yy)) > 1 + ROUNDING;
}

/* The widest whose columns fit in as few chunks as it needs, so that few lanes are idle. */
static guint32 choose_tile_width(double pitch)
{
  double reach = fmax(pitch, 1), n_chunks = ceil(((LEAST_TILE_WIDTH - 1) * pitch + 2 * reach) / CHUNK);
  return (guint32)fmin(floor((n_chunks * CHUNK - 2 * reach) / pitch) + 1, LANES);
}

void xpu_assembly_antialias(XpuAssembly *assembly, const XpuResampling *resampling)
{
  static const char *const READERS[2][2] = {{"xpu_frame_fetch(at)", "xpu_frame_interpolate(vec2(at) + 0.5)"},
                                            {"frame_read(at)", "frame_sample(vec2(at) + 0.5)"}};
  /* The kernel makes the result as the frame is stored, and turns only the place that each pixel goes to. */
  XpuOrientation orientation = xpu_orientation_of(&resampling->to_frame);
  XpuSize size = xpu_orientation_turn_size(orientation, resampling->size.width, resampling->size.height);
  XpuAffine to_result = xpu_orientation_to_upright(orientation, size.width, size.height);
  XpuAffine to_frame = xpu_affine_join(&to_result, &resampling->to_frame);
  double centre[] = {0.5, 0.5};
  xpu_affine_apply(&to_frame, centre);
  guint32 tile_width = choose_tile_width(to_frame.xx);

  xpu_assembly_key(assembly, resampling->clamps);
  xpu_assembly_key(assembly, resampling->interpolates_chroma);
  if (assembly->source)
    xpu_glsl_define_all(
        assembly->source,
        (XpuGlslDefine[]){{"LANES", LANES}, {"STRIPS", STRIPS}, {"ROWS", ROWS}, {"CHUNK", CHUNK}, {0}});
  xpu_assembly_print(assembly, "#define READ(at) %s\n",
                     READERS[resampling->clamps][resampling->interpolates_chroma]);
  xpu_assembly_floats(assembly, "first_centre", (float[]){(float)centre[0], (float)centre[1]}, 2);
  xpu_assembly_floats(assembly, "pitch", (float[]){(float)to_frame.xx, (float)to_frame.yy}, 2);
  xpu_assembly_words(assembly, "ivec2", "result_size", "int", (guint32[]){size.width, size.height}, 2);
  xpu_assembly_words(assembly, "int", "tile_width", "int", &tile_width, 1);
  xpu_assembly_words(assembly, "uint", "orientation", "", &orientation, 1);
  xpu_assembly_orientation(assembly);
  xpu_assembly_print(assembly, "%s", ANTIALIAS_GLSL);
  assembly->launch.grid[0] = xpu_div_up(size.width, tile_width);
  assembly->launch.grid[1] = xpu_div_up(size.height, ROWS);
  assembly->launch.grid[2] = 1;
}

void xpu_antialias_assemble(XpuAssembly *assembly, gconstpointer data)
{
  const XpuShrinking *job = data;
  const GstVideoRectangle *from = &job->from->visible, *to = &job->to->visible;
  const GstVideoFormatInfo *pixels = xpu_frame_pixels(&job->from->format);
  /* The steps of repeated chroma would show where a result's pixel is smaller than a chroma sample. */
  gboolean shows_steps = (pixels->w_sub[1] && from->w < to->w << pixels->w_sub[1]) ||
                         (pixels->h_sub[1] && from->h < to->h << pixels->h_sub[1]);
  xpu_assembly_read_frame(assembly, "frame", job->from);
  xpu_assembly_write_frame(assembly, "target", job->to);
  xpu_assembly_print(assembly, "#define put target_write\n");
  xpu_assembly_antialias(
      assembly, &(XpuResampling){.to_frame = {.xx = (double)from->w / to->w, .yy = (double)from->h / to->h},
                                 .size = {to->w, to->h},
                                 .clamps = job->clamps,
                                 .interpolates_chroma = shows_steps});
}
