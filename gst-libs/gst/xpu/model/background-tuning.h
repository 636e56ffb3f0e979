/* On a GPU that the cost model was not fitted to, a thread times a few tiles of a running model's heaviest
 * layers, and leaves the winners in the tuning cache for its next load.
 *
 * The thread reads the model's file again and works in a runtime of its own, so it touches nothing that the
 * model's users have. It takes one model at a time, and exists only while there is one to take. */
#pragma once

#include "model/network.h"

/* For a @model from xpu_network_compile() that nobody else has yet. If it has layers to tune, that begins a
 * moment after its first run. Freeing the model, or exit(), ends it and waits for the piece of work in hand.
 */
void xpu_background_tuning_attach(XpuModel *model);
