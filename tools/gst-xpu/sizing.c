#include "sizing.h"

#include "model/input-size.h"

static int batch;
static char *input_size;

const GOptionEntry SIZING_ENTRIES[] = {
    {"batch", 0, 0, G_OPTION_ARG_INT, &batch, "The batch size", "N"},
    {"input-size", 0, 0, G_OPTION_ARG_STRING, &input_size,
     "The picture size, for a model that leaves it open or was traced with another", "WIDTHxHEIGHT"},
    {0},
};

static gboolean specialise(XpuNetwork *network, int frames, GError **error)
{
  guint n_inputs;
  if (!xpu_input_size_specialise(network, frames, input_size, error))
    return FALSE;
  xpu_network_inputs(network, &n_inputs);
  for (guint i = 0; i < n_inputs; i++) /* The inputs are noise from 0 to 1, which is like a picture. */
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
