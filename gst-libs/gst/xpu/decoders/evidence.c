#include "decoders/evidence.h"

#include "base/numbers.h"

gboolean xpu_decoder_is_matrix(const XpuNetworkOutput *output)
{
  return xpu_type_is_float(output->type) && output->shape.rank == 3 && output->shape.dims[0] == 1 &&
         xpu_shape_count(&output->shape) > 0;
}

gboolean xpu_decoder_is_named(const XpuNetworkOutput *output, const char *words)
{
  g_autofree char *name = g_ascii_strdown(output->name, -1);
  g_auto(GStrv) list = g_strsplit(words, " ", -1);
  for (char **word = list; *word; word++)
    if (strstr(name, *word))
      return TRUE;
  return FALSE;
}

gboolean xpu_decoder_is_activated(const XpuNetworkOutput *output)
{
  return output->has_softmax || output->has_sigmoid || output->has_exp;
}

int xpu_decoder_count_grids(const XpuModelView *model, gint64 n_cells)
{
  for (int grids = 1; grids <= 4; grids++) {
    n_cells -= xpu_div_up(model->width, 4 << grids) * xpu_div_up(model->height, 4 << grids);
    if (n_cells == 0 && grids >= 3)
      return grids;
  }
  return 0;
}
