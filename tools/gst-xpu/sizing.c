#include "sizing.h"

static int batch;
static char *input_size;

const GOptionEntry SIZING_ENTRIES[] = {
    {"batch", 0, 0, G_OPTION_ARG_INT, &batch, "The batch size", "N"},
    {"input-size", 0, 0, G_OPTION_ARG_STRING, &input_size,
     "The picture size, for a model that leaves it open", "WIDTHxHEIGHT"},
    {0},
};

static gboolean specialise(XpuNetwork *network, int frames, GError **error)
{
  g_autoptr(GArray) shapes = xpu_network_input_shapes(network, frames, input_size, error);
  if (!shapes || !xpu_network_specialise(network, (const XpuShape *)shapes->data, NULL, error))
    return FALSE;
  for (guint i = 0; i < shapes->len; i++) /* The inputs are noise from 0 to 1, which is like a picture. */
    xpu_network_bound_input(network, i);
  return TRUE;
}

XpuNetwork *open_sized(const Options *options, GError **error)
{
  if (batch < 0) {
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--batch cannot be negative");
    return NULL;
  }
  g_autoptr(XpuNetwork) network = xpu_network_open_for(options->model, options->provider, error);
  if (!network)
    return NULL;
  /* A batch is made as xpuinfer makes it, so that the kernels are the same. Where that cannot be done, the
   * model's own batch dimension may still serve, and otherwise it gives the error. */
  gboolean is_ready = batch > 1 && specialise(network, 1, NULL) && xpu_network_batch(network, batch, NULL);
  return is_ready || specialise(network, batch, error) ? g_steal_pointer(&network) : NULL;
}
